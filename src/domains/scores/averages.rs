//! Each scorer's average over time.

use super::{SCORE_LIST, SCORES, Scores, in_period};
use crate::state::json::{self, to_json};
use crate::state::{Criteria, Error, Object, Outcome, Result};

const MAX_POINTS: usize = 10_000;

/// Beside the filters of a list of scores.
pub const AVERAGE_ARGUMENTS: &[&str] = &["from", "to", "interval"];

impl Scores {
    pub async fn averages(&self, criteria: &Criteria) -> Result<Outcome> {
        let interval = criteria.choice("interval", &["minute", "hour", "day", "week", "month"])?;
        let interval = interval.unwrap_or("day");
        let select = SCORE_LIST.filter(in_period(&SCORES, criteria)?, criteria)?;
        let start =
            format!("toDateTime64(toStartOfInterval(created_at, INTERVAL 1 {interval}), 3, 'UTC')");
        let columns = format!(
            "scorer_id, toUnixTimestamp64Milli({start}) AS start, count(),
             avg(score), min(score), max(score)"
        );
        let rest = format!(
            "GROUP BY scorer_id, start ORDER BY scorer_id, start LIMIT {}
             SETTINGS enable_extended_results_for_datetime_functions = 1",
            MAX_POINTS + 1
        );
        let points: Vec<(String, i64, u64, f64, f64, f64)> =
            self.store.aggregate(&select, &columns, &rest).await?;
        if points.len() > MAX_POINTS {
            let reason = format!("gives over {MAX_POINTS} points: lengthen it, or set from and to");
            return Err(Error::invalid("interval", reason));
        }
        let points = points
            .into_iter()
            .map(|(scorer, start, count, average, min, max)| {
                Object::default()
                    .with("scorerId", to_json(scorer))
                    .with("start", json::time(start))
                    .with("count", to_json(count))
                    .with("average", to_json(average))
                    .with("min", to_json(min))
                    .with("max", to_json(max))
                    .to_json()
            });
        let body = Object::default().with("interval", to_json(interval));
        Ok(body.with("averages", json::array(points)).to_json().into())
    }
}
