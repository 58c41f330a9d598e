//! Listening sockets and their connections, which speak HTTP/1.1 or HTTP/2.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

const BACKLOG: u32 = 4096;
/// Longer than the idle time of clients' pools, so that they close first.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
const CLOSE_PATIENCE: Duration = Duration::from_secs(5);
const HTTP2_WINDOW: u32 = 4 << 20;
const HTTP2_FRAME: u32 = 256 << 10;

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
                // Whoever has it there would get the spans that are sent to `localhost`.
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

#[derive(Default, Clone)]
pub struct Connections {
    tasks: TaskTracker,
    closing: CancellationToken,
}

impl Connections {
    pub fn serve(&self, listener: Listener, router: Router) {
        for socket in listener.sockets {
            self.tasks
                .spawn(self.clone().accept(socket, router.clone()));
        }
    }

    /// Takes no more connections, and lets the requests under way finish.
    pub async fn close(self) {
        self.closing.cancel();
        self.tasks.close();
        tokio::time::timeout(CLOSE_PATIENCE, self.tasks.wait())
            .await
            .ok();
    }

    async fn accept(self, socket: TcpListener, router: Router) {
        while let Some(accepted) = self.closing.run_until_cancelled(socket.accept()).await {
            match accepted {
                Ok((stream, _)) => {
                    self.tasks
                        .spawn(converse(stream, router.clone(), self.closing.clone()));
                }
                Err(error) => {
                    // Most likely out of file descriptors, which takes time to pass.
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(Duration::from_millis(200)).await;
                }
            }
        }
    }
}

async fn converse(stream: TcpStream, router: Router, closing: CancellationToken) {
    stream.set_nodelay(true).ok();
    let mut builder = Builder::new(TokioExecutor::new());
    builder
        .http1()
        .timer(TokioTimer::new())
        .header_read_timeout(IDLE_TIMEOUT);
    builder
        .http2()
        .timer(TokioTimer::new())
        .keep_alive_interval(IDLE_TIMEOUT)
        .initial_stream_window_size(HTTP2_WINDOW)
        .initial_connection_window_size(HTTP2_WINDOW)
        .max_frame_size(HTTP2_FRAME);
    let connection =
        builder.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router));
    let mut connection = std::pin::pin!(connection);
    if closing
        .run_until_cancelled(connection.as_mut())
        .await
        .is_none()
    {
        connection.as_mut().graceful_shutdown();
        connection.await.ok();
    }
}
