//! Two experiments side by side: for each item the last attempt of each, and its scores.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::domain::Experiments;
use super::records::{Experiment, ItemResult};
use crate::clickhouse::sql;
use crate::domains::Tenancy;
use crate::domains::scores::ItemScore;
use crate::state::{Column, Direction, Id, Listing, Page, Paging, Result, Select, json};

/// Each pair in it has the first experiment's side first.
pub struct Comparison {
    pub experiments: [Arc<Experiment>; 2],
    /// Over all items, not only those of the page.
    pub averages: Vec<Average>,
    /// The items whose last attempt failed.
    pub failures: [u64; 2],
    pub items: Page<ItemComparison>,
}

#[derive(Clone)]
pub struct ItemComparison {
    pub item_id: String,
    pub results: [Option<Arc<ItemResult>>; 2],
    pub scores: Vec<ScorePair>,
}

#[derive(Clone)]
pub struct ScorePair {
    pub scorer_id: String,
    pub scores: [Option<f64>; 2],
}

/// Of one scorer.
pub struct Average {
    /// Each experiment's, over the items that it has a score for.
    pub own: ScorePair,
    /// Over the items that both have a score for. Only these can be compared, since an experiment
    /// that fails on the hard items has scores for the easy ones alone.
    pub shared: ScorePair,
    pub shared_items: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ItemOrder {
    Id,
    /// What only the second failed on, and then by the greatest fall of a score. Among equals, as
    /// in an experiment against itself, failures and then the lowest scores.
    WorstFirst,
}

impl Listing for ItemComparison {
    const ORDERS: &[Column] = &[ItemResult::ITEM_ID.column];
    const DIRECTION: Direction = Direction::Ascending;
}

impl ItemComparison {
    pub fn output_changed(&self) -> bool {
        let output = |result: &ItemResult| json::value_term(result.output.as_deref());
        let [a, b] = &self.results;
        a.as_deref().map(output) != b.as_deref().map(output)
    }
}

impl ScorePair {
    pub fn change(&self) -> Option<f64> {
        Some(self.scores[1]? - self.scores[0]?)
    }
}

type ByScorer = BTreeMap<String, [Option<f64>; 2]>;

fn pairs(scores: ByScorer) -> Vec<ScorePair> {
    let pair = |(scorer_id, scores)| ScorePair { scorer_id, scores };
    scores.into_iter().map(pair).collect()
}

fn mean<'a>(
    scorer_id: &str,
    pairs: impl Iterator<Item = &'a [Option<f64>; 2]> + Clone,
) -> ScorePair {
    let scores = [0, 1].map(|side| {
        let given = pairs.clone().filter_map(|pair| pair[side]);
        let count = given.clone().count();
        (count > 0).then(|| given.sum::<f64>() / count as f64)
    });
    let scorer_id = scorer_id.to_owned();
    ScorePair { scorer_id, scores }
}

fn averages(items: &BTreeMap<String, ByScorer>) -> Vec<Average> {
    let mut by_scorer = BTreeMap::<&str, Vec<_>>::new();
    for (scorer, pair) in items.values().flatten() {
        by_scorer.entry(scorer).or_default().push(*pair);
    }
    Vec::from_iter(by_scorer.into_iter().map(|(scorer, all)| {
        let shared = all.iter().filter(|[a, b]| a.is_some() && b.is_some());
        Average {
            own: mean(scorer, all.iter()),
            shared_items: shared.clone().count() as u64,
            shared: mean(scorer, shared),
        }
    }))
}

/// Sorts for [`ItemOrder::WorstFirst`].
fn badness([failed_before, failed]: [bool; 2], scores: Option<&ByScorer>) -> [f64; 4] {
    let scores = || scores.into_iter().flat_map(BTreeMap::values);
    let changes = scores().filter_map(|[a, b]| Some((*b)? - (*a)?));
    let lowest = scores().filter_map(|[_, b]| *b).fold(f64::MAX, f64::min);
    let [failed_before, failed] = [failed_before, failed].map(f64::from);
    let fall = changes.reduce(f64::min).unwrap_or(0.0);
    [failed_before - failed, fall, -failed, lowest]
}

impl Experiments {
    /// The scores by item id. Empty if the scores domain is off.
    async fn item_scores(&self, ids: &[Id]) -> Result<BTreeMap<String, ByScorer>> {
        let mut items = BTreeMap::<String, ByScorer>::new();
        let Some(scores) = &self.scores else {
            return Ok(items);
        };
        for (side, id) in ids.iter().enumerate() {
            for ItemScore {
                item,
                scorer_id,
                latest,
            } in scores.latest_by_item(id).await?
            {
                items.entry(item).or_default().entry(scorer_id).or_default()[side] = Some(latest);
            }
        }
        Ok(items)
    }

    /// By scorer, over the items of one experiment.
    pub async fn average_scores(&self, id: Id) -> Result<Vec<(String, f64)>> {
        let averages = averages(&self.item_scores(&[id]).await?).into_iter();
        let own = averages.filter_map(|it| Some((it.own.scorer_id, it.own.scores[0]?)));
        Ok(own.collect())
    }

    /// By item id: on which sides its last attempt failed.
    async fn failures(&self, ids: &[Id; 2]) -> Result<BTreeMap<String, [bool; 2]>> {
        let results = Select::all().one_of(ItemResult::EXPERIMENT_ID, ids);
        let columns = sql!(
            "item_id, experiment_id, toBool(argMax(ifNull(error, 'null') != 'null', attempt))"
        );
        let rest = sql!("GROUP BY item_id, experiment_id");
        let found: Vec<(String, String, bool)> =
            self.store.aggregate(&results, columns, rest).await?;
        let mut items = BTreeMap::<String, [bool; 2]>::new();
        for (item, experiment, failed) in found {
            for (side, id) in items.entry(item).or_default().iter_mut().zip(ids) {
                *side |= failed && **id == *experiment;
            }
        }
        Ok(items)
    }

    pub async fn compare(
        &self,
        a: Id,
        b: Id,
        tenancy: Tenancy,
        paging: Paging<ItemComparison>,
    ) -> Result<Comparison> {
        self.compare_in_order([a, b], tenancy, paging, ItemOrder::Id)
            .await
    }

    pub async fn compare_in_order(
        &self,
        ids: [Id; 2],
        tenancy: Tenancy,
        paging: Paging<ItemComparison>,
        order: ItemOrder,
    ) -> Result<Comparison> {
        let experiments = [
            self.get(ids[0].clone(), tenancy.clone()).await?,
            self.get(ids[1].clone(), tenancy).await?,
        ];
        let (failures, mut scores) = tokio::try_join!(self.failures(&ids), self.item_scores(&ids))?;
        let mut item_ids = Vec::from_iter(failures.keys().cloned());
        if order == ItemOrder::WorstFirst {
            let rank = |id: &String| badness(failures[id], scores.get(id));
            item_ids.sort_by(|a, b| rank(a).partial_cmp(&rank(b)).unwrap_or(Ordering::Equal));
        }
        let Page { items, position } = paging.cut(item_ids);

        let mut last_attempts = BTreeMap::<String, [Option<Arc<ItemResult>>; 2]>::new();
        let results = Select::all()
            .one_of(ItemResult::EXPERIMENT_ID, &ids)
            .one_of(ItemResult::ITEM_ID, &items)
            .order(ItemResult::ATTEMPT, Direction::Ascending);
        for result in self.store.select(&results).await? {
            let pair = last_attempts.entry(result.item_id.to_string()).or_default();
            for (slot, id) in pair.iter_mut().zip(&ids) {
                if *id == result.experiment_id {
                    *slot = Some(result.clone());
                }
            }
        }
        let averages = averages(&scores);
        let items = Vec::from_iter(items.into_iter().map(|item_id| ItemComparison {
            results: last_attempts.remove(&item_id).unwrap_or_default(),
            scores: pairs(scores.remove(&item_id).unwrap_or_default()),
            item_id,
        }));
        Ok(Comparison {
            experiments,
            averages,
            failures: [0, 1].map(|side| failures.values().filter(|it| it[side]).count() as u64),
            items: Page { items, position },
        })
    }
}
