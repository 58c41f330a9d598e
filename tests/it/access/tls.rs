use std::path::Path;
use std::sync::Arc;

use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::{Client, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use opentelemetry_proto::tonic::collector::trace::v1::trace_service_client::TraceServiceClient;
use rustls::{ClientConfig, RootCertStore};
use tokio::net::TcpStream;

use super::refusal;
use crate::harness::otlp::{export, span, trace_id};
use crate::harness::{Setup, eventually, run};

/// Writes a new pair for `localhost`, and returns a client's settings that trust only it.
#[allow(deprecated, reason = "the server uses ring too")]
fn issue(cert: &Path, key: &Path) -> ClientConfig {
    let pair = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    std::fs::write(cert, pair.cert.pem()).unwrap();
    std::fs::write(key, pair.signing_key.serialize_pem()).unwrap();
    let mut roots = RootCertStore::empty();
    roots.add(pair.cert.der().clone()).unwrap();
    ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth()
}

/// The protocol that the server agrees to.
async fn handshake(address: &str, config: &ClientConfig, offer: &str) -> Option<String> {
    let mut config = config.clone();
    config.alpn_protocols = vec![offer.into()];
    let stream = TcpStream::connect(address.trim_start_matches("https://"));
    let connector = tokio_rustls::TlsConnector::from(Arc::new(config));
    let stream = connector.connect("localhost".try_into().unwrap(), stream.await.unwrap());
    let stream = stream.await.ok()?;
    String::from_utf8(stream.get_ref().1.alpn_protocol()?.into()).ok()
}

#[tokio::test]
async fn every_address_speaks_only_tls_and_follows_a_renewal() {
    let setup = Setup::shared().await;
    let [cert, key] = ["cert.pem", "key.pem"].map(|name| setup.data_dir().with_file_name(name));
    let trust = issue(&cert, &key);
    let setup = setup.set("tls_cert", cert.display());
    let server = setup.set("tls_key", key.display()).start().await;
    for name in ["otlpGrpc", "otlpHttp", "api"] {
        let address = server.endpoint(name);
        assert_eq!(address.starts_with("https://"), name != "otlpGrpc");
        for offer in ["h2", "http/1.1"] {
            assert_eq!(handshake(address, &trust, offer).await.unwrap(), offer);
        }
        let plain = format!("http://{}/healthz", address.trim_start_matches("https://"));
        assert!(server.http.get(plain).send().await.is_err());
    }

    let by_name = |name| server.endpoint(name).replace("127.0.0.1", "localhost");
    let (mut tcp, mut h2) = (HttpConnector::new(), trust.clone());
    tcp.enforce_http(false);
    h2.alpn_protocols = vec!["h2".into()];
    let client = Client::builder(TokioExecutor::new())
        .http2_only(true)
        .build(HttpsConnector::from((tcp, h2)));
    let origin = format!("https://{}", by_name("otlpGrpc")).parse().unwrap();
    let mut grpc = TraceServiceClient::with_origin(client, origin);
    grpc.export(export([span(1, 1)])).await.unwrap();

    let browser = reqwest::Client::builder().tls_backend_preconfigured(trust.clone());
    let browser = browser
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none());
    let sign_out = browser.build().unwrap().post(by_name("api") + "/sign-out");
    let cookie = sign_out.send().await.unwrap().headers()["set-cookie"].clone();
    assert!(cookie.as_bytes().ends_with(b"; Secure"));

    // Through the data folder a command knows the certificate, and with --url it must be told.
    assert!(
        server
            .cli(&["trace", &trace_id(1)])
            .await
            .contains("span 1")
    );
    server.cli(&["demo", "--traces", "10"]).await;
    let mut told = server.client(&["search", "--url", &by_name("api")]);
    told.env("SSL_CERT_FILE", &cert);
    assert!(run(told).await.status.success());
    let untold = run(server.client(&["search", "--url", &by_name("api")])).await;
    assert!(String::from_utf8_lossy(&untold.stderr).contains("certificate"));

    // A new certificate beside the old key is not taken up, and no longer what commands trust.
    let new_key = key.with_extension("new");
    let renewed = issue(&cert, &new_key);
    let kept = async || server.process.log().contains("keeping the old certificate");
    eventually("the warning", kept).await;
    let api = server.endpoint("api");
    assert!(handshake(api, &trust, "h2").await.is_some());
    let mismatched = run(server.client(&["search"])).await;
    assert!(String::from_utf8_lossy(&mismatched.stderr).contains("certificate"));
    std::fs::rename(new_key, key).unwrap();
    let is_renewed = async || handshake(api, &renewed, "h2").await.is_some();
    eventually("the new certificate", is_renewed).await;
}

#[tokio::test]
async fn unusable_certificates_are_named() {
    let setup = Setup::shared().await;
    let file = |name| setup.data_dir().with_file_name(name);
    issue(&file("cert"), &file("key"));
    issue(&file("other-cert"), &file("other-key"));
    let with_cert = |name| setup.clone().set("tls_cert", file(name).display());
    for (cert, key, named) in [
        ("missing", "key", "cannot read tls_cert"),
        ("key", "key", "is no PEM certificate"),
        ("cert", "cert", "is no unencrypted PEM key"),
        ("cert", "other-key", "does not go with"),
    ] {
        let log = refusal(with_cert(cert).set("tls_key", file(key).display())).await;
        assert!(log.contains(named), "{log}");
    }
    assert!(refusal(with_cert("cert")).await.contains("set together"));
}
