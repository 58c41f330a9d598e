//! What all outgoing connections share. They trust the system's certificates, or `SSL_CERT_FILE`.

use std::time::Duration;

use rustls::crypto::ring;
use rustls::{ClientConfig, RootCertStore};
use url::{Host, Url};

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Loading the certificates takes a while, so plain HTTP goes without.
#[allow(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but aws-lc adds minutes to a build"
)]
pub fn tls_config(url: &Url) -> ClientConfig {
    let mut roots = RootCertStore::empty();
    if url.scheme() == "https" {
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    }
    ClientConfig::builder_with_provider(ring::default_provider().into())
        .with_safe_default_protocol_versions()
        .expect("ring supports the default versions of TLS")
        .with_root_certificates(roots)
        .with_no_client_auth()
}

/// A client for `url`. A proxy from the environment is not used for this machine's own addresses.
pub fn http_client(url: &Url) -> reqwest::ClientBuilder {
    let builder = reqwest::Client::builder()
        .tls_backend_preconfigured(tls_config(url))
        .connect_timeout(CONNECT_TIMEOUT);
    if is_loopback(url) {
        builder.no_proxy()
    } else {
        builder
    }
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(ip)) => ip.is_loopback(),
        Some(Host::Ipv6(ip)) => ip.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}
