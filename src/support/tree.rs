//! The order in which a trace's spans are drawn, whatever their parents claim.

use std::hash::Hash;

use foldhash::HashMap;

pub struct Node {
    /// The span's index in the input.
    pub index: usize,
    pub depth: usize,
    /// The index of its parent's node, which comes before it.
    pub parent: Option<usize>,
    pub is_last_child: bool,
}

/// Every span once, below its parent. `links` has each span's id and its parent's. Spans whose
/// parent is missing, or that are their own ancestors, start trees of their own, after those of the
/// spans that name no parent.
pub fn order<Id: Hash + Eq>(links: &[(Id, Option<Id>)]) -> Vec<Node> {
    let places: HashMap<&Id, usize> = links.iter().map(|(id, _)| id).zip(0..).collect();
    let mut children = vec![Vec::new(); links.len()];
    let mut roots = Vec::new();
    for (index, (_, parent)) in links.iter().enumerate() {
        match parent.as_ref().and_then(|id| places.get(id)) {
            Some(parent) => children[*parent].push(index),
            None => roots.push(index),
        }
    }
    roots.sort_by_key(|root| links[*root].1.is_some());
    let (mut nodes, mut placed) = (Vec::new(), vec![false; links.len()]);
    for root in roots.into_iter().chain(0..links.len()) {
        let mut stack = vec![Node {
            index: root,
            depth: 0,
            parent: None,
            is_last_child: false,
        }];
        while let Some(node) = stack.pop() {
            if std::mem::replace(&mut placed[node.index], true) {
                continue;
            }
            let unplaced = children[node.index].iter().filter(|child| !placed[**child]);
            stack.extend(unplaced.rev().enumerate().map(|(from_last, child)| Node {
                index: *child,
                depth: node.depth + 1,
                parent: Some(nodes.len()),
                is_last_child: from_last == 0,
            }));
            nodes.push(node);
        }
    }
    nodes
}
