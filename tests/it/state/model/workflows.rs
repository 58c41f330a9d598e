use serde_json::json;

use super::{World, find, matching, merged, query, remove, sorted, text, upsert};

const STATUSES: &[&str] = &["running", "suspended", "success"];

impl World {
    pub(super) async fn workflow_step(&mut self) {
        let key = json!({"workflowName": self.id("flow", 2), "runId": self.id("run", 2)});
        let path = format!(
            "/workflows/{}/runs/{}",
            text(&key["workflowName"]),
            text(&key["runId"])
        );
        let old = find(&self.model.runs, &key);
        match self.rng.u8(..16) {
            0..4 => {
                let snapshot = json!({"status": self.pick(STATUSES), "context": self.payload()});
                let mut body = json!({"snapshot": snapshot, "createdAt": self.time()});
                if self.rng.bool() {
                    body["resourceId"] = self.id("owner", 2);
                }
                let first = old.unwrap_or(merged(
                    &key,
                    &json!({"resourceId": null, "createdAt": body["createdAt"]}),
                ));
                let run = merged(
                    &merged(&first, &body),
                    &json!({"createdAt": first["createdAt"], "status": snapshot["status"]}),
                );
                self.write_record(&format!("PUT {path}"), &body, Some(&run))
                    .await;
                upsert(&mut self.model.runs, &key, run);
            }
            4..7 => {
                let expected = [self.pick(STATUSES), self.pick(STATUSES)];
                let state = json!({"status": self.pick(STATUSES), "result": self.payload()});
                let (line, body) = (
                    format!("PATCH {path}"),
                    json!({"state": state, "expectedStatus": expected}),
                );
                if old
                    .as_ref()
                    .is_some_and(|old| !expected.contains(&old["status"]))
                {
                    return drop(self.write(&line, &body, 409).await);
                }
                let run = old.map(|old| merged(&old, &json!({"snapshot": merged(&old["snapshot"], &state), "status": state["status"]})));
                self.write_record(&line, &body, run.as_ref()).await;
                run.into_iter()
                    .for_each(|run| upsert(&mut self.model.runs, &key, run));
            }
            7 => {
                self.delete(&path).await;
                remove(&mut self.model.runs, &key);
            }
            8..10 => {
                let status = old.as_ref().map(|old| json!({"status": old["status"]}));
                self.expect(&format!("{path}/status"), status).await;
                self.expect(&path, old).await;
                let namesakes = matching(&self.model.runs, &json!({"runId": key["runId"]}));
                let newest = sorted(namesakes, "createdAt", false).pop();
                self.expect(&format!("/workflow-runs/{}", text(&key["runId"])), newest)
                    .await;
            }
            10..12 => {
                let (filter, summary) = (json!({"status": self.pick(STATUSES)}), self.rng.bool());
                let mut runs = sorted(matching(&self.model.runs, &filter), "createdAt", true);
                for run in runs.iter_mut().filter(|_| summary) {
                    run["snapshot"] = filter.clone();
                }
                let path = format!("/workflow-runs?summary={summary}&{}", query(&filter));
                self.expect_page(&path, "runs", runs).await;
            }
            _ => self.definition_step().await,
        }
    }

    async fn definition_step(&mut self) {
        let key = json!({"id": self.id("definition", 3)});
        let path = format!("/workflow-definitions/{}", text(&key["id"]));
        let old = find(&self.model.definitions, &key);
        self.expect(&path, old.clone()).await;
        let mut body = json!({"metadata": self.payload()});
        match self.rng.u8(..6) {
            0 => {
                self.delete(&path).await;
                return remove(&mut self.model.definitions, &key);
            }
            1 => body["status"] = json!("archived"),
            _ => {
                body = merged(
                    &body,
                    &json!({"inputSchema": {}, "outputSchema": {}, "graph": [self.payload()]}),
                )
            }
        }
        if old.is_none() && body["graph"].is_null() {
            return drop(self.write(&format!("PUT {path}"), &body, 400).await);
        }
        let new = merged(&key, &json!({"status": "active", "source": "storage"}));
        let definition = merged(&old.unwrap_or(new), &body);
        self.write_record(&format!("PUT {path}"), &body, Some(&definition))
            .await;
        upsert(&mut self.model.definitions, &key, definition);
        let active = matching(&self.model.definitions, &json!({"status": "active"}));
        self.expect_page(
            "/workflow-definitions?status=active&",
            "definitions",
            active,
        )
        .await;
    }
}
