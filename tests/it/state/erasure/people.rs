//! Two people with the same kinds of data, which share requests, tables and text.

use serde_json::{Value, json};

use crate::harness::Server;
use crate::harness::logs::{LogExport, in_span, logs_of, record};
use crate::harness::metrics::{gauge, metrics_of, point};
use crate::harness::otlp::{Any, Export, START, Span, attribute, export, span, text, trace_id};
use crate::state::client::{Reply, message, messages};

/// Every id and text of theirs has their marker.
pub struct Person {
    /// Random, so that compression leaves it as it is.
    pub marker: &'static str,
    /// Their traces have this number and the next ones.
    pub trace: u128,
}

pub const ADA: Person = Person {
    marker: "q7Zk2xWv9LmP4tYb",
    trace: 0x10,
};
pub const BOB: Person = Person {
    marker: "H3nRc8JsU5gDf6Ea",
    trace: 0x20,
};

/// Long enough to be stored as shared text.
pub fn prompt() -> String {
    let mut rng = fastrand::Rng::with_seed(2);
    (0..6000).map(|_| rng.alphanumeric()).collect()
}

impl Person {
    pub fn user(&self) -> String {
        format!("user-{}", self.marker)
    }

    pub fn thread(&self) -> String {
        format!("thread-{}", self.marker)
    }

    /// A turn, one that names only the thread, and a scorer's trace about the first.
    pub fn spans(&self) -> [Span; 4] {
        let (marker, first) = (self.marker, self.trace);
        let with = |span: Span, attributes| Span {
            name: format!("about {marker}"),
            attributes,
            ..span
        };
        let call = vec![
            text("gen_ai.operation.name", "chat"),
            attribute("gen_ai.usage.input_tokens", Any::IntValue(7)),
            text("gen_ai.input.messages", format!("{}{marker}", prompt())),
        ];
        let target = text("mastra.metadata.targetTraceId", trace_id(first));
        [
            with(span(first, 1), vec![text("user.id", self.user())]),
            with(
                Span {
                    parent_span_id: 1u64.to_be_bytes().into(),
                    ..span(first, 2)
                },
                call,
            ),
            with(span(first + 1, 1), vec![text("session.id", self.thread())]),
            with(span(first + 2, 1), vec![target]),
        ]
    }

    pub async fn save_thread(&self, server: &Server) {
        let thread = json!({"resourceId": self.user(), "title": self.marker});
        let put = server.call(&format!("PUT /threads/{}", self.thread()), &thread);
        Reply::of(put.header("idempotency-key", self.trace.to_string()))
            .await
            .ok();
    }

    /// Mastra's own logs, metrics, score events and feedback, of the first trace.
    pub async fn save_events(&self, server: &Server) {
        let (marker, id) = (self.marker, self.trace.to_string());
        for (kind, mut event) in [
            (
                "logs",
                json!({"logId": id, "level": "info", "message": marker}),
            ),
            (
                "metrics",
                json!({"metricId": id, "name": "m", "value": 1, "labels": {"of": marker}}),
            ),
            (
                "scores",
                json!({"scoreId": id, "scorerId": "s", "score": 1, "reason": marker}),
            ),
            (
                "feedback",
                json!({"feedbackId": id, "feedbackType": "t", "feedbackSource": "user", "value": marker}),
            ),
        ] {
            event["traceId"] = trace_id(self.trace).into();
            event["timestamp"] = (START / 1_000_000).into();
            server
                .done(
                    &format!("POST /mastra/events/{kind}"),
                    json!({"events": [event]}),
                )
                .await;
        }
    }

    async fn save_state(&self, server: &Server) {
        let (marker, user, thread, id) = (self.marker, self.user(), self.thread(), self.trace);
        let owned = json!({"resource_id": user, "thread_id": thread});
        let in_thread =
            json!({"input": {"messageListState": {"memoryInfo": {"threadId": thread}}}});
        let said = |name| message(&format!("{name}-{id}"), &thread, marker);
        for (line, body) in [
            (
                "POST /messages".into(),
                messages([said("kept"), said("deleted")]),
            ),
            (
                format!("PUT /resources/{user}"),
                json!({"workingMemory": marker}),
            ),
            (
                "POST /observational-memory".into(),
                json!({"resourceId": user, "scope": "resource", "activeObservations": marker}),
            ),
            ("PUT /vector-indexes/i".into(), json!({"dimension": 2})),
            (
                "POST /vector-indexes/i/vectors".into(),
                json!({"vectors": [{"id": id.to_string(), "embedding": [1, 0], "metadata": owned}]}),
            ),
            (
                format!("PUT /workflows/w/runs/large-{id}"),
                json!({"snapshot": {"context": in_thread, "result": marker.repeat(70_000)}}),
            ),
            (
                format!("PUT /workflows/w/runs/own-{id}"),
                json!({"resourceId": user, "snapshot": {}}),
            ),
            // Nothing says whose this one was.
            (
                format!("PUT /workflows/w/runs/ended-{id}"),
                json!({"snapshot": {"result": marker}}),
            ),
            (
                format!("PUT /scores/{id}"),
                json!({"scorerId": "s", "runId": "r", "score": 1, "traceId": trace_id(id), "input": marker}),
            ),
            (
                format!("PUT /collections/threadStates/{thread}"),
                json!({"data": {"threadId": thread}}),
            ),
            (
                format!("PUT /collections/notifications/{id}"),
                json!({"data": {"resourceId": user}}),
            ),
        ] {
            server.done(&line, body).await;
        }
        // So that the deletions below are in other parts.
        server.read("/workflow-runs?summary=true").await;
        for path in [
            format!("messages/deleted-{id}"),
            format!("workflows/w/runs/ended-{id}"),
        ] {
            server.done(&format!("DELETE /{path}"), Value::Null).await;
        }
    }
}

pub fn spans_of_both() -> Export {
    export([ADA, BOB].iter().flat_map(Person::spans))
}

pub fn traced_logs_of_both() -> LogExport {
    let traced = |it: &Person| in_span(it.trace, 1, record(1, it.marker));
    logs_of("shop", [ADA, BOB].iter().map(traced))
}

/// Beside what [`Person::save_thread`] saves.
pub async fn save_both(server: &Server) {
    server.send(&spans_of_both()).await;
    server.send_logs(&traced_logs_of_both()).await;
    for person in [ADA, BOB] {
        let (mut untraced, mut counted) = (record(2, person.marker), point(1, 2, 1));
        untraced.attributes = vec![text("user.id", person.user())];
        counted.attributes = untraced.attributes.clone();
        server.send_logs(&logs_of("shop", [untraced])).await;
        server
            .send_metrics(&metrics_of("shop", [gauge("g", [counted])]))
            .await;
        person.save_events(server).await;
        person.save_state(server).await;
    }
}
