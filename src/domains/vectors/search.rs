//! A search, the scores of the three metrics, and the best matches so far.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::sync::Arc;

use super::filter::Filter;
use super::records::{Metric, Scope, Vector};
use super::values::Embedding;
use crate::clickhouse::{Sql, sql};
use crate::state::{Error, Result, Row};

pub struct Search {
    /// Without one, every score is 0.
    pub embedding: Option<Embedding>,
    pub filter: Option<Filter>,
    pub top_k: usize,
    /// A match scores more than this.
    pub min_score: Option<f64>,
    pub include_embedding: bool,
}

impl Search {
    pub(super) fn scope(&self) -> Scope {
        self.filter.as_ref().map_or(Scope::Whole, Filter::scope)
    }

    pub(super) fn allows(&self, vector: &Vector) -> bool {
        self.filter.as_ref().is_none_or(|it| it.matches(vector))
    }
}

pub fn norm(numbers: &[f32]) -> f64 {
    sum_over(numbers, numbers, |a, b| a * b).sqrt()
}

/// In doubles, which no product of floats overflows.
fn sum_over(a: &[f32], b: &[f32], term: impl Fn(f64, f64) -> f64) -> f64 {
    let pairs = a.iter().zip(b);
    pairs.fold(0.0, |sum, (a, b)| sum + term((*a).into(), (*b).into()))
}

/// A higher score is a closer match. `norms` are those of the two vectors.
impl Metric {
    pub(super) fn score(self, a: &[f32], b: &[f32], norms: [f64; 2]) -> f64 {
        match self {
            Self::Euclidean => 1.0 / (1.0 + sum_over(a, b, |a, b| (a - b) * (a - b)).sqrt()),
            _ => self.score_at_most(sum_over(a, b, |a, b| a * b), norms),
        }
    }

    /// For two vectors whose dot product is at most `dot`.
    pub(super) fn score_at_most(self, dot: f64, [a, b]: [f64; 2]) -> f64 {
        match self {
            Self::Cosine if a * b == 0.0 => 0.0,
            Self::Cosine => (dot / (a * b)).clamp(-1.0, 1.0),
            Self::DotProduct => dot,
            Self::Euclidean => {
                // The margin covers what the subtraction loses.
                let squared = (a * a + b * b) * (1.0 - 1e-9) - 2.0 * dot;
                1.0 / (1.0 + squared.max(0.0).sqrt())
            }
        }
    }

    /// The score of the column `embedding`.
    pub(super) fn sql(self, query: &[f32]) -> Sql {
        let query = Vec::from_iter(query.iter().copied().map(f64::from));
        match self {
            Self::Cosine => sql!(
                "greatest(-1, least(1, ifNotFinite(1 - cosineDistance(embedding, {query}), 0)))",
                query
            ),
            Self::Euclidean => sql!("1 / (1 + L2Distance(embedding, {query}))", query),
            Self::DotProduct => sql!(
                "dotProduct(CAST(embedding, 'Array(Float64)'), {query})",
                query
            ),
        }
    }
}

/// Ordered best first, and equal scores by id.
pub struct Match {
    pub score: f64,
    pub vector: Arc<Vector>,
}

impl Ord for Match {
    fn cmp(&self, other: &Self) -> Ordering {
        let by_score = other.score.total_cmp(&self.score);
        by_score.then_with(|| self.vector.id.cmp(&other.vector.id))
    }
}

impl PartialOrd for Match {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Match {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Match {}

pub struct Matches {
    pub list: Vec<Match>,
    pub include_embedding: bool,
}

pub struct Best<'a> {
    search: &'a Search,
    /// A set, because ClickHouse sends some rows again after a failover.
    matches: BTreeSet<Match>,
    /// No lower score can be among the best.
    least: f64,
    bytes: u64,
    max_bytes: u64,
}

impl<'a> Best<'a> {
    pub fn new(search: &'a Search, max_bytes: u64) -> Self {
        Self {
            search,
            matches: BTreeSet::new(),
            least: search.min_score.map_or(f64::NEG_INFINITY, f64::next_up),
            bytes: 0,
            max_bytes,
        }
    }

    pub fn may_take(&self, score: f64) -> bool {
        score >= self.least && self.bytes <= self.max_bytes
    }

    pub fn offer(&mut self, score: f64, vector: Arc<Vector>) {
        let bytes = vector.weight() as u64;
        if !self.may_take(score) || !self.matches.insert(Match { score, vector }) {
            return;
        }
        self.bytes += bytes;
        if self.matches.len() > self.search.top_k {
            self.bytes -= self
                .matches
                .pop_last()
                .map_or(0, |it| it.vector.weight() as u64);
        }
        if self.matches.len() == self.search.top_k {
            self.least = self.matches.last().map_or(self.least, |it| it.score);
        }
    }

    pub fn finish(self) -> Result<Vec<Match>> {
        if self.bytes > self.max_bytes {
            let why = "the vectors that match are larger than max_result_size";
            return Err(Error::TooLarge(why.to_owned()));
        }
        Ok(self.matches.into_iter().collect())
    }
}
