//! Keys as the settings have them: those of `[[keys]]`, and the three tokens.

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Deserializer, de};
use sha2::{Digest, Sha256};

use super::projects::DEFAULT_PROJECT;
use super::spelling;

/// Tokens are masked inside spans, so a shorter one would mask ordinary words too.
pub const MIN_TOKEN_LEN: usize = 8;
const MAX_NAME_LEN: usize = 100;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Right {
    Ingest,
    Read,
    Write,
}

impl Right {
    pub const ALL: [Self; 3] = [Self::Ingest, Self::Read, Self::Write];

    pub fn word(self) -> &'static str {
        match self {
            Self::Ingest => "ingest",
            Self::Read => "read",
            Self::Write => "write",
        }
    }

    pub fn parse(word: &str) -> Result<Self, String> {
        let mut all = Self::ALL.into_iter();
        let found = all.find(|right| right.word().eq_ignore_ascii_case(spelling::trim(word)));
        found.ok_or_else(|| "a right is \"ingest\", \"read\" or \"write\"".to_owned())
    }
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Key {
    pub name: String,
    /// A request that names none gets the first.
    #[serde(default = "default_project", deserialize_with = "spelling::names")]
    pub project: Vec<String>,
    #[serde(deserialize_with = "rights")]
    pub rights: Vec<Right>,
    #[serde(default, deserialize_with = "trimmed")]
    pub token: Option<String>,
    #[serde(default, deserialize_with = "trimmed")]
    pub(super) token_sha256: Option<String>,
}

pub(super) fn default_project() -> Vec<String> {
    vec![DEFAULT_PROJECT.to_owned()]
}

fn rights<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Right>, D::Error> {
    let words = spelling::names(input)?;
    let rights = words.iter().map(|word| Right::parse(word));
    rights.collect::<Result<_, _>>().map_err(de::Error::custom)
}

fn trimmed<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    Ok(Some(
        spelling::trim(&String::deserialize(input)?).to_owned(),
    ))
}

/// It is written to the log.
pub fn check_key_name(name: &str) -> Result<()> {
    ensure!(
        !name.trim().is_empty() && name.len() <= MAX_NAME_LEN && !name.contains(char::is_control),
        "a key's name must be one line of up to {MAX_NAME_LEN} bytes"
    );
    Ok(())
}

impl Key {
    /// The SHA-256 of its token. No error quotes either.
    pub fn digest(&self) -> Result<[u8; 32]> {
        let name = &self.name;
        match (&self.token, &self.token_sha256) {
            (Some(token), None) => {
                // Only characters that a cookie can hold, and that JSON does not escape.
                let is_plain = |c: char| c.is_ascii_graphic() && !"\"\\,;".contains(c);
                ensure!(
                    token.len() >= MIN_TOKEN_LEN && token.chars().all(is_plain),
                    "{name} must have a token of at least {MIN_TOKEN_LEN} ASCII characters, with no \
                     space, \", \\, comma or semicolon: `spanhouse key new` makes a good one"
                );
                Ok(Sha256::digest(token).into())
            }
            (None, Some(digits)) => {
                let digest = hex::decode_to_array(digits).ok();
                let is_of_nothing = |it: &[u8; 32]| Sha256::digest("")[..] == it[..];
                digest.filter(|it| !is_of_nothing(it)).with_context(|| {
                    format!("token_sha256 of the key {name} must be the 64 hex digits of a token's SHA-256")
                })
            }
            _ => bail!("the key {name} must have either token or token_sha256"),
        }
    }
}
