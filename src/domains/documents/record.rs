//! A document, and what ClickHouse can read of it.

use bytes::Bytes;
use serde_json::{Map, Value};

use crate::state::{Column, Id, JsonObject, Listing, Object, json, record};

/// Longer text cannot be filtered or ordered by. Any id fits.
pub const MAX_SCALAR_BYTES: usize = 2048;

record! {
    pub struct Document in "document_rows" as "document" {
        collection: Id [key, computed],
        id: Id [key],
        data: JsonObject [heavy],
        /// JSON that ClickHouse can always parse: the members of `data` that are not `null`, with `{}`
        /// for each that is no [`scalar`].
        scalars: String [hidden, heavy],
    }
}

impl Listing for Document {
    const ORDERS: &[Column] = &[Self::ID.column];
}

/// Short text, a finite number or a flag.
pub fn scalar(json: &Bytes) -> Option<Value> {
    match json.first()? {
        b'{' | b'[' | b'n' => None,
        // An escape takes at most six bytes for one.
        b'"' if json.len() > 6 * MAX_SCALAR_BYTES + 2 => None,
        b'"' => json::string(json)
            .filter(|text| text.len() <= MAX_SCALAR_BYTES)
            .map(Value::from),
        _ => serde_json::from_slice(json).ok(),
    }
}

pub fn scalars_of(data: &Object) -> String {
    let present = data.members().filter(|(_, json)| **json != json::NULL);
    let members = present.map(|(key, json)| {
        let value = scalar(json).unwrap_or_else(|| Map::new().into());
        (String::from_utf8_lossy(key).into_owned(), value)
    });
    Value::Object(members.collect()).to_string()
}
