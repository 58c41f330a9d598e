//! The HTTP client of one ClickHouse server.

use std::time::Duration;

use clickhouse::{Client, Compression};
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};

use crate::config::Address;
use crate::support::outgoing;

/// Below the three seconds after which some servers close an idle connection.
const POOL_IDLE_TIMEOUT: Duration = Duration::from_secs(2);

/// A client with no settings of ours, for SQL that a user wrote.
pub fn plain_client(address: &Address) -> Client {
    let mut http = HttpConnector::new();
    http.enforce_http(false);
    // Otherwise the last chunk of an insert waits 40 ms for a delayed ack.
    http.set_nodelay(true);
    http.set_connect_timeout(Some(outgoing::CONNECT_TIMEOUT));
    let connector = hyper_rustls::HttpsConnectorBuilder::new()
        .with_tls_config(outgoing::tls_config(&address.url))
        .https_or_http()
        .enable_http1()
        .wrap_connector(http);
    let pool = legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(POOL_IDLE_TIMEOUT)
        .build(connector);
    // On loopback, compression costs both sides CPU and saves nothing.
    let compression = match outgoing::is_loopback(&address.url) {
        true => Compression::None,
        false => Compression::Lz4,
    };
    Client::with_http_client(pool)
        .with_url(address.url.as_str())
        .with_user(&address.user)
        .with_password(&address.password)
        .with_database(&address.database)
        .with_compression(compression)
}
