//! One experiment item by item, alone or against an earlier one.

use std::sync::Arc;

use askama::Template;
use bytes::Bytes;
use foldhash::HashMap;

use super::list::label;
use crate::api::problem::Problem;
use crate::domains::Tenancy;
use crate::domains::experiments::{
    Average, Experiment, Experiments, ItemComparison, ItemOrder, ItemResult, ScorePair,
};
use crate::domains::scores::Scores;
use crate::state::{Choice, Equals, Error, Paging, json};
use crate::ui::address::Address;
use crate::ui::format;
use crate::ui::page::{Notice, Page};
use crate::ui::pager::Pager;
use crate::ui::payload::{self, readable};
use crate::ui::scores::MAX_REASON_BYTES;
use crate::ui::status::Status;
use crate::ui::visit::Visit;

const ITEMS_PER_PAGE: u64 = 50;
const MAX_CELL_BYTES: usize = 4000;
const ORDERS: [(&str, ItemOrder); 2] = [("item", ItemOrder::Id), ("worst", ItemOrder::WorstFirst)];
/// The indexes into a comparison's pairs.
const BASELINE: usize = 0;
const SHOWN: usize = 1;

#[derive(Template)]
#[template(path = "experiment.html")]
struct Comparison<'a> {
    address: &'a Address,
    title: String,
    order: &'static str,
    others: Vec<Arc<Experiment>>,
    notice: Option<Notice>,
    /// The baseline experiment, if any, comes first.
    sides: Vec<Side>,
    /// Which items the averages are of, where that is not all that have a score.
    caveats: Vec<String>,
    items: Vec<Item>,
    pager: Pager,
}

struct Side {
    experiment: Arc<Experiment>,
    failures: u64,
    marks: Vec<Mark>,
}

struct Item {
    id: String,
    /// `None` where the sides were asked different things.
    question: Option<Question>,
    answers: Vec<Option<Answer>>,
}

struct Question {
    input: String,
    expected: String,
}

struct Answer {
    question: Question,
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
    reason: String,
}

impl askama::filters::HtmlSafe for Mark {}

/// By side, item and scorer.
type Reasons = HashMap<(usize, String, String), String>;

impl Mark {
    fn new(pair: &ScorePair, side: usize, reason: Option<&String>) -> Option<Self> {
        let change = pair.change().filter(|by| side == SHOWN && by.abs() > 1e-9);
        let direction = |by| if by > 0.0 { "up" } else { "down" };
        Some(Self {
            scorer: format::name(&pair.scorer_id),
            value: format::digits(pair.scores[side]?),
            change: change.map(|by| (direction(by), format::digits(by.abs()))),
            reason: reason
                .map(|it| format::cut(it, MAX_REASON_BYTES))
                .unwrap_or_default(),
        })
    }

    /// Over the items that both sides have a score for. Without any, the side's own, and no change.
    fn average(average: &Average, side: usize) -> Option<Self> {
        match average.shared_items {
            0 => Self::new(&average.own, side, None).map(|own| Self {
                change: None,
                ..own
            }),
            _ => Self::new(&average.shared, side, None),
        }
    }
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

impl Question {
    fn of(result: &ItemResult) -> Self {
        Self {
            input: cell(&payload::value(result.input.as_deref())),
            expected: gist(result.ground_truth.as_deref()),
        }
    }
}

fn item(item: &ItemComparison, sides: &[usize], reasons: &Reasons) -> Item {
    let answer = |side: &usize| {
        let mark = |pair: &ScorePair| {
            let key = (*side, item.item_id.clone(), pair.scorer_id.clone());
            Mark::new(pair, *side, reasons.get(&key))
        };
        item.results[*side].as_ref().map(|result| Answer {
            question: Question::of(result),
            output: gist(result.output.as_deref()),
            error: gist(result.error.as_deref()),
            trace: result.trace_id.as_deref().map(Address::trace),
            marks: item.scores.iter().filter_map(mark).collect(),
        })
    };
    let mut asked = Vec::from_iter(item.results.iter().flatten());
    asked.dedup_by_key(|it| {
        [&it.input, &it.ground_truth].map(|json| json::value_term(json.as_deref()))
    });
    Item {
        id: format::name(&item.item_id),
        question: asked
            .first()
            .filter(|_| asked.len() == 1)
            .map(|it| Question::of(it)),
        answers: sides.iter().map(answer).collect(),
    }
}

async fn reasons(
    visit: &Visit,
    ids: [&str; 2],
    sides: &[usize],
    items: &[ItemComparison],
) -> Result<Reasons, Error> {
    let (scores, mut reasons) = (visit.domain::<Scores>()?, Reasons::default());
    let items = Vec::from_iter(items.iter().map(|item| &*item.item_id));
    for side in sides {
        let found = scores
            .reasons_by_item(ids[*side], &items, MAX_REASON_BYTES + 1)
            .await?;
        reasons.extend(
            found
                .into_iter()
                .map(|(item, scorer, reason)| ((*side, item, scorer), reason)),
        );
    }
    Ok(reasons)
}

fn caveat(average: &Average, all_items: u64) -> Option<String> {
    let scorer = format::name(&average.own.scorer_id);
    match average.shared_items {
        0 => Some(format!(
            "{scorer} is not compared, since no item has its score on both sides."
        )),
        shared if shared < all_items => Some(format!(
            "{scorer} is compared on the {shared} of {} that have its score on both sides.",
            format::counted(all_items, "item"),
        )),
        _ => None,
    }
}

pub async fn show(visit: Visit) -> Result<Page, Problem> {
    let (experiments, address, id) = (visit.domain::<Experiments>()?, &visit.address, visit.id(0));
    let (against, sides): (&str, &[usize]) = match address.get("against") {
        "" => (id, &[SHOWN]),
        other => (other, &[BASELINE, SHOWN]),
    };
    let (name, order) = visit.choice("orderBy", &ORDERS)?;
    let paging = Paging::new(visit.page_number()?, ITEMS_PER_PAGE);
    let ids = [against, id];
    let found =
        experiments.compare_in_order(ids.map(Into::into), Tenancy::default(), paging, order);
    let found = found.await?;
    let (reasons, notice) = match reasons(&visit, ids, sides, &found.items.items).await {
        Ok(reasons) => (reasons, None),
        Err(why) => (Reasons::default(), Some(Notice::new("No scores", why))),
    };

    let same_dataset = match &found.experiments[SHOWN].dataset_id {
        Some(dataset) => Equals::one_of(Experiment::DATASET_ID, vec![dataset.to_string()]),
        None => Equals::default(),
    };
    let mut others = experiments
        .list(same_dataset, Paging::default())
        .await?
        .items;
    others.retain(|other| &*other.id != id);

    let side = |side: &usize| Side {
        experiment: found.experiments[*side].clone(),
        failures: found.failures[*side],
        marks: found
            .averages
            .iter()
            .filter_map(|it| Mark::average(it, *side))
            .collect(),
    };
    let position = found.items.position;
    let compared = found.averages.iter().filter(|_| sides.len() > 1);
    let comparison = Comparison {
        address,
        title: label(&found.experiments[SHOWN]),
        order: name,
        others,
        notice,
        sides: sides.iter().map(side).collect(),
        caveats: compared
            .filter_map(|it| caveat(it, position.total.unwrap_or(0)))
            .collect(),
        items: Vec::from_iter(
            found
                .items
                .items
                .iter()
                .map(|one| item(one, sides, &reasons)),
        ),
        pager: Pager::new(address, position.page, position.has_more),
    };
    Page::new(&comparison.title, &comparison)
}
