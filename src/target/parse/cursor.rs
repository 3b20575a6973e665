//! The lexer and the integer expression parser for one line of assembly text.

use super::ParseResult;

/// Bounds the recursion on parentheses and unary operators.
const MAX_NESTING_DEPTH: u32 = 32;

/// The binary operators in ascending precedence, as in the GNU assembler.
const OPERATORS: [&[&str]; 3] = [&["+", "-"], &["|", "^", "&"], &["*", "/", "%", "<<", ">>"]];

/// The unparsed remainder of a line.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    rest: &'a str,
}

fn is_word_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '.')
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Cursor { rest: text.trim() }
    }

    pub fn is_at_end(&self) -> bool {
        self.rest.is_empty()
    }

    pub fn starts_with(&self, symbol: &str) -> bool {
        self.rest.starts_with(symbol)
    }

    pub fn is_at_name(&self) -> bool {
        self.rest.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
    }

    fn take_bytes(&mut self, bytes: usize) -> &'a str {
        let (prefix, rest) = self.rest.split_at(bytes);
        self.rest = rest.trim_start();
        prefix
    }

    pub fn skip_character(&mut self) {
        self.take_bytes(self.rest.chars().next().map_or(0, char::len_utf8));
    }

    /// Consumes `symbol` if it is next, and returns whether it was.
    pub fn consume_symbol(&mut self, symbol: &str) -> bool {
        self.starts_with(symbol) && !self.take_bytes(symbol.len()).is_empty()
    }

    pub fn expect_symbol(&mut self, symbol: &str) -> ParseResult<()> {
        if self.consume_symbol(symbol) { Ok(()) } else { Err(self.format_expected_error(&format!("'{symbol}'"))) }
    }

    pub fn format_expected_error(&self, description: &str) -> String {
        match self.rest {
            "" => format!("expected {description} at the end"),
            rest => format!("expected {description} at '{}'", rest.escape_debug()),
        }
    }

    /// Calls `parse`, and advances only if it returns a value.
    pub fn try_parse<T>(&mut self, parse: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut lookahead = *self;
        parse(&mut lookahead).inspect(|_| *self = lookahead)
    }

    fn take_token(&mut self) -> &'a str {
        self.take_bytes(self.rest.find(|character| !is_word_character(character)).unwrap_or(self.rest.len()))
    }

    pub fn parse_word(&mut self) -> Option<&'a str> {
        self.try_parse(|lookahead| {
            Some(lookahead.take_token()).filter(|word| word.starts_with(|first: char| !first.is_ascii_digit()))
        })
    }

    pub fn consume_word(&mut self, expected: &str) -> bool {
        self.try_parse(|lookahead| lookahead.parse_word().filter(|&word| word == expected)).is_some()
    }

    /// Consumes `name(` if it is next.
    pub fn consume_call(&mut self, name: &str) -> bool {
        self.try_parse(|lookahead| (lookahead.consume_word(name) && lookahead.consume_symbol("(")).then_some(()))
            .is_some()
    }

    /// Parses text in double quotes.
    pub fn parse_string(&mut self) -> ParseResult<&'a str> {
        self.expect_symbol("\"")?;
        let text = self.take_bytes(self.rest.find('"').unwrap_or(0));
        self.expect_symbol("\"").map(|()| text)
    }

    /// Parses a number that has a decimal point or an exponent.
    pub fn parse_float(&mut self) -> Option<f64> {
        let is_in_number = |&(index, character): &(usize, char)| match character {
            '+' | '-' => index == 0 || self.rest[..index].ends_with(['e', 'E']),
            _ => is_word_character(character),
        };
        let text = &self.rest[..self.rest.char_indices().take_while(is_in_number).count()];
        let is_float = text.contains(['.', 'e', 'E']) && text.contains(|character: char| character.is_ascii_digit());
        text.parse().ok().filter(|_| is_float).inspect(|_| _ = self.take_bytes(text.len()))
    }

    pub fn parse_integer(&mut self) -> ParseResult<i64> {
        self.parse_binary(0, 0)
    }

    /// Parses an integer expression that has no binary operator outside parentheses.
    pub fn parse_term(&mut self) -> ParseResult<i64> {
        self.parse_unary(0)
    }

    /// Parses an integer that fits `T` and does not exceed `max_value`.
    pub fn parse_bounded<T: TryFrom<i64>>(&mut self, max_value: i64) -> ParseResult<T> {
        let value = self.parse_integer()?;
        let converted = T::try_from(value).ok().filter(|_| value <= max_value);
        converted.ok_or_else(|| format!("{value} is out of range"))
    }

    fn parse_binary(&mut self, level: usize, depth: u32) -> ParseResult<i64> {
        let Some(operators) = OPERATORS.get(level) else { return self.parse_unary(depth) };
        let mut value = self.parse_binary(level + 1, depth)?;
        while let Some(&operator) = operators.iter().find(|operator| self.consume_symbol(operator)) {
            let right = self.parse_binary(level + 1, depth)?;
            let amount = u32::try_from(right).ok();
            let result = match operator {
                "+" => Some(value.wrapping_add(right)),
                "-" => Some(value.wrapping_sub(right)),
                "|" => Some(value | right),
                "^" => Some(value ^ right),
                "&" => Some(value & right),
                "*" => Some(value.wrapping_mul(right)),
                "/" => value.checked_div(right),
                "%" => value.checked_rem(right),
                "<<" => amount.and_then(|amount| value.checked_shl(amount)),
                _ => amount.and_then(|amount| (value as u64).checked_shr(amount)).map(|bits| bits as i64),
            };
            value = result.ok_or_else(|| format!("{value} {operator} {right} is undefined"))?;
        }
        Ok(value)
    }

    fn parse_unary(&mut self, depth: u32) -> ParseResult<i64> {
        if depth > MAX_NESTING_DEPTH {
            return Err(format!("the expression is nested more than {MAX_NESTING_DEPTH} levels deep"));
        }
        match ["-", "+", "~", "("].into_iter().find(|symbol| self.consume_symbol(symbol)) {
            Some("-") => self.parse_unary(depth + 1).map(i64::wrapping_neg),
            Some("+") => self.parse_unary(depth + 1),
            Some("~") => self.parse_unary(depth + 1).map(|value| !value),
            Some(_) => self.parse_binary(0, depth + 1).and_then(|value| self.expect_symbol(")").map(|()| value)),
            None => self
                .try_parse(|lookahead| parse_digits(lookahead.take_token()))
                .ok_or_else(|| self.format_expected_error("a number")),
        }
    }
}

fn parse_digits(token: &str) -> Option<i64> {
    let (digits, radix) = match token.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (digits, 16),
        Some(("0b" | "0B", digits)) => (digits, 2),
        _ => (token, if token.starts_with('0') { 8 } else { 10 }),
    };
    u64::from_str_radix(digits, radix).ok().map(|bits| bits as i64)
}
