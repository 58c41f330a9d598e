//! Which service calls which, laid out in columns from callers to callees.

use std::collections::HashSet;
use std::fmt::Write;

use askama::Template;
use indexmap::IndexSet;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::address::Address;
use super::format;
use crate::signals::spans::query::{Dependency, Page, Paging};

pub const CALLS: Paging = Paging::busiest(150);
/// In the columns of a terminal, in which most letters of East Asia take two.
const MAX_LABEL_WIDTH: usize = 48;
/// The rest are in pixels. Few texts have wider letters on average.
const LETTER_WIDTH: usize = 8;
const BOX_MARGIN: usize = 32;
const BOX_HEIGHT: usize = 28;
const COLUMN_GAP: usize = 58;
const ROW_PITCH: usize = 42;
const LEFT: usize = 0;
const RIGHT: usize = 1;

#[derive(Template)]
#[template(path = "graph.html")]
pub struct Graph {
    width: usize,
    height: usize,
    nodes: Vec<Node>,
    edges: Vec<Edge>,
    is_cut: bool,
    has_inferred: bool,
}

impl askama::filters::HtmlSafe for Graph {}

#[derive(Clone, Copy)]
struct Frame {
    x: usize,
    y: usize,
    width: usize,
}

struct Node {
    frame: Frame,
    name: String,
    label: String,
    hue: usize,
    /// An inferred peer has no page.
    link: Option<Address>,
    is_chosen: bool,
}

struct Edge {
    path: String,
    width: String,
    title: String,
    has_errors: bool,
    is_inferred: bool,
    /// The call closes a cycle, so its arrow is at its left end.
    is_backward: bool,
    is_faded: bool,
}

/// A place in a column: a service, or room for a line that passes through.
#[derive(Default, Clone)]
struct Slot {
    column: usize,
    row: usize,
    /// The slots that lines join it to, on either side.
    neighbours: [Vec<usize>; 2],
}

impl Graph {
    pub fn new(calls: Page<Dependency>, address: &Address) -> Option<Self> {
        let (calls, is_cut) = (calls.items, calls.has_more);
        let busiest = calls.first()?.calls as f64;
        let mut names = IndexSet::new();
        let pairs = Vec::from_iter(calls.iter().map(|call| {
            let [caller, callee] = [&call.parent, &call.child].map(|name| names.insert_full(name));
            (caller.0, callee.0)
        }));
        let (mut slots, routes) = lay_out(names.len(), &pairs);
        let heights = order_rows(&mut slots);
        let rows = heights.iter().copied().max()?;
        let labels = Vec::from_iter(names.iter().map(|name| label(name)));
        let mut widths = vec![0; heights.len()];
        for (slot, label) in slots.iter().zip(&labels) {
            widths[slot.column] =
                widths[slot.column].max(BOX_MARGIN + LETTER_WIDTH * label.width());
        }
        let left = |column: usize| 2 + widths[..column].iter().sum::<usize>() + column * COLUMN_GAP;
        let frame = |slot: usize| {
            let Slot { column, row, .. } = slots[slot];
            Frame {
                x: left(column),
                y: 2 + (2 * row + rows - heights[column]) * ROW_PITCH / 2,
                width: widths[column],
            }
        };

        let chosen = address.get("service");
        let edges = calls.iter().zip(&pairs).zip(&routes);
        let edges = edges.map(|((call, (caller, _)), route)| Edge {
            path: path(&Vec::from_iter(route.iter().copied().map(frame))),
            width: format!("{:.1}", 1.0 + 2.0 * (call.calls as f64 / busiest).sqrt()),
            title: format!(
                "{} → {}: {}, {}",
                format::name(&call.parent),
                format::name(&call.child),
                format::counted(call.calls, "call"),
                format::counted(call.errors, "error"),
            ),
            is_inferred: call.is_inferred(),
            has_errors: call.errors > 0,
            is_backward: route[0] != *caller,
            is_faded: !["", &call.parent, &call.child].contains(&chosen),
        });
        let mut inferred = HashSet::new();
        for call in &calls {
            inferred.extend(call.parent_is_inferred.then_some(&call.parent));
            inferred.extend(call.child_is_inferred.then_some(&call.child));
        }
        let nodes = names.iter().enumerate().map(|(slot, name)| Node {
            frame: frame(slot),
            name: format::name(name),
            label: labels[slot].clone(),
            hue: format::hue(name),
            link: (!inferred.contains(name)).then(|| address.with("service", name)),
            is_chosen: *name == chosen,
        });
        Some(Self {
            width: left(widths.len()) - COLUMN_GAP + 2,
            height: (rows - 1) * ROW_PITCH + BOX_HEIGHT + 4,
            nodes: nodes.collect(),
            edges: edges.collect(),
            is_cut,
            has_inferred: !inferred.is_empty(),
        })
    }
}

/// A name that is too long loses its middle, since hosts and queues tend to differ at either end.
fn label(name: &str) -> String {
    if name.width() <= MAX_LABEL_WIDTH {
        return format::title(name);
    }
    let half = |letters: &mut dyn Iterator<Item = char>| {
        let mut width = 0;
        Vec::from_iter(letters.take_while(|letter| {
            width += letter.width().unwrap_or(0).max(1);
            width < MAX_LABEL_WIDTH / 2
        }))
    };
    let (start, end) = (half(&mut name.chars()), half(&mut name.chars().rev()));
    String::from_iter(start.into_iter().chain(['…']).chain(end.into_iter().rev()))
}

/// The slots, of which the first are the services, and each call's slots from left to right.
fn lay_out(services: usize, calls: &[(usize, usize)]) -> (Vec<Slot>, Vec<Vec<usize>>) {
    let mut slots = vec![Slot::default(); services];
    let mut placed = vec![false; services];
    for _ in 0..services {
        // In a cycle every service has a caller that is not placed yet, so the busiest goes first.
        let waits_for = |service: &usize| {
            let callers = calls.iter().filter(|(_, callee)| callee == service);
            callers.filter(|(caller, _)| !placed[*caller]).count()
        };
        let unplaced = (0..services).filter(|service| !placed[*service]);
        let next = unplaced.min_by_key(waits_for).unwrap_or(0);
        placed[next] = true;
        for (caller, callee) in calls {
            let other = if *caller == next { *callee } else { *caller };
            if [*caller, *callee].contains(&next) && !placed[other] {
                slots[other].column = slots[other].column.max(slots[next].column + 1);
            }
        }
    }
    let mut routes = Vec::new();
    for (caller, callee) in calls {
        let mut ends = [*caller, *callee];
        ends.sort_by_key(|end| slots[*end].column);
        let mut route = vec![ends[0]];
        for column in slots[ends[0]].column + 1..slots[ends[1]].column {
            route.push(slots.len());
            slots.push(Slot {
                column,
                ..Slot::default()
            });
        }
        route.push(ends[1]);
        for hop in route.windows(2) {
            slots[hop[1]].neighbours[LEFT].push(hop[0]);
            slots[hop[0]].neighbours[RIGHT].push(hop[1]);
        }
        routes.push(route);
    }
    (slots, routes)
}

/// Puts each slot near its neighbours, in sweeps to the right, back, and to the right again, so
/// that few lines cross. Gives the columns' heights.
fn order_rows(slots: &mut [Slot]) -> Vec<usize> {
    let last = slots.iter().map(|slot| slot.column).max().unwrap_or(0);
    let mut columns = vec![Vec::new(); last + 1];
    for (at, slot) in slots.iter().enumerate() {
        columns[slot.column].push(at);
    }
    let rightward = (0..=last).map(|column| (column, LEFT));
    let leftward = (0..last).rev().map(|column| (column, RIGHT));
    for (column, side) in rightward.clone().chain(leftward).chain(rightward) {
        columns[column].sort_by_key(|at| {
            let neighbours = &slots[*at].neighbours[side];
            let rows: usize = neighbours.iter().map(|other| slots[*other].row).sum();
            let mean = (100 * rows).checked_div(neighbours.len());
            mean.unwrap_or(100 * slots[*at].row)
        });
        for (row, at) in columns[column].iter().enumerate() {
            slots[*at].row = row;
        }
    }
    columns.iter().map(Vec::len).collect()
}

/// From the right side of the first box, through the others, to the left side of the last.
fn path(frames: &[Frame]) -> String {
    let mut path = String::new();
    for hop in frames.windows(2) {
        let (x1, y1) = (hop[0].x + hop[0].width, hop[0].y + BOX_HEIGHT / 2);
        let (x2, y2) = (hop[1].x, hop[1].y + BOX_HEIGHT / 2);
        let (pen, bend) = (if path.is_empty() { 'M' } else { 'L' }, x1.midpoint(x2));
        write!(
            path,
            "{pen}{x1} {y1}C{bend} {y1} {bend} {y2} {} {y2}H{x2}",
            x2 - 6
        )
        .ok();
    }
    path
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_is_whole_or_keeps_both_ends() {
        for name in ["payments-gateway-europe-west-1", "注文管理サービス本番"] {
            assert_eq!(label(name), name);
        }
        let cut = label(&format!("orders.{}.replica-2", "x".repeat(99)));
        assert!(cut.starts_with("orders.") && cut.ends_with(".replica-2"));
        assert!(cut.width() <= MAX_LABEL_WIDTH);
    }

    #[test]
    fn every_line_moves_one_column_at_a_time_also_in_a_circle() {
        let (slots, routes) = lay_out(4, &[(0, 1), (1, 2), (0, 2), (2, 3), (3, 1), (1, 0)]);
        for hop in routes.iter().flat_map(|route| route.windows(2)) {
            assert_eq!(slots[hop[0]].column + 1, slots[hop[1]].column);
        }
        assert_eq!(routes[2].len(), 3);
    }
}
