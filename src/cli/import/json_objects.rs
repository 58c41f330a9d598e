//! Cuts a text into its JSON objects: one, one a line, several in a row, or those of lists.
//! A line that is no object is a record too.

use std::io::{self, BufRead, BufReader, Read};

use super::record::{FileEntry, Input, MAX_RECORD_BYTES, Place, too_large};

/// A longer line is read in pieces, since it may be a list of any length.
const PIECE_BYTES: u64 = 1 << 16;
/// Which files that were joined have in the middle.
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub struct JsonObjects {
    input: BufReader<Input>,
    piece: Vec<u8>,
    at: usize,
    line: usize,
    /// How much of the line came before the piece.
    offset: usize,
    pub has_content: bool,
}

impl JsonObjects {
    pub fn new(input: Input) -> Self {
        Self {
            input: BufReader::new(input),
            piece: Vec::new(),
            at: 0,
            line: 1,
            offset: 0,
            has_content: false,
        }
    }

    pub fn place(&self) -> Place {
        Place::Text {
            line: self.line,
            column: self.offset + self.at + 1,
        }
    }

    fn next_piece(&mut self) -> io::Result<bool> {
        match self.piece.ends_with(b"\n") {
            true => (self.line, self.offset) = (self.line + 1, 0),
            false => self.offset += self.piece.len(),
        }
        self.piece.clear();
        self.at = 0;
        let mut input = (&mut self.input).take(PIECE_BYTES);
        Ok(input.read_until(b'\n', &mut self.piece)? > 0)
    }

    /// Whether a record follows.
    fn skip_filler(&mut self) -> io::Result<bool> {
        loop {
            match self.piece.get(self.at).copied() {
                Some(byte) if byte.is_ascii_whitespace() || BYTE_ORDER_MARK.contains(&byte) => {}
                Some(byte) => {
                    self.has_content = true;
                    if !b"[,]".contains(&byte) {
                        return Ok(true);
                    }
                }
                None if self.next_piece()? => continue,
                None => return Ok(false),
            }
            self.at += 1;
        }
    }

    pub fn next(&mut self) -> io::Result<Option<FileEntry>> {
        if !self.skip_filler()? {
            return Ok(None);
        }
        let (place, mut bytes, mut scan) = (self.place(), Vec::new(), Scan::default());
        let is_object = self.piece[self.at] == b'{';
        loop {
            let rest = &self.piece[self.at..];
            let end = match is_object {
                true => scan.end_of_object(rest),
                false => rest.ends_with(b"\n").then_some(rest.len()),
            };
            let len = end.unwrap_or(rest.len());
            bytes.extend_from_slice(&rest[..len]);
            self.at += len;
            if bytes.len() > MAX_RECORD_BYTES {
                return Err(too_large());
            }
            if end.is_some() || !self.next_piece()? || self.interrupts(&bytes) {
                bytes.truncate(bytes.trim_ascii_end().len());
                let is_json = true;
                return Ok(Some(FileEntry {
                    place,
                    bytes,
                    is_json,
                }));
            }
        }
    }

    /// Whether the piece begins a new record. One that was cut short must not swallow the others.
    fn interrupts(&self, unfinished: &[u8]) -> bool {
        let awaits_value =
            || matches!(unfinished.trim_ascii_end().last(), Some(b'[' | b',' | b':'));
        self.offset == 0
            && self.piece.starts_with(b"{")
            && (self.piece.starts_with(b"{\"resourceS")
                || self.piece.starts_with(b"{\"resourceL")
                || self.piece.starts_with(b"{\"resourceM")
                || !awaits_value())
    }
}

#[derive(Default)]
struct Scan {
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl Scan {
    /// Where in this piece the object ends. It also ends with a line that leaves a string open.
    fn end_of_object(&mut self, piece: &[u8]) -> Option<usize> {
        for (at, byte) in piece.iter().enumerate() {
            match byte {
                b'\n' if self.in_string => return Some(at + 1),
                _ if self.escaped => self.escaped = false,
                b'\\' => self.escaped = true,
                b'"' => self.in_string = !self.in_string,
                _ if self.in_string => {}
                b'{' => self.depth += 1,
                b'}' if self.depth == 1 => return Some(at + 1),
                b'}' => self.depth -= 1,
                _ => {}
            }
        }
        None
    }
}
