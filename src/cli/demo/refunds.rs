//! Runs of the workflow that pays a refund, as Mastra would save them.

use serde_json::{Map, Value, json};

use super::records::Records;
use super::shop;
use crate::domains::spans::TraceId;

const WORKFLOW: &str = "refund";
const STEPS: [&str; 4] = ["check-order", "approve", "pay-back", "notify"];

/// `start` is in Unix milliseconds.
pub fn run(records: &mut Records, conversation: u64, trace_id: TraceId, start: u64) {
    let (status, begun) = match conversation % 5 {
        3 => ("failed", 3),
        4 => ("suspended", 2),
        _ => ("success", 4),
    };
    let input = json!({"order": 7000 + conversation, "amount": 3.5, "currency": "EUR"});
    let outputs = [
        json!({"eligible": true, "item": "gift wrap"}),
        json!({"approvedBy": "rule: under 20 EUR"}),
        json!({"refunded": 3.5, "to": "card"}),
        json!({"sent": "email"}),
    ];
    let mut context = Map::from_iter([("input".to_owned(), input.clone())]);
    let (mut now, mut payload) = (start, &input);
    for (place, (id, output)) in STEPS.iter().zip(&outputs).take(begun).enumerate() {
        let status = if place + 1 == begun {
            status
        } else {
            "success"
        };
        let end = now + fastrand::u64(20..400);
        let (outcome, value, ended) = match status {
            "failed" => (
                "error",
                json!({"message": "the payment provider timed out"}),
                "endedAt",
            ),
            "suspended" => (
                "suspendPayload",
                json!({"reason": "a third refund this month"}),
                "suspendedAt",
            ),
            _ => ("output", output.clone(), "endedAt"),
        };
        let step = json!({"status": status, "payload": payload, "startedAt": now, ended: end, outcome: value});
        context.insert((*id).to_owned(), step);
        (now, payload) = (end, output);
    }
    let run_id = format!("refund-{}", &trace_id.to_string()[..8]);
    let snapshot = json!({
        "runId": run_id,
        "status": status,
        "context": context,
        "serializedStepGraph": STEPS.map(|id| json!({"type": "step", "step": {"id": id}})),
        "result": if status == "success" { &outputs[2] } else { &Value::Null },
        "tracingContext": {"traceId": trace_id},
        "timestamp": now,
    });
    let user = shop::customer(conversation);
    records.put(
        format!("/workflows/{WORKFLOW}/runs/{run_id}"),
        json!({"snapshot": snapshot, "resourceId": user, "createdAt": start, "updatedAt": now}),
    );
}
