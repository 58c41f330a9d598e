//! JSON as a tree, for showing it. A tree can take 100 times its text, so it is built on a budget.

use bytes::Bytes;
use serde_json::Value;
use serde_json::value::RawValue;

use super::json::{self, Object};

const MAX_VALUES: usize = 250_000;
/// JSON within JSON strings is read again at each level.
const MAX_BYTES_READ: usize = 256 << 20;
const MAX_MENDED_DEPTH: usize = 16;

/// What may still be parsed. JSON beyond that stays text.
pub struct Budget {
    values: usize,
    bytes: usize,
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            values: MAX_VALUES,
            bytes: MAX_BYTES_READ,
        }
    }
}

impl Budget {
    /// The tree of valid JSON, also where a string in it was cut within a surrogate pair.
    pub fn tree(&mut self, json: &Bytes) -> Value {
        match self.values.checked_sub(count_values(json)) {
            Some(left) => {
                self.values = left;
                self.mend(json, 0)
            }
            None => String::from_utf8_lossy(json).into(),
        }
    }

    /// The tree of text that is a JSON object or array.
    pub fn parse(&mut self, text: &str) -> Option<Value> {
        if !text.trim_start().starts_with(['[', '{']) {
            return None;
        }
        self.bytes = self.bytes.checked_sub(text.len())?;
        let json = serde_json::from_str::<&RawValue>(text).ok()?.get();
        let tree = self.tree(&Bytes::copy_from_slice(json.as_bytes()));
        Some(tree).filter(|tree| !tree.is_string())
    }

    /// The tree of a string that can be parsed, and any other value as it is.
    pub fn decode(&mut self, value: Value) -> Value {
        let parsed = value.as_str().and_then(|text| self.parse(text));
        parsed.unwrap_or(value)
    }

    /// What serde refuses is taken apart, down to the piece at fault, which becomes text.
    fn mend(&mut self, json: &Bytes, depth: usize) -> Value {
        let raw = || Value::from(String::from_utf8_lossy(json));
        if json.len() > self.bytes || depth > MAX_MENDED_DEPTH {
            return raw();
        }
        self.bytes -= json.len();
        serde_json::from_slice(json).unwrap_or_else(|_| match json.first() {
            Some(b'{') => Object::or_empty(Some(json))
                .members()
                .map(|(name, member)| (String::from_utf8_lossy(name), self.mend(member, depth + 1)))
                .collect(),
            Some(b'[') => {
                let items = json::elements(json).unwrap_or_default();
                items
                    .iter()
                    .map(|item| self.mend(item, depth + 1))
                    .collect()
            }
            _ => json::string(json).map_or_else(raw, Value::from),
        })
    }
}

fn count_values(json: &[u8]) -> usize {
    let (mut count, mut in_string, mut is_escaped) = (0, false, false);
    for byte in json {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => in_string = !in_string,
            b',' | b'[' | b'{' if !in_string => count += 1,
            _ => {}
        }
    }
    count
}
