//! The workflow behind the agent's refund tool: its spans, and its run as Mastra would save it.

use opentelemetry_proto::tonic::trace::v1::span::SpanKind::{Client, Consumer, Internal};
use serde_json::{Map, Value, json};

use super::names::SERVICE;
use super::recorder::Recorder;
use super::records::Records;
use super::shop;

const WORKFLOW: &str = "refund";
const STEPS: [&str; 4] = ["check-order", "approve", "pay-back", "notify"];
const FAILURE: &str = "the card has expired";

/// Unless the refund was paid, gives what the tool answers and what the agent then says.
pub fn run(
    trace: &mut Recorder,
    records: &mut Records,
    conversation: u64,
) -> Option<[&'static str; 2]> {
    let (status, begun, instead) = match conversation % 5 {
        2 => (
            "failed",
            3,
            Some([
                r#"{"error":"the card has expired"}"#,
                "Your card has expired. Could you give me another?",
            ]),
        ),
        3 => (
            "suspended",
            2,
            Some([
                r#"{"waitingFor":"approval"}"#,
                "A colleague must approve that. We will write to you today.",
            ]),
        ),
        _ => ("success", 4, None),
    };
    let input = json!({"order": 7000 + conversation, "amount": 3.5, "currency": "EUR"});
    let outputs = [
        json!({"eligible": true, "item": "gift wrap"}),
        json!({"approvedBy": "rule: under 20 EUR"}),
        json!({"refunded": 3.5, "to": "card"}),
        json!({"sent": "email"}),
    ];
    let about = json!({"gen_ai.operation.name": "invoke_workflow"});
    trace.start(
        SERVICE,
        Internal,
        &format!("invoke_workflow {WORKFLOW}"),
        about,
    );
    let mut context = Map::from_iter([("input".to_owned(), input.clone())]);
    let (start, mut payload) = (trace.now_millis(), &input);
    for (place, (id, output)) in STEPS.iter().zip(&outputs).take(begun).enumerate() {
        let status = if place + 1 == begun {
            status
        } else {
            "success"
        };
        let mut step =
            json!({"status": status, "payload": payload, "startedAt": trace.now_millis()});
        take_step(trace, id, status == "failed");
        let (ended, outcome, value) = match status {
            "failed" => ("endedAt", "error", json!({"message": FAILURE})),
            "suspended" => (
                "suspendedAt",
                "suspendPayload",
                json!({"reason": "a third refund this month"}),
            ),
            _ => ("endedAt", "output", output.clone()),
        };
        (step[ended], step[outcome]) = (trace.now_millis().into(), value);
        context.insert((*id).to_owned(), step);
        payload = output;
    }
    trace.end(json!({}));

    let (run_id, end) = (
        format!("refund-{:.8}", trace.trace_id.to_string()),
        trace.now_millis(),
    );
    let snapshot = json!({
        "runId": run_id,
        "status": status,
        "context": context,
        "serializedStepGraph": STEPS.map(|id| json!({"type": "step", "step": {"id": id}})),
        "result": if status == "success" { &outputs[2] } else { &Value::Null },
        "tracingContext": {"traceId": trace.trace_id},
        "timestamp": end,
    });
    let user = shop::customer(conversation);
    records.put(
        format!("/workflows/{WORKFLOW}/runs/{run_id}"),
        json!({"snapshot": snapshot, "resourceId": user, "createdAt": start, "updatedAt": end}),
    );
    instead
}

fn take_step(trace: &mut Recorder, id: &str, fails: bool) {
    trace.start(SERVICE, Internal, &format!("step {id}"), json!({}));
    trace.work(30.0);
    let outcome = match id {
        "check-order" => shop::find_order(trace, SERVICE),
        "pay-back" => shop::call(trace, (SERVICE, "checkout"), "Refund", |trace| {
            if fails {
                return Err(FAILURE);
            }
            shop::call(trace, ("checkout", "payment"), "Refund", |trace| {
                let provider = json!({"server.address": "payments.example"});
                trace.step("payment", Client, "POST /v1/refunds", 420.0, provider);
                Ok(())
            })
        }),
        "notify" => shop::call(trace, (SERVICE, "checkout"), "Notify", |trace| {
            trace.step("email", Consumer, "process refunds", 90.0, json!({}));
            Ok(())
        }),
        _ => Ok(()),
    };
    if let Err(message) = outcome {
        trace.fail("RefundError", message);
    }
    trace.end(json!({}));
}
