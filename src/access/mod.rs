//! Who may do what: the three tokens, and the sites from which a browser may call.

use anyhow::{Result, ensure};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::settings::Settings;

/// Holds the token of a browser that has signed in.
pub const COOKIE: &str = "spanhouse_token";

/// Tokens are masked inside spans, so a shorter one would take ordinary words with it.
const MIN_TOKEN_LEN: usize = 8;

pub struct Access {
    ingest: Token,
    read: Token,
    api: Token,
}

/// A digest, so that comparing takes the same time whatever the lengths.
struct Token(Option<[u8; 32]>);

impl Token {
    fn new(setting: &str, text: &Option<String>) -> Result<Self> {
        let Some(text) = text else {
            return Ok(Self(None));
        };
        // What a cookie can hold, and JSON writes as it is.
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
        Ok(Self {
            ingest: Token::new("ingest_token", &settings.ingest_token)?,
            read: Token::new("read_token", &settings.read_token)?,
            api: Token::new("api_token", &settings.api_token)?,
        })
    }

    /// One token is enough to close every door: what has none of its own is then left to the API
    /// token.
    pub fn needs_token(&self) -> bool {
        self.ingest.0.or(self.read.0).or(self.api.0).is_some()
    }

    /// Whether `presented` is the read token or the API token.
    pub fn may_read(&self, presented: &str) -> bool {
        let digest = Sha256::digest(presented);
        self.read.is(&digest) | self.api.is(&digest)
    }
}
