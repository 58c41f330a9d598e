//! JSON's tokens. Unlike `serde_json`, it lets lone surrogates and invalid UTF-8 through, as bytes
//! that are not UTF-8, so that they get the same repair as in protobuf.

use super::error::{DecodeError, MAX_DEPTH};

/// Stands for a lone surrogate until the repair makes it U+FFFD.
const NOT_UTF8: u8 = 0xff;
/// The last three are not JSON, but what Python writes.
const WORDS: [&str; 6] = ["true", "false", "null", "NaN", "Infinity", "-Infinity"];

pub struct Lexer<'a> {
    text: &'a [u8],
    at: usize,
}

/// Boxed, because every token's result has room for it.
pub type Result<T> = std::result::Result<T, Box<DecodeError>>;

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
        Self { text, at: 0 }
    }

    #[cold]
    pub fn error(&self, why: impl Into<String>) -> Box<DecodeError> {
        let before = &self.text[..self.at.min(self.text.len())];
        let line_start = memchr::memrchr(b'\n', before).map_or(0, |at| at + 1);
        Box::new(DecodeError::Json {
            line: memchr::memchr_iter(b'\n', before).count() + 1,
            column: before.len() - line_start + 1,
            why: match self.at < self.text.len() {
                true => why.into(),
                false => format!("{}, but the text ends", why.into()),
            },
        })
    }

    /// The next byte that is not white space.
    #[inline]
    pub fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.get(self.at)? {
                b' ' | b'\n' | b'\r' | b'\t' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    /// The text from the next token on.
    pub fn rest(&mut self) -> &'a [u8] {
        self.peek();
        &self.text[self.at.min(self.text.len())..]
    }

    #[inline]
    pub fn take(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    #[inline]
    pub fn expect(&mut self, byte: u8) -> Result<()> {
        if self.take(byte) {
            return Ok(());
        }
        Err(self.error(format!("expected {}", char::from(byte))))
    }

    #[inline]
    pub fn take_word(&mut self, word: &[u8]) -> bool {
        let found = self.peek() == word.first().copied() && self.text[self.at..].starts_with(word);
        self.at += if found { word.len() } else { 0 };
        found
    }

    /// Takes `"name"` if exactly that comes next, which saves finding the end of a known key.
    #[inline]
    pub fn take_quoted(&mut self, name: &[u8]) -> bool {
        let rest = &self.text[self.at..];
        let found = rest.get(name.len() + 1) == Some(&b'"')
            && rest[0] == b'"'
            && rest[1..=name.len()] == *name;
        self.at += if found { name.len() + 2 } else { 0 };
        found
    }

    /// After an item of a list or object: whether another follows before `close`.
    #[inline]
    pub fn has_more(&mut self, close: u8) -> Result<bool> {
        if self.take(b',') {
            return Ok(true);
        }
        if self.take(close) {
            return Ok(false);
        }
        Err(self.error(format!("expected , or {}", char::from(close))))
    }

    /// Appends a string's text to `out`.
    #[inline]
    pub fn string(&mut self, out: &mut Vec<u8>) -> Result<()> {
        self.expect(b'"')?;
        loop {
            let rest = &self.text[self.at..];
            let Some(plain) = memchr::memchr2(b'"', b'\\', rest) else {
                return Err(self.error("a string does not end"));
            };
            out.extend_from_slice(&rest[..plain]);
            self.at += plain + 1;
            if rest[plain] == b'"' {
                return Ok(());
            }
            self.escape(out)?;
        }
    }

    fn escape(&mut self, out: &mut Vec<u8>) -> Result<()> {
        let byte = match self.text.get(self.at) {
            Some(byte @ (b'"' | b'\\' | b'/')) => *byte,
            Some(b'n') => b'\n',
            Some(b't') => b'\t',
            Some(b'r') => b'\r',
            Some(b'b') => 8,
            Some(b'f') => 12,
            _ => return self.unicode_escape(out),
        };
        self.at += 1;
        out.push(byte);
        Ok(())
    }

    fn unicode_escape(&mut self, out: &mut Vec<u8>) -> Result<()> {
        let first = self.code_unit(self.at - 1);
        let first = first.ok_or_else(|| self.error("a string has an invalid escape"))?;
        let units = std::iter::once(first).chain(self.code_unit(self.at + 5));
        let Some(Ok(character)) = char::decode_utf16(units).next() else {
            self.at += 5;
            out.push(NOT_UTF8);
            return Ok(());
        };
        self.at += 6 * character.len_utf16() - 1;
        out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
        Ok(())
    }

    /// The `\uXXXX` at `at`.
    fn code_unit(&self, at: usize) -> Option<u16> {
        let digits = self.text.get(at..at + 6)?.strip_prefix(b"\\u")?;
        let mut unit = [0; 2];
        hex::decode_to_slice(digits, &mut unit).ok()?;
        Some(u16::from_be_bytes(unit))
    }

    /// The characters of a bare number, unchecked.
    #[inline]
    pub fn number(&mut self) -> &'a [u8] {
        self.peek();
        let rest = &self.text[self.at..];
        let is_part = |byte: &&u8| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E');
        let len = rest.iter().take_while(is_part).count();
        self.at += len;
        &rest[..len]
    }

    /// Steps over the value of an unknown field.
    pub fn skip_value(&mut self, scratch: &mut Vec<u8>, depth: usize) -> Result<()> {
        if depth > 2 * MAX_DEPTH {
            return Err(Box::new(DecodeError::TooDeep));
        }
        scratch.clear();
        let close = match self.peek() {
            Some(b'"') => return self.string(scratch),
            Some(b'{') => b'}',
            Some(b'[') => b']',
            _ => {
                let is_word = WORDS.iter().any(|word| self.take_word(word.as_bytes()));
                if is_word || !self.number().is_empty() {
                    return Ok(());
                }
                return Err(self.error("expected a value"));
            }
        };
        self.at += 1;
        let mut more = !self.take(close);
        while more {
            if close == b'}' {
                self.string(scratch)?;
                self.expect(b':')?;
            }
            self.skip_value(scratch, depth + 1)?;
            more = self.has_more(close)?;
        }
        Ok(())
    }
}
