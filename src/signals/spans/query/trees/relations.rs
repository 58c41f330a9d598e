//! The structural operators. A set is the sorted numbers of its spans in depth-first order, so each
//! operator takes time by the size of its sets, and not by that of the trace.

use std::collections::{HashMap, HashSet};

use super::trace::Span;
use crate::traceql::{Relation, Returns};

pub fn relate(
    spans: &[Span],
    left: &[usize],
    relation: Relation,
    returns: Returns,
    right: &[usize],
) -> Vec<usize> {
    let found = related(spans, left, relation, right);
    match returns {
        Returns::Related => found,
        Returns::BothSides => union([found, related(spans, right, relation.inverse(), left)]),
        Returns::Unrelated => {
            let others = right.iter().filter(|at| found.binary_search(at).is_err());
            others.copied().collect()
        }
    }
}

pub fn union(sets: impl IntoIterator<Item = Vec<usize>>) -> Vec<usize> {
    let mut all = Vec::from_iter(sets.into_iter().flatten());
    all.sort_unstable();
    all.dedup();
    all
}

/// Those of `right` that have the relation to some span of `left`.
fn related(spans: &[Span], left: &[usize], relation: Relation, right: &[usize]) -> Vec<usize> {
    let right = right.iter().copied();
    let is_left = |at: usize| left.binary_search(&at).is_ok();
    match relation {
        Relation::Child => right
            .filter(|at| spans[*at].parent.is_some_and(is_left))
            .collect(),
        Relation::Parent => {
            let parents: HashSet<_> = left.iter().filter_map(|at| spans[*at].parent).collect();
            right.filter(|at| parents.contains(at)).collect()
        }
        Relation::Descendant => {
            let (mut above, mut covered_until) = (left.iter().peekable(), 0);
            let is_covered = |at: &usize| {
                while let Some(earlier) = above.next_if(|it| *it < at) {
                    covered_until = covered_until.max(spans[*earlier].end);
                }
                *at < covered_until
            };
            right.filter(is_covered).collect()
        }
        Relation::Ancestor => {
            let next_after = |at: usize| left.get(left.partition_point(|it| *it <= at));
            let covers = |at: &usize| next_after(*at).is_some_and(|next| *next < spans[*at].end);
            right.filter(covers).collect()
        }
        // By the parent's id, so that spans whose parent has not arrived are siblings too.
        Relation::Sibling => {
            let mut children = HashMap::<_, usize>::new();
            for at in left {
                *children.entry(spans[*at].row.parent_span_id).or_default() += 1;
            }
            let has_other = |at: &usize| {
                let count = children.get(&spans[*at].row.parent_span_id);
                count.is_some_and(|count| *count > usize::from(is_left(*at)))
            };
            right.filter(has_other).collect()
        }
    }
}
