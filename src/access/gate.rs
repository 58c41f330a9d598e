//! The one place that says whose a request is, and for which project. Its keys can be replaced.

use std::io;
use std::sync::Arc;

use anyhow::{Result, ensure};
use axum::http::HeaderMap;
use parking_lot::RwLock;
use sha2::{Digest as _, Sha256};

use super::credentials::{self, Credential, OWN_PROJECT_HEADER, PROJECT_HEADER, Way};
use super::denied::{self, Denied};
use super::keys::{Digest, Key, Keys};
use super::sign_ins::SignIns;
use super::sites::Sites;
use crate::config::keys::{MIN_TOKEN_LEN, Right};
use crate::config::settings::Settings;

pub struct Gate {
    keys: RwLock<Arc<Keys>>,
    sign_ins: SignIns,
    pub sites: Sites,
}

pub struct Caller {
    /// `None` on a server without keys.
    pub key: Option<Arc<Key>>,
    pub project: Arc<str>,
}

impl Caller {
    pub fn key_name(&self) -> Option<&str> {
        self.key.as_ref().map(|key| key.name.as_str())
    }
}

impl Gate {
    pub fn new(settings: &Settings) -> Result<Self> {
        let keys = Keys::new(settings)?;
        let sites = Sites::new(settings)?;
        check_exposure(settings, &keys)?;
        denied::register_metrics();
        Ok(Self {
            keys: RwLock::new(Arc::new(keys)),
            sign_ins: SignIns::open(&settings.data_dir()?)?,
            sites,
        })
    }

    /// Checks the keys of new settings, and gives the step that puts them in force.
    pub fn prepare(&self, settings: &Settings) -> Result<impl FnOnce()> {
        let mut keys = Keys::new(settings)?;
        Ok(move || {
            // A slip in the file must not open the server to everyone.
            if self.needs_token() && !std::mem::replace(&mut keys.needs_token, true) {
                tracing::warn!(
                    "no key is left, so nobody gets in: add one, or restart to let in everyone"
                );
            }
            *self.keys.write() = Arc::new(keys);
            self.end_orphaned_sign_ins();
        })
    }

    pub fn end_orphaned_sign_ins(&self) {
        let keys = self.keys();
        let is_key = |digest: &Digest| keys.by_digest.contains_key(digest);
        if let Err(error) = self.sign_ins.keep_those_of(is_key) {
            tracing::warn!(%error, "cannot note that the sign-ins of a removed key have ended");
        }
    }

    fn keys(&self) -> Arc<Keys> {
        self.keys.read().clone()
    }

    /// Once there is any key, every request needs one.
    pub fn needs_token(&self) -> bool {
        self.keys.read().needs_token
    }

    pub fn has_projects(&self) -> bool {
        self.keys.read().projects.len() > 1
    }

    /// Those that the caller may name.
    pub fn projects_of(&self, caller: &Caller) -> Vec<Arc<str>> {
        match &caller.key {
            Some(key) => key.projects.clone(),
            None => self.keys().projects.clone(),
        }
    }

    /// The project that is to answer, whatever the caller's rights. With it comes the caller's token
    /// if the settings have only its hash, since it must be masked like any other.
    pub fn route(&self, headers: &HeaderMap) -> Option<(Arc<str>, Option<String>)> {
        let credential = Credential::of(headers);
        let caller = self.identify(credential.as_ref(), headers).ok()?;
        let is_hashed = caller.key.is_some_and(|key| key.is_hashed);
        let token = credential.filter(|it| is_hashed && it.way != Way::Cookie);
        let token = token.and_then(|it| String::from_utf8(it.secret.into_owned()).ok());
        Some((caller.project, token.filter(|it| it.len() >= MIN_TOKEN_LEN)))
    }

    pub(super) fn identify(
        &self,
        credential: Option<&Credential>,
        headers: &HeaderMap,
    ) -> Result<Caller, Denied> {
        let keys = self.keys();
        let key = match keys.needs_token {
            true => Some(self.key_of(&keys, credential.ok_or(Denied::NoToken)?)?),
            false => None,
        };
        let own = key.as_ref().map_or(&keys.projects, |key| &key.projects);
        let standard = || {
            headers
                .get(PROJECT_HEADER)
                .filter(|_| keys.projects.len() > 1)
        };
        let named = headers.get(OWN_PROJECT_HEADER).or_else(standard);
        let project = match named.map(|name| name.as_bytes().trim_ascii()) {
            None | Some(b"") => own.first(),
            Some(name) => own
                .iter()
                .find(|it| it.as_bytes().eq_ignore_ascii_case(name)),
        };
        let project = project.ok_or(Denied::Project)?.clone();
        Ok(Caller { key, project })
    }

    fn key_of(&self, keys: &Keys, credential: &Credential) -> Result<Arc<Key>, Denied> {
        let mut digest: Digest = Sha256::digest(&credential.secret).into();
        if credential.way == Way::Cookie {
            digest = self.sign_ins.token_of(&digest).unwrap_or(digest);
        }
        let key = keys.by_digest.get(&digest);
        key.cloned().ok_or(Denied::UnknownToken)
    }

    /// The cookie for a browser, or `None` if that token may not read.
    pub fn sign_in(&self, token: &str) -> io::Result<Option<String>> {
        let (keys, digest): (_, Digest) = (self.keys(), Sha256::digest(token).into());
        let key = keys.by_digest.get(&digest);
        let reader = key.filter(|key| key.rights.contains(&Right::Read));
        reader.map(|_| self.sign_ins.begin(digest)).transpose()
    }

    pub fn sign_out(&self, headers: &HeaderMap) -> io::Result<()> {
        credentials::cookie(headers).map_or(Ok(()), |cookie| self.sign_ins.end(cookie))
    }
}

fn check_exposure(settings: &Settings, keys: &Keys) -> Result<()> {
    let addresses = [
        settings.otlp_grpc_addr,
        settings.otlp_http_addr,
        settings.api_addr,
    ];
    let mut addresses = addresses.into_iter();
    if let Some(exposed) = addresses.find(|at| !at.ip().to_canonical().is_loopback()) {
        ensure!(
            keys.needs_token || settings.allow_unauthenticated,
            "{exposed} is open to other machines, and no token is set: set \
             SPANHOUSE_API_TOKEN, or allow_unauthenticated = true to let in anyone who can \
             connect"
        );
        if !keys.needs_token {
            tracing::warn!("{exposed} is open to other machines without a token");
        } else if settings.tls_cert.is_none() {
            tracing::warn!("{exposed} has no TLS, so tokens cross the network as plain text");
        }
    }
    if keys.needs_token && !keys.grants(Right::Write) {
        let others = [(Right::Ingest, "send spans"), (Right::Read, "read")];
        let lacking = others.iter().filter(|(right, _)| !keys.grants(*right));
        let closed = String::from_iter(lacking.map(|(_, what)| format!(" or {what}")));
        tracing::warn!(
            "no key may write, and api_token is not set, so nobody can write state{closed}"
        );
    }
    Ok(())
}
