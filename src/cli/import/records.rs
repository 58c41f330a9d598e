//! Cuts a file into records, going by its content and never by its name.

use std::io::{self, Cursor, Read};

use encoding_rs_io::DecodeReaderBytes;
use flate2::read::MultiGzDecoder;

use super::json_objects::JsonObjects;
use super::record::{FileEntry, Input, MAX_RECORD_BYTES, Place, too_large};

const GZIP: &[u8] = &[0x1f, 0x8b];
const ZSTD: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];
const BYTE_ORDER_MARKS: [&[u8]; 3] = [&[0xef, 0xbb, 0xbf], &[0xff, 0xfe], &[0xfe, 0xff]];
/// The tag of `resource_spans`, with which a request begins.
const PROTOBUF_START: u8 = 0x0a;
/// Colours a program's output.
const ESCAPE: u8 = 0x1b;
const SNIFFED_BYTES: u64 = 512;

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

    /// Whether it has met anything but white space, if only an empty list.
    pub fn has_content(&self) -> bool {
        !matches!(self, Self::Json(objects) if !objects.has_content)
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
            .all(|byte| *byte >= b' ' || byte.is_ascii_whitespace() || *byte == ESCAPE)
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
    let cut = || {
        io::Error::other(match *offset {
            0 => {
                "this is not OTLP's protobuf, or is cut short. Text must be UTF-8, or UTF-16 with \
                a byte order mark, and the compression gzip or zstd"
            }
            _ => "this is not OTLP, or it ends in the middle of a request",
        })
    };
    let len = match read(4)? {
        prefix if prefix.is_empty() => return Ok(None),
        prefix => u32::from_be_bytes(prefix.try_into().map_err(|_| cut())?) as usize,
    };
    if len > MAX_RECORD_BYTES {
        return Err(cut());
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
