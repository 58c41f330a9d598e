//! `/experiments`: their scores, and one or two of them item by item.

use std::sync::Arc;

use askama::Template;
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};

use super::address::{Address, Pager};
use super::format::{self, Moment};
use super::page::{Notice, Page, Visit};
use super::payload::{self, readable};
use super::status::Status;
use crate::api::problem::Problem;
use crate::domains::Tenancy;
use crate::domains::experiments::{Experiment, Experiments, ItemComparison, ScorePair};
use crate::domains::scores::Scores;
use crate::state::{Choice, Equals, Paging};

const EXPERIMENTS_PER_PAGE: u64 = 25;
const ITEMS_PER_PAGE: u64 = 50;
const QUERIES_AT_ONCE: usize = 4;
const MAX_CELL_BYTES: usize = 4000;

#[derive(Template)]
#[template(path = "experiments.html")]
struct List {
    lines: Vec<Line>,
    notice: Option<Notice>,
    pager: Pager,
}

struct Line {
    experiment: Arc<Experiment>,
    link: Address,
    /// With the experiment before it on the same dataset.
    comparison: Option<Address>,
    averages: Vec<(String, String)>,
}

fn label(experiment: &Experiment) -> String {
    format::label(experiment.name.as_deref(), &experiment.id)
}

pub async fn list(visit: Visit) -> Result<Page, Problem> {
    let experiments = visit.domain::<Experiments>()?;
    let paging = Paging::new(visit.page_number()?, EXPERIMENTS_PER_PAGE);
    let found = experiments.list(visit.arguments(&["datasetId"])?.read()?, paging);
    let found = found.await?;
    let ids = Vec::from_iter(found.items.iter().map(|it| it.id.clone()));
    let averages = async {
        visit.domain::<Scores>()?;
        let each = stream::iter(ids).map(|id| experiments.average_scores(id));
        each.buffered(QUERIES_AT_ONCE).try_collect::<Vec<_>>().await
    };
    let (averages, notice) = match averages.await {
        Ok(averages) => (averages, None),
        Err(why) => (Vec::new(), Some(Notice::new("No scores", why))),
    };
    let mut lines = Vec::<Line>::new();
    for (place, experiment) in found.items.into_iter().enumerate() {
        let same_dataset = |line: &&mut Line| line.experiment.dataset_id == experiment.dataset_id;
        if let Some(newer) = lines.iter_mut().rfind(same_dataset) {
            newer.comparison = Some(newer.link.with("against", &experiment.id));
        }
        let averages = averages.get(place).into_iter().flatten();
        let shown =
            |(scorer, score): &(String, f64)| (format::name(scorer), format::digits(*score));
        lines.push(Line {
            link: Address::new(&["experiments", &experiment.id]),
            comparison: None,
            averages: averages.map(shown).collect(),
            experiment,
        });
    }
    let pager = Pager::new(&visit.address, found.position.page, found.position.has_more);
    Page::new(
        "Experiments",
        &List {
            lines,
            notice,
            pager,
        },
    )
}

#[derive(Template)]
#[template(path = "experiment.html")]
struct Comparison<'a> {
    address: &'a Address,
    title: String,
    others: Vec<Arc<Experiment>>,
    notice: Option<Notice>,
    /// The baseline experiment, if any, comes first.
    sides: Vec<(Arc<Experiment>, Vec<Mark>)>,
    items: Vec<Item>,
    pager: Pager,
}

struct Item {
    id: String,
    input: String,
    expected: String,
    answers: Vec<Option<Answer>>,
}

struct Answer {
    output: String,
    error: String,
    trace: Option<Address>,
    marks: Vec<Mark>,
}

/// A score, with its change from the other side's.
#[derive(Template)]
#[template(path = "mark.html")]
struct Mark {
    scorer: String,
    value: String,
    change: Option<(&'static str, String)>,
}

impl askama::filters::HtmlSafe for Mark {}

/// The indexes into a comparison's pairs.
const BASELINE: usize = 0;
const SHOWN: usize = 1;

fn marks(pairs: &[ScorePair], side: usize) -> Vec<Mark> {
    let mark = |pair: &ScorePair| {
        let change = pair.change().filter(|by| side == SHOWN && by.abs() > 1e-9);
        let direction = |by| if by > 0.0 { "up" } else { "down" };
        Some(Mark {
            scorer: format::name(&pair.scorer_id),
            value: format::digits(pair.scores[side]?),
            change: change.map(|by| (direction(by), format::digits(by.abs()))),
        })
    };
    pairs.iter().filter_map(mark).collect()
}

fn cell(value: &serde_json::Value) -> String {
    format::cut(&readable(value), MAX_CELL_BYTES)
}

/// An agent's output and an error each have one member that is enough to show.
fn gist(json: Option<&Bytes>) -> String {
    let value = payload::value(json);
    let members = ["text", "message"].map(|member| &value[member]);
    let has_text = |it: &&serde_json::Value| it.as_str().is_some_and(|text| !text.is_empty());
    cell(members.into_iter().find(has_text).unwrap_or(&value))
}

fn item(item: &ItemComparison, sides: &[usize]) -> Item {
    let any = item.results.iter().flatten().next_back();
    let answer = |side: &usize| {
        item.results[*side].as_ref().map(|result| Answer {
            output: gist(result.output.as_deref()),
            error: gist(result.error.as_deref()),
            trace: result.trace_id.as_deref().map(Address::trace),
            marks: marks(&item.scores, *side),
        })
    };
    Item {
        id: format::name(&item.item_id),
        input: cell(&payload::value(any.and_then(|it| it.input.as_deref()))),
        expected: gist(any.and_then(|it| it.ground_truth.as_deref())),
        answers: sides.iter().map(answer).collect(),
    }
}

pub async fn show(visit: Visit) -> Result<Page, Problem> {
    let (experiments, address, id) = (visit.domain::<Experiments>()?, &visit.address, visit.id(0));
    let (against, sides): (&str, &[usize]) = match address.get("against") {
        "" => (id, &[SHOWN]),
        other => (other, &[BASELINE, SHOWN]),
    };
    let notice = visit.domain::<Scores>().err();
    let paging = Paging::new(visit.page_number()?, ITEMS_PER_PAGE);
    let found = experiments.compare(against.into(), id.into(), Tenancy::default(), paging);
    let found = found.await?;

    let same_dataset = match &found.experiments[SHOWN].dataset_id {
        Some(dataset) => Equals::one_of(Experiment::DATASET_ID, vec![dataset.to_string()]),
        None => Equals::default(),
    };
    let mut others = experiments
        .list(same_dataset, Paging::default())
        .await?
        .items;
    others.retain(|other| &*other.id != id);

    let side = |side: &usize| {
        (
            found.experiments[*side].clone(),
            marks(&found.averages, *side),
        )
    };
    let position = found.items.position;
    let comparison = Comparison {
        address,
        title: label(&found.experiments[SHOWN]),
        others,
        notice: notice.map(|why| Notice::new("No scores", why)),
        sides: sides.iter().map(side).collect(),
        items: Vec::from_iter(found.items.items.iter().map(|one| item(one, sides))),
        pager: Pager::new(address, position.page, position.has_more),
    };
    Page::new(&comparison.title, &comparison)
}
