//! Listening sockets, and how many connections they take.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::connection::Rules;
use super::tls;
use crate::config::settings::Settings;

const BACKLOG: u32 = 4096;
const CLOSE_PATIENCE: Duration = Duration::from_secs(5);
const ADDRESSES: u64 = 3;
/// File descriptors reserved for the journals and the connections to ClickHouse.
const OWN_FILES: u64 = 512;
/// The limit that every system accepts, for those whose hard limit is unlimited.
const PORTABLE_FILES: u64 = 10_240;

pub struct Listener {
    address: SocketAddr,
    sockets: Vec<TcpListener>,
}

impl Listener {
    /// `flag` names the address in errors.
    pub fn bind(flag: &str, wanted: SocketAddr) -> Result<Self> {
        let mut tries_left = if wanted.port() == 0 { 10 } else { 1 };
        loop {
            tries_left -= 1;
            match Self::bind_with_twin(wanted) {
                Err(error) if error.kind() == io::ErrorKind::AddrInUse && tries_left > 0 => {}
                bound => {
                    return bound.with_context(|| {
                        format!("cannot listen on {wanted}: free it, or choose another with {flag}")
                    });
                }
            }
        }
    }

    /// Also takes the port on ::1, which `localhost` often resolves to first.
    fn bind_with_twin(wanted: SocketAddr) -> io::Result<Self> {
        let socket = listen(wanted)?;
        let address = socket.local_addr()?;
        let mut sockets = vec![socket];
        if address.ip() == Ipv4Addr::LOCALHOST || address.ip() == Ipv4Addr::UNSPECIFIED {
            match listen((Ipv6Addr::LOCALHOST, address.port()).into()) {
                Ok(twin) => sockets.push(twin),
                // Another program has the port on ::1, and would get the spans sent to `localhost`.
                Err(error) if error.kind() == io::ErrorKind::AddrInUse => return Err(error),
                Err(error) => tracing::debug!(%error, "this machine has no ::1"),
            }
        }
        Ok(Self { address, sockets })
    }

    /// An address at which a client on this machine can connect.
    pub fn reachable_at(&self) -> SocketAddr {
        match self.address.ip() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => (Ipv4Addr::LOCALHOST, self.address.port()).into(),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => (Ipv6Addr::LOCALHOST, self.address.port()).into(),
            _ => self.address,
        }
    }
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() {
        TcpSocket::new_v4()?
    } else {
        TcpSocket::new_v6()?
    };
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Raises the limit on open files as far as it goes, for the embedded ClickHouse too.
pub fn raise_file_limit() -> Result<u64> {
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    let raise = |to: &u64| *to >= soft && setrlimit(Resource::RLIMIT_NOFILE, *to, hard).is_ok();
    Ok([hard, PORTABLE_FILES]
        .into_iter()
        .find(raise)
        .unwrap_or(soft))
}

#[derive(Clone)]
pub struct Connections {
    tasks: TaskTracker,
    rules: Arc<Rules>,
    /// The limit is per address, so that a crowd of senders cannot lock callers out of the API.
    most: usize,
}

impl Connections {
    pub fn new(settings: &Settings) -> Result<Self> {
        let (files, wanted) = (
            raise_file_limit()?,
            u64::from(settings.max_connections.get()),
        );
        let room = files.saturating_sub(OWN_FILES).max(files / 2) / ADDRESSES;
        if room < wanted {
            tracing::warn!(
                "the limit of {files} open files leaves room for {room} connections on each \
                 address, and max_connections is {wanted}"
            );
        }
        let rules = Rules {
            tls: tls::acceptor(settings)?,
            client_timeout: settings.client_timeout,
            idle_timeout: settings.idle_timeout,
            closing: CancellationToken::new(),
        };
        Ok(Self {
            tasks: TaskTracker::new(),
            rules: Arc::new(rules),
            most: wanted.min(room) as usize,
        })
    }

    pub fn url(&self, listener: &Listener) -> String {
        let scheme = self.rules.tls.as_ref().map_or("http", |_| "https");
        format!("{scheme}://{}", listener.reachable_at())
    }

    pub fn serve(&self, listener: Listener, router: Router) {
        let places = Arc::new(Semaphore::new(self.most));
        for socket in listener.sockets {
            let accepting = self.clone().accept(socket, router.clone(), places.clone());
            let closing = self.rules.closing.clone();
            self.tasks
                .spawn(closing.run_until_cancelled_owned(accepting));
        }
    }

    /// Takes no more connections, and lets the requests under way finish.
    pub async fn close(self) {
        self.rules.closing.cancel();
        self.tasks.close();
        tokio::time::timeout(CLOSE_PATIENCE, self.tasks.wait())
            .await
            .ok();
    }

    /// At the connection limit, callers wait in the kernel's listen backlog.
    async fn accept(self, socket: TcpListener, router: Router, places: Arc<Semaphore>) {
        let open = metrics::gauge!("spanhouse_connections");
        loop {
            let stream = match socket.accept().await {
                Ok((stream, _)) => stream,
                Err(error) => {
                    // Most likely out of file descriptors, which takes time to pass.
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(Duration::from_millis(200)).await;
                    continue;
                }
            };
            let place = places.clone().acquire_owned().await;
            let (rules, router, open) = (self.rules.clone(), router.clone(), open.clone());
            self.tasks.spawn(async move {
                open.increment(1);
                rules.converse(stream, router).await;
                open.decrement(1);
                drop(place);
            });
        }
    }
}
