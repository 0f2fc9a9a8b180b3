//! Punctuation, quoting and escapes: all that differs between text and JSON. A write to a `String` cannot fail.

use super::{Payload, Printer, Syntax};
use crate::{
    printable,
    sys::{cl_int, error_name},
};
use std::fmt::{Display, Write};

/// How many untyped bytes are printed as text. JSON has them all.
const BYTES_IN_TEXT: usize = 64;

impl<N> Printer<'_, N> {
    /// Appends text that is valid as it is.
    #[inline]
    pub fn raw(&mut self, text: &str) {
        self.out.push_str(text);
    }

    /// Appends a whole number.
    #[inline]
    pub fn number(&mut self, number: impl itoa::Integer) {
        self.raw(itoa::Buffer::new().format(number));
    }

    /// Appends a name that anyone may have chosen: bare in text, and as a string in JSON.
    #[inline]
    pub fn word(&mut self, word: &str) {
        let is_plain = word.bytes().all(|byte| matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\'));
        match self.syntax {
            Syntax::Text if is_plain => self.raw(word),
            Syntax::Text => self.raw(&printable(word)),
            _ if is_plain => self.out.extend(["\"", word, "\""]),
            _ => self.json_string(word),
        }
    }

    /// Appends a name from the model. Those are C identifiers, so none is searched for characters to escape.
    #[inline]
    pub fn identifier(&mut self, name: &'static str) {
        if self.syntax == Syntax::Text { self.raw(name) } else { self.out.extend(["\"", name, "\""]) }
    }

    /// Appends a status by its name, or else as a number.
    pub fn status(&mut self, status: cl_int) {
        match error_name(status) {
            Some(name) => self.identifier(name),
            None => self.number(status),
        }
    }

    /// Appends a word that needs no escapes, such as a constant's name.
    pub fn symbol(&mut self, symbol: impl Display) {
        let quote = self.choose("", "\"");
        let _ = write!(self.out, "{quote}{symbol}{quote}");
    }

    /// Appends a quoted string. Bytes that are not UTF-8 become U+FFFD.
    pub fn string(&mut self, Payload { bytes, is_cut }: Payload) {
        let text = String::from_utf8_lossy(bytes) + if is_cut { "…" } else { "" };
        match self.syntax {
            Syntax::Text => _ = write!(self.out, "{text:?}"),
            _ => self.word(&text),
        }
    }

    /// Appends untyped bytes in hexadecimal.
    pub fn bytes(&mut self, Payload { bytes, is_cut }: Payload) {
        let limit = self.choose(BYTES_IN_TEXT, usize::MAX);
        self.either("<", "\"");
        let digits = bytes.iter().take(limit).flat_map(|byte| [byte >> 4, byte & 0xF]);
        self.out.extend(digits.filter_map(|digit| char::from_digit(digit.into(), 16)));
        if is_cut || bytes.len() > limit {
            self.raw("…");
        }
        self.either(">", "\"");
    }

    /// Appends the name of a member, after a comma unless its `position` is 0.
    pub fn key(&mut self, position: usize, name: &str) {
        self.separator(position);
        self.word(name);
        self.either("=", ":");
    }

    /// The same for a name from the model.
    #[inline]
    pub fn identifier_key(&mut self, position: usize, name: &'static str) {
        self.separator(position);
        self.identifier(name);
        self.either("=", ":");
    }

    /// Appends a list in brackets, with `…` as its last element if it is cut.
    pub fn list<T>(&mut self, items: impl Iterator<Item = T>, is_cut: bool, mut print: impl FnMut(&mut Self, T)) {
        self.raw("[");
        let mut count = 0;
        for item in items {
            self.separator(count);
            print(self, item);
            count += 1;
        }
        if is_cut {
            self.separator(count);
            self.symbol("…");
        }
        self.raw("]");
    }

    pub(super) fn address(&mut self, address: u64) {
        match address {
            0 => self.either("NULL", "null"),
            _ => self.symbol(format_args!("{address:#x}")),
        }
    }

    #[inline]
    fn separator(&mut self, position: usize) {
        if position > 0 {
            self.either(", ", ",");
        }
    }

    /// Each branch copies text of a known length, which needs no call.
    #[inline(always)]
    fn either(&mut self, in_text: &str, in_json: &str) {
        if self.syntax == Syntax::Text { self.raw(in_text) } else { self.raw(in_json) }
    }

    fn choose<T>(&self, in_text: T, in_json: T) -> T {
        if self.syntax == Syntax::Text { in_text } else { in_json }
    }

    /// JSON allows U+009B and U+202E in a string, and a terminal obeys them. So this escapes more than a JSON
    /// library would: each character that Rust's `Debug` does not print as it is.
    fn json_string(&mut self, text: &str) {
        self.raw("\"");
        for character in text.chars() {
            match character {
                '"' | '\\' | '\n' | '\r' | '\t' => self.out.extend(character.escape_debug()),
                _ if character == '\'' || character.escape_debug().len() == 1 => self.out.push(character),
                _ => {
                    for unit in character.encode_utf16(&mut [0; 2]) {
                        let _ = write!(self.out, "\\u{unit:04x}");
                    }
                }
            }
        }
        self.raw("\"");
    }
}
