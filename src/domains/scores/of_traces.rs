//! The scores that a search of traces asks about.

use futures_util::future::BoxFuture;

use super::domain::Scores;
use super::records::Score;
use crate::clickhouse::sql;
use crate::domains::Domains;
use crate::signals::spans::{Means, NoScores, ScoreSource, TraceId};
use crate::state::{Error, Select};

impl ScoreSource for Domains {
    fn means<'a>(
        &'a self,
        scorer: Option<&'a str>,
        among: Option<&'a [TraceId]>,
        most: usize,
    ) -> BoxFuture<'a, Result<Option<Means>, NoScores>> {
        Box::pin(async move {
            let scores = self.get::<Scores>().or(Err(NoScores::Off))?;
            let mut select = Select::<Score>::all().equal(Score::SCORER_ID, scorer);
            if let Some(ids) = among {
                let ids = Vec::from_iter(ids.iter().map(TraceId::to_string));
                select = select.one_of(Score::TRACE_ID, &ids);
            }
            let select = select.filter(sql!("match(trace_id, '^[0-9a-f]{{32}}$')"));
            let columns = sql!("assumeNotNull(trace_id) AS scored, avg(score)");
            let rest = sql!("GROUP BY scored LIMIT {limit}", limit = most + 1);
            let rows: Vec<(String, f64)> =
                match scores.store.aggregate(&select, columns, rest).await {
                    Ok(rows) => rows,
                    Err(Error::ClickHouse(error)) => return Err(NoScores::ClickHouse(error)),
                    Err(error) => return Err(NoScores::Unavailable(error.to_string())),
                };
            let means = rows
                .iter()
                .filter_map(|(id, mean)| Some((id.parse().ok()?, *mean)));
            Ok((rows.len() <= most).then(|| means.collect()))
        })
    }
}
