//! What can be measured of a group of traces or spans.

use super::condition::{Collection, Condition, Field, Kind, Names};
use super::rows::{Rows, Subject};
use crate::clickhouse::{Sql, sql};
use crate::state::{Error, Result};

/// Whether its priced calls have one currency, so that their costs can be added.
const HAS_ONE_UNIT: &str = "length(groupUniqArrayArray(cost_units)) = 1";

pub struct Measures {
    pub rows: Rows,
    /// The fields that it is grouped by, each with its expression.
    pub dimensions: Vec<(String, Field)>,
    /// Whether the columns of `events::usage` are needed.
    pub reads_usage: bool,
}

impl Measures {
    fn measure(&mut self, name: &str) -> Result<Option<Sql>> {
        if let Some(field) = name.strip_prefix("countDistinct.") {
            let it = self.rows.field(field)?.sql;
            return Ok(Some(sql!("ifNull(uniqExact({it}), 0)", it)));
        }
        let (what, statistic) = name.rsplit_once('.').unwrap_or((name, ""));
        let value = match what {
            "count" => return Ok(statistic.is_empty().then(|| sql!("count()"))),
            "errorCount" | "errorRate" => {
                let failed = sql!("{it} = 'error'", it = self.rows.field("status")?.sql);
                let over = if what == "errorRate" { "avg" } else { "sum" };
                return Ok(aggregate(over, &failed).filter(|_| statistic.is_empty()));
            }
            "duration" | "timeToFirstToken" | "timeToFirstChunk" => {
                self.rows.field(&format!("{what}Ms"))?.sql
            }
            _ => {
                self.reads_usage = true;
                return Ok(of_usage(what, statistic));
            }
        };
        Ok(aggregate(statistic, &value))
    }

    /// Empty if no call has a price.
    pub fn cost_units(&self) -> Sql {
        match self.reads_usage {
            true => sql!("groupUniqArrayArray(cost_units)"),
            false => sql!("emptyArrayString()"),
        }
    }
}

fn of_usage(what: &str, statistic: &str) -> Option<Sql> {
    let tokens = Sql::trusted(match (what, statistic) {
        ("cost", "coverage") => {
            let covered = sql!("if(has_usage, notEmpty(cost_units) AND NOT lacks_price, NULL)");
            return aggregate("avg", &covered);
        }
        ("cost", _) => {
            let it = aggregate(statistic, &sql!("if(notEmpty(cost_units), cost, NULL)"))?;
            let has_one_unit = Sql::trusted(HAS_ONE_UNIT);
            return Some(sql!("if({has_one_unit}, {it}, NULL)", has_one_unit, it));
        }
        ("tokens.input", _) => "input_tokens",
        ("tokens.output", _) => "output_tokens",
        ("tokens.total", _) => "input_tokens + output_tokens",
        ("tokens.reasoning", _) => "reasoning_tokens",
        ("tokens.cached", _) => "cached_tokens",
        _ => return None,
    });
    aggregate(statistic, &sql!("if(has_usage, {tokens}, NULL)", tokens))
}

/// Each passes over NULL, and all but the count are NULL if nothing else is left.
fn aggregate(statistic: &str, value: &Sql) -> Option<Sql> {
    let function = Sql::trusted(match statistic {
        "count" => "count",
        "sum" => "sum",
        "avg" => "avg",
        "min" => "min",
        "max" => "max",
        "p50" => "quantileExactInclusive(0.5)",
        "p90" => "quantileExactInclusive(0.9)",
        "p95" => "quantileExactInclusive(0.95)",
        "p99" => "quantileExactInclusive(0.99)",
        _ => return None,
    });
    Some(sql!("{function}(toFloat64({value}))", function, value))
}

impl Names for Measures {
    fn field(&mut self, name: &str) -> Result<Field> {
        if let Some((_, field)) = self.dimensions.iter().find(|(other, _)| other == name) {
            return Ok(field.clone());
        }
        let unknown = || Error::invalid("measure", format!("{name} is not a measure"));
        let measure = self.measure(name)?.ok_or_else(unknown)?;
        Ok(Kind::Measure.of(sql!("CAST({measure}, 'Nullable(Float64)')", measure)))
    }

    fn some(&mut self, collection: Collection, condition: &Condition) -> Result<Sql> {
        if (self.rows.subject, collection) != (Subject::Traces, Collection::Traces) {
            return Err(Error::invalid("collection", "must be a group's traces"));
        }
        let passes = condition.to_sql(&mut self.rows)?;
        Ok(sql!("countIf({passes}) > 0", passes))
    }
}
