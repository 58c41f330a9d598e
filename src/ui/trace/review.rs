//! `/traces/{traceId}/review`: score a turn or a span, and add it to a dataset.

use std::sync::Arc;

use askama::Template;
use serde::Deserialize;
use serde_json::{Value, json};

use super::said::Turn;
use crate::api::params;
use crate::api::problem::Problem;
use crate::api::traces::parse_id;
use crate::domains::Tenancy;
use crate::domains::datasets::{Dataset, DatasetQuery, Datasets, Scope};
use crate::domains::scores::Scores;
use crate::signals::spans::TraceId;
use crate::state::json::to_json;
use crate::state::{Error, Id, Object, Request};
use crate::ui::address::Address;
use crate::ui::exchange::Exchange;
use crate::ui::format;
use crate::ui::page::{Notice, Page};
use crate::ui::scores::{self, Score};
use crate::ui::visit::Visit;

const MAX_DATASETS: u64 = 200;

/// Of both forms.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Fields {
    /// Made with the page, so that a form that is sent twice saves once.
    nonce: String,
    scorer: String,
    score: String,
    comment: String,
    /// The name of a dataset, which is made if there is none.
    dataset: String,
    input: String,
    expected: String,
}

#[derive(Template)]
#[template(path = "review.html")]
struct Review<'a> {
    visit: &'a Visit,
    id: TraceId,
    title: String,
    thread_id: &'a str,
    exchange: Exchange,
    fields: Fields,
    problem: Option<&'a Problem>,
    scores: Result<Vec<Score>, Notice>,
    datasets: Result<Vec<Arc<Dataset>>, Notice>,
}

impl Review<'_> {
    /// Another address of the same turn or span.
    fn at(&self, last: &str) -> Address {
        let address = self.visit.address.only(&["span", "project"]);
        address.at(&["traces", &self.id.to_string(), last])
    }
}

async fn turn(visit: &Visit) -> Result<Turn, Problem> {
    let span_id = visit.read("span", params::span_id)?;
    Turn::read(visit, parse_id(visit.id(0))?, span_id).await
}

/// Those whose name has `part`.
async fn datasets(visit: &Visit, part: Option<&str>) -> Result<Vec<Arc<Dataset>>, Error> {
    let mut query: DatasetQuery = visit.arguments(&[])?.read()?;
    query.name = part.map(str::to_owned);
    query.paging.per_page = Some(MAX_DATASETS);
    query.paging.order = Dataset::UPDATED_AT.column;
    Ok(visit.domain::<Datasets>()?.list(query).await?.items)
}

pub async fn show(visit: Visit) -> Result<Page, Problem> {
    draw(&visit, &turn(&visit).await?, Fields::default(), None).await
}

/// With what was typed, if that was refused.
async fn draw(
    visit: &Visit,
    turn: &Turn,
    mut fields: Fields,
    problem: Option<&Problem>,
) -> Result<Page, Problem> {
    let id = turn.span.trace_id;
    fields.nonce = Id::random().to_string();
    if fields.input.is_empty() && fields.expected.is_empty() {
        (fields.input, fields.expected) = (turn.question(), turn.answer());
    }
    let scores = match visit.domain::<Scores>() {
        Ok(_) => scores::of_traces(visit, &[id.to_string()]).await,
        Err(why) => Err(Notice::new("No scores", why)),
    };
    let datasets = datasets(visit, None).await;
    let review = Review {
        visit,
        id,
        title: format::title(&turn.span.span.name),
        thread_id: &turn.thread_id,
        exchange: Exchange::end_of(&turn.messages),
        fields,
        problem,
        scores,
        datasets: datasets.map_err(|why| Notice::new("No datasets", why)),
    };
    Page::telling(problem, "Review", &review)
}

/// After a success the browser gets the page anew, so that reloading it sends nothing.
async fn conclude(
    visit: &Visit,
    turn: &Turn,
    fields: Fields,
    saved: Result<&str, Problem>,
) -> Result<Page, Problem> {
    let review = Address::review(&turn.span.trace_id.to_string());
    match saved {
        Ok(what) => Ok(Page::Elsewhere(
            review
                .with("span", visit.address.get("span"))
                .with("saved", what),
        )),
        Err(problem) => draw(visit, turn, fields, Some(&problem)).await,
    }
}

pub async fn score(visit: Visit, fields: Fields) -> Result<Page, Problem> {
    let turn = turn(&visit).await?;
    let saved = save_score(&visit, &turn, &fields).await;
    conclude(&visit, &turn, fields, saved.map(|()| "score")).await
}

pub async fn add_item(visit: Visit, fields: Fields) -> Result<Page, Problem> {
    let turn = turn(&visit).await?;
    let saved = save_item(&visit, &turn, &fields).await;
    conclude(&visit, &turn, fields, saved.map(|()| "item")).await
}

/// It names the conversation and the user, so that their erasure removes it.
async fn save_score(visit: &Visit, turn: &Turn, fields: &Fields) -> Result<(), Problem> {
    let scorer = required("scorer", &fields.scorer)?;
    let number = required("score", &fields.score)?.parse::<f64>().ok();
    let number = number.filter(|it| it.is_finite());
    let number =
        number.ok_or_else(|| Problem::invalid("score", "must be a number, such as 0.5"))?;
    let span = &turn.span;
    let entity = given(&span.genai.agent).unwrap_or(&span.service);
    let score = json!({
        "scorerId": scorer, "scorer": {"id": scorer, "name": scorer},
        "score": number, "reason": given(&lines(&fields.comment)), "source": "LIVE",
        "runId": span.trace_id, "traceId": span.trace_id,
        "spanId": visit.address.has("span").then(|| hex::encode(&span.span.span_id)),
        "entityId": entity, "entity": {"id": entity},
        "entityType": if span.genai.agent.is_empty() { "SPAN" } else { "AGENT" },
        "threadId": given(&turn.thread_id), "resourceId": given(&turn.user_id),
    });
    let scores = visit.domain::<Scores>()?;
    scores
        .save(Request::default(), fields.id(), object(score).into())
        .await?;
    Ok(())
}

async fn save_item(visit: &Visit, turn: &Turn, fields: &Fields) -> Result<(), Problem> {
    let name = required("dataset", &fields.dataset)?;
    let input = required("input", &fields.input)?;
    let mut named = datasets(visit, Some(name)).await?;
    named.retain(|dataset| dataset.name.trim().to_lowercase() == name.to_lowercase());
    let store = visit.domain::<Datasets>()?;
    let dataset = match &named[..] {
        [] => {
            store
                .create(
                    Request::default(),
                    fields.id(),
                    object(json!({"name": name})).into(),
                )
                .await?
        }
        [only] => only.clone(),
        _ => {
            return Err(Problem::invalid(
                "dataset",
                "several have this name: rename one",
            ));
        }
    };
    let trace_id = turn.span.trace_id;
    let item = json!({
        "externalId": &*fields.id(), "input": data(input), "groundTruth": given(&fields.expected).map(data),
        "source": {"type": "trace", "referenceId": trace_id},
        "metadata": {"traceId": trace_id, "spanId": hex::encode(&turn.span.span.span_id)},
    });
    let scope = Scope {
        id: dataset.id.clone(),
        tenancy: Tenancy::default(),
    };
    store
        .add_items(Request::default(), scope, vec![object(item).into()])
        .await?;
    Ok(())
}

impl Fields {
    fn id(&self) -> Id {
        let nonce = self.nonce.parse::<uuid::Uuid>();
        nonce.map_or_else(|_| Id::random(), |it| Id::from(&*it.to_string()))
    }
}

fn given(text: &str) -> Option<&str> {
    Some(text.trim()).filter(|text| !text.is_empty())
}

fn required<'a>(field: &str, text: &'a str) -> Result<&'a str, Problem> {
    given(text).ok_or_else(|| Problem::invalid(field, "must not be empty"))
}

/// A browser sends every line's end as two characters.
fn lines(text: &str) -> String {
    text.replace("\r\n", "\n")
}

/// An object or a list is kept as JSON, and anything else as text.
fn data(text: &str) -> Value {
    let parsed = serde_json::from_str::<Value>(text).ok();
    let parsed = parsed.filter(|it| it.is_object() || it.is_array());
    parsed.unwrap_or_else(|| lines(text).into())
}

fn object(members: Value) -> Object {
    Object::or_empty(Some(&to_json(members)))
}
