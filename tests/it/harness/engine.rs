//! `spanhouse engine`, as the external ClickHouse of the servers under test.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;
use tokio::sync::OnceCell;

use super::process::{Process, binary, child_of, command, scratch_dir};
use super::spare_port;

pub struct Engine {
    pub process: Process,
    /// The `clickhouse` member of `endpoints.json`.
    pub login: Value,
    dir: TempDir,
}

/// Nothing drops a static, so a shell ends the engine and clears up once its input closes.
const UNTIL_INPUT_ENDS: &str = r#"
    "$0" engine --data-dir "$1/data" --sql-http-port "$2" --sql-native-port "$3" &
    read -r _; kill $!; wait; rm -rf "$1""#;

impl Engine {
    /// The one that the tests share, each with a database of its own.
    pub async fn shared() -> &'static Self {
        static SHARED: OnceCell<Engine> = OnceCell::const_new();
        let start = || Self::lasting(scratch_dir(), [0, 0]);
        SHARED.get_or_init(start).await
    }

    /// For a static. `ports` are for HTTP and for the native protocol.
    pub(super) async fn lasting(dir: TempDir, ports: [u16; 2]) -> Self {
        let mut shell = Command::new("sh");
        shell
            .args(["-c", UNTIL_INPUT_ENDS, &binary()])
            .env_remove("SPANHOUSE_BIN")
            .arg(dir.path())
            .args(ports.map(|port| port.to_string()))
            .stdin(Stdio::piped());
        shell.env("SPANHOUSE_ENGINE_MEMORY", "12 GiB");
        Self::launch(shell, dir).await
    }

    /// One that the caller may stop.
    pub async fn own() -> Self {
        Self::stoppable(scratch_dir(), [spare_port(), spare_port()]).await
    }

    pub(super) async fn stoppable(dir: TempDir, ports: [u16; 2]) -> Self {
        Self::launch(Self::command(&dir, ports), dir).await
    }

    fn command(dir: &TempDir, [http_port, native_port]: [u16; 2]) -> Command {
        let mut engine = command(&dir.path().join("data"));
        engine.args([
            "engine",
            "--sql-native-port",
            &native_port.to_string(),
            "--sql-http-port",
            &http_port.to_string(),
        ]);
        engine
    }

    async fn launch(command: Command, dir: TempDir) -> Self {
        let mut process = Process::spawn(command, &dir.path().join("data"));
        let login = process.ready().await.unwrap()["clickhouse"].take();
        Self {
            process,
            login,
            dir,
        }
    }

    /// kill -9 of ClickHouse itself, and of the process that would start it again.
    pub fn kill(&mut self) {
        let clickhouse = self.process.clickhouse_pid().unwrap();
        super::kill(clickhouse, nix::sys::signal::Signal::SIGKILL);
        self.process.kill();
    }

    /// On the same ports.
    pub async fn start_again(&mut self) {
        self.process.kill();
        let command = Self::command(&self.dir, [self.port(), self.native_port()]);
        self.process = Process::spawn(command, &self.dir.path().join("data"));
        self.process.ready().await.unwrap();
    }

    /// The last in the line of processes that started it.
    pub fn clickhouse_pid(&self) -> u32 {
        let line = std::iter::successors(Some(self.process.pid()), |pid| child_of(*pid));
        line.last().unwrap()
    }

    pub fn port(&self) -> u16 {
        self.url("").port().unwrap()
    }

    pub fn native_port(&self) -> u16 {
        self.login["nativePort"].as_u64().unwrap() as u16
    }

    pub fn data_dir(&self) -> PathBuf {
        self.dir.path().join("data")
    }

    /// For `--clickhouse-url`.
    pub fn url(&self, database: &str) -> url::Url {
        login_url(&self.login, database)
    }

    /// A database that does not exist yet.
    pub fn new_database(&self) -> url::Url {
        self.url(&format!("test_{}", uuid::Uuid::new_v4().simple()))
    }

    /// The answer, tab-separated, or ClickHouse's complaint.
    pub async fn sql(url: &url::Url, query: &str) -> Result<String, String> {
        let mut root = url.clone();
        root.set_path("");
        let request = super::http_client()
            .post(root)
            .query(&[("database", &url.path()[1..])]);
        let response = request
            .body(query.to_owned())
            .send()
            .await
            .map_err(|e| e.to_string())?;
        let succeeded = response.status().is_success();
        let text = response
            .text()
            .await
            .map_err(|e| e.to_string())?
            .trim_end_matches('\n')
            .to_owned();
        if succeeded { Ok(text) } else { Err(text) }
    }
}

pub fn login_url(login: &Value, database: &str) -> url::Url {
    let mut url: url::Url = login["url"].as_str().unwrap().parse().unwrap();
    url.set_username(login["user"].as_str().unwrap()).unwrap();
    url.set_password(login["password"].as_str()).unwrap();
    url.set_path(database);
    url
}
