//! Rewrites OTLP/JSON as protobuf, in one pass.

use base64::Engine;
use base64::alphabet::{STANDARD, URL_SAFE};
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

use super::error::{DecodeError, MAX_DEPTH};
use super::fields::{Value, close_field, open_field, put_field};
use super::json_lexer::{Lexer, Result};
use super::protocol::Protocol;
use super::schema::{Field, Kind, Message};

/// Keys that hold the data of other signals or formats. Ignoring them like other unknown keys would
/// report success and store nothing.
const FOREIGN_KEYS: &[(&str, &str)] = &[
    (
        "resourceLogs",
        "spanhouse stores traces only, and these are logs",
    ),
    (
        "resourceMetrics",
        "spanhouse stores traces only, and these are metrics",
    ),
    (
        "instrumentationLibrarySpans",
        "this is OTLP from before 2022: rename it to scopeSpans",
    ),
];

/// Several requests in a row, as in JSON Lines, become one.
pub fn json_to_protobuf<P: Protocol>(json: &[u8]) -> std::result::Result<Vec<u8>, DecodeError> {
    let mut converter = Converter {
        json: Lexer::new(json),
        out: Vec::with_capacity(json.len() / 2),
        scratch: Vec::new(),
    };
    while converter.json.peek().is_some() {
        converter.message(P::REQUEST, 0).map_err(|error| *error)?;
    }
    Ok(converter.out)
}

struct Converter<'a> {
    json: Lexer<'a>,
    out: Vec<u8>,
    scratch: Vec<u8>,
}

impl Converter<'_> {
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
            match field {
                _ if self.json.take_word(b"null") => {}
                Some(field) if field.repeated => self.list(field, depth)?,
                Some(field) => self.value(field, depth)?,
                None => self.json.skip_value(&mut self.scratch, depth)?,
            }
            more = self.json.has_more(b'}')?;
        }
        Ok(())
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
        let mut fields = table.fields.iter();
        let field = fields.find(|field| field.name.as_bytes() == key);
        match FOREIGN_KEYS.iter().find(|(name, _)| name.as_bytes() == key) {
            Some((_, why)) if field.is_none() => Err(self.json.error(*why)),
            _ => Ok(field),
        }
    }

    fn list(&mut self, field: &Field, depth: usize) -> Result<()> {
        if !self.json.take(b'[') {
            return Err(self.wrong(field, "a list"));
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

    #[inline]
    fn value(&mut self, field: &Field, depth: usize) -> Result<()> {
        match field.kind {
            Kind::Retired => return self.json.skip_value(&mut self.scratch, depth),
            Kind::Message(_) => {}
            Kind::Text | Kind::Bytes | Kind::Id(_) if self.json.peek() == Some(b'"') => {}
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
        let text = str::from_utf8(text).unwrap_or_default();
        let signed = |number: i64| Value::Varint(number as u64);
        let (value, wanted) = match field.kind {
            Kind::Bool => (
                text.parse::<bool>().ok().map(|b| signed(b.into())),
                "true or false",
            ),
            Kind::Uint32 => (
                integer::<u32>(text).map(|n| signed(n.into())),
                "a 32-bit count",
            ),
            Kind::Fixed32 => (
                integer(text).map(Value::Fixed32),
                "an unsigned 32-bit integer",
            ),
            Kind::Fixed64 => (
                integer(text).map(Value::Fixed64),
                "an unsigned 64-bit integer",
            ),
            Kind::Double => {
                let double = text.parse::<f64>().ok();
                (
                    double.map(|double| Value::Fixed64(double.to_bits())),
                    "a number",
                )
            }
            Kind::Enum(prefix, names) => {
                let name = text.strip_prefix(prefix).unwrap_or(text);
                let by_name = || {
                    names
                        .iter()
                        .position(|known| known.eq_ignore_ascii_case(name))
                };
                let number = integer::<i32>(text).or_else(|| Some(by_name()? as i32));
                (
                    number.map(|n| signed(n.into())),
                    "an integer or a known name",
                )
            }
            _ => (integer(text).map(signed), "a 64-bit integer"),
        };
        value.ok_or_else(|| self.wrong(field, wanted))
    }

    fn wrong(&self, field: &Field, wanted: &str) -> Box<DecodeError> {
        self.json.error(format!("{} must be {wanted}", field.name))
    }
}

fn from_base64(text: &[u8]) -> Option<Vec<u8>> {
    let config =
        GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent);
    let is_url_safe = memchr::memchr2(b'-', b'_', text).is_some();
    let alphabet = if is_url_safe { &URL_SAFE } else { &STANDARD };
    GeneralPurpose::new(alphabet, config).decode(text).ok()
}

/// Also reads whole numbers written as `1.0` or `1e3`, and never through a float.
fn integer<T: std::str::FromStr>(text: &str) -> Option<T> {
    if let Ok(plain) = text.parse() {
        return Some(plain);
    }
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let fraction = fraction.trim_end_matches('0');
    let digits: i128 = format!("{whole}{fraction}").parse().ok()?;
    let shift = exponent
        .parse::<i32>()
        .ok()?
        .checked_sub(fraction.len() as i32)?;
    let scale = 10i128.checked_pow(shift.unsigned_abs())?;
    let value = match shift >= 0 {
        true => digits.checked_mul(scale)?,
        false => (digits % scale == 0).then_some(digits / scale)?,
    };
    value.to_string().parse().ok()
}
