//! A `spanhouse` process that ends with its test.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Output, Stdio};

use nix::sys::signal::{self, Signal};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::TempDir;

use super::until;

/// The one that cargo built, unless `SPANHOUSE_BIN` names another.
pub fn binary() -> String {
    std::env::var("SPANHOUSE_BIN").unwrap_or_else(|_| env!("CARGO_BIN_EXE_spanhouse").into())
}

/// Under `target`, because the system's temporary folder may be memory, where fsync means nothing.
pub fn scratch_dir() -> TempDir {
    TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

/// The binary, out of reach of the developer's own settings, but for where the library is.
pub fn command(data_dir: &Path) -> Command {
    let mut command = Command::new(binary());
    for (name, _) in std::env::vars() {
        let finds_library = ["SPANHOUSE_ENGINE_LIB", "SPANHOUSE_CACHE_DIR"].contains(&&*name);
        if name.starts_with("SPANHOUSE_") && !finds_library {
            command.env_remove(name);
        }
    }
    command
        .env("SPANHOUSE_DATA_DIR", data_dir)
        .stdin(Stdio::null());
    command
}

pub async fn run(command: Command) -> Output {
    let mut command = tokio::process::Command::from(command);
    let output = tokio::time::timeout(super::PATIENCE, command.kill_on_drop(true).output());
    output.await.expect("the command did not end").unwrap()
}

pub fn kill(pid: u32, signal: Signal) {
    signal::kill(Pid::from_raw(pid as i32), signal).unwrap();
}

/// Fields of `/proc/PID/stat`, from the state on.
fn stat(pid: u32) -> Option<Vec<String>> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    Some(
        stat.rsplit_once(") ")?
            .1
            .split(' ')
            .map(String::from)
            .collect(),
    )
}

pub fn is_running(pid: u32) -> bool {
    stat(pid).is_some_and(|fields| fields[0] != "Z")
}

pub fn child_of(parent: u32) -> Option<u32> {
    let entries = fs::read_dir("/proc").unwrap().flatten();
    let mut pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let parent = parent.to_string();
    pids.find(|pid| stat(*pid).is_some_and(|fields| fields[0] != "Z" && fields[1] == parent))
}

pub struct Process {
    child: Child,
    data_dir: PathBuf,
    log: PathBuf,
}

impl Process {
    pub fn spawn(mut command: Command, data_dir: &Path) -> Self {
        // The one that a killed process left would pass for this one's.
        fs::remove_file(data_dir.join("endpoints.json")).ok();
        let log = data_dir.with_extension("log");
        let file = File::create(&log).unwrap();
        command.stdout(file.try_clone().unwrap()).stderr(file);
        Self {
            child: command.spawn().unwrap(),
            data_dir: data_dir.to_owned(),
            log,
        }
    }

    /// `endpoints.json`, or the log if the process ended first.
    pub async fn ready(&mut self) -> Result<Value, String> {
        let path = self.data_dir.join("endpoints.json");
        until("endpoints.json", async || match fs::read(&path) {
            Ok(json) => Some(Ok(serde_json::from_slice(&json).unwrap())),
            Err(_) => self.child.try_wait().unwrap().map(|_| Err(self.log())),
        })
        .await
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// The most memory that it has had resident so far.
    pub fn peak_memory(&self) -> usize {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        line.unwrap()
            .trim_end_matches("kB")
            .trim()
            .parse::<usize>()
            .unwrap()
            << 10
    }

    /// The embedded ClickHouse, while it runs.
    pub fn clickhouse_pid(&self) -> Option<u32> {
        child_of(self.pid())
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap_or_default()
    }

    /// kill -9.
    pub fn kill(&mut self) {
        self.child.kill().ok();
        self.child.wait().unwrap();
    }

    /// SIGTERM.
    pub async fn terminate(&mut self) -> ExitStatus {
        kill(self.pid(), Signal::SIGTERM);
        self.ended().await
    }

    pub async fn ended(&mut self) -> ExitStatus {
        until("the process to end", async || {
            self.child.try_wait().unwrap()
        })
        .await
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- {} ---\n{}", self.log.display(), self.log());
        }
        // Left to stop by itself, it would write to a folder that is being deleted.
        let clickhouse = self.clickhouse_pid();
        self.kill();
        if let Some(pid) = clickhouse {
            signal::kill(Pid::from_raw(pid as i32), Signal::SIGKILL).ok();
        }
    }
}
