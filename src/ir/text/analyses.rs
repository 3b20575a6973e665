//! Saves and restores the cached analyses that depend on the history of a function rather than on its text.
//!
//! Passes read these caches, so a compilation that resumes from text needs them to produce the same object. A checksum
//! ties them to the body: after an edit of either, the parser ignores them and the passes recompute them.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use cranelift_entity::{EntityRef, EntitySet};
use rustc_hash::FxBuildHasher;

use super::operations::{Literal, format_literal, parse_literal};
use super::print::collect_used_constants;
use super::{parse_entity, split_first_word};
use crate::ir::builder::{BuilderCache, ConstantPool};
use crate::ir::{Block, Function, KnownBits, Ty, Value};

/// The parsed form of the analyses. Each value has the number that the text gives it.
#[derive(Default)]
pub struct SavedAnalyses {
    /// The constant pool, including unused constants.
    pub constants: Vec<(Value, Literal)>,
    /// The number of named values that the builder's table of known bits covers. `None` if no pass has used a builder.
    known_bits_count: Option<usize>,
    /// The zeros, ones and sign bits that differ from those that follow from the arguments of the node.
    known_bits: BTreeMap<Value, (u64, u64, u8)>,
    empty_blocks: Option<Vec<Block>>,
    forced_divergent: Vec<Value>,
}

fn compute_checksum(body: &str, analyses: &str) -> String {
    let lines: Vec<&str> =
        body.lines().chain(analyses.lines()).map(str::trim).filter(|line| !line.is_empty()).collect();
    format!("checksum {:016x}", FxBuildHasher.hash_one(lines))
}

/// The values that have a number in the text, in ascending order.
fn collect_named_values(function: &Function, constants: &ConstantPool) -> Vec<Value> {
    let mut values = collect_used_constants(function);
    values.extend(constants.values());
    values.extend(
        function.blocks.values().flat_map(|data| data.iter_nodes()).filter(|&value| function[value].ty != Ty::Void),
    );
    values.into_iter().collect()
}

/// Computes the known bits of `values`, constants first. `adjust_bits` receives each result, and returns the one to
/// record.
fn derive_known_bits(
    function: &Function,
    values: &[Value],
    mut adjust_bits: impl FnMut(Value, KnownBits) -> KnownBits,
) -> Vec<KnownBits> {
    let mut table: Vec<_> = function.nodes.values().map(|node| KnownBits::new_unknown(node.ty)).collect();
    let (constants, non_constants): (Vec<Value>, Vec<Value>) =
        values.iter().partition(|&&value| function[value].op.is_constant());
    for value in constants.into_iter().chain(non_constants) {
        let node = &function[value];
        let derived = KnownBits::from_op(function, &node.op, node.ty, &node.args, |arg| table[arg.index()]);
        table[value.index()] = adjust_bits(value, derived);
    }
    table.truncate(values.last().map_or(0, |last| last.index() + 1));
    table
}

/// `body` is the text of `function`.
pub fn print_analyses(function: &Function, body: &str) -> String {
    let mut text = String::new();
    let mut write_line = |key: &str, items: Vec<String>| {
        text += format!("{key} {}", items.join(" ")).trim_end();
        text.push('\n');
    };
    let constants = function.get_constant_pool();
    let sorted_constants: BTreeMap<Value, Literal> =
        constants.iter().map(|(&literal, &value)| (value, literal)).collect();
    write_line(
        "constants",
        sorted_constants.iter().map(|(value, &literal)| format!("{value}={}", format_literal(literal))).collect(),
    );
    if let Some(cache) = &function.analyses.builder {
        let mut values = collect_named_values(function, &constants);
        values.retain(|value| value.index() < cache.known_bits.len());
        let mut items = vec![values.len().to_string()];
        derive_known_bits(function, &values, |value, derived| {
            let cached = cache.known_bits[value.index()];
            if cached != derived {
                items.push(format!("{value}={:x}/{:x}/{}", cached.zeros, cached.ones, cached.sign_bits));
            }
            cached
        });
        write_line("known-bits", items);
    }
    if let Some(empty_blocks) = &function.analyses.empty_blocks {
        write_line("empty-blocks", empty_blocks.iter().map(|block| block.to_string()).collect());
    }
    if !function.analyses.forced_divergent.is_empty() {
        write_line("divergent", function.analyses.forced_divergent.iter().map(Value::to_string).collect());
    }
    format!("{}\n{text}", compute_checksum(body, &text))
}

impl SavedAnalyses {
    /// Returns `None` unless `text` is the result of [`print_analyses`] for `body`.
    pub fn from_text(text: &str, body: &str) -> Option<SavedAnalyses> {
        let (checksum, text) = text.split_once('\n')?;
        if checksum.trim() != compute_checksum(body, text) {
            return None;
        }
        let mut saved = SavedAnalyses::default();
        for (key, items) in text.lines().map(split_first_word) {
            let mut items = items.split_whitespace();
            match key {
                "constants" => saved.constants = items.map(parse_constant).collect::<Option<_>>()?,
                "known-bits" => {
                    saved.known_bits_count = Some(items.next()?.parse().ok()?);
                    saved.known_bits = items.map(parse_known_bits).collect::<Option<_>>()?;
                }
                "empty-blocks" => {
                    saved.empty_blocks = Some(items.map(|item| parse_entity(item, "block")).collect::<Option<_>>()?)
                }
                "divergent" => {
                    saved.forced_divergent = items.map(|item| parse_entity(item, "%")).collect::<Option<_>>()?
                }
                _ => return None,
            }
        }
        Some(saved)
    }

    /// The analyses of a hand-written function: only the known bits that follow from its nodes.
    pub fn new_for_edited_text() -> SavedAnalyses {
        SavedAnalyses { known_bits_count: Some(usize::MAX), ..SavedAnalyses::default() }
    }

    /// Fills the caches of `function`, which must be verified. `find_value` maps a number in the text to its value.
    pub fn restore_into(
        self,
        function: &mut Function,
        constants: ConstantPool,
        find_value: impl Fn(Value) -> Option<Value>,
    ) {
        if let Some(count) = self.known_bits_count {
            let mut values = collect_named_values(function, &constants);
            values.truncate(count);
            let overrides: BTreeMap<_, _> =
                self.known_bits.into_iter().filter_map(|(name, bits)| Some((find_value(name)?, bits))).collect();
            let known_bits = derive_known_bits(function, &values, |value, mut known| {
                if let Some(&bits) = overrides.get(&value) {
                    (known.zeros, known.ones, known.sign_bits) = bits;
                }
                known
            });
            function.analyses.builder = Some(BuilderCache::new(known_bits, constants));
        }
        let collect_blocks = |blocks: Vec<Block>| {
            let mut set = EntitySet::new();
            blocks.into_iter().filter(|&block| function.blocks.is_valid(block)).for_each(|block| _ = set.insert(block));
            set
        };
        function.analyses.empty_blocks = self.empty_blocks.map(collect_blocks);
        function.analyses.forced_divergent = self.forced_divergent.into_iter().filter_map(find_value).collect();
    }
}

fn parse_constant(item: &str) -> Option<(Value, Literal)> {
    let (name, literal) = item.split_once('=')?;
    Some((parse_entity(name, "%")?, parse_literal(literal).ok()??))
}

fn parse_known_bits(item: &str) -> Option<(Value, (u64, u64, u8))> {
    let (name, bits) = item.split_once('=')?;
    let [zeros, ones, sign_bits] = bits.split('/').collect::<Vec<_>>().try_into().ok()?;
    let [zeros, ones] = [zeros, ones].map(|digits| u64::from_str_radix(digits, 16).ok());
    Some((parse_entity(name, "%")?, (zeros?, ones?, sign_bits.parse().ok()?)))
}
