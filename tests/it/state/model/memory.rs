use serde_json::{Value, json};

use super::{World, assert_fits, find, fits, matching, merged, remove, sorted, text, upsert};
use crate::state::client::encoded;

/// Enough that a thread outgrows what the server keeps of it in memory.
const MESSAGE_IDS: usize = 600;

fn has_all(metadata: &Value, filter: &Value) -> bool {
    filter
        .as_object()
        .unwrap()
        .iter()
        .all(|(key, value)| metadata.get(key) == Some(value))
}

impl World {
    pub(super) async fn memory_step(&mut self) {
        let id = self.id("thread", 3);
        let (key, path) = (json!({"id": id}), format!("/threads/{}", text(&id)));
        let old = find(&self.model.threads, &key);
        match self.rng.u8(..40) {
            0..3 => {
                let (owner, metadata) = (self.pick(&["r0", "r1"]), self.payload());
                let thread = json!({"id": id, "resourceId": owner, "title": self.id("title", 9), "metadata": metadata, "createdAt": self.time()});
                self.write_record(&format!("PUT {path}"), &thread, Some(&thread))
                    .await;
                upsert(&mut self.model.threads, &key, thread);
            }
            3..5 => {
                let patch = json!({"metadata": self.payload(), "removeMetadata": ["c"]});
                let thread = old.map(|old| {
                    let mut metadata = merged(&old["metadata"], &patch["metadata"]);
                    metadata.as_object_mut().unwrap().shift_remove("c");
                    merged(&old, &json!({"metadata": metadata}))
                });
                self.write_record(&format!("PATCH {path}"), &patch, thread.as_ref())
                    .await;
                thread
                    .into_iter()
                    .for_each(|thread| upsert(&mut self.model.threads, &key, thread));
            }
            5 => {
                self.delete(&path).await;
                remove(&mut self.model.threads, &key);
                remove(&mut self.model.messages, &json!({"threadId": id}));
            }
            6 => self.expect(&path, old).await,
            7 => {
                let filter = self.payload();
                let mut threads = sorted(self.model.threads.clone(), "createdAt", true);
                threads.retain(|thread| has_all(&thread["metadata"], &filter));
                let path = format!("/threads?metadata={}&", encoded(&filter.to_string()));
                self.expect_page(&path, "threads", threads).await;
            }
            8..10 => self.copy_thread(&path, old).await,
            10..17 => self.save_messages(&id).await,
            17..20 => self.patch_messages().await,
            20..22 => {
                let ids = Vec::from_iter((0..30).map(|_| self.id("message", MESSAGE_IDS)));
                self.write("DELETE /messages", &json!({"id": ids}), 204)
                    .await;
                self.model
                    .messages
                    .retain(|message| !ids.contains(&message["id"]));
            }
            22 => {
                let id = self.id("message", MESSAGE_IDS);
                let message = find(&self.model.messages, &json!({"id": id}));
                self.expect(&format!("/messages/{}", text(&id)), message)
                    .await;
            }
            23..27 => self.resource_step().await,
            _ => self.list_messages(&id).await,
        }
    }

    async fn resource_step(&mut self) {
        let id = self.id("resource", 2);
        let (key, path) = (json!({"id": id}), format!("/resources/{}", text(&id)));
        let old = find(&self.model.resources, &key);
        self.expect(&path, old.clone()).await;
        if self.rng.u8(..5) == 0 {
            self.delete(&path).await;
            return remove(&mut self.model.resources, &key);
        }
        let body = json!({"id": id, "workingMemory": self.pick(&["{}", "# Notes"]), "metadata": self.payload()});
        let (mut resource, mut method) = (body.clone(), "PUT");
        if self.rng.bool() {
            resource["metadata"] = merged(&old.unwrap_or_default()["metadata"], &body["metadata"]);
            method = "PATCH";
        }
        self.write_record(&format!("{method} {path}"), &body, Some(&resource))
            .await;
        upsert(&mut self.model.resources, &key, resource);
    }

    async fn save_messages(&mut self, thread: &Value) {
        let mut batch = Vec::new();
        let count = if self.rng.bool() {
            self.rng.usize(1..4)
        } else {
            120
        };
        for _ in 0..count {
            let thread = if self.rng.u8(..8) == 0 {
                self.id("thread", 3)
            } else {
                thread.clone()
            };
            batch.push(json!({
                "id": self.id("message", MESSAGE_IDS), "threadId": thread, "role": "user",
                "resourceId": self.pick(&["r0", "r0", "r1"]), "createdAt": self.time(),
                "content": {"n": self.rng.u16(..), "metadata": self.payload()},
            }));
        }
        self.write("POST /messages", &json!({"messages": batch}), 200)
            .await;
        let before = self.model.messages.clone();
        for mut message in batch {
            let key = json!({"id": message["id"]});
            if let Some(old) = before.iter().find(|old| old["id"] == key["id"]) {
                message["createdAt"] = old["createdAt"].clone();
            }
            upsert(&mut self.model.messages, &key, message);
        }
    }

    async fn patch_messages(&mut self) {
        let mut patches = Vec::new();
        for _ in 0..10 {
            let mut patch = json!({"id": self.id("message", MESSAGE_IDS)});
            match self.rng.u8(..3) {
                0 => patch["threadId"] = self.id("thread", 3),
                1 => patch["createdAt"] = self.time(),
                _ => patch["content"] = json!({"edited": true, "metadata": self.payload()}),
            }
            patches.push(patch);
        }
        self.write("PATCH /messages", &json!({"messages": patches}), 200)
            .await;
        for patch in patches {
            let key = json!({"id": patch["id"]});
            let Some(old) = find(&self.model.messages, &key) else {
                continue;
            };
            let mut message = merged(&old, &patch);
            message["content"] = merged(&old["content"], &patch["content"]);
            message["content"]["metadata"] =
                merged(&old["content"]["metadata"], &patch["content"]["metadata"]);
            upsert(&mut self.model.messages, &key, message);
        }
    }

    fn thread_messages(&self, thread: &Value, scope: &Value) -> Vec<Value> {
        let filter = merged(scope, &json!({"threadId": thread}));
        sorted(matching(&self.model.messages, &filter), "createdAt", false)
    }

    async fn copy_thread(&mut self, source_path: &str, source: Option<Value>) {
        let (id, limit) = (self.id("thread", 5), self.rng.usize(1..9));
        let line = format!("POST {source_path}/copies");
        let body = json!({"newThreadId": id, "title": "Copy", "options": {"messageLimit": limit}});
        let Some(source) = source else {
            return drop(self.write(&line, &body, 404).await);
        };
        if find(&self.model.threads, &json!({"id": id})).is_some() {
            return drop(self.write(&line, &body, 409).await);
        }
        let reply = self.write(&line, &body, 200).await;
        let thread = json!({"id": id, "title": "Copy", "resourceId": source["resourceId"]});
        assert_fits(&line, &reply["thread"], &thread);
        let made = json!({"metadata": reply["thread"]["metadata"], "createdAt": reply["thread"]["createdAt"]});
        assert_eq!(made["metadata"]["clone"]["sourceThreadId"], source["id"]);
        self.model.threads.push(merged(&thread, &made));
        let all = self.thread_messages(&source["id"], &json!({}));
        let copied = &all[all.len().saturating_sub(limit)..];
        assert_eq!(
            reply["messageIdMap"].as_object().unwrap().len(),
            copied.len()
        );
        for message in copied {
            let new_id = &reply["messageIdMap"][message["id"].as_str().unwrap()];
            self.model
                .messages
                .push(merged(message, &json!({"id": new_id, "threadId": id})));
        }
    }

    async fn list_messages(&mut self, thread: &Value) {
        let scope = if self.rng.bool() {
            json!({"resourceId": "r0"})
        } else {
            json!({})
        };
        let mut found = self.thread_messages(thread, &scope);
        let (descending, page, size) = (
            self.rng.u8(..3) > 0,
            self.rng.usize(..3),
            self.rng.usize(1..40),
        );
        let direction = if descending { "DESC" } else { "ASC" };
        let mut search = merged(
            &scope,
            &json!({"threadId": thread, "direction": direction, "page": page, "perPage": size}),
        );
        if self.rng.u8(..4) == 0 {
            let (start, end) = (self.time(), self.time());
            let within = |time: Option<&str>| time > start.as_str() && time <= end.as_str();
            found.retain(|message| within(message["createdAt"].as_str()));
            search = merged(
                &search,
                &json!({"start": start, "startExclusive": true, "end": end}),
            );
        }
        let filter = if self.rng.u8(..4) == 0 {
            self.payload()
        } else {
            json!({})
        };
        found.retain(|message| has_all(&message["content"]["metadata"], &filter));
        search["metadata"] = filter.clone();
        if descending {
            found.reverse();
        }
        let mut shown = Vec::from_iter(found.iter().skip(page * size).take(size).cloned());
        let mut include = Vec::new();
        for _ in 0..self.rng.usize(..3) {
            let (id, before, after) = (
                self.id("message", MESSAGE_IDS),
                self.rng.usize(..4),
                self.rng.usize(..4),
            );
            include
                .push(json!({"id": id, "withPreviousMessages": before, "withNextMessages": after}));
            let target = find(&self.model.messages, &json!({"id": id}));
            if let Some(target) = target.filter(|target| fits(target, &scope)) {
                let near = self.thread_messages(&target["threadId"], &scope);
                let at = near.iter().position(|message| *message == target).unwrap();
                shown.extend_from_slice(
                    &near[at.saturating_sub(before)..near.len().min(at + after + 1)],
                );
            }
        }
        search["include"] = json!(include);
        let is_shown = |message: &Value| shown.iter().any(|other| other["id"] == message["id"]);
        let covered = filter == json!({}) && found.iter().all(is_shown);
        let mut union = self.model.messages.clone();
        union.retain(is_shown);
        let expected = json!({
            "messages": sorted(union, "createdAt", descending), "total": found.len(),
            "hasMore": found.len() > (page + 1) * size && !covered,
        });
        let actual = self
            .server
            .done("POST /message-search", search.clone())
            .await;
        assert_fits(&search.to_string(), &actual, &expected);
    }
}
