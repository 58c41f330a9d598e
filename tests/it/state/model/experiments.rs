use serde_json::{Value, json};

use super::{World, find, matching, merged, remove, sorted, text, upsert};

impl World {
    /// `result` as it must be, given the items that were purged.
    pub(super) fn after_purges(&self, result: &Value) -> Value {
        let experiment = find(
            &self.model.experiments,
            &json!({"id": result["experimentId"]}),
        )
        .unwrap();
        let key = json!({"itemId": result["itemId"], "datasetId": experiment["datasetId"]});
        match find(&self.model.purges, &key) {
            Some(purge) => merged(
                result,
                &json!({"output": null, "tags": null, "comment": null, "metadata": purge["metadata"]}),
            ),
            None => result.clone(),
        }
    }

    pub(super) async fn experiment_step(&mut self) {
        let key = json!({"id": self.id("experiment", 3)});
        let path = format!("/experiments/{}", text(&key["id"]));
        let old = find(&self.model.experiments, &key);
        self.expect(&path, old.clone()).await;
        let Some(experiment) = old else {
            let body = merged(
                &key,
                &json!({"datasetId": self.id("dataset", 2), "datasetVersion": 1, "totalItems": 4}),
            );
            let experiment = merged(&body, &json!({"status": "pending", "failedCount": 0}));
            self.write_record("POST /experiments", &body, Some(&experiment))
                .await;
            return self.model.experiments.push(experiment);
        };
        let of_experiment = json!({"experimentId": key["id"]});
        let results = matching(&self.model.results, &of_experiment);
        match (self.rng.u8(..24), self.rng.choice(results.clone())) {
            (0, _) => {
                self.delete(&path).await;
                remove(&mut self.model.experiments, &key);
                remove(&mut self.model.results, &of_experiment);
            }
            (1, _) => {
                self.delete(&format!("{path}/results")).await;
                remove(&mut self.model.results, &of_experiment);
            }
            (2..4, _) => {
                let patch = json!({"status": self.pick(&["running", "failed"]), "failedCount": self.rng.u8(..)});
                let experiment = merged(&experiment, &patch);
                self.write_record(&format!("PATCH {path}"), &patch, Some(&experiment))
                    .await;
                upsert(&mut self.model.experiments, &key, experiment);
            }
            (4..14, _) | (_, None) => self.save_result(&path, &of_experiment).await,
            (14..18, Some(old)) => {
                let patch = json!({"status": self.pick(&["needs-review", "reviewed"]), "comment": self.id("note", 9)});
                let result = self.after_purges(&merged(&old, &patch));
                let line = format!("PATCH /experiment-results/{}", text(&old["id"]));
                self.write_record(&line, &patch, Some(&result)).await;
                upsert(&mut self.model.results, &json!({"id": old["id"]}), result);
            }
            (_, Some(result)) => {
                self.expect(
                    &format!("/experiment-results/{}", text(&result["id"])),
                    Some(result),
                )
                .await;
                let count = |status| matching(&results, &json!({"status": status})).len();
                let counts = json!([{"total": results.len(), "needsReview": count("needs-review"), "reviewed": count("reviewed")}]);
                let summary = format!("/review-summary?experimentId={}", text(&key["id"]));
                self.expect(&summary, Some(json!({"counts": counts}))).await;
                let mut tagged = sorted(results, "startedAt", false);
                tagged.retain(|result| {
                    result["tags"]
                        .as_array()
                        .is_some_and(|tags| tags.contains(&json!("slow")))
                });
                self.expect_page(
                    &format!("{path}/results?tag=all&tag=slow&"),
                    "results",
                    tagged,
                )
                .await;
            }
        }
    }

    async fn save_result(&mut self, path: &str, of_experiment: &Value) {
        let item = self.rng.choice(self.model.items.iter().take(8));
        let item = item.map_or(json!("no item"), |item| item["id"].clone());
        let key = merged(
            of_experiment,
            &json!({"itemId": item, "attempt": self.rng.u8(..2)}),
        );
        let rest = json!({"output": self.payload(), "metadata": null, "status": null, "startedAt": self.time(), "tags": ["all", self.pick(&["slow", "fast"])]});
        let (body, old) = (merged(&key, &rest), find(&self.model.results, &key));
        let method = if self.rng.bool() { "PUT" } else { "POST" };
        let line = format!("{method} {path}/results");
        if method == "POST" && old.is_some() {
            return drop(self.write(&line, &body, 409).await);
        }
        let result = self.after_purges(&merged(&old.unwrap_or_default(), &body));
        let reply = self.write_record(&line, &body, Some(&result)).await;
        let made = json!({"id": reply["id"], "createdAt": reply["createdAt"]});
        upsert(&mut self.model.results, &key, merged(&result, &made));
    }
}
