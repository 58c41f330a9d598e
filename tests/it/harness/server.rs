//! `spanhouse serve`, and the ways in which users reach it.

use std::path::PathBuf;
use std::process::{Command, Output};
use std::sync::Arc;

use reqwest::{Method, RequestBuilder, Response};
use serde_json::Value;
use tempfile::TempDir;
use url::Url;

use super::engine::{Engine, login_url};
use super::process::{Process, command, run, scratch_dir};

/// How a server is started. Clones share the data folder.
#[derive(Clone)]
pub struct Setup {
    /// `None` for the embedded one.
    pub clickhouse: Option<Url>,
    /// Empty but on a cluster.
    pub shards: Vec<Url>,
    urls: Option<String>,
    variables: Vec<(String, String)>,
    dir: Arc<TempDir>,
}

impl Setup {
    pub fn embedded() -> Self {
        Self {
            clickhouse: None,
            shards: Vec::new(),
            urls: None,
            variables: Vec::new(),
            dir: Arc::new(scratch_dir()),
        }
    }

    pub fn external(clickhouse: Url) -> Self {
        let clickhouse = Some(clickhouse);
        Self {
            clickhouse,
            ..Self::embedded()
        }
    }

    /// On a new database of the shared ClickHouse.
    pub async fn shared() -> Self {
        Self::external(super::leftovers::detach_afterwards(
            Engine::shared().await.new_database(),
        ))
    }

    /// What `--clickhouse-url` says, where that is not the one URL that SQL goes to.
    pub fn urls(mut self, urls: impl ToString) -> Self {
        self.urls = Some(urls.to_string());
        self
    }

    /// Changes a setting, through its variable.
    pub fn set(self, setting: &str, value: impl ToString) -> Self {
        self.env(&format!("SPANHOUSE_{}", setting.to_uppercase()), value)
    }

    pub fn env(mut self, variable: &str, value: impl ToString) -> Self {
        self.variables
            .push((variable.to_owned(), value.to_string()));
        self
    }

    /// Gives it a settings file.
    pub fn config(self, toml: &str) -> Self {
        let path = self.dir.path().join("settings.toml");
        std::fs::write(&path, toml).unwrap();
        self.set("config", path.display())
    }

    pub fn data_dir(&self) -> PathBuf {
        self.dir.path().join("data")
    }

    /// `spanhouse serve`, on free ports.
    pub fn command(&self) -> Command {
        let mut serve = command(&self.data_dir());
        serve.arg("serve");
        for address in ["OTLP_GRPC", "OTLP_HTTP", "API"] {
            serve.env(format!("SPANHOUSE_{address}_ADDR"), "127.0.0.1:0");
        }
        serve.args(["--sql-http-port", "0", "--sql-native-port", "0"]);
        if let Some(url) = &self.clickhouse {
            serve.args([
                "--clickhouse-url",
                self.urls.as_deref().unwrap_or(url.as_str()),
            ]);
        }
        serve.envs(self.variables.clone());
        serve
    }

    pub async fn start(&self) -> Server {
        self.try_start()
            .await
            .unwrap_or_else(|log| panic!("the server did not start:\n{log}"))
    }

    /// The error is what it printed.
    pub async fn try_start(&self) -> Result<Server, String> {
        let mut process = Process::spawn(self.command(), &self.data_dir());
        Ok(Server {
            endpoints: process.ready().await?,
            process,
            http: super::http_client(),
            setup: self.clone(),
        })
    }
}

pub struct Server {
    pub process: Process,
    /// `endpoints.json`.
    pub endpoints: Value,
    pub http: reqwest::Client,
    pub setup: Setup,
}

impl Server {
    /// With default settings, on a new database of the shared ClickHouse.
    pub async fn start() -> Self {
        Setup::shared().await.start().await
    }

    /// kill -9, and a new start at once. The ports change.
    pub async fn crash_and_restart(&mut self) {
        self.process.kill();
        *self = self.setup.start().await;
    }

    /// A member of `endpoints.json`.
    pub fn endpoint(&self, name: &str) -> &str {
        self.endpoints[name].as_str().unwrap()
    }

    /// `path` is whole, as in `/api/v1/traces`.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http
            .request(method, format!("{}{path}", self.endpoint("api")))
    }

    pub async fn get(&self, path: &str) -> Response {
        self.request(Method::GET, path).send().await.unwrap()
    }

    /// The body of a `GET` that must succeed.
    pub async fn json(&self, path: &str) -> Value {
        let response = self.get(path).await;
        let (status, body) = (response.status(), response.text().await.unwrap());
        assert_eq!(status, 200, "GET {path}: {body}");
        serde_json::from_str(&body).unwrap()
    }

    /// One series of `/metrics`, named with its labels.
    pub async fn metric(&self, series: &str) -> f64 {
        let text = self.get("/metrics").await.text().await.unwrap();
        let value = text
            .lines()
            .find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
        value
            .unwrap_or_else(|| panic!("no {series} in:\n{text}"))
            .parse()
            .unwrap()
    }

    /// Waits until SQL sees every span that was acknowledged.
    pub async fn spans_stored(&self) {
        let pending = r#"spanhouse_journal_pending_records{journal="spans"}"#;
        super::eventually("the journal to drain", async || {
            self.metric(pending).await == 0.0
        })
        .await;
    }

    /// With all rights on an external ClickHouse, and as the reader on an embedded one.
    pub async fn try_sql(&self, query: &str) -> Result<String, String> {
        let embedded = || login_url(&self.endpoints["clickhouse"], "spanhouse");
        Engine::sql(
            &self.setup.clickhouse.clone().unwrap_or_else(embedded),
            query,
        )
        .await
    }

    pub async fn sql(&self, query: &str) -> String {
        self.try_sql(query)
            .await
            .unwrap_or_else(|error| panic!("{query}\n{error}"))
    }

    /// A client command, which finds the server through its data folder.
    pub fn client(&self, args: &[&str]) -> Command {
        let mut client = command(&self.setup.data_dir());
        client.args(args);
        client
    }

    /// What a client command that must succeed prints.
    pub async fn cli(&self, args: &[&str]) -> String {
        let Output {
            status,
            stdout,
            stderr,
        } = run(self.client(args)).await;
        assert!(
            status.success(),
            "{args:?}: {}",
            String::from_utf8_lossy(&stderr)
        );
        String::from_utf8(stdout).unwrap()
    }
}
