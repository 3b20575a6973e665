//! Parses `.ops` files, and expands each `case` line into one case for each combination of its variables.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, bail, ensure};
use regex_lite::{Captures, Regex};

use super::compare::Tolerance;
use super::types::ValueType;

pub const FILE_FORMAT: &str = "\
A file of cases has these lines:

  let NAME = A | B | C                  a list that cases may use by its name
  attributes TEXT                       function attributes for the whole file
  oracle llc                            compare with llc's code, for operations that the host lacks
  case T1, T2 -> T ; NAME = A | B ...   a case for each combination of the values, followed by indented IR

The IR computes %r from %a, %b and %c, which have the types before the arrow. $NAME or ${NAME} stands for a value of
NAME. For a type, $NAME(3) is a constant, $NAME.bool the type of its comparison and $NAME.bits the width of its
elements. %i is the index of the work-item, %host is true on the host, and the IR starts in the block %start. These
names are special:

  ulps    the error allowed in a float result
  floor   for results below this magnitude, the error is measured in ULPs of this number
  zeros   \"any\" if the sign of a zero is unspecified
  space   defines %m, 128 bytes for each work-item: global, local, private, or one of these as flat-SPACE;
          $P is its type
  gpus    the GPUs to run on, separated by spaces

Each case runs with different operands in each lane, and again with uniform operands.";

/// The values of the variable `space`, with their address space numbers.
pub const ADDRESS_SPACES: [(&str, u32); 3] = [("global", 1), ("local", 3), ("private", 5)];
pub const OPERAND_NAMES: [&str; 3] = ["a", "b", "c"];

type Bindings = BTreeMap<String, String>;

pub struct Case {
    pub operand_types: Vec<ValueType>,
    pub result_type: ValueType,
    /// The IR, with its variables substituted.
    pub body: String,
    pub bindings: Bindings,
    pub tolerance: Tolerance,
}

#[derive(Default)]
pub struct CaseFile {
    pub cases: Vec<Case>,
    pub attributes: String,
    /// The expected results come from llc's code instead of the host.
    pub uses_llc_oracle: bool,
}

pub fn parse_case_file(text: &str) -> Result<CaseFile> {
    let (mut file, mut lists) = (CaseFile::default(), HashMap::new());
    for statement in regex!(r"(?m)^(\w+) (.*)\n?((?:  .*\n?)*)").captures_iter(text) {
        match statement.extract().1 {
            ["let", definition, _] => lists.extend([parse_definition(definition, &lists)?]),
            ["attributes", attributes, _] => file.attributes = attributes.to_owned(),
            ["oracle", oracle @ ("host" | "llc"), _] => file.uses_llc_oracle = oracle == "llc",
            ["case", header, body] => {
                file.cases.extend(expand_case(header, body, &lists).with_context(|| format!("in 'case {header}'"))?);
            }
            [keyword, rest, _] => bail!("unknown statement '{keyword} {rest}'"),
        }
    }
    Ok(file)
}

/// Parses `NAME = A | B`, expanding each value that is the name of one of `lists`.
fn parse_definition<'a>(text: &'a str, lists: &HashMap<&str, Vec<&'a str>>) -> Result<(&'a str, Vec<&'a str>)> {
    let (name, values) = text.split_once('=').with_context(|| format!("expected NAME = VALUES, found '{text}'"))?;
    let expand_list = |value| lists.get(value).cloned().unwrap_or_else(|| vec![value]);
    Ok((name.trim(), values.split('|').map(str::trim).flat_map(expand_list).collect()))
}

fn expand_case(header: &str, body: &str, lists: &HashMap<&str, Vec<&str>>) -> Result<Vec<Case>> {
    let mut parts = header.split(';');
    let signature = parts.next().unwrap_or_default();
    let mut combinations = vec![Bindings::new()];
    for definition in parts {
        let (name, values) = parse_definition(definition, lists)?;
        let extend_bindings = |bindings: Bindings| {
            values.iter().map(move |&value| bindings.clone().into_iter().chain([(name.into(), value.into())]).collect())
        };
        combinations = combinations.into_iter().flat_map(extend_bindings).collect();
    }
    combinations.into_iter().map(|bindings| instantiate_case(signature, body, bindings)).collect()
}

fn instantiate_case(signature: &str, body: &str, mut bindings: Bindings) -> Result<Case> {
    if let Some(space) = bindings.get("space") {
        let address_space = ADDRESS_SPACES.iter().find(|(name, _)| *name == space.trim_start_matches("flat-"));
        let (_, number) = address_space.with_context(|| format!("unknown space '{space}'"))?;
        bindings.insert(
            "P".into(),
            if space.starts_with("flat-") { "ptr".into() } else { format!("ptr addrspace({number})") },
        );
    }
    let signature = substitute_variables(signature, &bindings)?;
    let (operands, result) = signature.split_once("->").context("the signature has no ->")?;
    let operand_types: Vec<_> = operands.split(',').map(str::parse).collect::<Result<_>>()?;
    ensure!(
        operand_types.len() <= OPERAND_NAMES.len(),
        "the case has {} operands; the maximum is 3",
        operand_types.len()
    );
    let tolerance = Tolerance {
        max_ulps: bindings.get("ulps").map_or(Ok(0), |ulps| ulps.parse()).context("ulps is not an integer")?,
        floor: bindings.get("floor").map(|floor| floor.parse()).transpose().context("floor is not a number")?,
        ignores_zero_sign: bindings.get("zeros").is_some_and(|zeros| zeros == "any"),
    };
    let body = substitute_variables(body, &bindings)?.trim_end().to_owned() + "\n";
    Ok(Case { operand_types, result_type: result.parse()?, body, bindings, tolerance })
}

fn substitute_variables(text: &str, bindings: &Bindings) -> Result<String> {
    let get_value = |name: &str| bindings.get(name).cloned().with_context(|| format!("${name} is not defined"));
    let get_type = |name: &str| get_value(name)?.parse::<ValueType>();
    // `$T.bits` is expanded first, because it may be the operand of `$T(...)`.
    let text = try_replace_all(regex!(r"\$(\w+)\.bits"), text, |captures| {
        Ok(get_type(&captures[1])?.element_bits.to_string())
    })?;
    let text = try_replace_all(regex!(r"\$\{(\w+)\}"), &text, |captures| get_value(&captures[1]))?;
    try_replace_all(regex!(r"\$(\w+)(?:(\.bool)|\(([^)]+)\))?"), &text, |captures| {
        if captures.get(2).is_some() {
            return Ok(get_value(&captures[1])?.replace(&get_type(&captures[1])?.element_name, "i1"));
        }
        let Some(constant) = captures.get(3) else { return get_value(&captures[1]) };
        let (ty, constant) = (get_type(&captures[1])?, substitute_variables(constant.as_str(), bindings)?);
        Ok(if ty.is_vector() { format!("splat ({} {constant})", ty.element_name) } else { constant })
    })
}

/// Like [`Regex::replace_all`], with a replacement that can fail.
fn try_replace_all(pattern: &Regex, text: &str, replace: impl Fn(&Captures) -> Result<String>) -> Result<String> {
    let (mut result, mut copied_end) = (String::new(), 0);
    for captures in pattern.captures_iter(text) {
        let range = captures.get(0).expect("group 0 is the whole match").range();
        result.extend([&text[copied_end..range.start], &replace(&captures)?]);
        copied_end = range.end;
    }
    Ok(result + &text[copied_end..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_case_expands_to_every_combination() -> Result<()> {
        let text = "# A comment.\nlet types = i8 | <2 x i16>\n\
            case $T -> $T.bool ; T = types ; op = eq | ne ; ulps = 2\n  %r = icmp ${op} $T %a, $T($T.bits)\n";
        let cases = parse_case_file(text)?.cases;
        assert_eq!(cases.len(), 4);
        assert_eq!(cases[0].body, "  %r = icmp eq i8 %a, 8\n");
        assert_eq!(cases[3].body, "  %r = icmp ne <2 x i16> %a, splat (i16 16)\n");
        assert_eq!((cases[3].result_type.to_string().as_str(), cases[3].tolerance.max_ulps), ("<2 x i1>", 2));
        Ok(())
    }

    #[test]
    fn errors_name_their_cause() {
        let get_message = |text| format!("{:#}", parse_case_file(text).err().expect("the file is invalid"));
        assert!(get_message("case i8 -> i8\n  %r = $op i8 %a, 1\n").contains("$op is not defined"));
        assert!(get_message("case ptr -> i8\n").contains("'ptr' is not an integer"));
        assert!(get_message("oracle gpu\n").contains("unknown statement 'oracle gpu'"));
    }
}
