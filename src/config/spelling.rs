//! Settings as people type them: stray white space, either case, and lists in one string.

use serde::{Deserialize, Deserializer, de};
use url::Url;

/// Also takes off the invisible marks that come along when text is pasted.
pub fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}'))
}

/// The value of the choice that the text names, in any case.
pub fn choice<'de, D: Deserializer<'de>, T: Copy>(
    input: D,
    choices: &[(&str, T)],
) -> Result<T, D::Error> {
    let text = String::deserialize(input)?;
    let named = choices
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(unquote(&text)));
    named.map(|(_, value)| *value).ok_or_else(|| {
        let names = Vec::from_iter(choices.iter().map(|(name, _)| format!("{name:?}")));
        de::Error::custom(format!("expected {}, not {text:?}", names.join(" or ")))
    })
}

/// A list of names, none of which holds a comma or a semicolon.
pub fn names<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    let entries = entries(input)?;
    Ok(entries.iter().flat_map(|entry| items(entry)).collect())
}

/// A list of attribute keys. A key may contain a separator, so an entry is both split and kept
/// whole.
pub fn keys<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    let mut keys = Vec::new();
    for entry in entries(input)? {
        for key in items(&entry).chain([entry.clone()]) {
            if !trim(&key).is_empty() && !keys.contains(&key) {
                keys.push(key);
            }
        }
    }
    Ok(keys)
}

/// A list of web origins, in the form in which browsers send them.
pub fn origins<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    let normal = |text: String| match Url::parse(&text) {
        Ok(url) if url.path() == "/" && url.origin().is_tuple() => {
            url.origin().ascii_serialization()
        }
        _ => text,
    };
    Ok(names(input)?.into_iter().map(normal).collect())
}

/// The strings of a list, or the parts of one string between its commas.
fn entries<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    let text = match config::Value::deserialize(input)? {
        list if matches!(list.kind, config::ValueKind::Array(_)) => {
            return list.try_deserialize().map_err(de::Error::custom);
        }
        other => other.into_string().map_err(de::Error::custom)?,
    };
    // A variable may use the file's list syntax.
    let inside = unquote(&text)
        .strip_prefix('[')
        .and_then(|rest| rest.strip_suffix(']'));
    let parts = inside.unwrap_or(&text).split(',');
    Ok(parts.map(|part| trim(part).to_owned()).collect())
}

fn items(entry: &str) -> impl Iterator<Item = String> {
    let items = entry.split([',', ';', '\n']).map(unquote);
    items.filter(|item| !item.is_empty()).map(str::to_owned)
}

/// Docker's env files, for example, leave the quotes in a value.
fn unquote(text: &str) -> &str {
    trim(trim(text).trim_matches(['"', '\'']))
}
