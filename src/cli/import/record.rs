//! One record of a file, and where in the file it is.

use std::fmt;
use std::io::{self, Read};

pub const MAX_RECORD_BYTES: usize = 1 << 30;

pub type Input = Box<dyn Read>;

#[derive(Clone, Copy)]
pub enum Place {
    Text {
        line: usize,
        column: usize,
    },
    /// After decompression.
    Byte(usize),
}

impl Place {
    /// A place in the record that starts here.
    pub fn within(self, line: usize, column: usize) -> Self {
        match self {
            Self::Text {
                line: first,
                column: start,
            } if line == 1 => Self::Text {
                line: first,
                column: start + column - 1,
            },
            Self::Text { line: first, .. } => Self::Text {
                line: first + line - 1,
                column,
            },
            byte => byte,
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text { line, column } => write!(out, ", line {line}, column {column}"),
            Self::Byte(offset) => write!(out, ", at byte {offset}"),
        }
    }
}

pub struct FileEntry {
    pub place: Place,
    pub bytes: Vec<u8>,
    pub is_json: bool,
}

pub fn too_large() -> io::Error {
    io::Error::other("this has a single record of over 1 GiB")
}
