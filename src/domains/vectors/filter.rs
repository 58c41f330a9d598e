//! Which vectors a filter on metadata matches.
//!
//! As in SQL, and so in Mastra's stores on SQL, most tests of a missing field are neither true nor
//! false, and nor are their negations. `None` stands for that.

use std::cmp::Ordering;

use bytes::Bytes;
use foldhash::HashSet;

use super::records::{RESOURCE_ID, Scope, THREAD_ID, Vector, array_term};
use super::values::Owner;
use crate::state::{Object, json};

/// Values, each as its [`json::term`] under the last name of the path.
pub type Terms = HashSet<String>;

pub enum Condition {
    All(Vec<Condition>),
    Any(Vec<Condition>),
    Not(Box<Condition>),
    /// The path is empty for a test of an array's element itself.
    Field(Vec<String>, Test),
}

pub enum Test {
    /// Missing or `null`.
    Absent,
    /// The value's term, and the value if it could be an owner.
    Equal(String, Option<Owner>),
    /// The field, or one of its elements if it is an array, is one of these.
    In(Terms),
    HasAll(Terms),
    HasAny(Terms),
    Size(usize),
    CompareNumber(fn(Ordering) -> bool, f64),
    CompareText(fn(Ordering) -> bool, String),
    /// In ASCII lower case.
    Substring(String),
    Element(Box<Condition>),
}

pub struct Filter {
    /// All must be true.
    conditions: Vec<Condition>,
    /// A match has one term of each set among its `metadata_terms`, which is quick to check.
    pub(super) needed_terms: Vec<Terms>,
}

impl Filter {
    pub(super) fn new(conditions: Vec<Condition>) -> Self {
        let needed = |condition: &Condition| {
            let (member, mut terms) = match condition.of_member()? {
                (member, Test::Equal(term, _)) => (member, Terms::from_iter([term.clone()])),
                (member, Test::In(terms)) => (member, terms.clone()),
                _ => return None,
            };
            terms.insert(array_term(member.as_bytes()));
            Some(terms)
        };
        Self {
            needed_terms: conditions.iter().filter_map(needed).collect(),
            conditions,
        }
    }

    /// It has no condition, and so matches everything.
    pub fn is_empty(&self) -> bool {
        self.conditions.is_empty()
    }

    /// Holds every match. A resource is preferred, since its threads can then share what is cached.
    pub(super) fn scope(&self) -> Scope {
        let owner = |name: &str| {
            self.conditions.iter().find_map(|it| match it.of_member()? {
                (member, Test::Equal(_, owner)) if member == name => owner.clone(),
                _ => None,
            })
        };
        let resource = owner(RESOURCE_ID).map(Scope::Resource);
        let thread = || owner(THREAD_ID).map(Scope::Thread);
        resource.or_else(thread).unwrap_or(Scope::Whole)
    }

    pub(super) fn matches(&self, vector: &Vector) -> bool {
        if self.is_empty() {
            return true;
        }
        let own = vector.metadata_terms.as_bytes().chunks(json::TERM_LEN);
        let own = own.filter_map(|term| str::from_utf8(term).ok());
        let has_one = |terms: &Terms| own.clone().any(|term| terms.contains(term));
        if !self.needed_terms.iter().all(has_one) {
            return false;
        }
        let members = Object::or_empty(Some(&vector.metadata));
        let holds = |it: &Condition| it.holds(&vector.metadata, &members) == Some(true);
        self.conditions.iter().all(holds)
    }
}

impl Condition {
    /// If it tests a member at the top of the metadata.
    fn of_member(&self) -> Option<(&str, &Test)> {
        match self {
            Self::Field(path, test) if path.len() == 1 => Some((&path[0], test)),
            _ => None,
        }
    }

    /// `members` are those of `json`, parsed once for all tests.
    fn holds(&self, json: &Bytes, members: &Object) -> Option<bool> {
        let (conditions, decisive) = match self {
            Self::All(conditions) => (conditions, false),
            Self::Any(conditions) => (conditions, true),
            Self::Not(condition) => return condition.holds(json, members).map(|it| !it),
            Self::Field(path, test) => {
                return test.passes(term_name(path), field(path, json, members).as_ref());
            }
        };
        let mut outcome = Some(!decisive);
        for condition in conditions {
            match condition.holds(json, members) {
                Some(holds) if holds == decisive => return Some(decisive),
                Some(_) => {}
                None => outcome = None,
            }
        }
        outcome
    }
}

pub fn term_name(path: &[String]) -> &[u8] {
    path.last().map_or(b"", String::as_bytes)
}

fn field(path: &[String], json: &Bytes, members: &Object) -> Option<Bytes> {
    let Some((first, rest)) = path.split_first() else {
        return (*json != json::NULL).then(|| json.clone());
    };
    let mut value = members.get(first)?.clone();
    for name in rest {
        value = Object::or_empty(Some(&value)).take(name)?;
    }
    Some(value)
}

/// A number, or text that is one.
pub fn number(json: &[u8]) -> Option<f64> {
    let text = str::from_utf8(json).ok()?.trim_matches('"').trim();
    text.parse().ok().filter(|number: &f64| number.is_finite())
}

impl Test {
    fn passes(&self, name: &[u8], field: Option<&Bytes>) -> Option<bool> {
        let elements = || field.and_then(json::elements);
        let term = |json: &Bytes| json::term(name, json);
        let has_any =
            |list: &[Bytes], terms: &Terms| list.iter().any(|it| terms.contains(&term(it)));
        Some(match self {
            Self::Absent => field.is_none(),
            Self::Equal(wanted, _) => term(field?) == *wanted,
            Self::In(terms) if terms.is_empty() => false,
            Self::In(terms) => match elements() {
                Some(list) => has_any(&list, terms),
                None => terms.contains(&term(field?)),
            },
            Self::HasAll(terms) => elements().is_some_and(|list| {
                !terms.is_empty() && terms.is_subset(&list.iter().map(term).collect())
            }),
            Self::HasAny(terms) => elements().is_some_and(|list| has_any(&list, terms)),
            Self::Size(size) => elements().is_some_and(|list| list.len() == *size),
            Self::CompareNumber(passes, bound) => passes(number(field?)?.partial_cmp(bound)?),
            Self::CompareText(passes, bound) => passes(json::string(field?)?.cmp(bound)),
            Self::Substring(part) => {
                let field = field?;
                let text =
                    json::string(field).unwrap_or_else(|| String::from_utf8_lossy(field).into());
                text.to_ascii_lowercase().contains(part)
            }
            Self::Element(condition) => elements().unwrap_or_default().iter().any(|element| {
                condition.holds(element, &Object::or_empty(Some(element))) == Some(true)
            }),
        })
    }
}
