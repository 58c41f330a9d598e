//! Evals: the result of one metric on one reply, as Mastra stored them before it had scorers.

use std::sync::LazyLock;

use super::{Scores, in_period};
use crate::state::{
    Criteria, Field, Kind, Listing, Object, Outcome, Request, Result, Row, Table, now,
};

pub static EVALS: LazyLock<Table> = LazyLock::new(|| {
    let fields = vec![
        Field::required("id", Kind::Id),
        Field::required("input", Kind::Text).heavy(),
        Field::required("output", Kind::Text).heavy(),
        Field::required("result", Kind::Object).heavy(),
        Field::required("agentName", Kind::Id),
        Field::required("metricName", Kind::Id),
        Field::required("instructions", Kind::Text).heavy(),
        Field::required("testInfo", Kind::Object).heavy(),
        Field::required("globalRunId", Kind::Id),
        Field::required("runId", Kind::Id),
        Field::required("createdAt", Kind::Time),
    ];
    Table::open("eval_rows", "eval", 1, fields).uncached()
});

pub const EVAL_LIST: Listing = Listing {
    filters: &["agentName", "metricName", "runId", "globalRunId"],
    others: &["from", "to"],
    orders: &["createdAt"],
    descending: true,
    per_page: Some(100),
};

impl Scores {
    pub async fn list_evals(&self, criteria: &Criteria) -> Result<Outcome> {
        let page = self
            .store
            .list(in_period(&EVALS, criteria)?, &EVAL_LIST, criteria);
        Ok(page.await?.nested("evals").into())
    }

    pub async fn save_eval(
        &self,
        request: &Request,
        id: &str,
        mut body: Object,
    ) -> Result<Outcome> {
        // Mastra documents this table by its column names, so those are taken too.
        for field in EVALS
            .fields
            .iter()
            .filter(|field| field.column != field.name)
        {
            if let Some(value) = body.take(&field.column) {
                body.set(field.name, value);
            }
        }
        let eval = Row::new(&EVALS).with("id", id).updated(body)?;
        let eval = eval.or("testInfo", "{}").or("createdAt", now());
        self.replace(request, &EVALS, eval).await
    }
}
