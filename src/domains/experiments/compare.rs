//! Two experiments side by side: for each item the last attempt of each, and its scores.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::domain::Experiments;
use super::records::{Experiment, ItemResult};
use crate::clickhouse::{Sql, sql};
use crate::domains::Tenancy;
use crate::domains::scores::ItemScore;
use crate::state::{Column, Direction, Id, Listing, Page, Paging, Result, Select, json};

/// Each pair in it has the first experiment's side first.
pub struct Comparison {
    pub experiments: [Arc<Experiment>; 2],
    /// Over all items, not only those of the page.
    pub averages: Vec<ScorePair>,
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

fn averages(items: &BTreeMap<String, ByScorer>) -> ByScorer {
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
        Ok(Vec::from_iter(averages.filter_map(
            |(scorer, [average, _])| Some((scorer, average?)),
        )))
    }

    pub async fn compare(
        &self,
        a: Id,
        b: Id,
        tenancy: Tenancy,
        paging: Paging<ItemComparison>,
    ) -> Result<Comparison> {
        let experiments = [
            self.get(a.clone(), tenancy.clone()).await?,
            self.get(b.clone(), tenancy).await?,
        ];
        let ids = [a, b];
        let results = Select::all().one_of(ItemResult::EXPERIMENT_ID, &ids);
        let item_ids = self
            .store
            .aggregate(&results, sql!("DISTINCT item_id"), Sql::default());
        let mut item_ids: Vec<String> = item_ids.await?;
        item_ids.sort_unstable();
        let Page { items, position } = paging.cut(item_ids);

        let mut last_attempts = BTreeMap::<String, [Option<Arc<ItemResult>>; 2]>::new();
        let results = results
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
        let mut scores = self.item_scores(&ids).await?;
        let averages = pairs(averages(&scores));
        let items = Vec::from_iter(items.into_iter().map(|item_id| ItemComparison {
            results: last_attempts.remove(&item_id).unwrap_or_default(),
            scores: pairs(scores.remove(&item_id).unwrap_or_default()),
            item_id,
        }));
        Ok(Comparison {
            experiments,
            averages,
            items: Page { items, position },
        })
    }
}
