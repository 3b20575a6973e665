//! Splits IR text into tokens, with only the distinctions that the rewrite needs.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token<'a> {
    /// A name includes its sigil, a label or a field name its colon, and a string its quotes. So none of them equals a
    /// keyword or a literal.
    pub text: &'a [u8],
    pub start: usize,
}

/// Iterates over the tokens of a text, and skips its whitespace and comments.
#[derive(Clone)]
pub struct Lexer<'a> {
    text: &'a [u8],
    offset: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8]) -> Lexer<'a> {
        Lexer { text, offset: 0 }
    }

    /// The offset of the end of the last token that was consumed.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// Consumes the next token if `predicate` accepts its text.
    pub fn consume_if(&mut self, predicate: impl FnOnce(&[u8]) -> bool) -> Option<Token<'a>> {
        let mut lookahead = self.clone();
        let token = lookahead.next().filter(|token| predicate(token.text))?;
        *self = lookahead;
        Some(token)
    }

    /// Consumes the next token if it is `expected`.
    pub fn consume_token(&mut self, expected: &[u8]) -> bool {
        self.consume_if(|text| text == expected).is_some()
    }

    /// Consumes `(ARGUMENT)` if it is next, and returns the argument, which is one token.
    pub fn consume_argument(&mut self) -> Option<Token<'a>> {
        let mut lookahead = self.clone();
        lookahead.consume_if(|text| text == b"(")?;
        let argument = lookahead.next()?;
        lookahead.consume_if(|text| text == b")")?;
        *self = lookahead;
        Some(argument)
    }
}

impl<'a> Iterator for Lexer<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        loop {
            let rest = self.text[self.offset..].trim_ascii_start();
            let start = self.text.len() - rest.len();
            let (length, is_comment) = match rest {
                [] => return None,
                [b';', ..] => (rest.iter().position(|byte| b"\n\r".contains(byte)), true),
                [b'/', b'*', body @ ..] => (body.windows(2).position(|end| end == b"*/").map(|index| index + 4), true),
                [b'"', body @ ..] => (body.iter().position(|&byte| byte == b'"').map(|index| index + 2), false),
                [b'%' | b'@' | b'!' | b'#' | b'^' | b'+', ..] => (Some(measure_word(rest)), false),
                [first, ..] => (Some(if is_word_byte(*first) { measure_word(rest) } else { 1 }), false),
            };
            let text = &rest[..length.unwrap_or(rest.len())];
            self.offset = start + text.len();
            if !is_comment {
                return Some(Token { text, start });
            }
        }
    }
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'$' | b'.' | b'_' | b'\\')
}

/// Returns the length of the keyword, name, label or number at the start of `text`.
fn measure_word(text: &[u8]) -> usize {
    let is_number = matches!(text[0], b'0'..=b'9' | b'+' | b'-');
    let is_exponent_sign = |index: usize| is_number && text[index] == b'+' && b"eEpP".contains(&text[index - 1]);
    let length = (1..text.len()).find(|&index| !is_word_byte(text[index]) && !is_exponent_sign(index));
    length.map_or(text.len(), |length| length + usize::from(text[length] == b':'))
}
