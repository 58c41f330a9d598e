//! Scores, beside the trace or the turn that they judge.

use askama::Template;

use super::format;
use super::page::Notice;
use super::visit::Visit;
use crate::domains::scores::{Score as StoredScore, ScoreFilter, Scores};
use crate::state::{Equals, Field, Id, Paging};

const MAX_SCORES: u64 = 1000;
pub const MAX_REASON_BYTES: usize = 2000;

#[derive(Template)]
#[template(path = "score.html")]
pub struct Score {
    pub trace_id: String,
    /// Empty for a score of the whole trace.
    pub span_id: String,
    scorer: String,
    value: String,
    reason: String,
}

impl askama::filters::HtmlSafe for Score {}

pub async fn of_traces(visit: &Visit, ids: &[String]) -> Result<Vec<Score>, Notice> {
    find(visit, StoredScore::TRACE_ID, ids).await
}

pub async fn of_thread(visit: &Visit, id: &str) -> Result<Vec<Score>, Notice> {
    find(visit, StoredScore::THREAD_ID, &[id.to_owned()]).await
}

/// Those whose `field` is one of `ids`, by scorer. Without the domain there are none.
async fn find(
    visit: &Visit,
    field: Field<StoredScore, Option<Id>>,
    ids: &[String],
) -> Result<Vec<Score>, Notice> {
    let (Ok(scores), [_, ..]) = (visit.domain::<Scores>(), ids) else {
        return Ok(Vec::new());
    };
    let filter = ScoreFilter {
        equals: Equals::one_of(field, ids.to_vec()),
        ..ScoreFilter::default()
    };
    let found = scores.list(filter, Paging::new(0, MAX_SCORES)).await;
    let found = found.map_err(|why| Notice::new("No scores", why))?;
    let mut scores = Vec::from_iter(found.items.iter().map(|score| Score {
        trace_id: score.trace_id.as_deref().unwrap_or_default().to_owned(),
        span_id: score.span_id.as_deref().unwrap_or_default().to_owned(),
        scorer: format::name(&score.scorer_id),
        value: format::digits(score.score),
        reason: format::cut(
            score.reason.as_deref().unwrap_or_default(),
            MAX_REASON_BYTES,
        ),
    }));
    scores.sort_by(|a, b| a.scorer.cmp(&b.scorer));
    Ok(scores)
}
