//! Two experiments on the same questions: the agent's instructions before and after a change.

use reqwest::Method;
use serde_json::json;

use super::names::AGENT;
use super::records::Records;

const DATASET: &str = "support-questions";
const SCORERS: [&str; 2] = ["correctness", "brevity"];
const VERSIONS: [(&str, &str); 2] = [
    ("Short instructions", "Answers from what the model knows."),
    ("Policies first", "Looks the policy up before it answers."),
];

/// A question, the right answer, and each version's answer with its scores.
type Item = (&'static str, &'static str, [(&'static str, [f64; 2]); 2]);

#[rustfmt::skip]
const ITEMS: [Item; 4] = [
    ("How long do I have to return something?", "30 days", [
        ("You have two weeks.", [0.0, 1.0]),
        ("You have 30 days, as long as it is in its original box.", [1.0, 0.8]),
    ]),
    ("Do you ship to Norway?", "Yes, in 5 to 7 days", [
        ("Yes, we do.", [0.6, 1.0]),
        ("Yes. It takes 5 to 7 days.", [1.0, 1.0]),
    ]),
    ("Can I pay by invoice?", "Only businesses can", [
        ("Only if you order as a business.", [1.0, 1.0]),
        ("Our policy lists cards, bank transfers and invoices, and invoices are for businesses.", [0.9, 0.5]),
    ]),
    ("Is gift wrap free?", "No, it is 3.50 EUR", [
        ("I believe that it is free, but you may want to check at the checkout.", [0.0, 0.6]),
        ("No, it costs 3.50 EUR.", [1.0, 1.0]),
    ]),
];

/// `run` keeps these apart from those of an earlier demo.
pub fn add(records: &mut Records, run: &str) {
    for (version, (name, description)) in VERSIONS.iter().enumerate() {
        let id = format!("demo-{run}-{}", version + 1);
        let experiment = json!({
            "name": name, "description": description, "datasetId": DATASET,
            "targetType": "agent", "targetId": AGENT, "scorerIds": SCORERS,
            "status": "completed", "totalItems": ITEMS.len(), "succeededCount": ITEMS.len(),
        });
        records.add(
            version,
            Method::PUT,
            format!("/experiments/{id}"),
            experiment,
        );
        for (number, (question, truth, answers)) in ITEMS.iter().enumerate() {
            let (item, (answer, scores)) = (format!("question-{}", number + 1), answers[version]);
            records.add(2, Method::POST,
                format!("/experiments/{id}/results"),
                json!({"itemId": item, "input": question, "groundTruth": truth, "output": {"text": answer}}),
            );
            for (scorer, score) in SCORERS.iter().zip(scores) {
                records.put(
                    format!("/scores/{id}-{item}-{scorer}"),
                    json!({"scorerId": scorer, "score": score, "runId": id, "entityId": item, "source": "TEST"}),
                );
            }
        }
    }
}
