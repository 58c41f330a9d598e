//! `/experiments`: their scores, and one or two of them item by item.

use askama::Template;
use futures_util::{StreamExt, TryStreamExt, stream};

use super::address::{Address, Pager};
use super::exchange::readable;
use super::format;
use super::page::{Notice, Page, Visit};
use super::record::RecordView;
use super::status::Status;
use crate::api::problem::Problem;
use crate::domains::experiments::average_scores;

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
    record: RecordView,
    link: Address,
    /// With the experiment before it on the same dataset.
    comparison: Option<Address>,
    averages: Vec<(String, String)>,
}

fn link(experiment: &RecordView) -> Address {
    Address::new(&["experiments", &experiment.text("id")])
}

pub async fn list(visit: Visit) -> Result<Page, Problem> {
    let criteria = visit.criteria(&["datasetId", "page"], &[("perPage", "25")])?;
    let found = RecordView::from(visit.state().experiments()?.list(&criteria).await?);
    let (records, position) = (found.list("experiments"), found.record("pagination"));
    let averages = async {
        let scores = visit.state().scores()?;
        let ids = Vec::from_iter(records.iter().map(|record| record.text("id")));
        let each = stream::iter(ids).map(|id| async move { average_scores(scores, &id).await });
        each.buffered(QUERIES_AT_ONCE).try_collect::<Vec<_>>().await
    };
    let (averages, notice) = match averages.await {
        Ok(averages) => (averages, None),
        Err(why) => (Vec::new(), Some(Notice::new("No scores", why))),
    };
    let mut lines = Vec::<Line>::new();
    for (place, record) in records.into_iter().enumerate() {
        let dataset = record.text("datasetId");
        let newer = lines
            .iter_mut()
            .rfind(|line| line.record.text("datasetId") == dataset);
        if let Some(newer) = newer {
            newer.comparison = Some(newer.link.with("against", record.text("id")));
        }
        let averages = averages.get(place).into_iter().flatten();
        let shown =
            |(scorer, score): &(String, f64)| (format::name(scorer), format::digits(*score));
        lines.push(Line {
            link: link(&record),
            comparison: None,
            averages: averages.map(shown).collect(),
            record,
        });
    }
    let pager = Pager::new(
        &visit.address,
        position.count("page"),
        position.flag("hasMore"),
    );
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
    others: Vec<RecordView>,
    notice: Option<Notice>,
    /// The one that it is held against, if any, comes first.
    sides: Vec<(RecordView, Vec<Mark>)>,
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

/// `side` is `a` or `b`, as the comparison calls them.
fn marks(pairs: &[RecordView], side: &str) -> Vec<Mark> {
    let mark = |pair: &RecordView| {
        let change = pair.number("change");
        let change = change.filter(|change| side == "b" && change.abs() > 1e-9);
        Some(Mark {
            scorer: pair.label(&["scorerId"]),
            value: format::digits(pair.number(side)?),
            change: change.map(|by| {
                (
                    if by > 0.0 { "up" } else { "down" },
                    format::digits(by.abs()),
                )
            }),
        })
    };
    pairs.iter().filter_map(mark).collect()
}

fn cell(result: &RecordView, name: &str) -> String {
    let value = result.payload(name);
    // An agent's output and an error each have one member that says it all.
    let gist = ["text", "message"].map(|member| &value[member]);
    let is_gist = |gist: &&serde_json::Value| gist.as_str().is_some_and(|text| !text.is_empty());
    let gist = gist.into_iter().find(is_gist).filter(|_| name != "input");
    format::cut(&readable(gist.unwrap_or(&value)), MAX_CELL_BYTES)
}

fn item(item: &RecordView, sides: &[&str]) -> Item {
    let (any, scores) = (
        item.record(if item.has("b") { "b" } else { "a" }),
        item.list("scores"),
    );
    let answer = |side: &&str| {
        let result = item.record(side);
        item.has(side).then(|| Answer {
            output: cell(&result, "output"),
            error: cell(&result, "error"),
            trace: result
                .has("traceId")
                .then(|| Address::trace(&result.text("traceId"))),
            marks: marks(&scores, side),
        })
    };
    Item {
        id: item.label(&["itemId"]),
        input: cell(&any, "input"),
        expected: cell(&any, "groundTruth"),
        answers: sides.iter().map(answer).collect(),
    }
}

pub async fn show(visit: Visit) -> Result<Page, Problem> {
    let (experiments, address, id) = (visit.state().experiments()?, &visit.address, visit.id(0));
    let (against, sides): (&str, &[&str]) = match address.get("against") {
        "" => (id, &["b"]),
        other => (other, &["a", "b"]),
    };
    let (scores, notice) = match visit.state().scores() {
        Ok(scores) => (Some(scores), None),
        Err(why) => (None, Some(Notice::new("No scores", why))),
    };
    let criteria = visit.criteria(&["page"], &[("perPage", "50")])?;
    let found = RecordView::from(
        experiments
            .compare([against, id], scores, &criteria)
            .await?,
    );
    let (experiment, position) = (found.record("b"), found.record("pagination"));

    let dataset = experiment.text("datasetId");
    let same_dataset = experiment
        .has("datasetId")
        .then_some(("datasetId", dataset.as_str()));
    let others = visit.criteria(&[], same_dataset.as_slice())?;
    let mut others = RecordView::from(experiments.list(&others).await?).list("experiments");
    others.retain(|other| other.text("id") != id);

    let averages = found.list("averages");
    let comparison = Comparison {
        address,
        title: experiment.label(&["name", "id"]),
        others,
        notice,
        sides: Vec::from_iter(
            sides
                .iter()
                .map(|side| (found.record(side), marks(&averages, side))),
        ),
        items: Vec::from_iter(found.list("items").iter().map(|one| item(one, sides))),
        pager: Pager::new(address, position.count("page"), position.flag("hasMore")),
    };
    Page::new(&comparison.title, &comparison)
}
