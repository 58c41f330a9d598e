//! One run of the child process, as its parent sees it.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, ChildStderr, ChildStdin, Command};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::child;
use super::home::{Home, PORTS_FILE};
use crate::clickhouse;
use crate::config::Address;

/// Loading many parts from a cold disk takes a while.
const START_TIMEOUT: Duration = Duration::from_secs(300);
const POLL: Duration = Duration::from_millis(10);
const KEPT_STDERR_BYTES: usize = 4096;

#[derive(Clone, Copy, Debug)]
pub struct Ports {
    pub http: u16,
    pub native: u16,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "the embedded ClickHouse cannot listen on port {} or {}: choose others with --sql-http-port \
     and --sql-native-port",
    .0.http, .0.native
)]
pub struct PortTaken(Ports);

pub struct Process {
    child: Child,
    /// The child exits when this pipe closes, which also happens if we are killed.
    lifeline: ChildStdin,
    stderr: watch::Receiver<String>,
    pub ports: Ports,
}

impl Process {
    pub async fn start(library: &Path, home: &Home, ports: Ports) -> Result<Self> {
        let ports_file = home.dir.join(PORTS_FILE);
        std::fs::remove_file(&ports_file).ok();
        let mut child = Command::new(own_program()?)
            .arg0("spanhouse")
            .arg(child::COMMAND)
            .args([library, &home.dir])
            .args([ports.http.to_string(), ports.native.to_string()])
            .env_clear()
            .envs(std::env::vars_os().filter(|(name, _)| is_for_child(&name.to_string_lossy())))
            .current_dir(&home.dir)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .context("cannot start the embedded ClickHouse")?;
        let pipes = child.stdin.take().zip(child.stderr.take());
        let (lifeline, stderr) = pipes.context("the embedded ClickHouse has no pipes")?;
        let mut process = Self {
            child,
            lifeline,
            stderr: keep_last_lines(stderr),
            ports,
        };
        let ready = timeout(START_TIMEOUT, process.wait_until_ready(&ports_file)).await;
        match ready
            .unwrap_or_else(|_| Err(anyhow!("the embedded ClickHouse did not start in time")))
        {
            Ok(()) => Ok(process),
            Err(error) => {
                process.child.kill().await.ok();
                Err(error)
            }
        }
    }

    async fn wait_until_ready(&mut self, ports_file: &Path) -> Result<()> {
        loop {
            if let Some(ports) = read_ports(ports_file) {
                self.ports = ports;
                return refuses_strangers(ports.http).await;
            }
            // After a failed bind the child does not exit, but stays at its prompt.
            if self.stderr.borrow().contains("Code: 210") {
                return Err(PortTaken(self.ports).into());
            }
            if self.child.try_wait()?.is_some() {
                bail!(
                    "the embedded ClickHouse did not start ({})",
                    self.ended().await
                );
            }
            sleep(POLL).await;
        }
    }

    /// Waits for the child to end, and says how. Cancel safe.
    pub async fn ended(&mut self) -> String {
        let status = self.child.wait().await;
        let status = status.map_or_else(|error| error.to_string(), |status| status.to_string());
        while self.stderr.changed().await.is_ok() {}
        match self.stderr.borrow().trim() {
            "" => status,
            last_words => format!("{status}: {last_words}"),
        }
    }

    pub async fn stop(mut self) {
        drop(self.lifeline);
        if timeout(child::EXIT_PATIENCE * 2, self.child.wait())
            .await
            .is_err()
        {
            self.child.kill().await.ok();
        }
    }
}

/// The running program, even if an upgrade has replaced its file.
fn own_program() -> Result<PathBuf> {
    if cfg!(target_os = "linux") {
        return Ok("/proc/self/exe".into());
    }
    std::env::current_exe().context("cannot find the spanhouse program")
}

/// Filters the child's environment. Secrets stay out, and so do variables like `CLICKHOUSE_USER`,
/// which would change its user.
fn is_for_child(variable: &str) -> bool {
    ["TZ", "TZDIR", "TMPDIR", "LD_LIBRARY_PATH"].contains(&variable)
}

fn keep_last_lines(stderr: ChildStderr) -> watch::Receiver<String> {
    let (sender, receiver) = watch::channel(String::new());
    tokio::spawn(async move {
        let mut lines = BufReader::new(stderr).split(b'\n');
        while let Ok(Some(line)) = lines.next_segment().await {
            let line = String::from_utf8_lossy(&line);
            tracing::debug!("clickhouse: {line}");
            sender.send_modify(|kept| {
                kept.push_str(&line);
                kept.push('\n');
                let cut = kept.len().saturating_sub(KEPT_STDERR_BYTES);
                kept.drain(..kept.ceil_char_boundary(cut));
            });
        }
    });
    receiver
}

fn read_ports(path: &Path) -> Option<Ports> {
    let text = std::fs::read_to_string(path).ok()?;
    let (http, native) = text.strip_suffix('\n')?.split_once('\t')?;
    Some(Ports {
        http: http.parse().ok()?,
        native: native.parse().ok()?,
    })
}

/// ClickHouse ignores a users file that it cannot find, and is then open to anyone.
async fn refuses_strangers(port: u16) -> Result<()> {
    let stranger: Address = format!("http://127.0.0.1:{port}/system").parse()?;
    let query = clickhouse::plain_client(&stranger).query_raw("SELECT 1");
    match query.execute().await.map_err(clickhouse::Error::from) {
        Err(clickhouse::Error::Refused { .. }) => Ok(()),
        Err(error) => Err(error).context("the embedded ClickHouse does not answer"),
        Ok(()) => bail!("the embedded ClickHouse answers without a password, so it was stopped"),
    }
}
