//! Picks out the log events that report a model call, as their records are encoded.

use std::ops::Range;

use foldhash::HashMap;
use twox_hash::XxHash3_64;

use super::rows::{Row, Run};
use crate::genai::{self, Logged, MAX_NAME_BYTES};
use crate::signals::spans::{LoggedCall, SpanId, TraceId};

/// Where an event had its name before OTLP gave it a field.
pub const EVENT_NAME_KEY: &str = "event.name";
/// What a call takes at most, until it is stored.
const CALL_BYTES: usize = 10 * MAX_NAME_BYTES;

#[derive(Default)]
pub struct Calls {
    pub found: Vec<LoggedCall>,
    /// How often each record stood in each request so far, by their hashes.
    repeats: HashMap<(u64, u64), u64>,
}

/// What is known of a record once it is encoded.
pub struct Encoded<'a> {
    pub row: &'a Row,
    pub event_name: &'a [u8],
    pub body: &'a [u8],
    pub trace_id: u128,
    pub span_id: SpanId,
    /// Each key, with the place of its value in `texts`.
    pub attributes: &'a [(&'a [u8], Range<usize>)],
    pub texts: &'a [u8],
}

impl<'a> Encoded<'a> {
    fn attributes(&self) -> impl Iterator<Item = (&'a [u8], &'a [u8])> + Clone {
        let (attributes, texts) = (self.attributes.iter(), self.texts);
        attributes.map(move |(key, place)| (*key, &texts[place.clone()]))
    }
}

impl Calls {
    pub fn bytes(&self) -> usize {
        self.found.len() * CALL_BYTES
    }

    /// Only an event can report a call, so other records cost next to nothing here.
    #[inline]
    pub fn note(&mut self, run: &Run, record: &Encoded) {
        let mut attributes = record.attributes();
        let named = attributes.find(|(key, _)| *key == EVENT_NAME_KEY.as_bytes());
        let attribute = named.map_or(&[][..], |(_, text)| text);
        let name = genai::event_name(record.event_name, attribute, record.body);
        if !name.is_empty() {
            self.note_event(run, record, &String::from_utf8_lossy(name));
        }
    }

    fn note_event(&mut self, run: &Run, record: &Encoded, name: &str) {
        let (row, shared, bytes) = (record.row, &run.shared, run.record(record.row));
        let scope = &shared.scope_names[row.scope as usize];
        let Some(logged) = Logged::of(name, scope, record.attributes()) else {
            return;
        };
        // By its content, so that a call counts once even if it comes again in another request.
        // This is stored: never change it.
        let service = &shared.services[row.resource as usize];
        let hash = XxHash3_64::oneshot_with_seed(XxHash3_64::oneshot(service), bytes);
        let repeats = self.repeats.entry((row.key.request_hash, hash));
        let repeats = *repeats.and_modify(|count| *count += 1).or_default();
        self.found.push(LoggedCall {
            logged,
            event_name: name[..name.floor_char_boundary(MAX_NAME_BYTES)].to_owned(),
            event_hash: hash.wrapping_add(repeats).max(1),
            trace_id: (record.trace_id != 0).then(|| TraceId(record.trace_id.to_be_bytes())),
            span_id: record.span_id,
            time: row.key.time,
            service: String::from_utf8_lossy(service).into_owned(),
            received_micros: row.received_micros,
        });
    }
}
