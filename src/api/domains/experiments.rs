//! Experiments and their results.

use bytes::Bytes;
use serde_json::json;

use super::inputs::imported;
use super::outputs::{Members, Plural, position};
use super::schemas;
use crate::api::problem::Problem;
use crate::api::routing::{Call, Description, Input, Route, delete, get, patch, post, put};
use crate::domains::experiments::{
    Comparison, Experiment, ExperimentImport, Experiments, ItemComparison, ItemResult, Pruned,
    ReviewCounts, ScorePair,
};
use crate::state::json::{self, NULL, to_json};
use crate::state::{Object, Outcome, Patch, Record};

#[rustfmt::skip]
pub fn routes() -> Vec<Route> {
    vec![
        get("/experiments", "List experiments", Experiments::list),
        post("/experiments", "Create an experiment", Experiments::create).id_in_body(),
        delete("/experiments", "Delete the experiments that ended before a time", Experiments::prune),
        put("/experiments/{id}", "Create an experiment with an id", Experiments::create),
        get("/experiments/{id}", "Get an experiment", Experiments::get),
        patch("/experiments/{id}", "Update an experiment", Experiments::patch),
        delete("/experiments/{id}", "Delete an experiment and its results", Experiments::delete),
        put("/experiments/{id}/import", "Save an experiment and its results as another store has them", Experiments::import),
        get("/experiments/{id}/comparison/{otherId}", "Compare two experiments", Experiments::compare),

        get("/experiments/{id}/results", "List the results of an experiment", Experiments::list_results),
        post("/experiments/{id}/results", "Add a result", Experiments::add_result),
        put("/experiments/{id}/results", "Add or replace a result", Experiments::save_result),
        delete("/experiments/{id}/results", "Delete the results of an experiment", Experiments::delete_results),
        get("/experiment-results/{id}", "Get a result", Experiments::result),
        patch("/experiment-results/{id}", "Update a result", Experiments::patch_result),
        get("/review-summary", "Count results by their state of review", Experiments::review_summary),
    ]
}

impl Plural for Experiment {
    const PLURAL: &str = "experiments";
}

impl Plural for ItemResult {
    const PLURAL: &str = "results";
}

impl Input for ExperimentImport {
    fn read(call: &mut Call) -> Result<Self, Problem> {
        Ok(Self {
            results: imported(call)?,
            fields: Patch::read(call)?,
        })
    }

    fn describe(description: &mut Description) {
        let more = ["createdAt", "updatedAt", "results"];
        description.takes(schemas::patch(Experiment::TABLE, &more));
    }
}

impl Members for Pruned {
    const NAMES: &[&str] = &["deleted", "deletedResults", "hasMore"];

    fn values(&self) -> Vec<Bytes> {
        vec![
            to_json(self.experiments),
            to_json(self.results),
            to_json(self.has_more),
        ]
    }
}

fn score(pair: &ScorePair, change: Option<f64>) -> serde_json::Value {
    let [a, b] = pair.scores;
    json!({"scorerId": pair.scorer_id, "a": a, "b": b, "change": change})
}

fn scores(pairs: &[ScorePair]) -> Bytes {
    to_json(Vec::from_iter(
        pairs.iter().map(|it| score(it, it.change())),
    ))
}

fn item(item: &ItemComparison) -> Bytes {
    let [a, b] = item
        .results
        .each_ref()
        .map(|it| it.as_ref().map_or(NULL, Outcome::body));
    Object::default()
        .with("itemId", to_json(&item.item_id))
        .with("a", a)
        .with("b", b)
        .with("outputChanged", to_json(item.output_changed()))
        .with("scores", scores(&item.scores))
        .to_json()
}

impl Members for Comparison {
    const NAMES: &[&str] = &["a", "b", "averages", "items", "pagination"];

    fn values(&self) -> Vec<Bytes> {
        let averages = self.averages.iter();
        let averages = averages.map(|it| score(&it.own, it.shared.change()));
        vec![
            self.experiments[0].body(),
            self.experiments[1].body(),
            to_json(Vec::from_iter(averages)),
            json::array(self.items.items.iter().map(item)),
            position(&self.items.position).to_json(),
        ]
    }
}

impl Members for Vec<ReviewCounts> {
    const NAMES: &[&str] = &["counts"];

    fn values(&self) -> Vec<Bytes> {
        let counts = self.iter().map(|it| {
            json!({
                "experimentId": it.experiment_id, "total": it.total,
                "needsReview": it.needs_review, "reviewed": it.reviewed, "complete": it.complete,
            })
        });
        vec![to_json(Vec::from_iter(counts))]
    }
}
