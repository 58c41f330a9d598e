//! `/workflows`: runs, with their status and their steps.

use std::sync::Arc;

use askama::Template;
use indexmap::IndexMap;

use super::address::{Address, Pager};
use super::format::{self, Moment};
use super::page::{Notice, Page, Visit};
use super::payload::{Payload, readable};
use super::status::Status;
use crate::api::problem::Problem;
use crate::domains::workflows::{Run, RunId, RunQuery, Workflows};
use crate::state::Error;

const RUNS_PER_PAGE: u64 = 25;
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
    let workflows = visit.domain::<Workflows>()?;
    let taken = ["workflowName", "resourceId", "status", "page"];
    let mut query: RunQuery = visit.arguments(&taken)?.read()?;
    query.paging.per_page = Some(RUNS_PER_PAGE);
    let found = match workflows.list(query.clone()).await {
        // Snapshots this large are left unread, and the runs are listed without their steps.
        Err(Error::TooLarge(_)) => {
            query.summary = Some(true);
            workflows.list(query).await?
        }
        found => found?,
    };
    let runs = found.items.iter().map(|run| {
        let steps = steps(&snapshot(run));
        let shown = steps.iter().take(STEPS_PER_ROW);
        Line {
            link: Address::new(&["workflows", &run.workflow_name, "runs", &run.run_id]),
            workflow: format::name(&run.workflow_name),
            id: format::name(&run.run_id),
            status: Status::of(run.status.as_deref().unwrap_or_default()),
            updated: run.updated_at.into(),
            steps: Vec::from_iter(
                shown.map(|(id, step)| (format::cut(id, 32), Status::of(&step.text("status")))),
            ),
            other_steps: steps.len().saturating_sub(STEPS_PER_ROW),
        }
    });
    let list = List {
        address: &visit.address,
        runs: runs.collect(),
        pager: Pager::new(&visit.address, found.position.page, found.position.has_more),
    };
    Page::new("Workflows", &list)
}

fn snapshot(run: &Run) -> Payload {
    run.snapshot.as_deref().map(Payload::of).unwrap_or_default()
}

/// By id, those that have begun in the order of their start, and then those still to come.
fn steps(snapshot: &Payload) -> IndexMap<String, Payload> {
    let context = snapshot.object("context");
    let begun = context
        .members()
        .filter(|(id, _)| !NOT_STEPS.contains(&id.as_str()));
    let mut steps = IndexMap::from_iter(begun);
    steps.sort_by_cached_key(|_, step| step.time("startedAt").map_or(u64::MAX, |at| at.nanos()));
    for entry in snapshot.list("serializedStepGraph") {
        for entry in entry.list("steps").iter().chain([&entry]) {
            let step = entry.object("step");
            if step.has("id") {
                steps.entry(step.text("id")).or_default();
            }
        }
    }
    steps
}

#[derive(Template)]
#[template(path = "workflow.html")]
struct Shown {
    record: Arc<Run>,
    status: Status,
    trace: Option<Address>,
    notice: Option<Notice>,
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

fn payloads(object: &Payload, members: &[(&'static str, &str)]) -> Vec<(&'static str, String)> {
    let given = members.iter().filter(|(_, name)| object.has(name));
    Vec::from_iter(given.map(|(label, name)| (*label, readable(&object.value(name)))))
}

fn stretch(step: &Payload) -> Option<(u64, u64)> {
    let start = step.time("startedAt")?.nanos();
    let end = step.time("endedAt").or(step.time("suspendedAt"));
    Some((start, end.map_or(start, |end| end.nanos().max(start))))
}

pub async fn show(visit: Visit) -> Result<Page, Problem> {
    let (workflow, run) = (visit.id(0).into(), visit.id(1).into());
    let record = visit.domain::<Workflows>()?.run(RunId { workflow, run });
    let record = record.await?;
    let snapshot = snapshot(&record);
    let steps = steps(&snapshot);
    let stretches = || steps.values().filter_map(stretch);
    let from = stretches().map(|(start, _)| start).min().unwrap_or(0);
    let length = stretches().map(|(_, end)| end - from).max().unwrap_or(0);
    let shown = steps.iter().take(MAX_STEPS).map(|(id, step)| {
        let times = stretch(step).map(|(start, end)| (start - from, end - start));
        Step {
            id: format::name(id),
            status: Status::of(&step.text("status")),
            duration: times
                .map(|(_, nanos)| format::duration(nanos))
                .unwrap_or_default(),
            bar: times.map(|(at, nanos)| (format::share(at, length), format::share(nanos, length))),
            payloads: payloads(step, &STEP_PAYLOADS),
        }
    });
    let mut whole = payloads(&snapshot.object("context"), &[("Input", "input")]);
    whole.extend(payloads(
        &snapshot,
        &[("Result", "result"), ("Error", "error")],
    ));
    let (trace_id, notice) = match visit.spans() {
        Ok(spans) => match record.trace_id(spans).await {
            Ok(trace_id) => (trace_id, None),
            Err(why) => (None, Some(Notice::new("No trace", why))),
        },
        Err(_off) => (record.noted_trace_id(), None),
    };
    let run = Shown {
        status: Status::of(record.status.as_deref().unwrap_or_default()),
        trace: trace_id.map(|id| Address::trace(&id)),
        notice,
        steps: shown.collect(),
        other_steps: steps.len().saturating_sub(MAX_STEPS),
        payloads: whole,
        record,
    };
    Page::new(&format::name(visit.id(0)), &run)
}
