//! Model calls that a log event reports.

use super::counts;
use super::derive::GenAi;
use super::facts::Alias;

const DURATION_KEY: &[u8] = b"duration_ms";
/// No call takes a day, and a wrong duration must not move one far from its event.
const MAX_DURATION_MILLIS: f64 = 86_400_000.0;

pub struct Logged {
    pub call: GenAi,
    /// Up to the event, or zero if it does not say.
    pub duration_nanos: u64,
}

/// The name by which the tables know an event. Codex fills a record's own field with a line of its
/// source, and Claude Code has the whole name only in the body.
#[inline]
pub fn event_name<'a>(field: &'a [u8], attribute: &'a [u8], body: &'a [u8]) -> &'a [u8] {
    let name = if attribute.is_empty() {
        field
    } else {
        attribute
    };
    match body.strip_prefix(b"claude_code.") {
        Some(rest) if rest == name || name.is_empty() => body,
        _ => name,
    }
}

impl Logged {
    /// From all of an event's attributes, each a key and its stored text. `None` if it reports
    /// neither tokens nor a cost.
    pub fn of<'a>(
        event_name: &str,
        scope_name: &[u8],
        mut attributes: impl Iterator<Item = (&'a [u8], &'a [u8])> + Clone,
    ) -> Option<Self> {
        let aliases = attributes.clone();
        let aliases = aliases.filter_map(|(key, text)| Some((Alias::of(key)?, text)));
        let call = GenAi::derive(event_name.as_bytes(), scope_name, aliases);
        let usage = call.usage.unwrap_or_default();
        if usage.input == 0 && usage.output == 0 && call.reported_cost.unwrap_or(0.0) == 0.0 {
            return None;
        }
        let duration = attributes.find(|(key, _)| *key == DURATION_KEY);
        let millis = duration.and_then(|(_, text)| counts::amount(str::from_utf8(text).ok()?));
        let millis = millis.filter(|millis| *millis < MAX_DURATION_MILLIS);
        Some(Self {
            call,
            duration_nanos: (millis.unwrap_or(0.0) * 1e6) as u64,
        })
    }
}
