//! A project's name, folder and table in the settings.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use serde::Deserialize;

use super::keep::Keep;
use super::spelling;

pub const DEFAULT_PROJECT: &str = "default";
/// In the data folder. It has a folder for each project but the default one.
pub const PROJECTS_DIR: &str = "projects";

const MAX_NAME_LEN: usize = 48;

/// What a project has in place of the top-level settings, or for lists in addition to them.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Project {
    pub(super) database: Option<String>,
    pub(super) span_retention_days: Option<u32>,
    pub(super) log_retention_days: Option<u32>,
    pub(super) metric_retention_days: Option<u32>,
    pub keep: Vec<Keep>,
    pub(super) max_ingest_rate: Option<ByteSize>,
    pub(super) journal_budget: Option<ByteSize>,
    #[serde(deserialize_with = "spelling::keys")]
    pub(super) drop_attributes: Vec<String>,
    #[serde(deserialize_with = "spelling::keys")]
    pub(super) mask_attributes: Vec<String>,
}

/// It names a folder, a ClickHouse user and a label.
pub fn check_name(name: &str) -> Result<()> {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_".contains(c);
    ensure!(
        (1..=MAX_NAME_LEN).contains(&name.len()) && name.chars().all(is_plain),
        "the project {name:?} must be named with up to {MAX_NAME_LEN} of a-z, 0-9, - and _"
    );
    Ok(())
}

/// From the data folder.
pub fn project_dir(name: &str) -> PathBuf {
    match name {
        DEFAULT_PROJECT => PathBuf::new(),
        _ => [PROJECTS_DIR, name].iter().collect(),
    }
}
