//! Finds members of a JSON text without building its tree, which can take 100 times the text.

use std::borrow::Cow;
use std::fmt;

use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// The JSON at a pointer such as `/generations/0/usage`.
pub fn at<'a>(json: &'a str, pointer: &str) -> Option<&'a str> {
    pointer.split('/').skip(1).try_fold(json, |parent, wanted| {
        let mut found = None;
        for_each(parent, |name, member| {
            if name == wanted {
                found = Some(member);
            }
        })?;
        found
    })
}

/// Visits an object's members, or an array's first item as `0`. `None` if it is not valid JSON.
pub fn for_each<'a>(json: &'a str, visit: impl FnMut(&str, &'a str)) -> Option<()> {
    let mut reader = serde_json::Deserializer::from_str(json);
    reader.deserialize_any(Members(visit)).ok()?;
    reader.end().ok()
}

/// A string's content, nothing for null, and any other value as it is written.
pub fn text(json: &str) -> Option<Cow<'_, str>> {
    if json.starts_with('"') {
        return serde_json::from_str::<Text>(json).ok().map(|text| text.0);
    }
    (json != "null").then_some(json.into())
}

/// Copied only if it has escapes.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

struct Members<Visit>(Visit);

impl<'de, Visit: FnMut(&str, &'de str)> Visitor<'de> for Members<Visit> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an object or an array")
    }

    fn visit_map<Map: MapAccess<'de>>(mut self, mut map: Map) -> Result<(), Map::Error> {
        while let Some((Text(name), value)) = map.next_entry::<_, &RawValue>()? {
            self.0(&name, value.get());
        }
        Ok(())
    }

    fn visit_seq<Items: SeqAccess<'de>>(mut self, mut items: Items) -> Result<(), Items::Error> {
        if let Some(first) = items.next_element::<&RawValue>()? {
            self.0("0", first.get());
        }
        while items.next_element::<&RawValue>()?.is_some() {}
        Ok(())
    }
}
