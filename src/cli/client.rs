//! Finding a running server, and calling its API.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use clap::Args;
use reqwest::{Method, RequestBuilder, Response};
use url::Url;

use super::Common;
use crate::api::problem::Problem;
use crate::outgoing;
use crate::server::endpoints::Endpoints;

const READ_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Args)]
pub struct ServerArgs {
    /// The server's API address [default: that of the server in the data folder]
    #[arg(long, env = "SPANHOUSE_URL")]
    url: Option<Url>,
}

pub struct Client {
    http: reqwest::Client,
    base: Url,
}

impl Client {
    pub fn connect(common: &Common, args: ServerArgs) -> Result<Self> {
        let base = match args.url {
            Some(url) => url,
            None => local_api(common)?,
        };
        if !matches!(base.scheme(), "http" | "https") {
            bail!("--url must start with http:// or https://");
        }
        let http = outgoing::http_client(&base)
            .read_timeout(READ_TIMEOUT)
            .build()?;
        Ok(Self { http, base })
    }

    fn url(&self, path: &str) -> String {
        format!("{}{path}", self.base.as_str().trim_end_matches('/'))
    }

    /// `path` is under `/api/v1`.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http
            .request(method, self.url(&format!("/api/v1{path}")))
    }

    pub fn otlp_request(&self) -> RequestBuilder {
        self.http
            .post(self.url("/v1/traces"))
            .header("content-type", "application/x-protobuf")
    }

    /// Any answer but a success is an error with the server's reason.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response> {
        succeeded(self.try_send(request).await?).await
    }

    pub async fn try_send(&self, request: RequestBuilder) -> Result<Response> {
        let sent = request.send().await.map_err(reqwest::Error::without_url);
        sent.with_context(|| format!("no spanhouse answers at {}", self.base))
    }
}

pub async fn succeeded(response: Response) -> Result<Response> {
    let (status, url) = (response.status(), response.url().clone());
    if status.is_success() {
        return Ok(response);
    }
    Err(match response.json::<Problem>().await {
        Ok(problem) => anyhow!(problem.detail),
        Err(_) => anyhow!("{url} answered {status}: is that spanhouse's API address?"),
    })
}

fn local_api(common: &Common) -> Result<Url> {
    let endpoints = Endpoints::read(&common.settings(Vec::new())?.data_dir()?).context(
        "no server is running in the data folder: start `spanhouse serve`, or name one with \
         --url or --data-dir",
    )?;
    let api = endpoints
        .api
        .context("only `spanhouse engine` runs in the data folder")?;
    Ok(api.parse()?)
}
