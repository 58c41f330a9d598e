//! Two experiments side by side: for each item the last attempt of each, and its scores.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use serde_json::json;

use super::{EXPERIMENTS, Experiments, RESULTS};
use crate::domains::scores::{SCORES, Scores};
use crate::state::json::{self, to_json};
use crate::state::{Criteria, Listing, Object, Outcome, Page, Result, Row, Select, TENANCY};

pub const COMPARISON_LIST: Listing = Listing {
    filters: &[],
    others: TENANCY,
    orders: &["itemId"],
    descending: false,
    per_page: Some(100),
};

/// By scorer, the score on either side.
type ScorePairs = BTreeMap<String, [Option<f64>; 2]>;

fn scores_json(pairs: &ScorePairs) -> Bytes {
    let pairs = pairs.iter().map(|(scorer, [a, b])| {
        let change = a.zip(*b).map(|(a, b)| b - a);
        json!({"scorerId": scorer, "a": a, "b": b, "change": change})
    });
    to_json(Vec::from_iter(pairs))
}

fn averages(items: &BTreeMap<String, ScorePairs>) -> ScorePairs {
    let mut sums = BTreeMap::<&str, [(f64, f64); 2]>::new();
    for (scorer, pair) in items.values().flatten() {
        for ((sum, count), score) in sums.entry(scorer).or_default().iter_mut().zip(pair) {
            if let Some(score) = score {
                (*sum, *count) = (*sum + score, *count + 1.0);
            }
        }
    }
    let average = |(sum, count): (f64, f64)| (count > 0.0).then(|| sum / count);
    sums.into_iter()
        .map(|(scorer, sums)| (scorer.to_owned(), sums.map(average)))
        .collect()
}

/// By item. Mastra gives an experiment's scores its id as their run, and the item as their entity.
async fn item_scores(scores: &Scores, ids: &[&str]) -> Result<BTreeMap<String, ScorePairs>> {
    let mut items = BTreeMap::<String, ScorePairs>::new();
    let columns = "coalesce(dataset_item_id, entity_id, '') AS item, scorer_id,
        argMax(score, (created_at, row_sequence))";
    for (side, id) in ids.iter().enumerate() {
        let select = Select::all(&SCORES).equal("runId", id);
        let rows: Vec<(String, String, f64)> = scores
            .store
            .aggregate(&select, columns, "GROUP BY item, scorer_id")
            .await?;
        for (item, scorer, score) in rows {
            items.entry(item).or_default().entry(scorer).or_default()[side] = Some(score);
        }
    }
    Ok(items)
}

/// By scorer, over the items of one experiment.
pub async fn average_scores(scores: &Scores, id: &str) -> Result<Vec<(String, f64)>> {
    let pairs = averages(&item_scores(scores, &[id]).await?).into_iter();
    Ok(Vec::from_iter(pairs.filter_map(
        |(scorer, [average, _])| Some((scorer, average?)),
    )))
}

fn item_json(id: &str, [a, b]: [Option<Arc<Row>>; 2], scores: &ScorePairs) -> Bytes {
    let output = |result: &Arc<Row>| json::term(b"", result.bytes("output").unwrap_or(&json::NULL));
    let changed = a.as_ref().map(output) != b.as_ref().map(output);
    let record = |result: Option<Arc<Row>>| result.map_or(json::NULL, |result| result.to_json());
    Object::default()
        .with("itemId", to_json(id))
        .with("a", record(a))
        .with("b", record(b))
        .with("outputChanged", to_json(changed))
        .with("scores", scores_json(scores))
        .to_json()
}

impl Experiments {
    pub async fn compare(
        &self,
        ids: [&str; 2],
        scores: Option<&Scores>,
        criteria: &Criteria,
    ) -> Result<Outcome> {
        let paging = COMPARISON_LIST.paging(criteria)?;
        let a = self.store.find(&EXPERIMENTS, ids[0], criteria).await?;
        let b = self.store.find(&EXPERIMENTS, ids[1], criteria).await?;
        let results = Select::all(&RESULTS).one_of("experimentId", &ids);
        let mut items: Vec<String> = self
            .store
            .aggregate(&results, "DISTINCT item_id", "")
            .await?;
        items.sort_unstable();
        if paging.descending {
            items.reverse();
        }
        let position = Page {
            paging,
            rows: Vec::new(),
            total: Some(items.len() as u64),
            has_more: paging.size() > 0 && items.len() as u64 > paging.end(),
        };
        items.truncate(paging.end() as usize);
        items.drain(..items.len().min(paging.offset() as usize));

        let mut pairs = BTreeMap::<String, [Option<Arc<Row>>; 2]>::new();
        let page = results.one_of("itemId", &items).order("attempt", false);
        for result in self.store.select(&page).await? {
            let pair = pairs.entry(result.text("itemId").to_owned()).or_default();
            for (slot, id) in pair.iter_mut().zip(ids) {
                if id == result.text("experimentId") {
                    *slot = Some(result.clone());
                }
            }
        }
        let mut scores = match scores {
            Some(scores) => item_scores(scores, &ids).await?,
            None => BTreeMap::new(),
        };
        let averages = averages(&scores);
        let items = items.iter().map(|id| {
            let (pair, scores) = (pairs.remove(id), scores.remove(id));
            item_json(id, pair.unwrap_or_default(), &scores.unwrap_or_default())
        });
        let body = Object::default()
            .with("a", a.to_json())
            .with("b", b.to_json())
            .with("averages", scores_json(&averages))
            .with("items", json::array(items))
            .with("pagination", position.position().to_json());
        Ok(body.to_json().into())
    }
}
