//! The embedded ClickHouse: libchdb's clickhouse-local, listening on loopback in a supervised
//! child process. All of the crate's unsafe code is in [`child`]. Nothing here knows a domain.

pub mod child;
#[cfg(target_os = "linux")]
mod confine;
mod home;
mod library;
mod process;
pub mod snapshot;

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::config::settings::Settings;
use crate::config::{Address, DEFAULT_DATABASE};
use crate::support::backoff::Backoff;
pub use home::DIR;
use home::{Home, Reader};
use process::{PortTaken, Ports, Process};

/// ClickHouse's usual ports. Where one of these is taken, a free one serves as well.
const USUAL_PORTS: Ports = Ports {
    http: 8123,
    native: 9000,
};
/// A child that lived this long was not crashing in a loop.
const STABLE_AFTER: Duration = Duration::from_secs(30);

pub struct Engine {
    /// May do anything.
    pub admin: Address,
    home: Home,
    pub native_port: u16,
    stop: CancellationToken,
    supervisor: JoinHandle<()>,
}

impl Engine {
    /// Fetches the library if need be, and returns once ClickHouse answers.
    pub async fn start(settings: &Settings, data_dir: &Path) -> Result<Self> {
        let library = library::locate(settings).await?;
        let home = Home::prepare(data_dir, settings).await?;
        #[cfg(target_os = "linux")]
        if !confine::is_possible() {
            tracing::warn!(
                "this kernel offers no Landlock, so the embedded ClickHouse's users can read \
                 every file that spanhouse can"
            );
        }
        let wanted = Ports {
            http: settings.sql_http_port,
            native: settings.sql_native_port,
        };
        let process = start_first(&library, &home, wanted).await?;
        let (user, password, port) = (home::ADMIN, &home.passwords.admin, process.ports.http);
        let stop = CancellationToken::new();
        Ok(Self {
            admin: Address {
                dictionary_login: Some((home::TEXTS.to_owned(), home.password_for(home::TEXTS))),
                ..format!("http://{user}:{password}@127.0.0.1:{port}/{DEFAULT_DATABASE}").parse()?
            },
            home: home.clone(),
            native_port: process.ports.native,
            supervisor: tokio::spawn(supervise(library, home, process, stop.clone())),
            stop,
        })
    }

    /// May only read that project's database. ClickHouse reads its users once, so `settings` must be
    /// those that it was started with.
    pub fn reader(&self, project: &str, settings: &Settings) -> Address {
        let Reader {
            user,
            password,
            database,
        } = self.home.reader(project, settings);
        let url = self.admin.url.clone();
        Address {
            url,
            database,
            user,
            password,
            dictionary_login: None,
        }
    }

    pub async fn stop(self) {
        self.stop.cancel();
        self.supervisor.await.ok();
    }
}

async fn start_first(library: &Path, home: &Home, wanted: Ports) -> Result<Process> {
    let choose = |port: u16, usual: u16| {
        let taken = port == usual && TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_err();
        if taken { 0 } else { port }
    };
    let mut tries_left = 3;
    loop {
        let ports = Ports {
            http: choose(wanted.http, USUAL_PORTS.http),
            native: choose(wanted.native, USUAL_PORTS.native),
        };
        match Process::start(library, home, ports).await {
            // Another server may have taken a usual port since we looked.
            Err(error) if error.is::<PortTaken>() && tries_left > 1 => tries_left -= 1,
            other => return other,
        }
    }
}

/// Restarts the child on the same ports, which clients already know, until told to stop.
async fn supervise(library: PathBuf, home: Home, mut process: Process, stop: CancellationToken) {
    let (ports, mut backoff) = (process.ports, Backoff::default());
    loop {
        let started = Instant::now();
        let Some(how) = stop.run_until_cancelled(process.ended()).await else {
            return process.stop().await;
        };
        tracing::error!("the embedded ClickHouse ended ({how}); starting it again");
        metrics::counter!("spanhouse_engine_restarts_total").increment(1);
        if started.elapsed() >= STABLE_AFTER {
            backoff = Backoff::default();
        }
        let restart = async {
            loop {
                backoff.wait().await;
                match Process::start(&library, &home, ports).await {
                    Ok(process) => return process,
                    Err(error) => tracing::error!("{error:#}"),
                }
            }
        };
        match stop.run_until_cancelled(restart).await {
            Some(restarted) => process = restarted,
            None => return,
        }
    }
}
