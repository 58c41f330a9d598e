//! The values of a span's stored fields, and arithmetic on them.

use super::reading::{Reading, list_of};
use crate::clickhouse::{Bind, Sql, sql};
use crate::signals::spans::query::predicate::{Column, Operator, Owner, Stored, Term, Type};
use crate::traceql::{self, Arithmetic};

/// Of several events or links, the first that has it.
pub fn reading(stored: &Stored) -> Reading {
    match stored {
        Stored::Column(column) => of_column(*column),
        Stored::Attribute(owner, key) => in_first(*owner, Reading::of_attribute(*owner, key)),
        Stored::Member(member) => in_first(member.owner(), Reading::of_member(*member)),
        Stored::Else(first, second) => {
            let (first, second) = (reading(first), reading(second));
            let either = |a: &Sql, b: &Sql| sql!("if({it}, {a}, {b})", it = first.exists, a, b);
            Reading {
                exists: Sql::any([first.exists.clone(), second.exists]),
                text: either(&first.text, &second.text),
                code: either(&first.code, &second.code),
            }
        }
    }
}

/// A status has the code `u` and a kind `k`, with OTLP's number as their text.
fn of_column(column: Column) -> Reading {
    let (text, code) = match column {
        Column::Status => (sql!("toString(toInt8(status))"), "u"),
        Column::Kind => (sql!("toString(toInt8(kind))"), "k"),
        Column::DurationNanos => (sql!("toString(duration_ns)"), "t"),
        _ => (column.to_sql(), "s"),
    };
    let exists = match column.is_optional() {
        true => sql!("notEmpty({column})", column),
        false => sql!("1"),
    };
    let code = code.to_sql();
    Reading { exists, text, code }
}

fn in_first(owner: Owner, of_item: Reading) -> Reading {
    let Some(list) = list_of(owner) else {
        return of_item;
    };
    let exists = &of_item.exists;
    let items = sql!(
        "arrayFilter(item -> {exists}, JSONExtractArrayRaw({list}))",
        exists,
        list
    );
    let first = |part: &Sql| sql!("arrayMap(item -> {part}, {items})[1]", part, items);
    Reading {
        exists: sql!("notEmpty({items})", items),
        text: first(&of_item.text),
        code: first(&of_item.code),
    }
}

/// Its code and then its text, or nothing for a field that the span lacks. [`decode`] reads that.
pub fn coded(stored: &Stored) -> Sql {
    let Reading { exists, text, code } = reading(stored);
    sql!(
        "CAST(if({exists}, concat({code}, {text}), ''), 'String')",
        exists,
        code,
        text
    )
}

pub fn decode(coded: &str) -> traceql::Value {
    use traceql::Value;
    let (code, text) = coded.split_at_checked(1).unwrap_or_default();
    let value = match code {
        "s" | "x" => Some(Value::Text(text.to_owned())),
        "i" => text.parse().ok().map(Value::Int),
        "d" => text.parse().ok().map(Value::Float),
        "b" => text.parse().ok().map(Value::Bool),
        "t" => Some(Value::Duration(text.parse().unwrap_or(i64::MAX))),
        "u" => text.parse().ok().map(Value::Status),
        "k" => text.parse().ok().map(Value::Kind),
        "a" => Some(Value::Json(text.to_owned())),
        _ => None,
    };
    value.unwrap_or(Value::Nil)
}

pub fn relates(left: &Term, operator: Operator, right: &Term) -> Sql {
    let (a, b) = (number(left), number(right));
    let mut ways = vec![sql!("ifNull({a} {operator} {b}, 0)", a, operator, b)];
    let (Term::Stored(left), Term::Stored(right)) = (left, right) else {
        return Sql::any(ways);
    };
    let (left, right) = (reading(left), reading(right));
    let is_equality = matches!(operator, Operator::Equal | Operator::NotEqual);
    for r#type in std::iter::once(Type::Text).chain(is_equality.then_some(Type::Bool)) {
        ways.push(Sql::all([
            left.exists.clone(),
            right.exists.clone(),
            sql!(
                "{a} {operator} {b}",
                a = left.text,
                operator,
                b = right.text
            ),
            left.is(r#type),
            right.is(r#type),
        ]));
    }
    Sql::any(ways)
}

/// A float, or NULL for what is no number.
pub fn number(term: &Term) -> Sql {
    let (left, operator, right) = match term {
        Term::Integer(whole) => return sql!("toFloat64({whole})", whole),
        Term::Float(number) => return sql!("toFloat64({number})", number),
        Term::Stored(Stored::Column(Column::DurationNanos)) => {
            return sql!("toFloat64(duration_ns)");
        }
        Term::Stored(stored) => {
            let it = reading(stored);
            let (text, is_number) = (&it.text, it.is(Type::Number));
            return sql!(
                "if({is_number}, toFloat64OrNull({text}), NULL)",
                is_number,
                text
            );
        }
        Term::Compute(left, operator, right) => (left, operator, right),
    };
    let (a, b) = (number(left), number(right));
    match operator {
        Arithmetic::Add => sql!("({a} + {b})", a, b),
        Arithmetic::Subtract => sql!("({a} - {b})", a, b),
        Arithmetic::Multiply => sql!("({a} * {b})", a, b),
        Arithmetic::Remainder => sql!("({a} % nullIf({b}, 0))", a, b),
        Arithmetic::Power => sql!("pow({a}, {b})", a, b),
        // The array names the quotient, which written twice would double the SQL at each level.
        Arithmetic::Divide => sql!(
            "arrayMap(quotient -> if({is_whole}, trunc(quotient), quotient), [{a} / nullIf({b}, 0)])[1]",
            is_whole = is_integer(term),
            a,
            b,
        ),
    }
}

fn is_integer(term: &Term) -> Sql {
    match term {
        Term::Integer(_) => sql!("1"),
        Term::Float(_) | Term::Compute(_, Arithmetic::Power, _) => sql!("0"),
        Term::Stored(stored) => sql!("{code} = 'i'", code = reading(stored).code),
        Term::Compute(left, _, right) => Sql::all([is_integer(left), is_integer(right)]),
    }
}
