//! Finding a running server, and calling its API.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use clap::Args;
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use serde::de::DeserializeOwned;
use url::Url;

use super::common::Common;
use super::pinned;
use crate::access::OWN_PROJECT_HEADER;
use crate::api::problem::Problem;
use crate::config::keys::{Key, Right};
use crate::config::projects::{DEFAULT_PROJECT, check_name};
use crate::config::settings::Settings;
use crate::server::endpoints::Endpoints;
use crate::support::outgoing;

const READ_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Args, Default)]
pub struct ServerArgs {
    /// The server's API address [default: that of the server in the data folder]
    #[arg(long, env = "SPANHOUSE_URL")]
    url: Option<Url>,
}

pub struct Client {
    http: reqwest::Client,
    base: Url,
    keys: Vec<Key>,
    project: Option<String>,
}

impl Client {
    pub fn connect(common: &Common, args: ServerArgs) -> Result<Self> {
        let settings = common.settings(Vec::new())?;
        let (base, certificate) = match args.url {
            Some(url) => (url, None),
            None => local_api(&settings)?,
        };
        if !matches!(base.scheme(), "http" | "https") {
            bail!("--url must start with http:// or https://");
        }
        let mut http = outgoing::http_client(&base).read_timeout(READ_TIMEOUT);
        if let Some(file) = certificate {
            let tls = pinned::trust_only(outgoing::tls_config(&base), &file)?;
            http = http.tls_backend_preconfigured(tls);
        }
        common.project().map(check_name).transpose()?;
        let http = http.build()?;
        Ok(Self {
            http,
            base,
            keys: settings.all_keys(),
            project: common.project().map(str::to_owned),
        })
    }

    /// The least privileged token that suffices. The three tokens come second for another project
    /// than the default one, since a variable may hold the token of any key.
    fn token(&self, right: Right) -> Option<&String> {
        let of_project = |project: &str| {
            let fits = |key: &&Key| {
                key.rights.contains(&right) && key.project.iter().any(|it| it == project)
            };
            let usable = self
                .keys
                .iter()
                .filter(fits)
                .filter(|key| key.token.is_some());
            usable.min_by_key(|key| key.rights.len())?.token.as_ref()
        };
        let own = self.project.as_deref().and_then(of_project);
        own.or_else(|| of_project(DEFAULT_PROJECT))
    }

    fn authorise(&self, mut request: RequestBuilder, right: Right) -> RequestBuilder {
        if let Some(project) = &self.project {
            request = request.header(OWN_PROJECT_HEADER, project);
        }
        match self.token(right) {
            Some(token) => request.bearer_auth(token),
            None => request,
        }
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.base.as_str().trim_end_matches('/'))
    }

    /// `path` is under `/api/v1`.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let right = if method.is_safe() {
            Right::Read
        } else {
            Right::Write
        };
        let url = self.url(&format!("/api/v1{path}"));
        self.authorise(self.http.request(method, url), right)
    }

    pub fn otlp_request(&self, path: &str) -> RequestBuilder {
        let request = self.http.post(self.url(path));
        let request = request.header("content-type", "application/x-protobuf");
        self.authorise(request, Right::Ingest)
    }

    /// Any answer but a success is an error with the server's reason.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response> {
        succeeded(self.try_send(request).await?).await
    }

    /// `None` if the answer was printed as it came, which is what `--json` asks for.
    pub async fn read_or_print<Answer: DeserializeOwned>(
        &self,
        request: RequestBuilder,
        prints_json: bool,
    ) -> Result<Option<Answer>> {
        let response = self.send(request).await?;
        if prints_json {
            writeln!(io::stdout(), "{}", response.text().await?)?;
            return Ok(None);
        }
        Ok(Some(response.json().await?))
    }

    pub async fn try_send(&self, request: RequestBuilder) -> Result<Response> {
        let sent = request.send().await.map_err(reqwest::Error::without_url);
        let response = sent.with_context(|| format!("no spanhouse answers at {}", self.base))?;
        if response.status() == StatusCode::UNAUTHORIZED {
            bail!(
                "the server needs one of its tokens: set SPANHOUSE_READ_TOKEN to read, \
                 SPANHOUSE_INGEST_TOKEN to send, or SPANHOUSE_API_TOKEN, or name its --config"
            );
        }
        Ok(response)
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

/// The local server's API address, and the path of its certificate.
fn local_api(settings: &Settings) -> Result<(Url, Option<PathBuf>)> {
    let endpoints = Endpoints::read(&settings.data_dir()?).context(
        "no server is running in the data folder: start `spanhouse serve`, or name one with \
         --url or --data-dir",
    )?;
    let api = endpoints
        .api
        .context("only `spanhouse engine` runs in the data folder")?;
    Ok((api.parse()?, endpoints.tls_cert))
}
