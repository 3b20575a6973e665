//! A precedence-climbing parser for formulas.
//!
//! The expression crates do not follow the documented grammar: `exmex` binds a sign tighter than `^`, and `evalexpr`
//! has integer division and a separate boolean type.

use std::f64::consts;

use super::{BinaryFunction, FEATURES, Formula, UnaryFunction};

/// Bounds the recursion of the parser and of the evaluator.
const MAX_NESTING_DEPTH: u32 = 64;

/// The left-associative operators with their precedence, which is C's. Unary operators bind tighter, and `^` tightest.
const BINARY_OPERATORS: [(&str, u8, BinaryFunction); 13] = [
    ("||", 1, |left, right| (left != 0.0 || right != 0.0).into()),
    ("&&", 2, |left, right| (left != 0.0 && right != 0.0).into()),
    ("==", 3, |left, right| (left == right).into()),
    ("!=", 3, |left, right| (left != right).into()),
    ("<=", 4, |left, right| (left <= right).into()),
    (">=", 4, |left, right| (left >= right).into()),
    ("<", 4, |left, right| (left < right).into()),
    (">", 4, |left, right| (left > right).into()),
    ("+", 5, |left, right| left + right),
    ("-", 5, |left, right| left - right),
    ("*", 6, |left, right| left * right),
    ("/", 6, |left, right| left / right),
    ("%", 6, |left, right| left % right),
];

const UNARY_OPERATORS: [(&str, UnaryFunction); 3] =
    [("-", |operand| -operand), ("+", |operand| operand), ("!", |operand| (operand == 0.0).into())];

#[derive(Clone, Copy)]
enum Function {
    Nullary(f64),
    Unary(UnaryFunction),
    /// Takes two arguments. If only one is given, the first defaults to this variant's constant.
    Binary(f64, BinaryFunction),
    /// Folds one or more arguments.
    Variadic(BinaryFunction),
}

/// `min` and `max` propagate NaN, so that it is reported.
const FUNCTIONS: [(&str, Function); 26] = [
    ("min", Function::Variadic(|left, right| if left.is_nan() || left < right { left } else { right })),
    ("max", Function::Variadic(|left, right| if left.is_nan() || left > right { left } else { right })),
    ("log", Function::Binary(10.0, compute_logarithm)),
    ("round", Function::Binary(1.0, |step, value| (value / step).round() * step)),
    ("e", Function::Nullary(consts::E)),
    ("pi", Function::Nullary(consts::PI)),
    ("abs", Function::Unary(f64::abs)),
    ("sqrt", Function::Unary(f64::sqrt)),
    ("exp", Function::Unary(f64::exp)),
    ("ln", Function::Unary(f64::ln)),
    ("int", Function::Unary(f64::trunc)),
    ("ceil", Function::Unary(f64::ceil)),
    ("floor", Function::Unary(f64::floor)),
    ("sign", Function::Unary(|value| if value == 0.0 { 0.0 } else { value.signum() })),
    ("sin", Function::Unary(f64::sin)),
    ("cos", Function::Unary(f64::cos)),
    ("tan", Function::Unary(f64::tan)),
    ("asin", Function::Unary(f64::asin)),
    ("acos", Function::Unary(f64::acos)),
    ("atan", Function::Unary(f64::atan)),
    ("sinh", Function::Unary(f64::sinh)),
    ("cosh", Function::Unary(f64::cosh)),
    ("tanh", Function::Unary(f64::tanh)),
    ("asinh", Function::Unary(f64::asinh)),
    ("acosh", Function::Unary(f64::acosh)),
    ("atanh", Function::Unary(f64::atanh)),
];

/// Returns the logarithm of `value` to `base`. The result is exact for the powers of the bases 2 and 10.
fn compute_logarithm(base: f64, value: f64) -> f64 {
    match base {
        2.0 => value.log2(),
        10.0 => value.log10(),
        _ => value.log(base),
    }
}

type ParseResult<T = Formula> = Result<T, String>;

impl Formula {
    /// Returns the formula, or a description of the first syntax error in `text`.
    pub fn parse(text: &str) -> ParseResult {
        let mut parser = Parser { remaining: text.trim_start(), depth: 0 };
        let formula = parser.parse_expression(0)?;
        if parser.remaining.is_empty() { Ok(formula) } else { Err(parser.describe_mismatch("an operator")) }
    }
}

struct Parser<'a> {
    /// The unparsed text, without leading whitespace.
    remaining: &'a str,
    depth: u32,
}

impl<'a> Parser<'a> {
    /// Parses operands that are joined by operators of at least `min_precedence`.
    fn parse_expression(&mut self, min_precedence: u8) -> ParseResult {
        let (first, mut rest) = (self.parse_unary()?, Vec::new());
        while let Some(&(symbol, precedence, function)) =
            BINARY_OPERATORS.iter().find(|(symbol, ..)| self.remaining.starts_with(symbol))
            && precedence >= min_precedence
        {
            self.take_token(symbol.len());
            rest.push((function, self.parse_expression(precedence + 1)?));
        }
        Ok(if rest.is_empty() { first } else { Formula::Fold(Box::new(first), rest) })
    }

    fn parse_unary(&mut self) -> ParseResult {
        if self.depth == MAX_NESTING_DEPTH {
            return Err(format!("it is nested more than {MAX_NESTING_DEPTH} levels deep"));
        }
        self.depth += 1;
        let formula = match UNARY_OPERATORS.iter().find(|(symbol, _)| self.accept_token(symbol)) {
            Some(&(_, function)) => Formula::Unary(function, Box::new(self.parse_unary()?)),
            None => self.parse_power()?,
        };
        self.depth -= 1;
        Ok(formula)
    }

    fn parse_power(&mut self) -> ParseResult {
        let base = self.parse_primary()?;
        if !self.accept_token("^") {
            return Ok(base);
        }
        Ok(Formula::Fold(Box::new(base), vec![(f64::powf, self.parse_unary()?)]))
    }

    fn parse_primary(&mut self) -> ParseResult {
        if self.accept_token("(") {
            let formula = self.parse_expression(0)?;
            return self.expect_token(")").map(|()| formula);
        }
        match self.remaining.chars().next() {
            Some('0'..='9' | '.') => self.parse_number(),
            Some(character) if is_name_character(character) => self.parse_name(),
            _ => Err(self.describe_mismatch("a number, a name or '('")),
        }
    }

    fn parse_number(&mut self) -> ParseResult {
        let mut previous = ' ';
        let literal = self.take_while(|character| {
            let is_exponent_sign = matches!((previous, character), ('e' | 'E', '+' | '-'));
            previous = character;
            is_exponent_sign || character == '.' || is_name_character(character)
        });
        literal.parse().map(Formula::Constant).map_err(|_| format!("'{literal}' is not a number"))
    }

    fn parse_name(&mut self) -> ParseResult {
        let name = self.take_while(is_name_character);
        if name == "inf" {
            return Ok(Formula::Constant(f64::INFINITY));
        }
        if let Some(&(_, get_feature)) = FEATURES.iter().find(|(known_name, _)| *known_name == name) {
            return Ok(Formula::Feature(get_feature));
        }
        let Some(&(_, function)) = FUNCTIONS.iter().find(|(known_name, _)| *known_name == name) else {
            let suggestion = crate::spelling::format_suggestion(name, FEATURES.map(|(name, _)| name));
            return Err(format!("'{name}' is unknown{suggestion}"));
        };
        let mut arguments = self.parse_arguments()?.into_iter();
        let argument_count = arguments.len();
        Ok(match (function, arguments.next().map(Box::new), argument_count) {
            (Function::Nullary(value), None, _) => Formula::Constant(value),
            (Function::Unary(function), Some(first), 1) => Formula::Unary(function, first),
            (Function::Binary(default, function), Some(first), 1) => {
                Formula::Fold(Box::new(Formula::Constant(default)), vec![(function, *first)])
            }
            (Function::Binary(_, function), Some(first), 2) | (Function::Variadic(function), Some(first), _) => {
                Formula::Fold(first, arguments.map(|argument| (function, argument)).collect())
            }
            _ => return Err(format!("'{name}' does not take {argument_count} arguments")),
        })
    }

    fn parse_arguments(&mut self) -> ParseResult<Vec<Formula>> {
        self.expect_token("(")?;
        if self.accept_token(")") {
            return Ok(Vec::new());
        }
        let mut arguments = vec![self.parse_expression(0)?];
        while self.accept_token(",") {
            arguments.push(self.parse_expression(0)?);
        }
        self.expect_token(")").map(|()| arguments)
    }

    fn take_token(&mut self, byte_count: usize) -> &'a str {
        let (token, rest) = self.remaining.split_at(byte_count);
        self.remaining = rest.trim_start();
        token
    }

    fn take_while(&mut self, predicate: impl FnMut(char) -> bool) -> &'a str {
        self.take_token(self.remaining.len() - self.remaining.trim_start_matches(predicate).len())
    }

    /// Consumes `token` if it is next.
    fn accept_token(&mut self, token: &str) -> bool {
        self.remaining.starts_with(token).then(|| self.take_token(token.len())).is_some()
    }

    fn expect_token(&mut self, token: &str) -> ParseResult<()> {
        if self.accept_token(token) { Ok(()) } else { Err(self.describe_mismatch(&format!("'{token}'"))) }
    }

    fn describe_mismatch(&self, expected: &str) -> String {
        match self.remaining {
            "" => format!("expected {expected} at the end"),
            remaining => format!("expected {expected} before '{}'", remaining.escape_debug()),
        }
    }
}

fn is_name_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}
