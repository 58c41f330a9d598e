//! Mastra's planned predicates and orders, as SQL.

use serde::Deserialize;
use serde_json::Value;

use crate::clickhouse::{Bind, Sql, sql};
use crate::domains::observability::fields;
use crate::state::{Error, Result, Time};

/// Mastra allows 100, and a cursor adds a few.
const MAX_NODES: usize = 200;
/// Each is a scan of its own.
const MAX_RELATIONS: usize = 8;
const MAX_ORDERS: usize = 8;

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", deny_unknown_fields)]
pub enum Condition {
    Boolean {
        operator: Junction,
        args: Vec<Condition>,
    },
    Not {
        arg: Box<Condition>,
    },
    Relation {
        collection: Collection,
        quantifier: Quantifier,
        predicate: Box<Condition>,
    },
    #[serde(
        alias = "comparison",
        alias = "membership",
        alias = "presence",
        alias = "collection",
        alias = "text",
        alias = "tokens"
    )]
    Test {
        #[serde(alias = "measure")]
        field: String,
        operator: Operator,
        #[serde(default, alias = "values")]
        value: Value,
    },
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Junction {
    And,
    Or,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub enum Quantifier {
    Some,
    None,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub enum Collection {
    Traces,
    Spans,
    Scores,
    Feedback,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Operator {
    Eq,
    Ne,
    Lt,
    Lte,
    Gt,
    Gte,
    In,
    NotIn,
    Exists,
    NotExists,
    Includes,
    NotIncludes,
    Empty,
    NotEmpty,
    /// Has these words in a row.
    Matches,
    NotMatches,
    HasAllTokens,
    /// Has this text anywhere, in either case.
    Contains,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Order {
    pub field: String,
    #[serde(default)]
    descending: bool,
}

/// An expression that is NULL where the record has no value.
#[derive(Clone)]
pub struct Field {
    pub sql: Sql,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Text,
    Number,
    /// Unix milliseconds.
    Time,
    TraceId,
    SpanId,
    /// An array of texts, which is never NULL.
    List,
    /// The JSON of a text or a number.
    Scalar,
    /// A number of a group. A test of its NULL is neither true nor false.
    Measure,
}

/// What a condition can name.
pub trait Names {
    fn field(&mut self, name: &str) -> Result<Field>;

    /// Whether some record of the collection meets the condition.
    fn some(&mut self, collection: Collection, condition: &Condition) -> Result<Sql>;
}

impl Kind {
    pub fn of(self, sql: Sql) -> Field {
        Field { sql, kind: self }
    }
}

pub fn unknown_field(name: &str) -> Error {
    Error::invalid("field", format!("{name} is not a field of these records"))
}

/// True if there is none.
pub fn compile(condition: Option<&Condition>, names: &mut dyn Names) -> Result<Sql> {
    let Some(condition) = condition else {
        return Ok(Sql::all([]));
    };
    let (nodes, relations) = condition.size();
    if nodes > MAX_NODES || relations > MAX_RELATIONS {
        let reason = format!("takes at most {MAX_NODES} parts and {MAX_RELATIONS} relations");
        return Err(Error::invalid("where", reason));
    }
    condition.to_sql(names)
}

/// Records without the value come last, in either direction.
pub fn order(orders: &[Order], names: &mut dyn Names) -> Result<Vec<Sql>> {
    if orders.len() > MAX_ORDERS {
        let reason = format!("takes at most {MAX_ORDERS} fields");
        return Err(Error::invalid("orderBy", reason));
    }
    let mut terms = Vec::new();
    for Order { field, descending } in orders {
        terms.push(sql!(
            "{field} {direction} NULLS LAST",
            field = names.field(field)?.sql,
            direction = Sql::trusted(if *descending { "DESC" } else { "ASC" }),
        ));
    }
    Ok(terms)
}

impl Condition {
    /// Its nodes, and how many of them are relations.
    fn size(&self) -> (usize, usize) {
        let (parts, own) = match self {
            Self::Boolean { args, .. } => (&args[..], 0),
            Self::Not { arg } => (std::slice::from_ref(&**arg), 0),
            Self::Relation { predicate, .. } => (std::slice::from_ref(&**predicate), 1),
            Self::Test { .. } => (&[][..], 0),
        };
        let sizes = parts.iter().map(Self::size);
        sizes.fold((1, own), |sum, size| (sum.0 + size.0, sum.1 + size.1))
    }

    pub fn to_sql(&self, names: &mut dyn Names) -> Result<Sql> {
        match self {
            Self::Boolean { operator, args } => {
                let parts: Result<Vec<_>> = args.iter().map(|arg| arg.to_sql(names)).collect();
                Ok(match operator {
                    Junction::And => Sql::all(parts?),
                    Junction::Or => Sql::any(parts?),
                })
            }
            Self::Not { arg } => Ok(not(arg.to_sql(names)?)),
            Self::Relation {
                collection,
                quantifier,
                predicate,
            } => {
                let some = names.some(*collection, predicate)?;
                Ok(match quantifier {
                    Quantifier::Some => some,
                    Quantifier::None => not(some),
                })
            }
            Self::Test {
                field,
                operator,
                value,
            } => names.field(field)?.test(*operator, value).ok_or_else(|| {
                Error::invalid(
                    "field",
                    format!("{field} does not take that operator and value"),
                )
            }),
        }
    }
}

fn not(condition: Sql) -> Sql {
    sql!("NOT ({condition})", condition)
}

impl Field {
    fn test(&self, operator: Operator, value: &Value) -> Option<Sql> {
        let it = &self.sql;
        let opposite = |operator| self.test(operator, value).map(not);
        let passes = match (self.kind, operator) {
            (_, Operator::Ne) => return opposite(Operator::Eq),
            (_, Operator::NotIn) => return opposite(Operator::In),
            (_, Operator::NotExists) => return opposite(Operator::Exists),
            (_, Operator::NotIncludes) => return opposite(Operator::Includes),
            (_, Operator::Empty) => return opposite(Operator::NotEmpty),
            (_, Operator::NotMatches) => return opposite(Operator::Matches),
            (Kind::List, Operator::NotEmpty) => sql!("notEmpty({it})", it),
            (Kind::List, Operator::Includes) => {
                sql!("has({it}, {text})", it, text = value.as_str()?)
            }
            (Kind::List, Operator::HasAllTokens) => sql!(
                "arrayExists(text -> {passes}, {it})",
                passes = has_tokens(&sql!("text"), value.as_str()?),
                it
            ),
            (Kind::List, _) => return None,
            (_, Operator::Exists) => sql!("isNotNull({it})", it),
            (_, Operator::Eq) => self.compare("=", value)?,
            (_, Operator::Lt) => self.compare("<", value)?,
            (_, Operator::Lte) => self.compare("<=", value)?,
            (_, Operator::Gt) => self.compare(">", value)?,
            (_, Operator::Gte) => self.compare(">=", value)?,
            (_, Operator::In) => {
                let tests = value.as_array()?.iter().map(|it| self.compare("=", it));
                Sql::any(tests.collect::<Option<Vec<_>>>()?)
            }
            (Kind::Text, Operator::Matches) => sql!(
                "position({words}, {phrase}) > 0",
                words = words(it),
                phrase = format!(" {} ", value.as_str()?)
            ),
            (Kind::Text, Operator::HasAllTokens) => has_tokens(it, value.as_str()?),
            (Kind::Text, Operator::Contains) => sql!(
                "position(lowerUTF8({it}), lowerUTF8({text})) > 0",
                it,
                text = value.as_str()?
            ),
            _ => return None,
        };
        Some(match self.kind {
            Kind::Measure => passes,
            _ => sql!("ifNull({passes}, 0)", passes),
        })
    }

    fn compare(&self, operator: &'static str, value: &Value) -> Option<Sql> {
        let mut it = self.sql.clone();
        let literal = match (self.kind, value) {
            (Kind::Text, Value::String(text)) => text.to_sql(),
            (Kind::Time, Value::String(text)) => Time::parse(text)?.0.to_sql(),
            (Kind::TraceId, Value::String(id)) => fields::trace_id(id).to_sql(),
            (Kind::SpanId, Value::String(id)) => hex::encode(fields::span_id(id)).to_sql(),
            (Kind::Number | Kind::Measure, Value::Number(number)) => number.as_f64()?.to_sql(),
            (Kind::Scalar, Value::String(text)) => {
                it = sql!(
                    "if(startsWith({it}, '\"'), JSONExtractString({it}), NULL)",
                    it
                );
                text.to_sql()
            }
            (Kind::Scalar, Value::Number(number)) => {
                it = sql!("toFloat64OrNull({it})", it);
                number.as_f64()?.to_sql()
            }
            _ => return None,
        };
        let operator = Sql::trusted(operator);
        Some(sql!("{it} {operator} {literal}", it, operator, literal))
    }
}

/// The words as Mastra normalises them, each between spaces.
fn words(text: &Sql) -> Sql {
    sql!(
        "concat(' ', replaceRegexpAll(
            replaceAll(lowerUTF8(replaceAll(normalizeUTF8NFC(toValidUTF8(ifNull({text}, ''))), 'İ', 'i')), 'ς', 'σ'),
            {between}, ' '), ' ')",
        text,
        between = r"[^\pL\pM\pN]+",
    )
}

/// A payload is JSON, in which the letter of an escape would join the next word.
fn has_tokens(text: &Sql, wanted: &str) -> Sql {
    let escapes = r"\\[bfnrt\\]";
    let text = sql!("replaceRegexpAll({text}, {escapes}, ' ')", text, escapes);
    sql!(
        "notEmpty({wanted}) AND hasAll(splitByWhitespace({words}), {wanted})",
        words = words(&text),
        wanted = sql!("splitByWhitespace({it})", it = words(&wanted.to_sql())),
    )
}
