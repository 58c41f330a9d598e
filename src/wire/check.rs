//! Validation: a single pass over a request before it is acknowledged.

use bytes::Bytes;

use super::error::{DecodeError, MAX_DEPTH};
use super::fields::{Fields, Value};
use super::findings::Findings;
use super::protocol::{Ids, Protocol};
use super::schema::{ANY_VALUE, KEY_VALUE, Kind, Message};
use super::{attributes, groups, packed, repair};

/// An export request in which every item has valid ids, all text is UTF-8, a single message field
/// occurs at most once, a `oneof` has at most one member, and a list of numbers is packed.
pub struct Request {
    pub bytes: Bytes,
    pub items: u64,
    /// May have duplicates, though never consecutive ones.
    pub trace_ids: Vec<[u8; 16]>,
    pub findings: Findings,
}

impl Request {
    pub fn check<P: Protocol>(bytes: Bytes) -> Result<Self, DecodeError> {
        Self::check_within::<P, _>(bytes, |_| Ok(()))
    }

    /// If the request needs a repaired copy, first asks `allow` for about that many bytes.
    pub fn check_within<P: Protocol, Error: From<DecodeError>>(
        mut bytes: Bytes,
        allow: impl FnOnce(usize) -> Result<(), Error>,
    ) -> Result<Self, Error> {
        let mut walk = Walk::default();
        walk.message::<P>(P::REQUEST, &bytes, 0)?;
        let found = &walk.findings;
        let faults = found.rejected_items + found.replaced_texts + found.profiling_indexes;
        if faults > 0 || walk.irregular {
            let len = bytes.len() + walk.growth;
            allow(len)?;
            bytes = repair::rewrite::<P>(&bytes, len).into();
            walk.items = groups::items(&bytes).map(P::count).sum();
        }
        Ok(Self {
            bytes,
            items: walk.items,
            trace_ids: walk.trace_ids,
            findings: walk.findings,
        })
    }
}

#[derive(Default)]
struct Walk {
    items: u64,
    trace_ids: Vec<[u8; 16]>,
    findings: Findings,
    /// The bytes that repairing the texts adds.
    growth: usize,
    /// The request is legal protobuf in a form that no usual encoder writes. It is normalised, so
    /// that later readers need not handle that.
    irregular: bool,
}

impl Walk {
    fn message<P: Protocol>(
        &mut self,
        message: &Message,
        bytes: &[u8],
        depth: usize,
    ) -> Result<(), DecodeError> {
        if depth > MAX_DEPTH {
            return Err(DecodeError::TooDeep);
        }
        let invalid = |why| DecodeError::Protobuf {
            message: message.name,
            why,
        };
        let (mut fields, mut seen, mut ids) = (Fields(bytes), 0u32, P::Ids::default());
        let is_item = message.is(P::ITEM);
        while let Some((number, value)) = fields.try_next().map_err(invalid)? {
            if is_item && number == P::ITEM_ATTRIBUTES && attributes::is_plain(value.bytes()) {
                continue;
            }
            let Some(field) = message.field(number) else {
                self.irregular |= message.is(&ANY_VALUE);
                continue;
            };
            if !field.repeated {
                // The members of a oneof exclude each other, so they count as one field.
                let bit = if field.is_choice { 1 } else { 1 << number };
                self.irregular |= seen & bit != 0;
                seen |= bit;
            }
            match (field.kind, value) {
                (Kind::Text, Value::Delimited(text)) => {
                    if !text.is_ascii() && simdutf8::basic::from_utf8(text).is_err() {
                        self.findings.replaced_texts += 1;
                        self.growth += repair::growth(text);
                    }
                }
                (Kind::Message(inner), Value::Delimited(bytes)) => {
                    let is_attribute = inner.is(&KEY_VALUE) && depth + 2 <= MAX_DEPTH;
                    if !(is_attribute && attributes::is_plain(bytes)) {
                        self.message::<P>(inner, bytes, depth + 1)?;
                    }
                }
                (Kind::Id(_), Value::Delimited(id)) => ids.note(number, id),
                (Kind::ProfilingIndex, Value::Varint(_)) => self.findings.profiling_indexes += 1,
                (Kind::Bytes, Value::Delimited(_))
                | (Kind::Bool | Kind::Uint32 | Kind::Int64 | Kind::Enum(..), Value::Varint(_))
                | (Kind::Sint32, Value::Varint(_))
                | (Kind::Fixed32, Value::Fixed32(_))
                | (Kind::Retired, _) => {}
                (Kind::Fixed64 | Kind::Sfixed64 | Kind::Double, Value::Fixed64(_))
                | (Kind::Uint64, Value::Varint(_)) => self.irregular |= field.repeated,
                (kind, Value::Delimited(list)) if field.is_packed() => {
                    packed::check(kind, list).map_err(invalid)?;
                    self.irregular |= seen & 1 << number != 0;
                    seen |= 1 << number;
                }
                _ => return Err(invalid("a field has the wrong wire type")),
            }
        }
        if is_item {
            self.item::<P>(&ids, bytes);
        }
        Ok(())
    }

    fn item<P: Protocol>(&mut self, ids: &P::Ids, bytes: &[u8]) {
        match ids.trace_id() {
            Ok(trace_id) => {
                self.items += P::count(bytes);
                if self.trace_ids.last() != Some(&trace_id) {
                    self.trace_ids.push(trace_id);
                }
            }
            Err(why) => {
                let place = self.items + self.findings.rejected_items + 1;
                self.findings.reject::<P>(bytes, Some(place), why);
            }
        }
    }
}
