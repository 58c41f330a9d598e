//! Figures over events. A total, a breakdown, a time series and percentiles are all one query:
//! they differ in what is grouped by, and in the function.

use clickhouse::Row;
use serde::Deserialize;

use super::domain::Events;
use super::filter::EventFilter;
use super::kind::Kind;
use super::metrics;
use crate::clickhouse::{Sql, sql};
use crate::state::{Argument, Direction, Error, Result, choice, params};

/// A month by the minute, for two series.
const MAX_ROWS: u64 = 100_000;
const MAX_DIMENSIONS: usize = 16;
const MAX_PERCENTILES: usize = 100;

choice!(
    pub enum Aggregation {
        Sum = "sum",
        Average = "avg",
        Min = "min",
        Max = "max",
        Count = "count",
        CountDistinct = "count_distinct",
        Last = "last",
    }
);

choice!(
    pub enum Interval {
        Minute = "1m",
        FiveMinutes = "5m",
        Quarter = "15m",
        Hour = "1h",
        Day = "1d",
    }
);

impl Interval {
    fn millis(self) -> u64 {
        60_000
            * match self {
                Self::Minute => 1,
                Self::FiveMinutes => 5,
                Self::Quarter => 15,
                Self::Hour => 60,
                Self::Day => 24 * 60,
            }
    }
}

#[derive(Clone, Copy)]
pub struct Fraction(f64);

impl Argument for Fraction {
    fn parse(name: &str, text: &str) -> Result<Self> {
        let number = text.parse().ok().filter(|it| (0.0..=1.0).contains(it));
        number
            .map(Self)
            .ok_or_else(|| Error::invalid(name, "must be a number from 0 to 1"))
    }
}

params! {
    pub struct Question {
        aggregation: Option<Aggregation>,
        /// The field whose values `count_distinct` counts. By default it counts the numbers.
        distinct: Option<String>,
        /// In place of `aggregation`.
        percentile: Vec<Fraction>,
        group_by: Vec<String>,
        interval: Option<Interval>,
        /// Of the first value, within an interval.
        direction: Option<Direction>,
        limit: Option<u64>,
    }
}

params! {
    pub struct Discovery {
        /// A field, or `tags`, or `labels` for their keys.
        field: Option<String>,
        /// In place of `field`.
        label: Option<String>,
        prefix: Option<String>,
        limit: Option<u64>,
    }
}

/// Of one group in one interval.
#[derive(Row, Deserialize)]
pub struct Aggregate {
    pub dimensions: Vec<Option<String>>,
    pub start_millis: Option<i64>,
    /// The aggregation, or each percentile.
    pub figures: Vec<f64>,
    pub cost: Option<f64>,
    /// At most two, which tells one unit from a mixture.
    pub cost_units: Vec<String>,
}

pub struct Aggregates(pub Vec<Aggregate>);

/// In the order of their bytes.
pub struct Values(pub Vec<String>);

impl Events {
    /// A group or an interval without events has no row.
    pub async fn aggregate(
        &self,
        kind: Kind,
        filter: EventFilter,
        question: Question,
    ) -> Result<Aggregates> {
        let number = kind.number();
        let number =
            number.ok_or_else(|| Error::invalid("kind", "must be metrics, scores or feedback"))?;
        let figures = question.figures(kind, &sql!("assumeNotNull({number})", number))?;
        let dimensions = question.dimensions(kind)?;
        let start = question.interval.map(|interval| {
            let millis = sql!("toUnixTimestamp64Milli({time})", time = kind.time());
            sql!(
                "{millis} - positiveModulo({millis}, {length})",
                millis,
                length = interval.millis()
            )
        });
        let keys = [
            start.as_ref().map(|_| sql!("start_millis")),
            (!dimensions.is_empty()).then(|| sql!("dimensions")),
        ];
        let keys = Vec::from_iter(keys.into_iter().flatten());
        let grouping = match keys.is_empty() {
            true => sql!("HAVING count() > 0"),
            false => sql!(
                "GROUP BY {keys} ORDER BY start_millis, figures[1] {direction}, dimensions",
                keys = Sql::join(", ", keys),
                direction = question.direction.unwrap_or(Direction::Descending),
            ),
        };
        let most = most_rows(question.limit)?;
        let condition = Sql::all([
            self.matching(kind, &filter).await?,
            sql!("isNotNull({number})", number),
        ]);
        let query = sql!(
            "SELECT CAST({dimensions}, 'Array(Nullable(String))') AS dimensions,
                 CAST({start}, 'Nullable(Int64)') AS start_millis,
                 CAST({figures}, 'Array(Float64)') AS figures, {cost}
             {events} {grouping} LIMIT {most}",
            dimensions,
            start = start.unwrap_or_else(|| sql!("NULL")),
            figures,
            cost = cost_columns(kind, question.percentile.is_empty()),
            events = kind.events(&condition),
            grouping,
            most,
        );
        within_limit(self.fetch(kind, query).await?).map(Aggregates)
    }

    /// The different values of a field or a label.
    pub async fn values(
        &self,
        kind: Kind,
        filter: EventFilter,
        asked: Discovery,
    ) -> Result<Values> {
        let each = |list| sql!("arrayJoin({list})", list);
        let value = match (kind, asked.field.as_deref(), &asked.label) {
            (Kind::Metrics, None, Some(key)) => metrics::label(key),
            (Kind::Metrics, Some("labels"), None) => each(metrics::label_keys()),
            (_, Some("tags"), None) => each(kind.tags()),
            (_, Some(name), None) => kind.field(name, "field")?,
            _ => {
                return Err(Error::invalid(
                    "field",
                    "is required, or else a label of metrics",
                ));
            }
        };
        let most = most_rows(asked.limit)?;
        let query = sql!(
            "SELECT DISTINCT assumeNotNull(found) AS text FROM (SELECT {value} AS found {events})
             WHERE startsWith(found, {prefix}) ORDER BY text LIMIT {most}",
            value,
            events = kind.events(&self.matching(kind, &filter).await?),
            prefix = asked.prefix.unwrap_or_default(),
            most,
        );
        within_limit(self.fetch(kind, query).await?).map(Values)
    }
}

impl Question {
    /// An array.
    fn figures(&self, kind: Kind, number: &Sql) -> Result<Sql> {
        let aggregation = match (self.aggregation, self.percentile.len()) {
            (Some(aggregation), 0) => aggregation,
            (None, 1..=MAX_PERCENTILES) => {
                let levels = self.percentile.iter().map(|it| sql!("{it}", it = it.0));
                let levels = Sql::join(", ", levels);
                return Ok(sql!(
                    "quantilesExactInclusive({levels})({number})",
                    levels,
                    number
                ));
            }
            _ => {
                let reason = format!("is required, or else up to {MAX_PERCENTILES} of percentile");
                return Err(Error::invalid("aggregation", reason));
            }
        };
        let figure = match aggregation {
            Aggregation::Sum => sql!("sum({number})", number),
            Aggregation::Average => sql!("avg({number})", number),
            Aggregation::Min => sql!("min({number})", number),
            Aggregation::Max => sql!("max({number})", number),
            Aggregation::Count => sql!("count()"),
            Aggregation::CountDistinct => match &self.distinct {
                Some(name) => sql!(
                    "ifNull(uniqExact({it}), 0)",
                    it = kind.field(name, "distinct")?
                ),
                None => sql!("uniqExact({number})", number),
            },
            Aggregation::Last => {
                let (time, arrival) = (kind.time(), kind.arrival());
                sql!(
                    "argMax({number}, ({time}, {arrival}))",
                    number,
                    time,
                    arrival
                )
            }
        };
        Ok(sql!("[{figure}]", figure))
    }

    /// A metric that lacks a field may have a label of that name.
    fn dimensions(&self, kind: Kind) -> Result<Vec<Sql>> {
        if self.group_by.len() > MAX_DIMENSIONS {
            return Err(Error::invalid(
                "groupBy",
                format!("takes at most {MAX_DIMENSIONS} values"),
            ));
        }
        let dimension = |name: &String| match (kind, kind.field(name, "groupBy")) {
            (Kind::Metrics, Ok(field)) => Ok(sql!(
                "coalesce({field}, {label})",
                field,
                label = metrics::label(name)
            )),
            (Kind::Metrics, Err(_)) => Ok(metrics::label(name)),
            (_, field) => field,
        };
        self.group_by.iter().map(dimension).collect()
    }
}

fn cost_columns(kind: Kind, is_wanted: bool) -> Sql {
    if kind != Kind::Metrics || !is_wanted {
        return sql!("CAST(NULL, 'Nullable(Float64)') AS cost, emptyArrayString() AS cost_units");
    }
    sql!(
        "sum(toFloat64OrNull({cost})) AS cost, groupUniqArray(2)({unit}) AS cost_units",
        cost = metrics::field("estimatedCost"),
        unit = metrics::field("costUnit"),
    )
}

/// Without a limit, one row too many shows that the answer would be cut short.
fn most_rows(limit: Option<u64>) -> Result<u64> {
    match limit {
        None => Ok(MAX_ROWS + 1),
        Some(limit @ 1..=MAX_ROWS) => Ok(limit),
        Some(_) => Err(Error::invalid(
            "limit",
            format!("must be from 1 to {MAX_ROWS}"),
        )),
    }
}

fn within_limit<T>(rows: Vec<T>) -> Result<Vec<T>> {
    if rows.len() as u64 > MAX_ROWS {
        let why = format!(
            "the answer has over {MAX_ROWS} rows: narrow the filters, or give a limit or a longer interval"
        );
        return Err(Error::TooLarge(why));
    }
    Ok(rows)
}
