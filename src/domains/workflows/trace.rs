//! From a run to its trace.

use super::records::Run;
use crate::signals::spans::SpanReader;
use crate::signals::spans::query::{Column, Filter, Owner, Predicate, ReadError, Test, TimeRange};
use crate::state::{Object, Time, json};
use crate::support::work::sized_work;

/// Both of Mastra's exporters give a span its run's id in this attribute.
const RUN_ID: &str = "mastra.metadata.runId";
/// An agent's span starts long before its run is first saved, and clocks differ.
const SLACK_MILLIS: i64 = 24 * 3_600_000;

fn nanos(time: Time, shift_millis: i64) -> u64 {
    u64::try_from(time.0 + shift_millis).map_or(0, |millis| millis * 1_000_000)
}

impl Run {
    /// Mastra notes it only in the snapshot of a suspended run.
    pub fn noted_trace_id(&self) -> Option<String> {
        let snapshot = self.snapshot.as_deref()?;
        let snapshot = sized_work(snapshot.len(), || Object::or_empty(Some(snapshot)));
        json::string(Object::or_empty(snapshot.get("tracingContext")).get("traceId")?)
    }

    /// The noted one, or else that of the newest trace with a span of this run.
    pub async fn trace_id(&self, spans: &SpanReader) -> Result<Option<String>, ReadError> {
        if let Some(noted) = self.noted_trace_id() {
            return Ok(Some(noted));
        }
        // Two workflows can have runs of one id. An agent's run has no span of its workflow.
        let workflow = &self.workflow_name;
        let names = [
            format!("workflow run: '{workflow}'"),
            format!("workflow run: '{workflow}' (resumed)"),
            format!("invoke_workflow {workflow}"),
        ];
        let is_top = Predicate::any([
            Column::Name.one_of(names.iter().map(String::as_str)),
            Column::Operation.equals("invoke_agent"),
        ]);
        let of_run = Predicate::Attribute(Owner::Span, RUN_ID.into(), Test::equals(&self.run_id));
        let filter = Filter::during(TimeRange {
            from: Some(nanos(self.created_at, -SLACK_MILLIS)),
            to: Some(nanos(self.updated_at, SLACK_MILLIS)),
        });
        let found = spans
            .search(&filter.and(of_run.and(is_top)), 1, None)
            .await?;
        Ok(found.traces.first().map(|it| it.trace_id.to_string()))
    }
}
