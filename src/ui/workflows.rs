//! `/workflows`: runs, with their status and their steps.

use askama::Template;
use indexmap::IndexMap;

use super::address::{Address, Pager};
use super::exchange::readable;
use super::format::{self, Moment};
use super::page::{Page, Visit};
use super::record::RecordView;
use super::status::Status;
use crate::api::problem::Problem;
use crate::domains::workflows::{RUN_LIST, RunId};
use crate::state::Error;

const STEPS_PER_ROW: usize = 8;
const MAX_STEPS: usize = 500;
/// Members of a snapshot's context that are no steps.
const NOT_STEPS: [&str; 2] = ["input", "__state"];
const STEP_PAYLOADS: [(&str, &str); 5] = [
    ("Input", "payload"),
    ("Suspended with", "suspendPayload"),
    ("Resumed with", "resumePayload"),
    ("Output", "output"),
    ("Error", "error"),
];

#[derive(Template)]
#[template(path = "workflows.html")]
struct List<'a> {
    address: &'a Address,
    runs: Vec<Line>,
    pager: Pager,
}

struct Line {
    link: Address,
    workflow: String,
    id: String,
    status: Status,
    updated: Moment,
    steps: Vec<(String, Status)>,
    other_steps: usize,
}

pub async fn list(visit: Visit) -> Result<Page, Problem> {
    let workflows = visit.state().workflows()?;
    let taken = [RUN_LIST.filters, &["page"]].concat();
    let mut criteria = visit.criteria(&taken, &[("perPage", "25")])?;
    let found = match workflows.list(&criteria).await {
        // Snapshots this large are left unread, and the runs are listed without their steps.
        Err(Error::TooLarge(_)) => {
            criteria.add("summary", "true")?;
            workflows.list(&criteria).await
        }
        found => found,
    };
    let found = RecordView::from(found?);
    let runs = found.list("runs").into_iter().map(|run| {
        let steps = steps(&run.record("snapshot"));
        let shown = steps.iter().take(STEPS_PER_ROW);
        let (workflow, id) = (run.text("workflowName"), run.text("runId"));
        Line {
            link: Address::new(&["workflows", &workflow, "runs", &id]),
            workflow: format::name(&workflow),
            id: format::name(&id),
            status: Status::of(&run),
            updated: run.time("updatedAt").unwrap_or_default(),
            steps: Vec::from_iter(shown.map(|(id, step)| (format::cut(id, 32), Status::of(step)))),
            other_steps: steps.len().saturating_sub(STEPS_PER_ROW),
        }
    });
    let list = List {
        address: &visit.address,
        runs: runs.collect(),
        pager: Pager::new(&visit.address, found.count("page"), found.flag("hasMore")),
    };
    Page::new("Workflows", &list)
}

/// By id, those that have begun in the order of their start, and then those still to come.
fn steps(snapshot: &RecordView) -> IndexMap<String, RecordView> {
    let context = snapshot.record("context");
    let begun = context
        .members()
        .filter(|(id, _)| !NOT_STEPS.contains(&id.as_str()));
    let mut steps = IndexMap::from_iter(begun);
    steps.sort_by_cached_key(|_, step| step.time("startedAt").map_or(u64::MAX, |at| at.nanos()));
    for entry in snapshot.list("serializedStepGraph") {
        for entry in entry.list("steps").iter().chain([&entry]) {
            let step = entry.record("step");
            if step.has("id") {
                steps.entry(step.text("id")).or_default();
            }
        }
    }
    steps
}

#[derive(Template)]
#[template(path = "workflow.html")]
struct Run {
    record: RecordView,
    status: Status,
    trace: Option<Address>,
    steps: Vec<Step>,
    other_steps: usize,
    payloads: Vec<(&'static str, String)>,
}

struct Step {
    id: String,
    status: Status,
    duration: String,
    /// Where its bar begins, and how wide that is.
    bar: Option<(String, String)>,
    payloads: Vec<(&'static str, String)>,
}

fn payloads(record: &RecordView, members: &[(&'static str, &str)]) -> Vec<(&'static str, String)> {
    let given = members.iter().filter(|(_, name)| record.has(name));
    Vec::from_iter(given.map(|(label, name)| (*label, readable(&record.payload(name)))))
}

fn stretch(step: &RecordView) -> Option<(u64, u64)> {
    let start = step.time("startedAt")?.nanos();
    let end = step.time("endedAt").or(step.time("suspendedAt"));
    Some((start, end.map_or(start, |end| end.nanos().max(start))))
}

pub async fn show(visit: Visit) -> Result<Page, Problem> {
    let (workflow, run) = (visit.id(0), visit.id(1));
    let record = visit.state().workflows()?.run(RunId { workflow, run });
    let record = RecordView::from(record.await?);
    let snapshot = record.record("snapshot");
    let steps = steps(&snapshot);
    let stretches = || steps.values().filter_map(stretch);
    let from = stretches().map(|(start, _)| start).min().unwrap_or(0);
    let length = stretches().map(|(_, end)| end - from).max().unwrap_or(0);
    let shown = steps.iter().take(MAX_STEPS).map(|(id, step)| {
        let times = stretch(step).map(|(start, end)| (start - from, end - start));
        Step {
            id: format::name(id),
            status: Status::of(step),
            duration: times
                .map(|(_, nanos)| format::duration(nanos))
                .unwrap_or_default(),
            bar: times.map(|(at, nanos)| (format::share(at, length), format::share(nanos, length))),
            payloads: payloads(step, &STEP_PAYLOADS),
        }
    });
    let mut whole = payloads(&snapshot.record("context"), &[("Input", "input")]);
    whole.extend(payloads(
        &snapshot,
        &[("Result", "result"), ("Error", "error")],
    ));
    let tracing = snapshot.record("tracingContext");
    let run = Run {
        status: Status::of(&record),
        trace: tracing
            .has("traceId")
            .then(|| Address::trace(&tracing.text("traceId"))),
        steps: shown.collect(),
        other_steps: steps.len().saturating_sub(MAX_STEPS),
        payloads: whole,
        record,
    };
    Page::new(&format::name(workflow), &run)
}
