//! How two traces differ, span by span.
//!
//! The trees are walked together. Under two paired spans, children with the same service and name
//! are paired in the order of their start. What is left over was added or removed.

use std::collections::HashSet;

use indexmap::IndexMap;
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue};
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;

use super::query::AttributeScope;
use super::stored::StoredSpan;
use crate::support::tree;

/// Two runs never take the same time, so a duration must change by both of these.
const MIN_RATIO: f64 = 1.25;
const MIN_NANOS: u64 = 1_000_000;

/// With both sides a span changed, and with one, spans were added or removed.
pub struct Change<'a> {
    pub parent: Option<&'a StoredSpan>,
    pub before: Option<Spans<'a>>,
    pub after: Option<Spans<'a>>,
    pub attributes: Vec<AttributeChange<'a>>,
}

/// Siblings of one service and name.
pub struct Spans<'a> {
    pub first: &'a StoredSpan,
    pub count: usize,
    /// Their sum.
    pub duration_nanos: u64,
    /// With their descendants.
    pub size: Size,
}

#[derive(Clone, Copy, Default)]
pub struct Size {
    pub spans: u64,
    pub errors: u64,
}

pub struct AttributeChange<'a> {
    pub scope: AttributeScope,
    pub key: &'a str,
    pub before: Option<&'a AnyValue>,
    pub after: Option<&'a AnyValue>,
}

impl Size {
    pub fn of(span: &StoredSpan) -> Self {
        let errors = u64::from(span.status().0 == StatusCode::Error as i32);
        Self { spans: 1, errors }
    }

    fn add(&mut self, other: Self) {
        self.spans += other.spans;
        self.errors += other.errors;
    }
}

struct Tree<'a> {
    spans: &'a [StoredSpan],
    roots: Vec<usize>,
    children: Vec<Vec<usize>>,
    sizes: Vec<Size>,
}

impl<'a> Tree<'a> {
    fn new(spans: &'a [StoredSpan]) -> Self {
        let nodes = tree::order(&Vec::from_iter(spans.iter().map(StoredSpan::link)));
        let (mut roots, mut children) = (Vec::new(), vec![Vec::new(); spans.len()]);
        for node in &nodes {
            match node.parent {
                Some(parent) => children[nodes[parent].index].push(node.index),
                None => roots.push(node.index),
            }
        }
        let mut sizes = Vec::from_iter(spans.iter().map(Size::of));
        for node in nodes.iter().rev() {
            if let Some(parent) = node.parent {
                let own = sizes[node.index];
                sizes[nodes[parent].index].add(own);
            }
        }
        Self {
            spans,
            roots,
            children,
            sizes,
        }
    }

    fn side(&self, siblings: &[usize]) -> Option<Spans<'a>> {
        let mut side = Spans {
            first: &self.spans[*siblings.first()?],
            count: siblings.len(),
            duration_nanos: 0,
            size: Size::default(),
        };
        for index in siblings {
            let own = self.spans[*index].duration_nanos();
            side.duration_nanos = side.duration_nanos.saturating_add(own);
            side.size.add(self.sizes[*index]);
        }
        Some(side)
    }
}

/// One span of each trace, or several of one.
type Step = [Vec<usize>; 2];

fn pair_up(trees: [&Tree; 2], siblings: [&[usize]; 2]) -> Vec<Step> {
    let mut by_name = IndexMap::<_, Step>::new();
    for side in 0..2 {
        for index in siblings[side] {
            let span = &trees[side].spans[*index];
            let namesakes = by_name.entry((&span.service, &span.span.name));
            namesakes.or_default()[side].push(*index);
        }
    }
    let mut steps = Vec::new();
    for [before, after] in by_name.into_values() {
        let paired = before.len().min(after.len());
        steps.extend((0..paired).map(|at| [vec![before[at]], vec![after[at]]]));
        if before.len() != after.len() {
            steps.push([before[paired..].to_vec(), after[paired..].to_vec()]);
        }
    }
    steps
}

/// Each trace's spans are in the order of their start. The changes are in the order of the tree.
pub fn diff<'a>(before: &'a [StoredSpan], after: &'a [StoredSpan]) -> Vec<Change<'a>> {
    let (old, new) = (Tree::new(before), Tree::new(after));
    // Roots' names often hold an id, and the caller has said that these two belong together.
    let first = match (old.roots.len(), new.roots.len()) {
        (1, 1) => vec![[old.roots.clone(), new.roots.clone()]],
        _ => pair_up([&old, &new], [&old.roots, &new.roots]),
    };
    let mut stack = Vec::from_iter(first.into_iter().rev().map(|step| (None, step)));
    let (mut changes, mut services_seen) = (Vec::new(), HashSet::new());
    while let Some((parent, [left, right])) = stack.pop() {
        let mut change = Change {
            parent,
            before: old.side(&left),
            after: new.side(&right),
            attributes: Vec::new(),
        };
        let (Some(&left), Some(&right)) = (left.first(), right.first()) else {
            changes.push(change);
            continue;
        };
        let (was, is) = (&before[left], &after[right]);
        // A new version would otherwise mark every span of its service.
        if services_seen.insert(&is.service) {
            let lists = [&was.resource.0.attributes, &is.resource.0.attributes];
            change.attributes = changed_attributes(AttributeScope::Resource, lists);
        }
        let own = [&was.span.attributes, &is.span.attributes];
        let own = changed_attributes(AttributeScope::Span, own);
        change.attributes.extend(own);
        if !change.attributes.is_empty() || differ(was, is) {
            changes.push(change);
        }
        let steps = pair_up([&old, &new], [&old.children[left], &new.children[right]]);
        stack.extend(steps.into_iter().rev().map(|step| (Some(is), step)));
    }
    changes
}

fn differ(was: &StoredSpan, is: &StoredSpan) -> bool {
    let (one, other) = (was.duration_nanos(), is.duration_nanos());
    let (short, long) = (one.min(other), one.max(other));
    let in_time = long - short >= MIN_NANOS && long as f64 >= short as f64 * MIN_RATIO;
    in_time || was.status() != is.status() || was.span.name != is.span.name
}

fn changed_attributes(
    scope: AttributeScope,
    lists: [&Vec<KeyValue>; 2],
) -> Vec<AttributeChange<'_>> {
    let mut by_key = IndexMap::<&str, [Option<&AnyValue>; 2]>::new();
    for (side, list) in lists.into_iter().enumerate() {
        for pair in list {
            by_key.entry(&pair.key).or_default()[side] = pair.value.as_ref();
        }
    }
    let changed = by_key.into_iter().filter(|(_, [was, is])| was != is);
    let changed = changed.map(|(key, [before, after])| AttributeChange {
        scope,
        key,
        before,
        after,
    });
    changed.collect()
}
