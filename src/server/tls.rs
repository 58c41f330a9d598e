//! The certificate that every listener presents. It is read again when its files change, so that
//! a renewal needs no restart.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use parking_lot::RwLock;
use rustls::ServerConfig;
use rustls::crypto::ring;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio_rustls::TlsAcceptor;

use crate::config::settings::Settings;

const RELOAD_INTERVAL: Duration = Duration::from_secs(5);

/// `None` if the settings ask for no TLS.
#[allow(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but aws-lc adds minutes to a build"
)]
pub fn acceptor(settings: &Settings) -> Result<Option<TlsAcceptor>> {
    let files = match (settings.tls_cert.clone(), settings.tls_key.clone()) {
        (Some(cert), Some(key)) => Files { cert, key },
        (None, None) => return Ok(None),
        _ => bail!("tls_cert and tls_key must be set together"),
    };
    let current = Arc::new(Current(RwLock::new(files.load()?)));
    tokio::spawn(follow(files, current.clone()));
    let mut config = ServerConfig::builder_with_provider(ring::default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_cert_resolver(current);
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(Some(Arc::new(config).into()))
}

struct Files {
    cert: PathBuf,
    key: PathBuf,
}

impl Files {
    #[allow(deprecated, reason = "as above")]
    fn load(&self) -> Result<Arc<CertifiedKey>> {
        let (cert, key) = (self.cert.display(), self.key.display());
        let pem = read("tls_cert", &self.cert)?;
        let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&pem).collect();
        let chain = chain.unwrap_or_default();
        ensure!(!chain.is_empty(), "tls_cert {cert} is no PEM certificate");
        // The parser's own error may quote the file.
        let private = PrivateKeyDer::from_pem_slice(&read("tls_key", &self.key)?).ok();
        let private =
            private.with_context(|| format!("tls_key {key} is no unencrypted PEM key"))?;
        let pair = CertifiedKey::from_der(chain, private, &ring::default_provider());
        let pair = pair.with_context(|| format!("tls_key {key} does not go with {cert}"))?;
        Ok(Arc::new(pair))
    }
}

fn read(setting: &str, path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).with_context(|| format!("cannot read {setting} {}", path.display()))
}

#[derive(Debug)]
struct Current(RwLock<Arc<CertifiedKey>>);

impl ResolvesServerCert for Current {
    fn resolve(&self, _: ClientHello) -> Option<Arc<CertifiedKey>> {
        let current = self.0.read();
        Some(current.clone())
    }
}

/// Files that are half renewed, or broken, leave the old certificate in use.
async fn follow(files: Files, current: Arc<Current>) {
    let mut was_broken = false;
    loop {
        tokio::time::sleep(RELOAD_INTERVAL).await;
        let loaded = tokio::task::block_in_place(|| files.load());
        match &loaded {
            Ok(new) => {
                let mut old = current.0.write();
                if old.cert != new.cert {
                    *old = new.clone();
                    tracing::info!("the TLS certificate has changed");
                }
            }
            Err(error) if !was_broken => tracing::warn!("keeping the old certificate: {error:#}"),
            Err(_) => {}
        }
        was_broken = loaded.is_err();
    }
}
