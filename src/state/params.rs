//! The filters and options of a read: typed structs, filled from named text values.

use bytes::Bytes;

use super::error::{Error, Result};
use super::json::{self, Object};
use super::record::value::{Choice, Id, expected_one_of, parse_count, parse_flag};
use super::time::Time;

/// Bounds the queries that one request can cause.
const MAX_VALUES: usize = 10_000;

/// Names with text values, as in a query string. A list repeats its name, and an object is JSON.
#[derive(Default)]
pub struct Arguments(Vec<(String, String)>);

impl Arguments {
    pub fn add(&mut self, name: &str, value: impl Into<String>) -> Result<()> {
        if self.0.len() >= MAX_VALUES {
            let reason = format!("takes at most {MAX_VALUES} values");
            return Err(Error::invalid(name, reason));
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
    pub fn allow_only(&self, allowed: &[impl AsRef<str>]) -> Result<()> {
        let is_allowed = |name: &str| allowed.iter().any(|allowed| allowed.as_ref() == name);
        let Some((name, _)) = self.0.iter().find(|(name, _)| !is_allowed(name)) else {
            return Ok(());
        };
        let names = match allowed {
            [] => "none".to_owned(),
            _ => Vec::from_iter(allowed.iter().map(AsRef::as_ref)).join(", "),
        };
        let reason = format!("is not a parameter of this route, which takes {names}");
        Err(Error::invalid(name, reason))
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        let named = self.0.iter().filter(move |(other, _)| other == name);
        named.map(|(_, value)| value.as_str())
    }

    pub fn read<P: Params>(&self) -> Result<P> {
        P::read(self, "")
    }

    /// The one of `words` that `name` is, whatever its case.
    pub(super) fn one_of(&self, name: &str, words: &[&str]) -> Result<Option<usize>> {
        let found = self
            .all(name)
            .last()
            .map(|text| find_word(name, text, words));
        found.transpose()
    }
}

fn find_word(name: &str, text: &str, words: &[&str]) -> Result<usize> {
    let found = words
        .iter()
        .position(|word| word.eq_ignore_ascii_case(text));
    found.ok_or_else(|| Error::invalid(name, expected_one_of(words)))
}

/// One name that a read takes.
#[derive(Clone, Copy)]
pub struct Parameter {
    pub name: &'static str,
    pub form: Form,
}

/// What the value of a parameter looks like.
#[derive(Clone, Copy)]
pub enum Form {
    Text,
    Choice(&'static [&'static str]),
    Time,
    Count,
    /// A count, or `false` for no limit.
    Limit,
    Integer,
    Flag,
}

/// A type that a field of [`params!`] can have.
pub trait Param: Sized {
    fn read(arguments: &Arguments, name: &str) -> Result<Self>;
    fn list(name: &'static str, parameters: &mut Vec<Parameter>);
}

/// A group of parameters, which have their own names. As a field of another group, it is flattened.
pub trait Params: Param {
    fn parameters() -> Vec<Parameter> {
        let mut parameters = Vec::new();
        Self::list("", &mut parameters);
        parameters
    }
}

/// One value of a parameter. An `Option` takes the last that was given, and a `Vec` all.
pub trait Argument: Sized {
    const FORM: Form = Form::Text;

    fn parse(name: &str, text: &str) -> Result<Self>;
}

impl<T: Argument> Param for Option<T> {
    fn read(arguments: &Arguments, name: &str) -> Result<Self> {
        let last = arguments.all(name).last();
        last.map(|text| T::parse(name, text)).transpose()
    }

    fn list(name: &'static str, parameters: &mut Vec<Parameter>) {
        let form = T::FORM;
        parameters.push(Parameter { name, form });
    }
}

impl<T: Argument> Param for Vec<T> {
    fn read(arguments: &Arguments, name: &str) -> Result<Self> {
        let all = arguments.all(name);
        all.map(|text| T::parse(name, text)).collect()
    }

    fn list(name: &'static str, parameters: &mut Vec<Parameter>) {
        <Option<T>>::list(name, parameters);
    }
}

impl Argument for String {
    fn parse(_: &str, text: &str) -> Result<Self> {
        Ok(text.to_owned())
    }
}

impl Argument for Id {
    fn parse(_: &str, text: &str) -> Result<Self> {
        Ok(text.into())
    }
}

impl Argument for Object {
    fn parse(name: &str, text: &str) -> Result<Self> {
        Self::parse(name, &Bytes::copy_from_slice(text.as_bytes()))
    }
}

impl Argument for u64 {
    const FORM: Form = Form::Count;

    fn parse(name: &str, text: &str) -> Result<Self> {
        parse_count(text.as_bytes()).map_err(|why| Error::invalid(name, why))
    }
}

impl Argument for i64 {
    const FORM: Form = Form::Integer;

    fn parse(name: &str, text: &str) -> Result<Self> {
        let expected = |_| Error::invalid(name, "must be a whole number");
        text.parse().map_err(expected)
    }
}

impl Argument for bool {
    const FORM: Form = Form::Flag;

    fn parse(name: &str, text: &str) -> Result<Self> {
        parse_flag(text.as_bytes()).map_err(|why| Error::invalid(name, why))
    }
}

impl Argument for Time {
    const FORM: Form = Form::Time;

    fn parse(name: &str, text: &str) -> Result<Self> {
        Self::parse(text).ok_or_else(|| Error::invalid(name, Self::EXPECTED))
    }
}

impl<T: Choice> Argument for T {
    const FORM: Form = Form::Choice(T::WORDS);

    fn parse(name: &str, text: &str) -> Result<Self> {
        Ok(T::ALL[find_word(name, text, T::WORDS)?])
    }
}

/// Declares a group of parameters. A field's name, in camel case, is the parameter's:
///
/// ```text
/// params! {
///     pub struct NoteQuery {
///         created_after: Option<Time>,
///         paging: Paging<Note>,
///     }
/// }
/// ```
macro_rules! params {
    (
        $(#[$doc:meta])*
        $vis:vis struct $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty,)+ }
    ) => { pastey::paste! {
        $(#[$doc])*
        #[derive(Clone, Default)]
        $vis struct $name { $($(#[$field_doc])* pub $field: $type,)+ }

        impl $crate::state::Params for $name {}

        impl $crate::state::Param for $name {
            fn read(arguments: &$crate::state::Arguments, _: &str) -> $crate::state::Result<Self> {
                Ok(Self {
                    $($field: $crate::state::Param::read(arguments, stringify!([<$field:lower_camel>]))?,)+
                })
            }

            fn list(_: &'static str, parameters: &mut Vec<$crate::state::Parameter>) {
                $(<$type as $crate::state::Param>::list(stringify!([<$field:lower_camel>]), parameters);)+
            }
        }
    }};
}
pub(crate) use params;
