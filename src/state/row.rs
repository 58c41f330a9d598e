//! One record of a table, and its way from and to JSON.

use std::ops::Range;

use bytes::Bytes;

use super::json::{self, NULL, Object};
use super::table::EXTRA;
use super::{Error, Field, Kind, Result, Table, time};

const MAX_ID_BYTES: usize = 2048;
/// What JavaScript counts exactly.
const COUNTS: Range<i64> = 0..1 << 53;

#[derive(Clone, PartialEq)]
pub enum Value {
    Null,
    /// Text, or JSON text.
    Bytes(Bytes),
    /// A count, a time or a flag.
    Integer(i64),
    Number(f64),
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Bytes(Bytes::copy_from_slice(text.as_bytes()))
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<Bytes> for Value {
    fn from(bytes: Bytes) -> Self {
        Self::Bytes(bytes)
    }
}

impl From<i64> for Value {
    fn from(integer: i64) -> Self {
        Self::Integer(integer)
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

/// A row's table, and its key fields as text.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key {
    pub(super) table: &'static str,
    pub(super) parts: Vec<String>,
}

impl Key {
    pub fn new(table: &Table, parts: &[&str]) -> Self {
        debug_assert_eq!(parts.len(), table.key_len);
        Self {
            table: table.name,
            parts: parts.iter().map(|part| part.to_string()).collect(),
        }
    }
}

#[derive(Clone)]
pub struct Row {
    pub(super) table: &'static Table,
    pub(super) values: Vec<Value>,
    /// The writer's epoch and a counter. Zero until the row is first written.
    pub version: u64,
    /// Fixed at the record's first write, to order records whose times are equal.
    pub sequence: u64,
    pub(super) deleted: bool,
    /// False if its heavy fields were not read.
    pub(super) whole: bool,
}

impl Row {
    pub fn new(table: &'static Table) -> Self {
        Self {
            table,
            values: vec![Value::Null; table.fields.len()],
            version: 0,
            sequence: 0,
            deleted: false,
            whole: true,
        }
    }

    pub fn key(&self) -> Key {
        let part = |value: &Value| match value {
            Value::Bytes(text) => String::from_utf8_lossy(text).into_owned(),
            Value::Integer(integer) => integer.to_string(),
            Value::Null | Value::Number(_) => String::new(),
        };
        Key {
            table: self.table.name,
            parts: self.values[..self.table.key_len].iter().map(part).collect(),
        }
    }

    pub fn value(&self, name: &str) -> &Value {
        &self.values[self.table.index(name)]
    }

    pub fn bytes(&self, name: &str) -> Option<&Bytes> {
        match self.value(name) {
            Value::Bytes(bytes) => Some(bytes),
            _ => None,
        }
    }

    pub fn optional_text(&self, name: &str) -> Option<&str> {
        str::from_utf8(self.bytes(name)?).ok()
    }

    pub fn text(&self, name: &str) -> &str {
        self.optional_text(name).unwrap_or_default()
    }

    pub fn integer(&self, name: &str) -> i64 {
        match self.value(name) {
            Value::Integer(integer) => *integer,
            _ => 0,
        }
    }

    pub fn set(&mut self, name: &str, value: impl Into<Value>) {
        self.values[self.table.index(name)] = value.into();
    }

    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.set(name, value);
        self
    }

    /// Makes the record show `null`, which for a payload is not the same as leaving it out.
    pub fn set_null(&mut self, name: &str) {
        let is_payload = self.table.field(name).kind.is_json();
        self.set(name, is_payload.then_some(NULL));
    }

    /// Sets a field that has no value.
    pub fn or(self, name: &str, value: impl Into<Value>) -> Self {
        match self.value(name) {
            Value::Null => self.with(name, value),
            _ => self,
        }
    }

    /// Gives the present time to `createdAt` and `updatedAt`, where they have none.
    pub fn stamped(self) -> Self {
        let now = time::now();
        self.or("createdAt", now).or("updatedAt", now)
    }

    /// Advances `updatedAt`, even if the clock has not.
    pub fn touched(self) -> Self {
        let later = time::now().max(self.integer("updatedAt") + 1);
        self.with("updatedAt", later.min(time::LATEST))
    }

    /// Sets the field that filters look terms up in.
    pub fn with_terms(self, name: &str, terms: &[String]) -> Self {
        self.with(name, terms.join(" "))
    }

    /// Takes the place of `old`, if there is one, in the order of creation.
    pub fn replacing(mut self, old: Option<&Row>) -> Self {
        let Some(old) = old else { return self };
        self.sequence = old.sequence;
        self.with("createdAt", old.value("createdAt").clone())
    }

    /// Sets the members that a caller sent. Absent ones stay, and `null` clears.
    pub fn updated(mut self, mut object: Object) -> Result<Self> {
        let table = self.table;
        for (index, field) in table.fields.iter().enumerate() {
            if field.hidden || !object.has(field.name) {
                continue;
            }
            let json = object.take(field.name).unwrap_or(NULL);
            if field.computed {
                continue;
            }
            let value = parse(field, &json).map_err(|why| Error::invalid(field.name, why))?;
            let old = &self.values[index];
            let settled = match index < table.key_len {
                true => *old != Value::Null,
                false => field.fixed && self.version != 0,
            };
            if settled && value != *old {
                return Err(Error::invalid(field.name, "cannot be changed"));
            }
            self.values[index] = value;
        }
        if object.is_empty() || table.find(EXTRA).is_none() {
            return object.refuse_rest().map(|()| self);
        }
        let mut extra = Object::or_empty(self.bytes(EXTRA));
        extra.merge(object);
        Ok(self.with(EXTRA, extra.to_json()))
    }

    pub fn without_unknown_members(self) -> Self {
        self.with(EXTRA, Value::Null)
    }

    pub fn check(&self) -> Result<()> {
        for (field, value) in self.table.fields.iter().zip(&self.values) {
            let reason = match value {
                Value::Null if field.required => "is required".to_owned(),
                Value::Bytes(id) if field.kind == Kind::Id => match id.len() {
                    0 if field.required => "must not be empty".to_owned(),
                    0..=MAX_ID_BYTES => continue,
                    _ => format!("must be at most {MAX_ID_BYTES} bytes long"),
                },
                _ => continue,
            };
            return Err(Error::invalid(field.name, reason));
        }
        Ok(())
    }

    /// The record. A payload that was never sent is left out; any other empty field is `null`.
    pub fn to_json(&self) -> Bytes {
        let mut out = Vec::with_capacity(self.weight());
        out.push(b'{');
        for (field, value) in self.table.fields.iter().zip(&self.values) {
            if let (EXTRA, Value::Bytes(extra)) = (field.name, value) {
                json::separate(&mut out);
                out.extend_from_slice(extra.get(1..extra.len() - 1).unwrap_or_default());
            }
            if field.hidden || (field.kind.is_json() && *value == Value::Null) {
                continue;
            }
            json::separate(&mut out);
            out.push(b'"');
            out.extend_from_slice(field.name.as_bytes());
            out.extend_from_slice(b"\":");
            out.extend_from_slice(&render(field.kind, value));
        }
        out.push(b'}');
        out.into()
    }

    /// About how much memory it takes.
    pub fn weight(&self) -> usize {
        let len = |value: &Value| match value {
            Value::Bytes(bytes) => bytes.len(),
            _ => 0,
        };
        256 + self
            .values
            .iter()
            .map(|value| 48 + len(value))
            .sum::<usize>()
    }
}

/// Copies what it keeps, so that a cached row does not hold on to a whole request.
fn parse(field: &Field, json: &Bytes) -> Result<Value, String> {
    let spelled = || String::from_utf8_lossy(json);
    let copy = || Value::Bytes(Bytes::copy_from_slice(json));
    let (value, expected) = match field.kind {
        Kind::Json => return Ok(copy()),
        Kind::Object | Kind::Array if *json == NULL && !field.required => return Ok(copy()),
        _ if *json == NULL => return Ok(Value::Null),
        Kind::Object => (json.starts_with(b"{").then(copy), "must be a JSON object"),
        Kind::Array => (json.starts_with(b"[").then(copy), "must be an array"),
        Kind::Text => (json::string(json).map(Value::from), "must be a string"),
        Kind::Id => {
            let id = serde_json::from_slice::<String>(json).ok();
            (
                id.map(Value::from),
                "must be a string without lone surrogates",
            )
        }
        Kind::Choice(choices) => {
            let choice = json::string(json).filter(|text| choices.contains(&text.as_str()));
            let expected = || format!("must be one of {}", choices.join(", "));
            return choice.map(Value::from).ok_or_else(expected);
        }
        Kind::Time => {
            let text = json::string(json).unwrap_or_else(|| spelled().into_owned());
            (time::parse(&text).map(Value::from), time::EXPECTED)
        }
        Kind::Count => {
            let count = spelled()
                .parse()
                .ok()
                .filter(|count| COUNTS.contains(count));
            (count.map(Value::Integer), "must be a whole number from 0")
        }
        Kind::Number => {
            let number = spelled().parse().ok().filter(|n: &f64| n.is_finite());
            (number.map(Value::Number), "must be a number")
        }
        Kind::Flag => {
            let flag = spelled().parse::<bool>().ok().map(i64::from);
            (flag.map(Value::Integer), "must be true or false")
        }
    };
    value.ok_or_else(|| expected.to_owned())
}

fn render(kind: Kind, value: &Value) -> Bytes {
    match (value, kind) {
        (Value::Null, _) => NULL,
        (Value::Bytes(json), _) if kind.is_json() => json.clone(),
        (Value::Bytes(text), _) => json::to_json(String::from_utf8_lossy(text)),
        (Value::Integer(millis), Kind::Time) => json::time(*millis),
        (Value::Integer(flag), Kind::Flag) => json::to_json(*flag != 0),
        (Value::Integer(count), _) => json::to_json(count),
        (Value::Number(number), _) => json::to_json(number),
    }
}
