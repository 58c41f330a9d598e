//! Rejects requests from other sites' web pages. Such a page can reach us in two ways: by a
//! cross-origin request, which shows in `Origin`, or by DNS rebinding, which shows in `Host`.

use anyhow::{Result, ensure};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderValue, header};

use super::denied::Denied;
use crate::config::settings::Settings;

pub struct Sites {
    /// The allowed host names, or `None` if any is allowed.
    hosts: Option<Vec<String>>,
    /// The origins that may send spans.
    senders: Vec<String>,
}

impl Sites {
    pub(super) fn new(settings: &Settings) -> Result<Self> {
        let names = &settings.allowed_hosts;
        for name in names {
            let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
            ensure!(
                name == "*" || name.chars().all(is_plain),
                "allowed_hosts has {name:?}, which is not a bare name like \"traces.example\""
            );
        }
        // With tokens, DNS rebinding is harmless, because the rebinding page has no token.
        let has_tokens = settings.has_keys();
        let is_any = names.iter().any(|name| name == "*") || names.is_empty() && has_tokens;
        let senders = settings.cors_origins.iter();
        Ok(Self {
            hosts: (!is_any).then(|| names.iter().map(|name| normal(name)).collect()),
            senders: Vec::from_iter(senders.map(|origin| origin.trim_end_matches('/').to_owned())),
        })
    }

    /// For the API and the pages.
    pub fn check(&self, request: &Parts) -> Result<(), Denied> {
        let host = host(request);
        if host.is_some_and(|host| !self.is_own(host)) {
            return Err(Denied::Host);
        }
        let Some(origin) = request.headers.get(header::ORIGIN) else {
            return Ok(());
        };
        // `Sec-Fetch-Site` stays right behind a proxy that rewrites Host, but browsers send it only
        // to HTTPS and localhost.
        let is_same = match request.headers.get("sec-fetch-site") {
            Some(site) => site == "same-origin",
            None => authority(origin)
                .zip(host)
                .is_some_and(|(origin, host)| origin.eq_ignore_ascii_case(host)),
        };
        if is_same { Ok(()) } else { Err(Denied::Origin) }
    }

    /// For OTLP. A browser's POST always has an `Origin`, so a request without one may use any
    /// `Host`.
    pub fn check_sender(&self, request: &Parts) -> Result<(), Denied> {
        let Some(origin) = request.headers.get(header::ORIGIN) else {
            return Ok(());
        };
        let mut senders = self.senders.iter();
        match senders.any(|sender| sender == "*" || origin == sender) {
            true => Ok(()),
            false => self.check(request),
        }
    }

    /// An IP address, or a name under `localhost`, cannot be used for DNS rebinding.
    fn is_own(&self, host: &[u8]) -> bool {
        let Some(allowed) = &self.hosts else {
            return true;
        };
        let Ok(authority) = Authority::try_from(host) else {
            return false;
        };
        let name = normal(authority.host());
        let address = name.trim_matches(['[', ']']).parse::<std::net::IpAddr>();
        address.is_ok() || name.rsplit('.').next() == Some("localhost") || allowed.contains(&name)
    }
}

fn normal(name: &str) -> String {
    name.trim_end_matches('.').to_ascii_lowercase()
}

fn host(request: &Parts) -> Option<&[u8]> {
    match request.uri.authority() {
        Some(authority) => Some(authority.as_str().as_bytes()),
        None => request.headers.get(header::HOST).map(HeaderValue::as_bytes),
    }
}

fn authority(origin: &HeaderValue) -> Option<&[u8]> {
    Some(origin.to_str().ok()?.split_once("://")?.1.as_bytes())
}
