//! The named arguments of a read: filters, order and page.

use bytes::Bytes;

use super::json::{self, Object};
use super::{Error, Result, Row, time};

/// Bounds the queries that one request can cause.
const MAX_VALUES: usize = 10_000;

/// Names with text values. A list repeats its name, and an object is JSON text.
#[derive(Default)]
pub struct Criteria(Vec<(String, String)>);

impl Criteria {
    pub fn add(&mut self, name: &str, value: impl Into<String>) -> Result<()> {
        if self.0.len() >= MAX_VALUES {
            return Err(Error::invalid(
                name,
                format!("takes at most {MAX_VALUES} values"),
            ));
        }
        self.0.push((name.to_owned(), value.into()));
        Ok(())
    }

    /// Adds the members of a JSON object, leaving out those that are `null`.
    pub fn add_object(&mut self, object: &Object) -> Result<()> {
        for (name, json) in object.members().filter(|(_, json)| **json != json::NULL) {
            let name = String::from_utf8_lossy(name);
            for json in json::elements(json).unwrap_or_else(|| vec![json.clone()]) {
                let spelled = || String::from_utf8_lossy(&json).into_owned();
                self.add(&name, json::string(&json).unwrap_or_else(spelled))?;
            }
        }
        Ok(())
    }

    /// A misspelled filter would otherwise match everything.
    pub fn allow_only(&self, names: &[&str]) -> Result<()> {
        let Some((name, _)) = self.0.iter().find(|(name, _)| !names.contains(&&**name)) else {
            return Ok(());
        };
        let reason = match names {
            [] => "is not a parameter of this route, which takes none".to_owned(),
            _ => format!(
                "is not a parameter of this route, which takes {}",
                names.join(", ")
            ),
        };
        Err(Error::invalid(name, reason))
    }

    pub fn all(&self, name: &str) -> Vec<&str> {
        let named = self.0.iter().filter(|(other, _)| other == name);
        named.map(|(_, value)| value.as_str()).collect()
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.all(name).pop()
    }

    fn parsed<T>(
        &self,
        name: &str,
        expected: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let checked = |text| parse(text).ok_or_else(|| Error::invalid(name, expected));
        self.text(name).map(checked).transpose()
    }

    pub fn count(&self, name: &str) -> Result<Option<u64>> {
        let parse = |text: &str| text.parse().ok().filter(|count| *count < 1 << 53);
        self.parsed(name, "must be a whole number from 0", parse)
    }

    pub fn flag(&self, name: &str) -> Result<Option<bool>> {
        self.parsed(name, "must be true or false", |text| text.parse().ok())
    }

    pub fn time(&self, name: &str) -> Result<Option<i64>> {
        self.parsed(name, time::EXPECTED, time::parse)
    }

    /// One of `choices`, whatever its case.
    pub fn choice(&self, name: &str, choices: &[&'static str]) -> Result<Option<&'static str>> {
        let find = |text: &str| {
            choices
                .iter()
                .copied()
                .find(|c| c.eq_ignore_ascii_case(text))
        };
        self.parsed(
            name,
            &format!("must be one of {}", choices.join(", ")),
            find,
        )
    }

    pub fn objects(&self, name: &str) -> Result<Vec<Object>> {
        let parse = |text: &str| Object::parse(name, &Bytes::copy_from_slice(text.as_bytes()));
        self.all(name).into_iter().map(parse).collect()
    }

    /// The terms that a JSON array must have to hold the values of `name`.
    pub fn element_terms(&self, name: &str) -> Vec<String> {
        json::element_terms(Some(&json::to_json(self.all(name))))
    }

    /// Whether `row` has the values that are given for any of these text fields.
    pub fn admit(&self, row: &Row, names: &[&str]) -> bool {
        let fits = |name| {
            self.text(name)
                .is_none_or(|text| row.optional_text(name) == Some(text))
        };
        names.iter().copied().all(fits)
    }
}
