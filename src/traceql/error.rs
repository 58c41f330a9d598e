//! A mistake in a query, and where it is.

use std::fmt;

/// How much of the query is quoted after the place of a mistake.
const QUOTED_CHARS: usize = 20;

#[derive(Debug, Clone, PartialEq)]
pub struct Error {
    /// From 1.
    pub line: usize,
    /// From 1, in characters.
    pub column: usize,
    pub message: String,
}

impl Error {
    /// `offset` is in bytes.
    pub(super) fn at(text: &str, offset: usize, message: impl Into<String>) -> Self {
        let before = &text[..text.floor_char_boundary(offset)];
        let last_line = before.rsplit('\n').next().unwrap_or_default();
        Self {
            line: before.matches('\n').count() + 1,
            column: last_line.chars().count() + 1,
            message: message.into(),
        }
    }

    pub(super) fn expected(text: &str, offset: usize, mut wanted: Vec<&str>) -> Self {
        // Symbols first, since they are short.
        wanted.sort_by_key(|name| (!name.starts_with('"'), *name));
        let last = wanted.pop().unwrap_or("something else");
        let wanted = match wanted.is_empty() {
            true => last.to_owned(),
            false => format!("{} or {last}", wanted.join(", ")),
        };
        let found = match text[offset..].split_whitespace().next() {
            Some(word) => format!("{:?}", String::from_iter(word.chars().take(QUOTED_CHARS))),
            None => "the end".to_owned(),
        };
        Self::at(
            text,
            offset,
            format!("expected {wanted}, but found {found}"),
        )
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (line, column) = (self.line, self.column);
        write!(out, "line {line}, column {column}: {}", self.message)
    }
}

impl std::error::Error for Error {}
