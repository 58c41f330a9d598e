//! Settings, in layers: flags, `SPANHOUSE_*` variables, the user's file, and the defaults.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use anyhow::{Context, Result, anyhow, ensure};
use bytesize::ByteSize;
use config::{Config, Environment, File, FileFormat, Value, ValueKind};
use directories::ProjectDirs;
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::{Deserialize, Deserializer};

use super::keep::Keep;
use super::keys::Key;
use super::location::Location;
use super::projects::Project;
use super::routing::Routing;
use super::spelling;

/// The documented file is the only place where a default is written down.
const DEFAULTS: &str = include_str!("../../config/spanhouse.toml");
/// With a far longer timeout, computing a deadline would overflow.
const LONGEST_TIMEOUT: Duration = Duration::from_hours(366 * 24);
const ENV_PREFIX: &str = "SPANHOUSE_";
/// Variables that the command line reads itself.
const CLI_VARIABLES: &[&str] = &["config", "url", "log", "project"];
/// Settings that are not trimmed, since a file's name may end in white space.
const PATHS: &[&str] = &["data_dir", "cache_dir", "engine_lib", "tls_cert", "tls_key"];

/// `config/spanhouse.toml` explains each.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    data_dir: Option<PathBuf>,
    pub otlp_grpc_addr: SocketAddr,
    pub otlp_http_addr: SocketAddr,
    pub api_addr: SocketAddr,
    pub clickhouse_url: Option<Location>,
    pub log_format: LogFormat,

    pub ingest_token: Option<String>,
    pub read_token: Option<String>,
    pub api_token: Option<String>,
    pub tls_cert: Option<PathBuf>,
    pub tls_key: Option<PathBuf>,
    pub allow_unauthenticated: bool,
    #[serde(deserialize_with = "spelling::names")]
    pub allowed_hosts: Vec<String>,
    #[serde(deserialize_with = "spelling::keys")]
    pub drop_attributes: Vec<String>,
    #[serde(deserialize_with = "spelling::keys")]
    pub mask_attributes: Vec<String>,

    pub ack: Ack,
    pub share_text: ShareText,
    pub max_request_size: ByteSize,
    pub max_in_flight_size: ByteSize,
    pub max_connections: NonZeroU32,
    #[serde(with = "humantime_serde")]
    pub client_timeout: Duration,
    #[serde(with = "humantime_serde")]
    pub idle_timeout: Duration,
    #[serde(deserialize_with = "spelling::origins")]
    pub cors_origins: Vec<String>,

    pub max_ingest_rate: ByteSize,
    pub journal_budget: ByteSize,
    pub span_retention_days: u32,
    pub log_retention_days: u32,
    pub metric_retention_days: u32,
    #[serde(default)]
    pub keep: Vec<Keep>,
    pub batch_size: ByteSize,
    #[serde(with = "humantime_serde")]
    pub batch_interval: Duration,
    #[serde(with = "humantime_serde")]
    pub insert_timeout: Duration,
    #[serde(with = "humantime_serde")]
    pub shutdown_timeout: Duration,

    #[serde(with = "humantime_serde")]
    pub store_wait_timeout: Duration,
    #[serde(with = "humantime_serde")]
    pub query_timeout: Duration,
    pub query_memory: ByteSize,
    pub max_result_size: ByteSize,

    pub state_journal_budget: ByteSize,
    pub state_cache_size: ByteSize,
    pub vector_cache_size: ByteSize,

    pub sql_http_port: u16,
    pub sql_native_port: u16,
    pub engine_memory: ByteSize,
    pub engine_lib: Option<PathBuf>,
    cache_dir: Option<PathBuf>,
    pub engine_release_url: String,
    pub engine_release_sha256: Option<String>,

    pub currency: String,
    #[serde(default)]
    pub prices: Vec<Price>,

    #[serde(default)]
    pub backends: BTreeMap<String, Location>,
    pub domains: Routing,

    #[serde(default)]
    pub projects: BTreeMap<String, Project>,
    #[serde(default)]
    pub(super) keys: Vec<Key>,
    /// The tokens to mask. Only a project's settings have them.
    #[serde(skip)]
    pub secrets: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ShareText {
    Auto,
    On,
    Off,
}

impl<'de> Deserialize<'de> for ShareText {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let choices = [("auto", Self::Auto), ("on", Self::On), ("off", Self::Off)];
        spelling::choice(input, &choices)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ack {
    Journal,
    Stored,
}

impl<'de> Deserialize<'de> for Ack {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        spelling::choice(
            input,
            &[("journal", Self::Journal), ("stored", Self::Stored)],
        )
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum LogFormat {
    Text,
    Json,
}

impl<'de> Deserialize<'de> for LogFormat {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        spelling::choice(input, &[("text", Self::Text), ("json", Self::Json)])
    }
}

/// For a million tokens.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub model: String,
    pub input: f64,
    #[serde(default)]
    pub output: f64,
    pub cache_read: Option<f64>,
    pub cache_write: Option<f64>,
}

impl Settings {
    /// `flags` pairs a setting's name with the value that the command line gave it, if any.
    pub fn load(file: Option<&Path>, flags: &[(&str, Option<String>)]) -> Result<Self> {
        let mut layers = Config::builder().add_source(File::from_str(DEFAULTS, FileFormat::Toml));
        if let Some(path) = file {
            let text = read_text(path)
                .with_context(|| format!("cannot read the settings file {}", path.display()))?;
            layers = layers.add_source(File::from_str(&text, FileFormat::Toml));
        }
        let variables = variables().filter(|(key, _)| is_setting(key)).collect();
        layers = layers.add_source(Environment::default().source(Some(variables)));
        for (name, value) in flags {
            layers = layers.set_override_option(*name, value.clone())?;
        }
        let mut settings: Self = layers
            .build()
            .and_then(|config| trimmed(config)?.try_deserialize())
            .map_err(without_excerpt)
            .with_context(|| match file {
                Some(path) => format!("bad settings, in {} or a variable", path.display()),
                None => "bad settings".to_owned(),
            })?;
        settings.currency = spelling::trim(&settings.currency).to_ascii_uppercase();
        for price in &mut settings.prices {
            price.model = spelling::trim(&price.model).to_owned();
        }
        settings.check()?;
        Ok(settings)
    }

    /// Warnings about entries that are valid, but are probably mistakes.
    pub fn doubts(&self) -> Vec<String> {
        let mut doubts = Vec::new();
        for (name, keys) in [
            ("mask_attributes", &self.mask_attributes),
            ("drop_attributes", &self.drop_attributes),
        ] {
            for key in keys {
                if key.trim().contains([' ', '\t']) && !key.contains([',', ';', '\n']) {
                    doubts.push(format!("{name} has {key:?}, which is one key with a space in it: put commas between keys"));
                }
            }
        }
        for origin in &self.cors_origins {
            let host = origin.split_once("://").map_or("", |(_, host)| host);
            if host.trim_end_matches('/').contains(['*', '/', ' ']) {
                doubts.push(format!("cors_origins has {origin:?}, which fits no page: an origin has no path, space or *"));
            }
        }
        doubts
    }

    /// These, with all that a running server can take over from `new`.
    pub fn reloaded(&self, new: Self) -> Result<Self> {
        let merged = Self {
            ingest_token: new.ingest_token,
            read_token: new.read_token,
            api_token: new.api_token,
            drop_attributes: new.drop_attributes,
            mask_attributes: new.mask_attributes,
            max_ingest_rate: new.max_ingest_rate,
            journal_budget: new.journal_budget,
            span_retention_days: new.span_retention_days,
            log_retention_days: new.log_retention_days,
            metric_retention_days: new.metric_retention_days,
            keep: new.keep,
            projects: new.projects,
            keys: new.keys,
            ..self.clone()
        };
        merged.check().map(|()| merged)
    }

    fn check(&self) -> Result<()> {
        self.check_values()?;
        self.check_projects()?;
        self.check_keys()
    }

    pub(super) fn check_values(&self) -> Result<()> {
        for (name, size, most) in [
            ("max_request_size", self.max_request_size, ByteSize::gib(1)),
            (
                "max_in_flight_size",
                self.max_in_flight_size,
                ByteSize::pib(1),
            ),
            ("journal_budget", self.journal_budget, ByteSize::pib(1)),
            (
                "state_journal_budget",
                self.state_journal_budget,
                ByteSize::pib(1),
            ),
            ("state_cache_size", self.state_cache_size, ByteSize::tib(1)),
            (
                "vector_cache_size",
                self.vector_cache_size,
                ByteSize::tib(1),
            ),
            ("batch_size", self.batch_size, ByteSize::gib(1)),
        ] {
            let fits = ByteSize::kib(1) <= size && size <= most;
            ensure!(fits, "{name} must be between 1 KiB and {most}, not {size}");
        }
        for (name, timeout) in [
            ("client_timeout", self.client_timeout),
            ("idle_timeout", self.idle_timeout),
            ("insert_timeout", self.insert_timeout),
            ("query_timeout", self.query_timeout),
            ("store_wait_timeout", self.store_wait_timeout),
        ] {
            ensure!(!timeout.is_zero(), "{name} must be more than zero");
            ensure!(timeout <= LONGEST_TIMEOUT, "{name} must be at most a year");
        }
        let currency = &self.currency;
        ensure!(
            currency.len() == 3 && currency.bytes().all(|letter| letter.is_ascii_uppercase()),
            "currency must be a code of three letters, such as USD or EUR, and not {currency:?}"
        );
        for price in &self.prices {
            let rates = [
                Some(price.input),
                Some(price.output),
                price.cache_read,
                price.cache_write,
            ];
            let is_sound = rates
                .into_iter()
                .flatten()
                .all(|rate| rate.is_finite() && rate >= 0.0);
            ensure!(
                is_sound,
                "the prices of {:?} must be numbers from zero up",
                price.model
            );
        }
        self.domains.check(&self.backends)
    }

    pub fn has_keys(&self) -> bool {
        !self.all_keys().is_empty()
    }

    pub fn data_dir(&self) -> Result<PathBuf> {
        folder(&self.data_dir, "data_dir", ProjectDirs::data_dir)
    }

    pub fn cache_dir(&self) -> Result<PathBuf> {
        folder(&self.cache_dir, "cache_dir", ProjectDirs::cache_dir)
    }
}

/// UTF-8, or what a byte order mark says.
fn read_text(path: &Path) -> io::Result<String> {
    let mut decoder = DecodeReaderBytesBuilder::new();
    io::read_to_string(
        decoder
            .utf8_passthru(true)
            .strip_bom(true)
            .build(fs::File::open(path)?),
    )
}

/// Takes the white space off the ends of each setting that is a string.
fn trimmed(config: Config) -> Result<Value, config::ConfigError> {
    let mut table = config.cache.into_table()?;
    for (name, value) in &mut table {
        if let ValueKind::String(text) = &mut value.kind
            && !PATHS.contains(&name.as_str())
        {
            *text = spelling::trim(text).to_owned();
        }
    }
    Ok(table.into())
}

fn folder(
    chosen: &Option<PathBuf>,
    setting: &str,
    of_platform: fn(&ProjectDirs) -> &Path,
) -> Result<PathBuf> {
    if let Some(path) = chosen {
        return std::path::absolute(path).with_context(|| format!("bad {setting}"));
    }
    let platform = ProjectDirs::from("", "", "spanhouse");
    let platform = platform.with_context(|| format!("this user has no home: set {setting}"))?;
    Ok(of_platform(&platform).to_owned())
}

/// The TOML parser's error quotes the faulty line, which may hold a token or a password.
fn without_excerpt(error: config::ConfigError) -> anyhow::Error {
    let text = error.to_string();
    let is_excerpt = |line: &str| {
        let after_number = line.trim_start_matches(|c: char| c == ' ' || c.is_ascii_digit());
        after_number.starts_with('|')
    };
    anyhow!(Vec::from_iter(text.lines().filter(|line| !is_excerpt(line))).join(": "))
}

/// The `SPANHOUSE_*` variables, each by the name of the setting that it would be.
fn variables() -> impl Iterator<Item = (String, String)> {
    std::env::vars_os().filter_map(|(name, value)| {
        let key = name.to_str()?.strip_prefix(ENV_PREFIX)?.to_lowercase();
        let counts = !value.is_empty() && !CLI_VARIABLES.contains(&&*key);
        counts.then(|| (key, value.to_string_lossy().into_owned()))
    })
}

/// Only a warning, because Kubernetes sets variables such as `SPANHOUSE_PORT` for any service named
/// spanhouse.
pub fn warn_of_unknown_variables() {
    for (key, _) in variables().filter(|(key, _)| !is_setting(key)) {
        let key = key.to_uppercase();
        tracing::warn!("{ENV_PREFIX}{key} is not a setting of spanhouse, and has no effect");
    }
}

/// Whether the defaults show `key`, set or commented out, above their first table.
fn is_setting(key: &str) -> bool {
    let lines = DEFAULTS.lines().map(|line| line.trim_start_matches("# "));
    let mut top_level = lines.take_while(|line| !line.starts_with('['));
    top_level.any(|line| line.split_once(" = ").is_some_and(|(name, _)| name == key))
}
