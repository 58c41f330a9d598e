//! Cuts a file into OTLP requests, going by its content and never by its name.

use std::fmt;
use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs_io::DecodeReaderBytes;
use flate2::read::MultiGzDecoder;

const GZIP: &[u8] = &[0x1f, 0x8b];
const ZSTD: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];
const BYTE_ORDER_MARKS: [&[u8]; 3] = [&[0xef, 0xbb, 0xbf], &[0xff, 0xfe], &[0xfe, 0xff]];
/// The tag of `resource_spans`, with which a request begins.
const PROTOBUF_START: u8 = 0x0a;
const MAX_RECORD_BYTES: usize = 1 << 30;
const SNIFFED_BYTES: u64 = 512;

type Input = Box<dyn Read>;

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

pub enum Records {
    Unopened(Input),
    Json(JsonObjects),
    /// The Collector's file exporter puts four bytes of length before each request.
    Framed {
        input: Input,
        offset: usize,
    },
    Ended,
}

impl Records {
    pub fn new(input: impl Read + 'static) -> Self {
        Self::Unopened(Box::new(input))
    }

    /// How far it has read.
    pub fn place(&self) -> Place {
        match self {
            Self::Json(objects) => objects.place(),
            Self::Framed { offset, .. } => Place::Byte(*offset),
            _ => Place::Byte(0),
        }
    }

    pub fn next(&mut self) -> io::Result<Option<FileEntry>> {
        match self {
            Self::Json(objects) => return objects.next(),
            Self::Framed { input, offset } => return next_frame(input, offset),
            _ => {}
        }
        let Self::Unopened(input) = std::mem::replace(self, Self::Ended) else {
            return Ok(None);
        };
        let (start, input) = decompressed(input)?;
        if is_text(&start) {
            // It turns UTF-16, which Windows shells write, into UTF-8, and leaves other bytes alone.
            *self = Self::Json(JsonObjects::new(Box::new(DecodeReaderBytes::new(input))));
        } else if start[0] == PROTOBUF_START {
            return whole(input, Place::Byte(0)).map(Some);
        } else {
            *self = Self::Framed { input, offset: 0 };
        }
        self.next()
    }
}

/// The first bytes, and all of them.
fn sniff(mut input: Input) -> io::Result<(Vec<u8>, Input)> {
    let mut start = Vec::new();
    (&mut input).take(SNIFFED_BYTES).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(input))))
}

fn decompressed(input: Input) -> io::Result<(Vec<u8>, Input)> {
    match sniff(input)? {
        (start, input) if start.starts_with(GZIP) => sniff(Box::new(MultiGzDecoder::new(input))),
        (start, input) if start.starts_with(ZSTD) => sniff(Box::new(zstd::Decoder::new(input)?)),
        plain => Ok(plain),
    }
}

/// Protobuf's tags and lengths are control characters, and come early.
fn is_text(start: &[u8]) -> bool {
    BYTE_ORDER_MARKS.iter().any(|mark| start.starts_with(mark))
        || start
            .iter()
            .all(|byte| *byte >= b' ' || byte.is_ascii_whitespace())
}

fn too_large() -> io::Error {
    io::Error::other("this is not OTLP, or has a single request of over 1 GiB")
}

fn whole(input: Input, place: Place) -> io::Result<FileEntry> {
    let mut bytes = Vec::new();
    if input
        .take(MAX_RECORD_BYTES as u64)
        .read_to_end(&mut bytes)?
        == MAX_RECORD_BYTES
    {
        return Err(too_large());
    }
    let is_json = bytes.starts_with(b"{");
    Ok(FileEntry {
        place,
        bytes,
        is_json,
    })
}

fn next_frame(input: &mut Input, offset: &mut usize) -> io::Result<Option<FileEntry>> {
    let mut read = |len: usize| {
        let mut bytes = Vec::new();
        (&mut *input)
            .take(len as u64)
            .read_to_end(&mut bytes)
            .map(|_| bytes)
    };
    let cut = || io::Error::other("this is not OTLP, or it ends in the middle of a request");
    let len = match read(4)? {
        prefix if prefix.is_empty() => return Ok(None),
        prefix => u32::from_be_bytes(prefix.try_into().map_err(|_| cut())?) as usize,
    };
    if len > MAX_RECORD_BYTES {
        return Err(too_large());
    }
    let frame = Some(read(len)?)
        .filter(|frame| frame.len() == len)
        .ok_or_else(cut)?;
    let record = whole(
        decompressed(Box::new(Cursor::new(frame)))?.1,
        Place::Byte(*offset),
    )?;
    *offset += 4 + len;
    Ok(Some(record))
}

/// The objects of a text: one, one a line, several in a row, or those of a list.
pub struct JsonObjects {
    input: BufReader<Input>,
    line: Vec<u8>,
    line_number: usize,
    at: usize,
}

impl JsonObjects {
    fn new(input: Input) -> Self {
        Self {
            input: BufReader::new(input),
            line: Vec::new(),
            line_number: 0,
            at: 0,
        }
    }

    fn place(&self) -> Place {
        Place::Text {
            line: self.line_number.max(1),
            column: self.at + 1,
        }
    }

    fn next_line(&mut self) -> io::Result<bool> {
        self.line.clear();
        (self.line_number, self.at) = (self.line_number + 1, 0);
        match (&mut self.input)
            .take(MAX_RECORD_BYTES as u64)
            .read_until(b'\n', &mut self.line)?
        {
            MAX_RECORD_BYTES => Err(too_large()),
            read => Ok(read > 0),
        }
    }

    fn next(&mut self) -> io::Result<Option<FileEntry>> {
        // The last three are a byte order mark, which files that were joined have in the middle.
        let is_filler = |byte: &u8| byte.is_ascii_whitespace() || b"[,]\xef\xbb\xbf".contains(byte);
        loop {
            self.at += self.line[self.at..]
                .iter()
                .take_while(|byte| is_filler(byte))
                .count();
            if self.at < self.line.len() {
                break;
            }
            if !self.next_line()? {
                return Ok(None);
            }
        }
        let mut record = FileEntry {
            place: self.place(),
            bytes: Vec::new(),
            is_json: true,
        };
        let mut depth = 0;
        loop {
            let rest = &self.line[self.at..];
            let end = end_of_object(rest, &mut depth);
            record
                .bytes
                .extend_from_slice(&rest[..end.unwrap_or(rest.len())]);
            self.at += end.unwrap_or(rest.len());
            if record.bytes.len() > MAX_RECORD_BYTES {
                return Err(too_large());
            }
            // A line that was cut short must not swallow the records after it.
            if end.is_some() || !self.next_line()? || self.line.starts_with(b"{\"resourceS") {
                record.bytes.truncate(record.bytes.trim_ascii_end().len());
                return Ok(Some(record));
            }
        }
    }
}

/// Where in this line the object ends. So does one that is no object, or has a string left open.
fn end_of_object(line: &[u8], depth: &mut usize) -> Option<usize> {
    if *depth == 0 && !line.starts_with(b"{") {
        return Some(line.len());
    }
    let (mut in_string, mut escaped) = (false, false);
    for (at, byte) in line.iter().enumerate() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            b'{' if !in_string => *depth += 1,
            b'}' if !in_string && *depth == 1 => return Some(at + 1),
            b'}' if !in_string => *depth -= 1,
            _ => {}
        }
    }
    in_string.then_some(line.len())
}
