//! Scores and evals.

use bytes::Bytes;
use serde_json::json;

use super::outputs::{Members, Plural};
use crate::api::routing::{Route, delete, get, post, put};
use crate::domains::scores::{Averages, Eval, Score, Scores};
use crate::state::Choice;
use crate::state::json::to_json;

#[rustfmt::skip]
pub fn routes() -> Vec<Route> {
    vec![
        get("/scores", "List scores", Scores::list),
        get("/traces/{traceId}/scores", "List the scores of a trace", Scores::list)
            .path_is_filter("traceId"),
        get("/score-averages", "Average scores over time", Scores::averages),
        post("/scores", "Add a score", Scores::save).id_in_body(),
        get("/scores/{id}", "Get a score", Scores::score),
        put("/scores/{id}", "Save a score", Scores::save),
        delete("/scores/{id}", "Delete a score", Scores::delete),
        delete("/old/scores", "Delete the scores created before a time", Scores::prune),

        get("/evals", "List evals", Scores::list_evals),
        post("/evals", "Add an eval", Scores::save_eval).id_in_body(),
        get("/evals/{id}", "Get an eval", Scores::eval),
        put("/evals/{id}", "Save an eval", Scores::save_eval),
        delete("/evals/{id}", "Delete an eval", Scores::delete_eval),
    ]
}

impl Plural for Score {
    const PLURAL: &str = "scores";
}

impl Plural for Eval {
    const PLURAL: &str = "evals";
}

impl Members for Averages {
    const NAMES: &[&str] = &["interval", "averages"];

    fn values(&self) -> Vec<Bytes> {
        let points = self.points.iter().map(|point| {
            json!({
                "scorerId": point.scorer_id, "start": point.start, "count": point.count,
                "average": point.average, "min": point.min, "max": point.max,
            })
        });
        vec![
            to_json(self.interval.word()),
            to_json(Vec::from_iter(points)),
        ]
    }
}
