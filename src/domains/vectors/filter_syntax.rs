//! Reads a filter in Mastra's syntax, which is modelled on MongoDB's.

use std::cmp::Ordering;

use bytes::Bytes;

use super::filter::{Condition, Filter, Terms, Test, number, term_name};
use super::values::Owner;
use crate::state::{Error, Object, Result, json};

const MAX_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 32;
/// Each may run for every vector of an index.
const MAX_PARTS: usize = 500;
const OPERATORS: &str = "$eq, $ne, $gt, $gte, $lt, $lte, $in, $nin, $all, $elemMatch, $exists, \
    $contains, $size, $and, $or, $nor and $not";

impl Filter {
    /// `field` names the filter in an error.
    pub fn parse(field: &str, json: &Bytes) -> Result<Self> {
        if json.len() > MAX_BYTES {
            let reason = format!("must be at most {MAX_BYTES} bytes of JSON");
            return Err(Error::invalid(field, reason));
        }
        let conditions = Parser::default().object(&Object::parse(field, json)?, &[]);
        conditions
            .map(Self::new)
            .map_err(|why| Error::invalid(field, why))
    }
}

/// Its errors are the reason why the filter is invalid.
#[derive(Default)]
struct Parser {
    depth: usize,
    parts: usize,
    in_element: bool,
}

impl Parser {
    /// The conditions that `object` sets on the field at `path`, all of which must hold.
    fn object(&mut self, object: &Object, path: &[String]) -> Result<Vec<Condition>, String> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(format!("is nested more than {MAX_DEPTH} deep"));
        }
        let mut conditions = Vec::new();
        for (key, json) in object.members() {
            self.parts += 1;
            if self.parts > MAX_PARTS {
                return Err(format!("has more than {MAX_PARTS} fields and operators"));
            }
            match &*String::from_utf8_lossy(key) {
                key @ ("$and" | "$or" | "$nor" | "$not") => {
                    conditions.extend(self.logical(key, json, path)?);
                }
                key if key.starts_with('$') => conditions.push(self.operator(key, json, path)?),
                key => conditions.extend(self.field(key, json, path)?),
            }
        }
        self.depth -= 1;
        Ok(conditions)
    }

    fn field(
        &mut self,
        key: &str,
        json: &Bytes,
        parent: &[String],
    ) -> Result<Vec<Condition>, String> {
        let names = parent.iter().map(String::as_str).chain(key.split('.'));
        let path = Vec::from_iter(names.take(MAX_DEPTH + 1).map(str::to_owned));
        if path.len() > MAX_DEPTH {
            return Err(format!("has a path of more than {MAX_DEPTH} names"));
        }
        match json.first() {
            Some(b'{') => self.object(&Object::or_empty(Some(json)), &path),
            Some(b'[') => Ok(vec![self.operator("$in", json, &path)?]),
            _ => Ok(vec![self.operator("$eq", json, &path)?]),
        }
    }

    fn logical(
        &mut self,
        key: &str,
        json: &Bytes,
        path: &[String],
    ) -> Result<Vec<Condition>, String> {
        let list = json::elements(json).filter(|_| key != "$not");
        let mut branches = Vec::new();
        for json in list.unwrap_or_else(|| vec![json.clone()]) {
            let object = Object::parse(key, &json).map_err(|_| match key {
                "$not" => "has $not with something other than an object".to_owned(),
                _ => format!("has {key} with something other than a list of objects"),
            })?;
            // An empty branch is left out, so that it cannot make `$or` match everything.
            branches.extend(Some(self.object(&object, path)?).filter(|it| !it.is_empty()));
        }
        let any =
            |branches: Vec<_>| Condition::Any(branches.into_iter().map(Condition::All).collect());
        match key {
            "$and" => Ok(branches.into_iter().flatten().collect()),
            "$or" => Ok(vec![any(branches)]),
            "$not" if branches.is_empty() => Err("has $not without a condition".to_owned()),
            _ if branches.is_empty() => Ok(Vec::new()),
            _ => Ok(vec![Condition::Not(any(branches).into())]),
        }
    }

    fn operator(&mut self, key: &str, json: &Bytes, path: &[String]) -> Result<Condition, String> {
        let wrong = |expected| format!("has {key} with something other than {expected}");
        let term = |json: &Bytes| json::term(term_name(path), json);
        let terms = || -> Terms {
            let list = json::elements(json).unwrap_or_else(|| vec![json.clone()]);
            list.iter().map(term).collect()
        };
        let equal = || match *json == json::NULL {
            true => Test::Absent,
            false => Test::Equal(term(json), Owner::of(json)),
        };
        let compare = |passes| match (number(json), json::string(json)) {
            (Some(number), _) => Ok(Test::CompareNumber(passes, number)),
            (None, Some(text)) => Ok(Test::CompareText(passes, text)),
            (None, None) => Err(wrong("a number or text")),
        };
        let test = match key {
            "$eq" | "$ne" => equal(),
            "$gt" => compare(Ordering::is_gt)?,
            "$gte" => compare(Ordering::is_ge)?,
            "$lt" => compare(Ordering::is_lt)?,
            "$lte" => compare(Ordering::is_le)?,
            "$in" | "$nin" => Test::In(terms()),
            "$all" => Test::HasAll(terms()),
            "$exists" if matches!(&json[..], b"true" | b"false") => Test::Absent,
            "$exists" => return Err(wrong("true or false")),
            "$size" => Test::Size(serde_json::from_slice(json).map_err(|_| wrong("a count"))?),
            "$contains" if json.starts_with(b"[") => Test::HasAny(terms()),
            "$contains" => match json::string(json) {
                Some(text) => Test::Substring(text.to_ascii_lowercase()),
                None => equal(),
            },
            "$elemMatch" => {
                self.element(&Object::parse(key, json).map_err(|_| wrong("an object"))?)?
            }
            _ => {
                return Err(format!(
                    "has the unknown operator {key}; there are {OPERATORS}"
                ));
            }
        };
        if path.is_empty() && !self.in_element {
            return Err(format!("has {key} outside of a field"));
        }
        let condition = Condition::Field(path.to_vec(), test);
        Ok(match (key, &json[..]) {
            ("$ne" | "$nin", _) | ("$exists", b"true") => Condition::Not(condition.into()),
            _ => condition,
        })
    }

    fn element(&mut self, object: &Object) -> Result<Test, String> {
        let outer = std::mem::replace(&mut self.in_element, true);
        let conditions = self.object(object, &[])?;
        self.in_element = outer;
        Ok(Test::Element(Condition::All(conditions).into()))
    }
}
