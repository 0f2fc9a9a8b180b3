use crate::Name;
use std::fmt;

/// The most tokens in one declaration or expression.
pub const MAX_TOKENS: usize = 1024;
/// The deepest nesting of XML elements, brackets, pointers, typedefs or references to constants.
pub const MAX_DEPTH: usize = 32;

/// Longest first, so that `<<` is not read as `<`.
const PUNCTUATION: [&str; 30] = [
    "<<", ">>", "==", "!=", "<=", ">=", "&&", "||", "(", ")", "[", "]", "{", "}", "*", ",", ";", "+", "-", "/", "%",
    "&", "|", "^", "~", "!", "<", ">", "?", ":",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token<'a> {
    Word(&'a str),
    Number(&'a str),
    Punct(&'static str),
    End,
}

impl<'a> Token<'a> {
    pub fn text(self) -> &'a str {
        match self {
            Self::Word(text) | Self::Number(text) | Self::Punct(text) => text,
            Self::End => "",
        }
    }
}

impl fmt::Display for Token<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::End => f.write_str("the end"),
            token => write!(f, "`{}`", token.text()),
        }
    }
}

/// A cursor over the tokens of one piece of C.
pub struct Tokens<'a> {
    tokens: Vec<Token<'a>>,
    position: usize,
    depth: usize,
}

impl<'a> Tokens<'a> {
    /// Runs `parser` on `text`, and fails unless it takes every token.
    pub fn parse_all<T>(text: &'a str, parser: impl FnOnce(&mut Self) -> Result<T, String>) -> Result<T, String> {
        let mut tokens = Self { tokens: split(text)?, position: 0, depth: 0 };
        let parsed = parser(&mut tokens)?;
        if tokens.peek() == Token::End { Ok(parsed) } else { Err(tokens.unexpected("the end")) }
    }

    pub fn peek(&self) -> Token<'a> {
        self.tokens.get(self.position).copied().unwrap_or(Token::End)
    }

    pub fn advance(&mut self) {
        self.position += 1;
    }

    /// Takes the next token if it is spelt `text`.
    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.peek().text() == text;
        self.position += usize::from(found);
        found
    }

    pub fn expect(&mut self, text: &str) -> Result<(), String> {
        if self.eat(text) { Ok(()) } else { Err(self.unexpected(&format!("`{text}`"))) }
    }

    pub fn name(&mut self) -> Result<Name, String> {
        let Token::Word(word) = self.peek() else { return Err(self.unexpected("a name")) };
        self.advance();
        word.parse()
    }

    /// Parses `item, item)`, after the opening bracket.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T, String>) -> Result<Vec<T>, String> {
        let mut items = Vec::new();
        while !self.eat(")") {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(self.nested(&mut item)?);
        }
        Ok(items)
    }

    /// Runs `parser` one level deeper. All recursion goes through here, which bounds the stack.
    pub fn nested<T>(&mut self, parser: impl FnOnce(&mut Self) -> Result<T, String>) -> Result<T, String> {
        if self.depth == MAX_DEPTH {
            return Err(format!("nested more than {MAX_DEPTH} deep"));
        }
        self.depth += 1;
        let parsed = parser(self);
        self.depth -= 1;
        parsed
    }

    pub fn unexpected(&self, wanted: &str) -> String {
        format!("expected {wanted}, found {}", self.peek())
    }
}

fn split(mut text: &str) -> Result<Vec<Token<'_>>, String> {
    let mut tokens = Vec::new();
    loop {
        // A backslash only ever continues a macro's line.
        text = text.trim_start_matches(|c: char| c.is_whitespace() || c == '\\');
        let Some(first) = text.chars().next() else { return Ok(tokens) };
        if let Some(comment) = text.strip_prefix("/*") {
            text = comment.split_once("*/").ok_or("a comment is not closed")?.1;
            continue;
        }
        let token = if first.is_ascii_digit() {
            Token::Number(&text[..number_length(text)])
        } else if is_word_part(first) {
            Token::Word(&text[..text.find(|c| !is_word_part(c)).unwrap_or(text.len())])
        } else {
            let punct = PUNCTUATION.iter().find(|punct| text.starts_with(**punct));
            Token::Punct(punct.ok_or_else(|| format!("unexpected character {first:?}"))?)
        };
        if tokens.len() == MAX_TOKENS {
            return Err(format!("longer than {MAX_TOKENS} tokens"));
        }
        text = &text[token.text().len()..];
        tokens.push(token);
    }
}

fn is_word_part(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// The length of the number that `text` starts with, signed exponent and suffix included.
fn number_length(text: &str) -> usize {
    let is_hex = text.starts_with("0x") || text.starts_with("0X");
    let mut after_exponent = false;
    let end = text.find(|c: char| {
        let goes_on = is_word_part(c) || c == '.' || (after_exponent && matches!(c, '+' | '-'));
        after_exponent = !is_hex && matches!(c, 'e' | 'E');
        !goes_on
    });
    end.unwrap_or(text.len())
}
