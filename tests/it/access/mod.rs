//! Tokens, sites, TLS, masking and the limits on callers.

mod confinement;
mod langfuse;
mod limits;
mod masking;
mod sites;
mod tls;
mod tokens;

use reqwest::header::{AUTHORIZATION, HeaderMap};

use crate::harness::{Server, Setup};

const INGEST: &str = "ingest-5f1c9e7a02d4";
const READ: &str = "read-b83d60c1f7e9";
const API: &str = "api-47a2e8d5c0b6";

async fn with_tokens() -> Setup {
    let setup = Setup::shared().await.set("ingest_token", INGEST);
    setup.set("read_token", READ).set("api_token", API)
}

/// Makes the harness's own calls present the API token.
fn signed_in(mut server: Server) -> Server {
    let bearer = format!("Bearer {API}").parse().unwrap();
    let builder = spanhouse::internal::http_client(&"http://127.0.0.1".parse().unwrap());
    let builder = builder.default_headers(HeaderMap::from_iter([(AUTHORIZATION, bearer)]));
    server.http = builder.build().unwrap();
    server
}

async fn status(request: reqwest::RequestBuilder) -> u16 {
    request.send().await.unwrap().status().as_u16()
}

/// What a server prints that must not start.
async fn refusal(setup: Setup) -> String {
    setup.try_start().await.err().expect("it started")
}
