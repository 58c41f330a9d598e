//! Protobuf's wire format: a message is a run of numbered values.

pub const VARINT: u32 = 0;
pub const FIXED64: u32 = 1;
pub const DELIMITED: u32 = 2;
const START_GROUP: u32 = 3;
const END_GROUP: u32 = 4;
pub const FIXED32: u32 = 5;

const TRUNCATED: &str = "it ends in the middle of a field";

#[derive(Clone, Copy)]
pub enum Value<'a> {
    Varint(u64),
    Fixed64(u64),
    Fixed32(u32),
    Delimited(&'a [u8]),
    /// An obsolete form, which only an unknown field can have.
    Group,
}

impl<'a> Value<'a> {
    /// For a field that was checked to be text, bytes or a message.
    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        match self {
            Self::Delimited(bytes) => bytes,
            _ => &[],
        }
    }

    /// For a field that was checked to be a number.
    #[inline]
    pub fn number(self) -> u64 {
        match self {
            Self::Varint(number) | Self::Fixed64(number) => number,
            Self::Fixed32(number) => number.into(),
            _ => 0,
        }
    }
}

/// The fields of one message. As an iterator it is meant for checked bytes, and stops at an error.
#[derive(Clone)]
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    #[inline(always)]
    pub fn try_next(&mut self) -> Result<Option<(u32, Value<'a>)>, &'static str> {
        if self.0.is_empty() {
            return Ok(None);
        }
        let (number, wire_type) = self.tag()?;
        let value = match wire_type {
            START_GROUP => self.skip_group()?,
            _ => self.value(wire_type)?,
        };
        Ok(Some((number, value)))
    }

    /// The messages, or texts, of a repeated field.
    pub fn each(self, number: u32) -> impl Iterator<Item = &'a [u8]> + Clone {
        self.filter_map(move |(found, value)| (found == number).then_some(value.bytes()))
    }

    /// A single field's message or text, which is empty if it is absent.
    pub fn get(self, number: u32) -> &'a [u8] {
        self.each(number).last().unwrap_or_default()
    }

    /// A single field's number, which is zero if it is absent.
    pub fn number(self, number: u32) -> u64 {
        let found = self.filter(|(found, _)| *found == number).last();
        found.map_or(0, |(_, value)| value.number())
    }

    /// The next number of a packed list, whose numbers have no tags.
    #[inline]
    pub fn next_packed(&mut self, wire_type: u32) -> Result<Option<Value<'a>>, &'static str> {
        match self.0.is_empty() {
            true => Ok(None),
            false => self.value(wire_type).map(Some),
        }
    }

    #[inline(always)]
    fn tag(&mut self) -> Result<(u32, u32), &'static str> {
        match u32::try_from(self.varint()?) {
            Ok(tag) if tag >= 8 => Ok((tag >> 3, tag & 7)),
            _ => Err("a field has no valid number"),
        }
    }

    #[inline(always)]
    fn value(&mut self, wire_type: u32) -> Result<Value<'a>, &'static str> {
        Ok(match wire_type {
            DELIMITED => {
                let len = usize::try_from(self.varint()?).map_err(|_| TRUNCATED)?;
                Value::Delimited(self.0.split_off(..len).ok_or(TRUNCATED)?)
            }
            VARINT => Value::Varint(self.varint()?),
            FIXED64 => Value::Fixed64(u64::from_le_bytes(self.array()?)),
            FIXED32 => Value::Fixed32(u32::from_le_bytes(self.array()?)),
            _ => return Err("a field has an unknown wire type"),
        })
    }

    #[inline(always)]
    fn array<const N: usize>(&mut self) -> Result<[u8; N], &'static str> {
        let (head, rest) = self.0.split_first_chunk().ok_or(TRUNCATED)?;
        self.0 = rest;
        Ok(*head)
    }

    #[inline(always)]
    fn varint(&mut self) -> Result<u64, &'static str> {
        if let [byte @ 0..0x80, rest @ ..] = self.0 {
            self.0 = rest;
            return Ok((*byte).into());
        }
        if let [low, high @ 0..0x80, rest @ ..] = self.0 {
            self.0 = rest;
            return Ok(u64::from(low & 0x7f) | u64::from(*high) << 7);
        }
        let (value, rest) = long_varint(self.0)?;
        self.0 = rest;
        Ok(value)
    }

    #[inline(always)]
    fn skip_group(&mut self) -> Result<Value<'a>, &'static str> {
        self.0 = after_group(self.0)?;
        Ok(Value::Group)
    }
}

fn long_varint(bytes: &[u8]) -> Result<(u64, &[u8]), &'static str> {
    let mut value = 0;
    for (at, byte) in bytes.iter().take(10).enumerate() {
        value |= u64::from(byte & 0x7f) << (7 * at);
        if *byte < 0x80 {
            return Ok((value, &bytes[at + 1..]));
        }
    }
    Err("a number does not end")
}

#[cold]
fn after_group(bytes: &[u8]) -> Result<&[u8], &'static str> {
    let (mut fields, mut open) = (Fields(bytes), 1usize);
    while open > 0 {
        match fields.tag()?.1 {
            START_GROUP => open += 1,
            END_GROUP => open -= 1,
            wire_type => _ = fields.value(wire_type)?,
        }
    }
    Ok(fields.0)
}

impl<'a> Iterator for Fields<'a> {
    type Item = (u32, Value<'a>);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        self.try_next().ok().flatten()
    }
}

pub fn to_zigzag(number: i32) -> u64 {
    u64::from(((number << 1) ^ (number >> 31)) as u32)
}

pub fn from_zigzag(number: u64) -> i32 {
    (number as u32 >> 1) as i32 ^ -(number as i32 & 1)
}

pub fn put_varint(out: &mut Vec<u8>, value: u64) {
    prost::encoding::encode_varint(value, out);
}

#[inline]
fn put_tag(out: &mut Vec<u8>, number: u32, wire_type: u32) {
    match u8::try_from(number << 3 | wire_type) {
        Ok(tag @ 0..0x80) => out.push(tag),
        _ => put_varint(out, (number << 3 | wire_type).into()),
    }
}

pub fn put_field(out: &mut Vec<u8>, number: u32, value: Value) {
    match value {
        Value::Varint(value) => {
            put_tag(out, number, VARINT);
            put_varint(out, value);
        }
        Value::Fixed64(value) => {
            put_tag(out, number, FIXED64);
            out.extend_from_slice(&value.to_le_bytes());
        }
        Value::Fixed32(value) => {
            put_tag(out, number, FIXED32);
            out.extend_from_slice(&value.to_le_bytes());
        }
        Value::Delimited(bytes) => {
            put_tag(out, number, DELIMITED);
            put_varint(out, bytes.len() as u64);
            out.extend_from_slice(bytes);
        }
        Value::Group => {}
    }
}

/// Starts a field whose length is not known yet. Pass the result to [`close_field`].
#[inline]
pub fn open_field(out: &mut Vec<u8>, number: u32) -> usize {
    put_tag(out, number, DELIMITED);
    out.push(0);
    out.len()
}

#[inline]
pub fn close_field(out: &mut Vec<u8>, start: usize) {
    let len = out.len() - start;
    if len < 0x80 {
        out[start - 1] = len as u8;
        return;
    }
    let extra = prost::encoding::encoded_len_varint(len as u64) - 1;
    out.resize(out.len() + extra, 0);
    out.copy_within(start..start + len, start + extra);
    prost::encoding::encode_varint(len as u64, &mut &mut out[start - 1..]);
}
