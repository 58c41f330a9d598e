//! Scores, beside the trace or the turn that they judge.

use askama::Template;

use super::format;
use super::page::{Notice, Visit};
use super::record::RecordView;

const MAX_SCORES: &str = "1000";
const MAX_REASON_BYTES: usize = 2000;

#[derive(Template)]
#[template(path = "score.html")]
pub struct Score {
    pub trace_id: String,
    scorer: String,
    value: String,
    reason: String,
}

impl askama::filters::HtmlSafe for Score {}

/// Those whose `field` is one of `ids`, by scorer. Without the domain there are none.
pub async fn find(visit: &Visit, field: &str, ids: &[String]) -> Result<Vec<Score>, Notice> {
    let (Ok(scores), [_, ..]) = (visit.state().scores(), ids) else {
        return Ok(Vec::new());
    };
    let mut wanted = Vec::from_iter(ids.iter().map(|id| (field, id.as_str())));
    wanted.push(("perPage", MAX_SCORES));
    let found = async { scores.list(&visit.criteria(&[], &wanted)?).await };
    let found = found.await.map_err(|why| Notice::new("No scores", why))?;
    let records = RecordView::from(found).list("scores");
    let mut scores = Vec::from_iter(records.iter().map(|score| {
        Score {
            trace_id: score.text("traceId"),
            scorer: score.label(&["scorerId"]),
            value: score
                .number("score")
                .map(format::digits)
                .unwrap_or_default(),
            reason: format::cut(&score.text("reason"), MAX_REASON_BYTES),
        }
    }));
    scores.sort_by(|a, b| a.scorer.cmp(&b.scorer));
    Ok(scores)
}
