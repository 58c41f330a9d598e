//! Rewrites OTLP/JSON as protobuf, in one pass.

use super::error::{DecodeError, MAX_DEPTH};
use super::fields::{Value, close_field, open_field, put_field};
use super::json_lexer::{Lexer, Result};
use super::json_scalars::{self, from_base64};
use super::json_value::Json;
use super::packed;
use super::protocol::Protocol;
use super::schema::{Field, Kind, Message};
use super::shape::Shape;
use super::unread::{self, UnknownKeys};

/// Older names that files still have, and today's.
const OLDER_KEYS: &[(&str, &str)] = &[
    ("batches", "resourceSpans"),
    ("instrumentationLibrarySpans", "scopeSpans"),
    ("instrumentationLibraryLogs", "scopeLogs"),
    ("instrumentationLibraryMetrics", "scopeMetrics"),
    ("instrumentationLibrary", "scope"),
];
/// The keys under which Tempo's API v2 and Jaeger's v3 give a request.
const WRAPPERS: [&[u8]; 2] = [b"trace", b"result"];

/// Several requests in a row, as in JSON Lines, become one.
pub fn json_to_protobuf<P: Protocol>(json: &[u8]) -> std::result::Result<Vec<u8>, DecodeError> {
    let mut converter = Converter::new(json, Source::Sender);
    loop {
        let rest = converter.json.rest();
        if rest.is_empty() {
            return Ok(converter.out);
        }
        if let Err(error) = converter.request::<P>() {
            let other = Shape::of_json(rest).filter(|shape| *shape != P::SHAPE);
            return Err(other.map_or(error, |shape| DecodeError::OtherFormat(shape.advice())));
        }
    }
}

/// One request of a file, with the names, wrappers and short ids of the tool that saved it.
pub fn saved_json_to_protobuf<P: Protocol>(
    json: &[u8],
    shape: Option<Shape>,
) -> std::result::Result<Vec<u8>, DecodeError> {
    let source = match shape {
        Some(Shape::Tempo | Shape::JaegerV3) => Source::Tool,
        _ => Source::File,
    };
    let mut converter = Converter::new(json, source);
    converter.request::<P>()?;
    Ok(converter.out)
}

#[derive(Clone, Copy, PartialEq)]
enum Source {
    Sender,
    /// May have older names.
    File,
    /// A file from Tempo, Grafana or Jaeger, which bend OTLP further.
    Tool,
}

struct Converter<'a> {
    json: Lexer<'a>,
    source: Source,
    out: Vec<u8>,
    scratch: Vec<u8>,
    unknown: UnknownKeys,
}

impl<'a> Converter<'a> {
    fn new(json: &'a [u8], source: Source) -> Self {
        Self {
            json: Lexer::new(json),
            source,
            out: Vec::with_capacity(json.len() / 2),
            scratch: Vec::new(),
            unknown: UnknownKeys::default(),
        }
    }

    fn request<P: Protocol>(&mut self) -> std::result::Result<(), DecodeError> {
        let (text, start) = (self.json.rest(), self.out.len());
        self.message(P::REQUEST, 0).map_err(|error| *error)?;
        let unknown = std::mem::take(&mut self.unknown);
        match unread::has_items(&self.out[start..]) {
            true => Ok(()),
            false => unknown.check::<P>(&text[..text.len() - self.json.rest().len()]),
        }
    }

    fn message(&mut self, table: &Message, depth: usize) -> Result<()> {
        if depth > MAX_DEPTH {
            return Err(Box::new(DecodeError::TooDeep));
        }
        if !self.json.take(b'{') {
            return Err(self
                .json
                .error(format!("expected an object for {}", table.name)));
        }
        let mut more = !self.json.take(b'}');
        while more {
            let field = self.key(table)?;
            self.json.expect(b':')?;
            self.unknown.has_known |= field.is_some();
            match field {
                None => self.unknown_member(table, depth)?,
                _ if self.json.take_word(b"null") => {}
                Some(field) if field.repeated => self.list(field, depth)?,
                Some(field) => self.value(field, depth)?,
            }
            more = self.json.has_more(b'}')?;
        }
        Ok(())
    }

    /// Its key is in `scratch`.
    fn unknown_member(&mut self, table: &Message, depth: usize) -> Result<()> {
        let is_wrapper =
            self.source == Source::Tool && depth == 0 && WRAPPERS.contains(&&*self.scratch);
        if is_wrapper && self.json.peek() == Some(b'{') {
            return self.message(table, depth + 1);
        }
        self.unknown.note(&self.scratch, table);
        self.json.skip_value(&mut self.scratch, depth)
    }

    #[inline]
    fn key(&mut self, table: &Message) -> Result<Option<&'static Field>> {
        self.json.peek();
        for field in table.fields {
            if self.json.take_quoted(field.name.as_bytes()) {
                return Ok(Some(field));
            }
        }
        self.unusual_key(table)
    }

    /// A key with escapes, in snake_case, or unknown.
    fn unusual_key(&mut self, table: &Message) -> Result<Option<&'static Field>> {
        self.scratch.clear();
        self.json.string(&mut self.scratch)?;
        let mut key = Vec::with_capacity(self.scratch.len());
        for (index, word) in self.scratch.split(|byte| *byte == b'_').enumerate() {
            let start = key.len();
            key.extend_from_slice(word);
            if let Some(initial) = key.get_mut(start).filter(|_| index > 0) {
                initial.make_ascii_uppercase();
            }
        }
        let older = OLDER_KEYS.iter().find(|(old, _)| old.as_bytes() == key);
        let name = match older.filter(|_| self.source != Source::Sender) {
            Some((_, name)) => name.as_bytes(),
            None => &key[..],
        };
        let mut fields = table.fields.iter();
        if let Some(field) = fields.find(|field| field.name.as_bytes() == name) {
            return Ok(Some(field));
        }
        // Ignoring these would lose data, also in a request that has some spans beside them.
        Err(self.json.error(match name {
            b"resourceSpans" => Shape::Otlp.advice(),
            b"resourceLogs" => Shape::Logs.advice(),
            b"resourceMetrics" => Shape::Metrics.advice(),
            b"instrumentationLibraryLogs" => "this is OTLP from before 2022: rename it to \
                scopeLogs, or give the file to `spanhouse import`"
                .into(),
            b"instrumentationLibrarySpans" => "this is OTLP from before 2022: rename it to \
                scopeSpans, or give the file to `spanhouse import`"
                .into(),
            _ => return Ok(None),
        }))
    }

    fn list(&mut self, field: &Field, depth: usize) -> Result<()> {
        if !self.json.take(b'[') {
            return Err(self.wrong(field, "a list"));
        }
        if field.is_packed() {
            return self.numbers(field);
        }
        let mut more = !self.json.take(b']');
        while more {
            if self.json.take_word(b"null") {
                put_field(&mut self.out, field.number, Value::Delimited(&[]));
            } else {
                self.value(field, depth)?;
            }
            more = self.json.has_more(b']')?;
        }
        Ok(())
    }

    fn numbers(&mut self, field: &Field) -> Result<()> {
        let start = open_field(&mut self.out, field.number);
        let mut more = !self.json.take(b']');
        while more {
            let number = self.scalar(field)?;
            packed::append(&mut self.out, number);
            more = self.json.has_more(b']')?;
        }
        close_field(&mut self.out, start);
        Ok(())
    }

    #[inline]
    fn value(&mut self, field: &Field, depth: usize) -> Result<()> {
        match field.kind {
            Kind::Retired => return self.json.skip_value(&mut self.scratch, depth),
            Kind::Message(_) => {}
            Kind::Text | Kind::Bytes | Kind::Id(_) if self.json.peek() == Some(b'"') => {}
            // Grafana's download gives a map as a stringValue that is an object.
            Kind::Text if self.source == Source::Tool && self.json.peek() == Some(b'{') => {
                let text = Json::unchecked(self.json.rest()).text();
                put_field(
                    &mut self.out,
                    field.number,
                    Value::Delimited(text.as_bytes()),
                );
                return self.json.skip_value(&mut self.scratch, depth);
            }
            Kind::Text | Kind::Bytes | Kind::Id(_) => return Err(self.wrong(field, "a string")),
            _ => {
                let value = self.scalar(field)?;
                put_field(&mut self.out, field.number, value);
                return Ok(());
            }
        }
        let start = open_field(&mut self.out, field.number);
        match field.kind {
            Kind::Message(table) => self.message(table, depth + 1)?,
            Kind::Text => self.json.string(&mut self.out)?,
            _ => self.binary(field)?,
        }
        close_field(&mut self.out, start);
        Ok(())
    }

    fn binary(&mut self, field: &Field) -> Result<()> {
        self.scratch.clear();
        self.json.string(&mut self.scratch)?;
        let Kind::Id(len) = field.kind else {
            let bytes = from_base64(&self.scratch).ok_or_else(|| self.wrong(field, "base64"))?;
            self.out.extend(bytes);
            return Ok(());
        };
        // Tempo and Grafana leave out an id's leading zeros.
        if self.source == Source::Tool
            && (1..2 * len).contains(&self.scratch.len())
            && self.scratch.iter().all(u8::is_ascii_hexdigit)
        {
            let zeros = std::iter::repeat_n(b'0', 2 * len - self.scratch.len());
            self.scratch.splice(..0, zeros);
        }
        let text = self.scratch.strip_prefix(b"0x").unwrap_or(&self.scratch);
        let start = self.out.len();
        self.out.resize(start + text.len() / 2, 0);
        if hex::decode_to_slice(text, &mut self.out[start..]).is_err() {
            self.out.truncate(start);
            // Generic protobuf libraries write ids as base64. For anything else, a length that
            // no id has makes the check reject this span alone.
            let id = from_base64(text).filter(|id| id.len() == len);
            self.out.extend(id.unwrap_or_else(|| vec![0xff]));
        }
        Ok(())
    }

    fn scalar(&mut self, field: &Field) -> Result<Value<'static>> {
        self.scratch.clear();
        let text = match self.json.peek() {
            Some(b'"') => {
                self.json.string(&mut self.scratch)?;
                &self.scratch[..]
            }
            _ if self.json.take_word(b"true") => b"true",
            _ if self.json.take_word(b"false") => b"false",
            // Not JSON, but what Python writes.
            _ if self.json.take_word(b"NaN") => b"NaN",
            _ if self.json.take_word(b"Infinity") => b"Infinity",
            _ if self.json.take_word(b"-Infinity") => b"-Infinity",
            _ => self.json.number(),
        };
        let value = json_scalars::scalar(field.kind, text);
        value.map_err(|wanted| self.wrong(field, wanted))
    }

    fn wrong(&self, field: &Field, wanted: &str) -> Box<DecodeError> {
        self.json.error(format!("{} must be {wanted}", field.name))
    }
}
