//! Which spans of a trace are billed model calls, and which only repeat another span's figures.

use foldhash::{HashMap, HashSet};

use super::call::{EMBEDDINGS, TOOL, same_id};
use crate::genai::derive::GenAi;
use crate::support::tree;

/// A span of the trace.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub id: [u8; 8],
    pub parent: [u8; 8],
    pub start: u64,
    pub end: u64,
    pub genai: &'a GenAi,
}

/// A span that reports tokens or a cost.
pub struct Report {
    /// Its index among the members.
    pub member: usize,
    /// False if another report stands for the same tokens.
    pub counts: bool,
    /// The span's own facts, completed from its trace and from the reports that it stands for.
    pub call: GenAi,
}

/// Where a span hangs: the nearest report above it, and whether a tool ran in between.
#[derive(Clone, Copy)]
struct Above {
    report: usize,
    via_tool: bool,
}

/// Every report among `members`, whose ids are distinct. Their order does not matter.
pub fn reports(members: &[Member]) -> Vec<Report> {
    let (mut reports, above) = attribute(members);
    drop_wrappers(&mut reports, &above);
    merge_responses(&mut reports, members);
    reports
}

/// Gives each call that was logged in one of the `spans` the agent, conversation and user that a
/// child of that span would have.
pub fn charge_events(spans: &[Member], events: &mut [([u8; 8], GenAi)]) {
    let taken = HashSet::from_iter(spans.iter().map(|span| span.id));
    let free = (1_u64..)
        .map(u64::to_be_bytes)
        .filter(|id| !taken.contains(id));
    let child = |(id, (parent, genai)): (_, &'_ ([u8; 8], GenAi))| (id, *parent, genai.clone());
    let children = Vec::from_iter(free.zip(&*events).map(child));
    let mut members = spans.to_vec();
    members.extend(children.iter().map(|(id, parent, genai)| Member {
        id: *id,
        parent: *parent,
        start: u64::MAX,
        end: u64::MAX,
        genai,
    }));
    for report in attribute(&members).0 {
        if let Some(event) = report.member.checked_sub(spans.len()) {
            events[event].1 = report.call;
        }
    }
}

/// The reports, each after those above it, with their agent, conversation and user.
fn attribute(members: &[Member]) -> (Vec<Report>, Vec<Option<Above>>) {
    let mut sorted = Vec::from_iter(0..members.len());
    sorted.sort_unstable_by_key(|at| (members[*at].start, members[*at].id));
    let earliest = |name: fn(&GenAi) -> &str| {
        let mut names = sorted.iter().map(|at| name(members[*at].genai));
        names.find(|name| !name.is_empty()).unwrap_or_default()
    };
    let (thread_id, user_id) = (earliest(|it| &it.thread_id), earliest(|it| &it.user_id));
    let link = |at: &usize| (members[*at].id, Some(members[*at].parent));
    let nodes = tree::order(&Vec::from_iter(sorted.iter().map(link)));

    let (mut reports, mut above_reports) = (Vec::new(), Vec::new());
    // What each node passes on to its children.
    let mut passed: Vec<(Option<Above>, &str)> = Vec::with_capacity(nodes.len());
    for node in nodes {
        let member = sorted[node.index];
        let own = members[member].genai;
        let (mut above, mut agent) = node.parent.map_or((None, ""), |parent| passed[parent]);
        if let Some(above) = &mut above {
            above.via_tool |= own.operation == TOOL;
        }
        if !own.agent.is_empty() {
            agent = &own.agent;
        }
        if own.is_report() {
            let mut call = own.clone();
            call.inherit(agent, thread_id, user_id);
            above_reports.push(above.replace(Above {
                report: reports.len(),
                via_tool: false,
            }));
            reports.push(Report {
                member,
                counts: true,
                call,
            });
        }
        passed.push((above, agent));
    }
    (reports, above_reports)
}

/// What lies under one report.
#[derive(Clone, Default)]
struct Below {
    /// The nearest reports, with no tool in between.
    direct: Vec<usize>,
    /// The input and output that count, at any depth: without passing a tool, and in all.
    direct_tokens: [u64; 2],
    tokens: [u64; 2],
}

/// Works upwards, and stops counting each report that repeats what lies under it.
fn drop_wrappers(reports: &mut [Report], above: &[Option<Above>]) {
    let mut below = vec![Below::default(); reports.len()];
    // For each report, the one that counts in its place, if a single one does.
    let mut stand_in = Vec::from_iter((0..reports.len()).map(Some));
    for at in (0..reports.len()).rev() {
        let under = std::mem::take(&mut below[at]);
        let outer = reports[at].call.clone();
        if repeats(&outer, &under, reports) {
            reports[at].counts = false;
            stand_in[at] = match under.direct[..] {
                [inner] if outer.is_model_call() => stand_in[inner],
                _ => None,
            };
            let is_twin = |inner: &usize| {
                let inner = &reports[*inner].call;
                outer.usage.is_none() || outer.accounts_for(inner) || same_id(&outer, inner)
            };
            if let Some(inner) = stand_in[at].filter(is_twin) {
                reports[inner].call.learn_from(&outer);
            }
        } else if outer.tokens() != [0, 0] {
            absorb_empty_reports(reports, at, &under.direct);
        }
        let Some(Above { report, via_tool }) = above[at] else {
            continue;
        };
        let own = if reports[at].counts {
            outer.tokens()
        } else {
            [0, 0]
        };
        let parent = &mut below[report];
        parent.tokens = add([parent.tokens, under.tokens, own]);
        if !via_tool {
            parent.direct.push(at);
            parent.direct_tokens = add([parent.direct_tokens, under.direct_tokens, own]);
        }
    }
}

fn add(terms: [[u64; 2]; 3]) -> [u64; 2] {
    [0, 1].map(|side| terms.iter().map(|term| term[side]).sum())
}

fn repeats(outer: &GenAi, under: &Below, reports: &[Report]) -> bool {
    let tokens = outer.tokens();
    if tokens == [0, 0] {
        return !under.direct.is_empty();
    }
    // An agent's total may include its tools' calls. A model call's never does.
    if tokens == under.direct_tokens || (tokens == under.tokens && !outer.is_model_call()) {
        return true;
    }
    let is_same_work = |inner: &GenAi| {
        let has_ids = !outer.response_id.is_empty() && !inner.response_id.is_empty();
        let is_retrieval = inner.operation == EMBEDDINGS && outer.operation != EMBEDDINGS;
        inner.tokens() != [0, 0] && !is_retrieval && (!has_ids || same_id(outer, inner))
    };
    let mut direct = under.direct.iter();
    direct.any(|inner| is_same_work(&reports[*inner].call))
}

/// A report without tokens, right under one that has them, is the same call seen by a library that
/// missed its usage, as many do when it is streamed.
fn absorb_empty_reports(reports: &mut [Report], outer: usize, direct: &[usize]) {
    let mut costs = None;
    for inner in direct {
        let inner = &mut reports[*inner];
        if inner.counts && inner.call.tokens() == [0, 0] {
            inner.counts = false;
            if let Some(cost) = inner.call.reported_cost {
                *costs.get_or_insert(0.0) += cost;
            }
        }
    }
    let outer = &mut reports[outer].call;
    outer.reported_cost = outer.reported_cost.or(costs);
}

/// Keeps the first report of each response id, wherever in the trace the others are.
fn merge_responses(reports: &mut [Report], members: &[Member]) {
    let has_id = |at: &usize| reports[*at].counts && !reports[*at].call.response_id.is_empty();
    let mut order = Vec::from_iter((0..reports.len()).filter(has_id));
    order.sort_by_key(|at| members[reports[*at].member].start);
    let mut kept = HashMap::<String, usize>::default();
    for at in order {
        let call = reports[at].call.clone();
        let first = kept.entry(call.response_id.clone()).or_insert(at);
        // Some local servers repeat their ids, which shows in a later call with other figures.
        let ended = members[reports[*first].member].end <= members[reports[at].member].start;
        let figures = [reports[*first].call.tokens(), call.tokens()];
        let differ = figures[0] != figures[1] && figures.iter().all(|[_, output]| *output > 0);
        if *first == at || (ended && differ) {
            *first = at;
            continue;
        }
        reports[at].counts = false;
        reports[*first].call.learn_from(&call);
    }
}
