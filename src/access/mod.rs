//! Who may do what: the three tokens, and the sites from which a browser may call.

mod denied;
pub mod in_flight;
mod sites;

use anyhow::{Result, ensure};
use axum::http::{HeaderMap, header};
use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::config::settings::Settings;
pub use denied::Denied;
pub use sites::Sites;

/// Holds the token of a browser that has signed in.
pub const COOKIE: &str = "spanhouse_token";

/// Tokens are masked inside spans, so a shorter one would mask ordinary words too.
const MIN_TOKEN_LEN: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Right {
    Ingest,
    Read,
    Write,
}

pub struct Access {
    ingest: Token,
    read: Token,
    api: Token,
    pub sites: Sites,
}

/// A digest, so that comparing takes the same time whatever the lengths.
struct Token(Option<[u8; 32]>);

impl Token {
    fn new(setting: &str, text: &Option<String>) -> Result<Self> {
        let Some(text) = text else {
            return Ok(Self(None));
        };
        // Only characters that a cookie can hold, and that JSON does not escape.
        let is_plain = |c: char| c.is_ascii_graphic() && !"\"\\,;".contains(c);
        ensure!(
            text.len() >= MIN_TOKEN_LEN && text.chars().all(is_plain),
            "{setting} must have at least {MIN_TOKEN_LEN} ASCII characters, and no space, \", \\, \
             comma or semicolon: `openssl rand -hex 24` makes a good one"
        );
        Ok(Self(Some(Sha256::digest(text).into())))
    }

    fn is(&self, digest: &[u8]) -> bool {
        self.0.is_some_and(|own| own[..].ct_eq(digest).into())
    }
}

impl Access {
    pub fn new(settings: &Settings) -> Result<Self> {
        let tokens = settings.tokens();
        ensure!(
            (1..tokens.len()).all(|at| !tokens[..at].contains(&tokens[at])),
            "ingest_token, read_token and api_token must differ: for one token that does \
             everything, set api_token alone"
        );
        let access = Self {
            ingest: Token::new("ingest_token", &settings.ingest_token)?,
            read: Token::new("read_token", &settings.read_token)?,
            api: Token::new("api_token", &settings.api_token)?,
            sites: Sites::new(settings)?,
        };
        access.check_exposure(settings)?;
        denied::register_metrics();
        Ok(access)
    }

    fn check_exposure(&self, settings: &Settings) -> Result<()> {
        let addresses = [
            settings.otlp_grpc_addr,
            settings.otlp_http_addr,
            settings.api_addr,
        ];
        let mut addresses = addresses.into_iter();
        if let Some(exposed) = addresses.find(|at| !at.ip().to_canonical().is_loopback()) {
            ensure!(
                self.needs_token() || settings.allow_unauthenticated,
                "{exposed} is open to other machines, and no token is set: set \
                 SPANHOUSE_API_TOKEN, or allow_unauthenticated = true to let in anyone who can \
                 connect"
            );
            if !self.needs_token() {
                tracing::warn!("{exposed} is open to other machines without a token");
            } else if settings.tls_cert.is_none() {
                tracing::warn!("{exposed} has no TLS, so tokens cross the network as plain text");
            }
        }
        if self.needs_token() && self.api.0.is_none() {
            let unset = [(&self.ingest, "send spans"), (&self.read, "read")];
            let unset = unset.iter().filter(|(token, _)| token.0.is_none());
            let closed = String::from_iter(unset.map(|(_, what)| format!(" or {what}")));
            tracing::warn!("api_token is not set, so nobody can write state{closed}");
        }
        Ok(())
    }

    /// Once any token is set, every request needs one. A right that has no token of its own then
    /// needs the API token.
    pub fn needs_token(&self) -> bool {
        self.ingest.0.or(self.read.0).or(self.api.0).is_some()
    }

    /// Whether `presented` is the read token or the API token.
    pub fn may_read(&self, presented: &str) -> bool {
        self.check_token(presented.as_bytes(), Right::Read).is_ok()
    }

    /// Checks that a request with these headers has `right`. Credentials that a browser sends by
    /// itself, a cookie or a Basic password, grant only reading.
    pub fn check(&self, headers: &HeaderMap, right: Right) -> Result<(), Denied> {
        if !self.needs_token() {
            return Ok(());
        }
        if let Some(token) = credentials(headers, "Bearer") {
            return self.check_token(token, right);
        }
        if right != Right::Read {
            return Err(Denied::NoToken);
        }
        if let Some(password) = basic_password(headers) {
            return self.check_token(&password, right);
        }
        match self.may_read(cookie(headers).ok_or(Denied::NoToken)?) {
            true => Ok(()),
            false => Err(Denied::UnknownToken),
        }
    }

    /// For Langfuse's paths, where its SDKs send their secret key as a Basic password. No browser
    /// adds one there by itself, since nothing on those paths or above them asks for one.
    pub fn check_secret_key(&self, headers: &HeaderMap) -> Result<(), Denied> {
        match basic_password(headers).filter(|_| self.needs_token()) {
            Some(secret_key) => self.check_token(&secret_key, Right::Ingest),
            None => self.check(headers, Right::Ingest),
        }
    }

    fn check_token(&self, presented: &[u8], right: Right) -> Result<(), Denied> {
        let digest = Sha256::digest(presented);
        let [ingest, read, api] = [&self.ingest, &self.read, &self.api].map(|own| own.is(&digest));
        let (allowed, needed) = match right {
            Right::Ingest => (api | ingest, "the ingest token or the API token"),
            Right::Read => (api | read, "the read token or the API token"),
            Right::Write => (api, "the API token"),
        };
        match (allowed, ingest | read) {
            (true, _) => Ok(()),
            (false, true) => Err(Denied::WrongToken(needed)),
            (false, false) => Err(Denied::UnknownToken),
        }
    }
}

fn credentials<'a>(headers: &'a HeaderMap, scheme: &str) -> Option<&'a [u8]> {
    let value = headers.get(header::AUTHORIZATION)?.to_str().ok()?;
    let (given, rest) = value.split_once(' ')?;
    let credentials = rest.trim().as_bytes();
    given.eq_ignore_ascii_case(scheme).then_some(credentials)
}

fn basic_password(headers: &HeaderMap) -> Option<Vec<u8>> {
    let login = BASE64_STANDARD.decode(credentials(headers, "Basic")?);
    let mut login = login.ok()?;
    Some(login.split_off(memchr::memchr(b':', &login)? + 1))
}

fn cookie(headers: &HeaderMap) -> Option<&str> {
    let lines = headers.get_all(header::COOKIE).into_iter();
    let mut pairs = lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
    pairs.find_map(|pair| {
        let rest = pair.trim_ascii().strip_prefix(COOKIE.as_bytes())?;
        str::from_utf8(rest.strip_prefix(b"=")?).ok()
    })
}
