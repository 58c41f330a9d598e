//! Aggregates of scores: each scorer's average over time, and its latest score for each item of a
//! run.

use super::domain::{ScoreFilter, Scores};
use super::records::Score;
use crate::clickhouse::{Sql, sql};
use crate::state::{Choice, Error, Result, Select, Time, choice, params};

const MAX_POINTS: usize = 10_000;
const ITEM: &str = "coalesce(dataset_item_id, entity_id, '')";

choice! {
    pub enum Interval { Minute = "minute", Hour = "hour", Day = "day", Week = "week", Month = "month" }
}

params! {
    pub struct AverageQuery {
        filter: ScoreFilter,
        /// A day by default.
        interval: Option<Interval>,
    }
}

pub struct Averages {
    pub interval: Interval,
    /// By scorer, and then by time.
    pub points: Vec<Point>,
}

pub struct Point {
    pub scorer_id: String,
    pub start: Time,
    pub count: u64,
    pub average: f64,
    pub min: f64,
    pub max: f64,
}

#[derive(clickhouse::Row, serde::Deserialize)]
pub struct ItemScore {
    pub item: String,
    pub scorer_id: String,
    pub latest: f64,
}

impl Scores {
    pub async fn averages(&self, query: AverageQuery) -> Result<Averages> {
        let interval = query.interval.unwrap_or(Interval::Day);
        let columns = sql!(
            "scorer_id,
             toUnixTimestamp64Milli(
                 toDateTime64(toStartOfInterval(created_at, INTERVAL 1 {unit}), 3, 'UTC')) AS start,
             count(), avg(score), min(score), max(score)",
            unit = Sql::trusted(interval.word())
        );
        let rest = sql!(
            "GROUP BY scorer_id, start ORDER BY scorer_id, start LIMIT {limit}
             SETTINGS enable_extended_results_for_datetime_functions = 1",
            limit = MAX_POINTS + 1
        );
        let select = query.filter.select();
        let rows = self.store.aggregate(&select, columns, rest).await?;
        if rows.len() > MAX_POINTS {
            let reason = format!("gives over {MAX_POINTS} points: lengthen it, or set from and to");
            return Err(Error::invalid("interval", reason));
        }
        let point = |(scorer_id, start, count, average, min, max)| Point {
            scorer_id,
            start: Time(start),
            count,
            average,
            min,
            max,
        };
        let points = rows.into_iter().map(point).collect();
        Ok(Averages { interval, points })
    }

    /// Mastra stores an experiment's scores with the experiment's id as `runId`, and the item's as
    /// `entityId`.
    pub async fn latest_by_item(&self, run_id: &str) -> Result<Vec<ItemScore>> {
        let columns = sql!(
            "{item} AS item, scorer_id, argMax(score, (created_at, row_sequence)) AS latest",
            item = Sql::trusted(ITEM),
        );
        let (select, rest) = (
            Select::by(Score::RUN_ID, run_id),
            sql!("GROUP BY item, scorer_id"),
        );
        self.store.aggregate(&select, columns, rest).await
    }

    /// The starts of the reasons for those scores, each after its item and its scorer.
    pub async fn reasons_by_item(
        &self,
        run_id: &str,
        items: &[&str],
        most_chars: usize,
    ) -> Result<Vec<(String, String, String)>> {
        let item = Sql::trusted(ITEM);
        let columns = sql!(
            "{item} AS item, scorer_id,
             argMax(leftUTF8(ifNull(reason, ''), {most_chars}), (created_at, row_sequence))",
            item,
            most_chars,
        );
        let select =
            Select::by(Score::RUN_ID, run_id).filter(sql!("has({items}, {item})", items, item));
        self.store
            .aggregate(&select, columns, sql!("GROUP BY item, scorer_id"))
            .await
    }
}
