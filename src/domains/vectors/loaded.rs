//! All vectors of one scope, in memory.

use std::sync::Arc;

use indexmap::IndexMap;

use super::records::{Vector, VectorIndex};
use super::search::{Best, Search, norm};
use super::sketch::Sketches;
use crate::state::{Id, Row};

/// For a vector's entry and its rounding.
const BYTES_BESIDE_CODES: usize = 128;

pub struct Loaded {
    index: Arc<VectorIndex>,
    /// In the same order as the sketches.
    vectors: IndexMap<Id, Arc<Vector>, foldhash::quality::RandomState>,
    sketches: Sketches,
    pub bytes: u64,
}

/// The memory that a vector takes here.
pub fn weight(vector: &Vector) -> u64 {
    (vector.weight() + vector.id.len() + vector.embedding.len() + BYTES_BESIDE_CODES) as u64
}

impl Loaded {
    pub fn with_capacity(index: Arc<VectorIndex>, count: usize) -> Self {
        Self {
            vectors: IndexMap::with_capacity_and_hasher(count, Default::default()),
            sketches: Sketches::with_capacity(index.dimension as usize, count),
            index,
            bytes: 0,
        }
    }

    pub fn put(&mut self, vector: Arc<Vector>) {
        // The index may have been deleted and created anew while it was being read.
        if self.index.check_fits(&vector.embedding).is_err() {
            return;
        }
        self.remove(&vector.id);
        self.bytes += weight(&vector);
        self.sketches.push(&vector.embedding);
        self.vectors.insert(vector.id.clone(), vector);
    }

    pub fn remove(&mut self, id: &Id) {
        if let Some((position, _, vector)) = self.vectors.swap_remove_full(id) {
            self.bytes -= weight(&vector);
            self.sketches.swap_remove(position);
        }
    }

    pub fn search(&self, search: &Search, best: &mut Best) {
        let Some(query) = &search.embedding else {
            let matching = self.vectors.values().filter(|it| search.allows(it));
            return matching.for_each(|vector| best.offer(0.0, vector.clone()));
        };
        let (metric, query_norm) = (self.index.metric, norm(query));
        for ((dot, norm), vector) in self.sketches.bounds(query).zip(self.vectors.values()) {
            let norms = [query_norm, norm];
            if best.may_take(metric.score_at_most(dot, norms)) && search.allows(vector) {
                best.offer(
                    metric.score(query, &vector.embedding, norms),
                    vector.clone(),
                );
            }
        }
    }
}
