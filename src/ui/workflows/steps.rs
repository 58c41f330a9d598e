//! The steps of a run, from its snapshot: those that have begun, and those that its graph has besides.

use indexmap::IndexMap;

use crate::ui::payload::Payload;
use crate::ui::status::Status;

/// Members of a snapshot's context that are no steps.
const NOT_STEPS: [&str; 2] = ["input", "__state"];
const ENDINGS: [&str; 5] = ["success", "failed", "tripwire", "bailed", "canceled"];

pub struct Step {
    pub id: String,
    /// Empty unless it has begun.
    pub record: Payload,
    status: String,
}

impl Step {
    pub fn status(&self) -> Status {
        Status::of(&self.status)
    }
}

/// Where the graph has a step.
struct Planned {
    /// Branches and parallel steps share one.
    stage: usize,
    is_branch: bool,
}

/// In the order of the graph, and where that lacks them of their start.
pub fn of(snapshot: &Payload) -> Vec<Step> {
    let context = snapshot.object("context");
    let begun = context
        .members()
        .filter(|(id, _)| !NOT_STEPS.contains(&id.as_str()));
    let mut records = IndexMap::<String, Payload>::from_iter(begun);
    records.sort_by_cached_key(|_, step| step.time("startedAt").map_or(u64::MAX, |at| at.nanos()));
    let (plan, run_status) = (plan(snapshot), snapshot.text("status"));
    let begun = plan.iter().filter(|(id, _)| records.contains_key(*id));
    let reached = begun.map(|(_, planned)| planned.stage).max();
    for id in plan.keys() {
        records.entry(id.clone()).or_default();
    }
    records.sort_by_cached_key(|id, _| plan.get_index_of(id).unwrap_or(usize::MAX));
    Vec::from_iter(records.into_iter().map(|(id, record)| {
        let is_decided = |it: &Planned| Some(it.stage) <= reached || run_status == "success";
        let is_passed_over = plan
            .get(&id)
            .is_some_and(|it| it.is_branch && is_decided(it));
        let status = match &*record.text("status") {
            // Mastra notes a step that a guard stopped as one that failed.
            _ if record.has("tripwire") => "tripwire".to_owned(),
            "" | "skipped" if is_passed_over => "not taken".to_owned(),
            "" if ENDINGS.contains(&&*run_status) => "not run".to_owned(),
            status => status.to_owned(),
        };
        Step { id, record, status }
    }))
}

/// The place of the last step that waits, runs or stopped the run.
pub fn current(steps: &[Step]) -> Option<usize> {
    steps.iter().rposition(|step| step.status().needs_a_look())
}

fn plan(snapshot: &Payload) -> IndexMap<String, Planned> {
    let mut plan = IndexMap::new();
    for (stage, entry) in snapshot.list("serializedStepGraph").into_iter().enumerate() {
        let is_branch = entry.text("type") == "conditional";
        let members = match entry.has("steps") {
            true => entry.list("steps"),
            false => vec![entry],
        };
        for mut member in members {
            // A plain step is wrapped once, and twice within a loop. An agent or a mapping is not.
            for _ in 0..2 {
                if member.has("step") {
                    member = member.object("step");
                }
            }
            if member.has("id") {
                plan.entry(member.text("id"))
                    .or_insert(Planned { stage, is_branch });
            }
        }
    }
    plan
}
