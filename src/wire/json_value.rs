//! JSON of any shape, read in place. It takes what the [`Lexer`] takes, such as Python's `NaN` and
//! half a surrogate pair, and keeps every digit of a number.

use super::error::DecodeError;
use super::json_lexer::Lexer;

/// The text from a value's first byte on. In text that was not checked, a list or an object ends
/// at the first fault.
#[derive(Clone, Copy)]
pub struct Json<'a>(&'a [u8]);

#[derive(Clone, Copy, PartialEq)]
pub enum JsonType {
    Null,
    Object,
    List,
    Text,
    /// A number, `true` or `false`.
    Bare,
}

impl<'a> Json<'a> {
    pub const NULL: Self = Self(b"null");

    pub fn checked(text: &'a [u8]) -> Result<Self, DecodeError> {
        let mut lexer = Lexer::new(text);
        lexer
            .skip_value(&mut Vec::new(), 0)
            .map_err(|error| *error)?;
        match lexer.peek() {
            None => Ok(Self::unchecked(text)),
            Some(_) => Err(*lexer.error("expected the end of the text")),
        }
    }

    pub(super) fn unchecked(text: &'a [u8]) -> Self {
        Self(Lexer::new(text).rest())
    }

    pub fn json_type(self) -> JsonType {
        match self.0.first() {
            None | Some(b'n') => JsonType::Null,
            Some(b'{') => JsonType::Object,
            Some(b'[') => JsonType::List,
            Some(b'"') => JsonType::Text,
            Some(_) => JsonType::Bare,
        }
    }

    /// A string's text, nothing for `null`, and any other value as it is written.
    pub fn text(self) -> String {
        let (mut lexer, mut bytes) = (Lexer::new(self.0), Vec::new());
        let read = match self.json_type() {
            JsonType::Null => &[][..],
            JsonType::Text => lexer.string(&mut bytes).map_or(&[][..], |()| &bytes),
            _ => match lexer.skip_value(&mut bytes, 0) {
                Ok(()) => self.0[..self.0.len() - lexer.rest().len()].trim_ascii_end(),
                Err(_) => &[],
            },
        };
        String::from_utf8_lossy(read).into_owned()
    }

    /// None unless it is a list.
    pub fn items(self) -> impl Iterator<Item = Self> {
        let mut entries = Entries::new(self.0, *b"[]");
        std::iter::from_fn(move || entries.advance().then(|| Self(entries.lexer.rest())))
    }

    /// None unless it is an object.
    pub fn members(self) -> impl Iterator<Item = (String, Self)> {
        let mut entries = Entries::new(self.0, *b"{}");
        std::iter::from_fn(move || {
            let mut key = Vec::new();
            entries.advance().then_some(())?;
            entries.lexer.string(&mut key).ok()?;
            entries.lexer.expect(b':').ok()?;
            let key = String::from_utf8_lossy(&key).into_owned();
            Some((key, Self(entries.lexer.rest())))
        })
    }

    /// `null` if there is no such member.
    pub fn member(self, key: &str) -> Self {
        let found = self.members().find(|(name, _)| name == key);
        found.map_or(Self::NULL, |(_, value)| value)
    }
}

/// Steps over an entry's value only when the next entry is asked for.
struct Entries<'a> {
    lexer: Lexer<'a>,
    brackets: [u8; 2],
    has_begun: bool,
    scratch: Vec<u8>,
}

impl<'a> Entries<'a> {
    fn new(text: &'a [u8], brackets: [u8; 2]) -> Self {
        Self {
            lexer: Lexer::new(text),
            brackets,
            has_begun: false,
            scratch: Vec::new(),
        }
    }

    /// Whether there is another entry.
    fn advance(&mut self) -> bool {
        let ([open, close], lexer) = (self.brackets, &mut self.lexer);
        let more = match std::mem::replace(&mut self.has_begun, true) {
            false => lexer.take(open) && !lexer.take(close),
            true => lexer.skip_value(&mut self.scratch, 0).is_ok() && lexer.take(b','),
        };
        if !more {
            *lexer = Lexer::new(&[]);
        }
        more
    }
}
