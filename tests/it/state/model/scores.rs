use serde_json::{Value, json};

use super::{World, find, matching, merged, query, remove, sorted, text, upsert};

impl World {
    /// Some of the members of `record`, to filter by.
    fn some_of(&mut self, record: &Value) -> Value {
        let mut filter = record.clone();
        filter
            .as_object_mut()
            .unwrap()
            .retain(|_, _| self.rng.u8(..3) == 0);
        filter
    }

    pub(super) async fn score_step(&mut self) {
        let key = json!({"id": self.id("score", 12)});
        let path = format!("/scores/{}", text(&key["id"]));
        let old = find(&self.model.scores, &key);
        let labels = json!({
            "scorerId": self.id("scorer", 2), "runId": self.id("run", 2), "entityId": self.id("agent", 2),
            "traceId": self.id("trace", 2), "spanId": self.id("span", 2),
        });
        match self.rng.u8(..12) {
            0..5 => {
                let number = f64::from(self.rng.u8(..8)) / 4.0;
                let rest = json!({"score": number, "output": self.payload(), "analyzePrompt": "Why?", "createdAt": self.time()});
                let body = merged(&merged(&key, &labels), &rest);
                let first = old.as_ref().unwrap_or(&body);
                let score = merged(&body, &json!({"createdAt": first["createdAt"]}));
                self.write_record("POST /scores", &body, Some(&score)).await;
                upsert(&mut self.model.scores, &key, score);
            }
            5 => {
                self.expect(&path, old).await;
                self.delete(&path).await;
                remove(&mut self.model.scores, &key);
            }
            6..8 => {
                let filter = self.some_of(&labels);
                let scores = sorted(matching(&self.model.scores, &filter), "createdAt", true);
                self.expect_page(&format!("/scores?{}", query(&filter)), "scores", scores)
                    .await;
            }
            8 => {
                let filter = json!({"scorerId": labels["scorerId"]});
                let scores = matching(&self.model.scores, &filter);
                let sum: f64 = scores
                    .iter()
                    .map(|score| score["score"].as_f64().unwrap())
                    .sum();
                let point = json!({"count": scores.len(), "average": sum / scores.len() as f64});
                let averages = Vec::from_iter((!scores.is_empty()).then_some(point));
                let path = format!("/score-averages?{}", query(&filter));
                self.expect(&path, Some(json!({"averages": averages})))
                    .await;
            }
            _ => self.eval_step().await,
        }
    }

    async fn eval_step(&mut self) {
        let labels = json!({
            "agentName": self.id("agent", 2), "metricName": self.id("metric", 2),
            "runId": self.id("run", 2), "globalRunId": self.id("suite", 2),
        });
        let rest = json!({
            "input": "Q", "output": "A", "instructions": "", "result": self.payload(),
            "testInfo": {"file": "a.test.ts"}, "createdAt": self.time(),
        });
        let eval = merged(&labels, &rest);
        let saved = self.write_record("POST /evals", &eval, Some(&eval)).await;
        self.model
            .evals
            .push(merged(&eval, &json!({"id": saved["id"]})));
        let filter = self.some_of(&labels);
        let evals = sorted(matching(&self.model.evals, &filter), "createdAt", true);
        self.expect_page(&format!("/evals?{}", query(&filter)), "evals", evals)
            .await;
    }
}
