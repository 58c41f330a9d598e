//! Calls to the state API, and records to send.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::harness::{Server, eventually};

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub etag: String,
    pub text: String,
}

impl Reply {
    pub async fn try_of(request: RequestBuilder) -> reqwest::Result<Self> {
        let response = request.send().await?;
        let etag = response.headers().get("etag");
        Ok(Self {
            status: response.status().as_u16(),
            etag: etag.map_or("", |etag| etag.to_str().unwrap()).to_owned(),
            text: response.text().await?,
        })
    }

    pub async fn of(request: RequestBuilder) -> Self {
        Self::try_of(request).await.unwrap()
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or(Value::Null)
    }

    /// The body of a request that must have succeeded.
    #[track_caller]
    pub fn ok(&self) -> Value {
        assert!(matches!(self.status, 200 | 204), "{self:?}");
        self.json()
    }

    #[track_caller]
    pub fn assert_refused(&self, status: u16, code: &str) {
        assert_eq!(
            (self.status, &self.json()["code"]),
            (status, &json!(code)),
            "{self:?}"
        );
    }
}

impl Server {
    /// `line` is a method and a path under `/api/v1`, such as `GET /threads`.
    pub fn call(&self, line: &str, body: &Value) -> RequestBuilder {
        let (method, path) = line.split_once(' ').unwrap();
        let request = self.request(
            Method::from_bytes(method.as_bytes()).unwrap(),
            &format!("/api/v1{path}"),
        );
        if body.is_null() {
            request
        } else {
            request.json(body)
        }
    }

    pub async fn ask(&self, line: &str, body: Value) -> Reply {
        Reply::of(self.call(line, &body)).await
    }

    /// With a body that `serde_json` would not write.
    pub async fn ask_raw(&self, line: &str, body: impl Into<reqwest::Body>) -> Reply {
        Reply::of(self.call(line, &Value::Null).body(body)).await
    }

    /// A call that must succeed.
    pub async fn done(&self, line: &str, body: Value) -> Value {
        let reply = self.ask(line, body).await;
        assert!(matches!(reply.status, 200 | 204), "{line}: {reply:?}");
        reply.json()
    }

    pub async fn look(&self, path: &str) -> Reply {
        self.ask(&format!("GET {path}"), Value::Null).await
    }

    pub async fn read(&self, path: &str) -> Value {
        self.done(&format!("GET {path}"), Value::Null).await
    }

    /// Waits until SQL sees every state write that was acknowledged.
    pub async fn state_stored(&self) {
        eventually("the state journals to drain", async || {
            let state = self.read("/state").await;
            let mut backends = state["backends"].as_object().unwrap().values();
            backends.all(|backend| backend["unstoredWrites"] == 0)
        })
        .await;
    }

    /// Runs `statement`, in which `{}` stands for a table, for each table of state.
    pub async fn on_every_table(&self, statement: &str) {
        let tables = "SELECT name FROM system.tables
            WHERE database = currentDatabase() AND name LIKE '%\\_rows' AND name NOT IN ('span_rows', 'text_rows')";
        let tables = self.sql(tables).await;
        assert!(tables.lines().count() > 10);
        for table in tables.lines() {
            self.on_storage(table, statement).await;
        }
    }

    /// Makes the dataset `id` with one item for each input, and returns the items' ids.
    pub async fn dataset_with(&self, id: &str, inputs: &[&str]) -> Vec<String> {
        self.done("POST /datasets", json!({"id": id, "name": id}))
            .await;
        let items = Vec::from_iter(inputs.iter().map(|input| json!({"input": input})));
        let added = self
            .done(
                &format!("POST /datasets/{id}/items"),
                json!({"items": items}),
            )
            .await;
        each(&added["items"], "id")
    }
}

/// An id as a path segment or a parameter's value.
pub fn encoded(id: &str) -> String {
    utf8_percent_encode(id, NON_ALPHANUMERIC).to_string()
}

/// One text field of each record.
pub fn each(records: &Value, field: &str) -> Vec<String> {
    let text = |record: &Value| record[field].as_str().unwrap().to_owned();
    records.as_array().unwrap().iter().map(text).collect()
}

/// One of a thousand instants.
pub fn instant(millis: u32) -> String {
    format!("2026-01-01T00:00:00.{millis:03}Z")
}

pub fn message(id: &str, thread: &str, text: &str) -> Value {
    let content = json!({"format": 2, "parts": [{"type": "text", "text": text}]});
    json!({"id": id, "threadId": thread, "role": "user", "content": content, "createdAt": instant(0)})
}

pub fn messages(list: impl IntoIterator<Item = Value>) -> Value {
    json!({"messages": Vec::from_iter(list)})
}

pub fn owned() -> Value {
    json!({"resourceId": "user-1"})
}

pub fn run_in(status: &str) -> Value {
    json!({"snapshot": {"status": status}})
}

pub fn claim() -> Value {
    json!({"state": {"status": "running"}, "expectedStatus": ["suspended"]})
}
