use std::cmp::Reverse;

use serde_json::{Value, json};

use super::{World, assert_fits, find, fits, matching, merged, remove, text, upsert};

impl World {
    pub(super) async fn dataset_step(&mut self) {
        let key = json!({"id": self.id("dataset", 2)});
        let path = format!("/datasets/{}", text(&key["id"]));
        let old = find(&self.model.datasets, &key);
        self.expect(&path, old.clone()).await;
        let body = merged(
            &key,
            &json!({"name": self.id("name", 9), "metadata": self.payload()}),
        );
        let Some(dataset) = old else {
            let dataset = merged(&body, &json!({"version": 0}));
            self.write_record("POST /datasets", &body, Some(&dataset))
                .await;
            return self.model.datasets.push(dataset);
        };
        let of_dataset = json!({"datasetId": key["id"]});
        let rows = matching(&self.model.items, &of_dataset);
        match (self.rng.u8(..30), self.rng.choice(rows)) {
            (0, _) => {
                self.delete(&path).await;
                remove(&mut self.model.datasets, &key);
                remove(&mut self.model.items, &of_dataset);
                for experiment in self
                    .model
                    .experiments
                    .iter_mut()
                    .filter(|e| fits(e, &of_dataset))
                {
                    *experiment = merged(
                        experiment,
                        &json!({"datasetId": null, "datasetVersion": null}),
                    );
                }
            }
            (1, _) => drop(
                self.write_record("POST /datasets", &body, Some(&dataset))
                    .await,
            ),
            (2, _) => {
                let dataset = merged(&dataset, &body);
                self.write_record(&format!("PATCH {path}"), &body, Some(&dataset))
                    .await;
                upsert(&mut self.model.datasets, &key, dataset);
            }
            (3..10, _) | (_, None) => self.add_items(&path, &dataset).await,
            (10..18, Some(row)) => self.change_item(&path, &dataset, &row["id"]).await,
            (18..21, Some(row)) => self.purge_item(&path, &row).await,
            (_, Some(row)) => self.read_items(&path, &dataset, &row["id"]).await,
        }
    }

    fn next_version(&mut self, dataset: &Value) -> u64 {
        let version = dataset["version"].as_u64().unwrap() + 1;
        let key = json!({"id": dataset["id"]});
        upsert(
            &mut self.model.datasets,
            &key,
            merged(dataset, &json!({"version": version})),
        );
        version
    }

    async fn add_items(&mut self, path: &str, dataset: &Value) {
        let external_id = self.id("external", 5);
        let repeatable =
            json!({"externalId": external_id, "input": self.pick(&["Q", "Q", "Q", "Other"])});
        let mut batch = vec![repeatable.clone(), repeatable];
        if self.rng.bool() {
            batch.push(json!({"input": self.payload()}));
        }
        let (line, body) = (format!("POST {path}/items"), json!({"items": batch}));
        let known = matching(
            &self.model.items,
            &json!({"datasetId": dataset["id"], "externalId": external_id}),
        );
        if let (Some(first), Some(last)) = (known.first(), known.last())
            && (first["input"] != batch[0]["input"] || last["isDeleted"] == true)
        {
            return drop(self.write(&line, &body, 409).await);
        }
        let reply = self.write(&line, &body, 200).await["items"].take();
        assert_eq!(reply[0], reply[1]);
        known
            .last()
            .inspect(|current| assert_fits(&line, &reply[0], current));
        let new = (if known.is_empty() { 1 } else { 2 })..batch.len();
        if new.is_empty() {
            return;
        }
        let place = json!({"datasetId": dataset["id"], "datasetVersion": self.next_version(dataset), "validTo": null, "isDeleted": false});
        for index in new {
            let made = json!({"id": reply[index]["id"], "createdAt": reply[index]["createdAt"]});
            let item = merged(&merged(&batch[index], &place), &made);
            assert_fits(&line, &reply[index], &item);
            self.model.items.push(item);
        }
    }

    async fn change_item(&mut self, path: &str, dataset: &Value, id: &Value) {
        let path = format!("{path}/items/{}", text(id));
        let current = json!({"id": id, "validTo": null, "isDeleted": false});
        let old = find(&self.model.items, &current);
        let mut change = json!({"input": self.payload()});
        if self.rng.u8(..3) == 0 {
            self.delete(&path).await;
            change = json!({"isDeleted": true});
        } else if old.is_some() && find(&self.model.purges, &json!({"itemId": id})).is_some() {
            return drop(self.write(&format!("PATCH {path}"), &change, 409).await);
        } else {
            self.write_record(
                &format!("PATCH {path}"),
                &change,
                old.as_ref().map(|_| &change),
            )
            .await;
        }
        let Some(old) = old else { return };
        let version = self.next_version(dataset);
        upsert(
            &mut self.model.items,
            &current,
            merged(&old, &json!({"validTo": version})),
        );
        self.model.items.push(merged(
            &merged(&old, &change),
            &json!({"datasetVersion": version}),
        ));
    }

    async fn purge_item(&mut self, path: &str, item: &Value) {
        let line = format!("POST {path}/items/{}/purge", text(&item["id"]));
        let key = json!({"itemId": item["id"], "datasetId": item["datasetId"]});
        let reply = self.write_record(&line, &Value::Null, Some(&key)).await;
        let blank =
            json!({"input": null, "metadata": {"__purged": true, "purgedAt": reply["purgedAt"]}});
        upsert(&mut self.model.purges, &key, merged(&key, &blank));
        for row in self
            .model
            .items
            .iter_mut()
            .filter(|row| row["id"] == item["id"])
        {
            *row = merged(row, &blank);
        }
        self.model.results = self
            .model
            .results
            .iter()
            .map(|result| self.after_purges(result))
            .collect();
    }

    async fn read_items(&mut self, path: &str, dataset: &Value, id: &Value) {
        let latest = dataset["version"].as_u64().unwrap();
        let version = self.rng.u64(..=latest);
        let mut items = matching(
            &self.model.items,
            &json!({"datasetId": dataset["id"], "isDeleted": false}),
        );
        items.retain(|item| {
            let since = item["datasetVersion"].as_u64().unwrap();
            (since..item["validTo"].as_u64().unwrap_or(u64::MAX)).contains(&version)
        });
        items.sort_by_key(|item| {
            (
                Reverse(item["createdAt"].to_string()),
                item["id"].to_string(),
            )
        });
        let item = find(&items, &json!({"id": id}));
        self.expect(
            &format!("/dataset-items/{}?version={version}", text(id)),
            item,
        )
        .await;
        self.expect_page(&format!("{path}/items?version={version}&"), "items", items)
            .await;
        let mut history = matching(&self.model.items, &json!({"id": id}));
        history.reverse();
        self.expect(
            &format!("/dataset-items/{}/history", text(id)),
            Some(json!({"items": history})),
        )
        .await;
        let versions = (1..=latest)
            .rev()
            .map(|version| json!({"version": version}))
            .collect();
        self.expect_page(&format!("{path}/versions?"), "versions", versions)
            .await;
    }
}
