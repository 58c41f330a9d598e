//! The one way to build SQL. A fragment is text that we wrote, with values bound into it.
//!
//! A value is written into the statement as an escaped literal and not sent as a query parameter,
//! because ClickHouse limits a parameter to 128 KiB and a list of ids can be longer.

use std::collections::BTreeSet;
use std::fmt::{self, Write};

/// A piece of SQL in which no caller's text can be syntax.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sql(String);

/// Like `format!`, but every argument is [`Bind`]: a string becomes a literal, and only another
/// [`Sql`] becomes syntax. Arguments are always listed, so that nothing is captured unescaped.
///
/// ```text
/// sql!("SELECT {columns} FROM t WHERE id IN {ids} LIMIT {most}", columns, ids, most = size + 1)
/// ```
macro_rules! sql {
    (@value $name:ident) => { $name };
    (@value $name:ident $value:expr) => { $value };
    ($template:literal $(, $name:ident $(= $value:expr)?)* $(,)?) => {
        // `concat!` turns off the capture of variables.
        $crate::clickhouse::Sql::trusted(format!(
            concat!($template),
            $($name = $crate::clickhouse::Bind::to_sql(
                &$crate::clickhouse::sql!(@value $name $($value)?)
            )),*
        ))
    };
}
pub(crate) use sql;

impl Sql {
    /// Text of our own that is not at hand as a literal for [`sql!`], such as a column's name.
    /// Never give it anything that came from a caller.
    pub fn trusted(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// The name of a database, table or column, whatever characters it has.
    pub fn identifier(name: &str) -> Self {
        quoted('`', name)
    }

    /// What follows `IN`, for many numbers. ClickHouse reads one string far faster than a long list.
    pub fn number_set(numbers: impl IntoIterator<Item = u64>) -> Self {
        let numbers = Vec::from_iter(numbers.into_iter().map(|number| number.to_string()));
        let numbers = numbers.join(" ");
        sql!(
            "(SELECT toUInt64(arrayJoin(splitByWhitespace({numbers}))))",
            numbers
        )
    }

    pub fn join(separator: &'static str, parts: impl IntoIterator<Item = Self>) -> Self {
        let parts = Vec::from_iter(parts.into_iter().map(|part| part.0));
        Self(parts.join(separator))
    }

    /// True if every condition is, so also if there is none.
    pub fn all(conditions: impl IntoIterator<Item = Self>) -> Self {
        Self::combine(" AND ", "1", conditions)
    }

    /// True if some condition is.
    pub fn any(conditions: impl IntoIterator<Item = Self>) -> Self {
        Self::combine(" OR ", "0", conditions)
    }

    fn combine(
        operator: &'static str,
        if_none: &'static str,
        conditions: impl IntoIterator<Item = Self>,
    ) -> Self {
        let enclosed = conditions.into_iter().map(|it| Self(format!("({it})")));
        match Self::join(operator, enclosed) {
            joined if joined.0.is_empty() => Self::trusted(if_none),
            joined => Self(format!("({joined})")),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Sql {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

/// Only bytes that mean nothing to SQL stand for themselves.
fn quoted(quote: char, text: &str) -> Sql {
    let mut sql = String::from(quote);
    for byte in text.bytes() {
        match byte.is_ascii_alphanumeric() || b"-_. ".contains(&byte) {
            true => sql.push(char::from(byte)),
            false => write!(sql, "\\x{byte:02x}").unwrap_or_default(),
        }
    }
    sql.push(quote);
    Sql(sql)
}

/// What can be an argument of [`sql!`].
pub trait Bind {
    fn to_sql(&self) -> Sql;
}

impl Bind for Sql {
    fn to_sql(&self) -> Sql {
        self.clone()
    }
}

impl Bind for str {
    fn to_sql(&self) -> Sql {
        quoted('\'', self)
    }
}

impl Bind for String {
    fn to_sql(&self) -> Sql {
        self.as_str().to_sql()
    }
}

impl<T: Bind + ?Sized> Bind for &T {
    fn to_sql(&self) -> Sql {
        (**self).to_sql()
    }
}

macro_rules! bind_numbers {
    ($($number:ty),*) => {$(
        impl Bind for $number {
            fn to_sql(&self) -> Sql {
                let digits = format!("{self:?}");
                // After another minus, a bare one would begin a comment.
                Sql(if digits.starts_with('-') { format!("({digits})") } else { digits })
            }
        }
    )*};
}
bind_numbers!(bool, u8, u16, u32, u64, usize, i8, i32, i64, f64);

impl<A: Bind, B: Bind> Bind for (A, B) {
    fn to_sql(&self) -> Sql {
        Sql(format!("({}, {})", self.0.to_sql(), self.1.to_sql()))
    }
}

/// An array, which may be empty and may follow `IN`.
fn array<T: Bind>(items: impl IntoIterator<Item = T>) -> Sql {
    let items = Sql::join(", ", items.into_iter().map(|item| item.to_sql()));
    Sql(format!("[{items}]"))
}

impl<T: Bind> Bind for [T] {
    fn to_sql(&self) -> Sql {
        array(self)
    }
}

impl<T: Bind> Bind for Vec<T> {
    fn to_sql(&self) -> Sql {
        array(self)
    }
}

impl<T: Bind> Bind for BTreeSet<T> {
    fn to_sql(&self) -> Sql {
        array(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_holds_nothing_that_sql_could_read_as_syntax() {
        let text = "a-1'\\{é";
        assert_eq!(sql!("{text}", text).0, r"'a-1\x27\x5c\x7b\xc3\xa9'");
        assert_eq!(sql!("1-{number}", number = -2).0, "1-(-2)");
        assert_eq!(Sql::identifier("a`b").0, r"`a\x60b`");
    }

    #[test]
    fn fragments_nest_with_their_values_and_keep_their_precedence() {
        let places = vec![(1, "a"), (2, "b")];
        let either = Sql::any([sql!("(x, y) IN {places}", places), sql!("z OR 0")]);
        assert_eq!(
            Sql::all([either, Sql::all([]), Sql::any([])]).0,
            "(((((x, y) IN [(1, 'a'), (2, 'b')]) OR (z OR 0))) AND (1) AND (0))"
        );
    }
}
