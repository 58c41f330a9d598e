//! `/workflows`: runs, with their status and their steps.

mod steps;

use std::sync::Arc;

use askama::Template;

use super::address::Address;
use super::format::{self, Moment};
use super::page::{Notice, Page};
use super::pager::Pager;
use super::payload::{Payload, readable};
use super::status::Status;
use super::visit::Visit;
use crate::api::problem::Problem;
use crate::domains::workflows::{Run, RunId, RunQuery, Workflows};
use crate::state::Error;

const RUNS_PER_PAGE: u64 = 25;
const STEPS_PER_ROW: usize = 6;
const MAX_STEPS: usize = 500;
const STATUSES: [&str; 10] = [
    "running",
    "suspended",
    "waiting",
    "paused",
    "success",
    "failed",
    "tripwire",
    "bailed",
    "canceled",
    "pending",
];
const STEP_PAYLOADS: [(&str, &str); 6] = [
    ("Input", "payload"),
    ("Suspended with", "suspendPayload"),
    ("Resumed with", "resumePayload"),
    ("Output", "output"),
    ("Stopped by", "tripwire"),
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
    started: Moment,
    updated: Moment,
    /// The step at which it waits, runs or stopped.
    at: Option<String>,
    /// Those around that step, and how many more are before and after them.
    steps: Vec<(String, Status)>,
    steps_before: usize,
    steps_after: usize,
}

pub async fn list(visit: Visit) -> Result<Page, Problem> {
    let workflows = visit.domain::<Workflows>()?;
    let taken = ["workflowName", "resourceId", "status", "page", "orderBy"];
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
        let steps = steps::of(&snapshot(run));
        let current = steps::current(&steps).filter(|_| run.status.as_deref() != Some("success"));
        let end = current
            .map_or(0, |place| place + 2)
            .max(STEPS_PER_ROW)
            .min(steps.len());
        let start = end.saturating_sub(STEPS_PER_ROW);
        let shown = steps[start..end].iter();
        Line {
            link: Address::new(&["workflows", &run.workflow_name, "runs", &run.run_id]),
            workflow: format::name(&run.workflow_name),
            id: format::name(&run.run_id),
            status: Status::of(run.status.as_deref().unwrap_or_default()),
            updated: run.updated_at.into(),
            started: run.created_at.into(),
            at: current.map(|place| format::name(&steps[place].id)),
            steps: Vec::from_iter(shown.map(|step| (format::cut(&step.id, 32), step.status()))),
            steps_before: start,
            steps_after: steps.len() - end,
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
    let steps = steps::of(&snapshot);
    let stretches = || steps.iter().filter_map(|step| stretch(&step.record));
    let from = stretches().map(|(start, _)| start).min().unwrap_or(0);
    let length = stretches().map(|(_, end)| end - from).max().unwrap_or(0);
    let shown = steps.iter().take(MAX_STEPS).map(|step| {
        let times = stretch(&step.record).map(|(start, end)| (start - from, end - start));
        Step {
            id: format::name(&step.id),
            status: step.status(),
            duration: times
                .map(|(_, nanos)| format::duration(nanos))
                .unwrap_or_default(),
            bar: times.map(|(at, nanos)| (format::share(at, length), format::share(nanos, length))),
            payloads: payloads(&step.record, &STEP_PAYLOADS),
        }
    });
    let mut whole = payloads(&snapshot.object("context"), &[("Input", "input")]);
    whole.extend(payloads(
        &snapshot,
        &[
            ("Result", "result"),
            ("Stopped by", "tripwire"),
            ("Error", "error"),
        ],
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
