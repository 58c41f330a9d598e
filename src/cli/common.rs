//! The options of every command, and the settings that follow from them.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::logging;
use crate::config::settings::{self, Settings};

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Common {
    /// A TOML file of settings. Variables such as SPANHOUSE_DATA_DIR override it, and flags
    /// override both
    #[arg(long, global = true, env = "SPANHOUSE_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// The folder of the journal, the embedded ClickHouse and endpoints.json
    /// [default: the platform's data folder]
    #[arg(long, global = true, value_name = "DIR")]
    data_dir: Option<String>,
    /// The project to act on [default: that of the token]
    #[arg(long, global = true, env = "SPANHOUSE_PROJECT", value_name = "NAME")]
    project: Option<String>,
}

/// A setting's name, and the value that its flag gave.
pub type Flag = (&'static str, Option<String>);

impl Common {
    pub fn project(&self) -> Option<&str> {
        self.project
            .as_deref()
            .map(str::trim)
            .filter(|name| !name.is_empty())
    }

    pub fn settings_file(&self) -> Option<PathBuf> {
        self.config.clone()
    }

    pub fn load(&self, mut flags: Vec<Flag>) -> Result<Settings> {
        flags.push(("data_dir", self.data_dir.clone()));
        let settings = Settings::load(self.config.as_deref(), &flags)?;
        let domains = Vec::from_iter(crate::api::registered().iter().map(|domain| domain.name));
        settings.domains.check_domains(&domains)?;
        Ok(settings)
    }

    /// Also starts the log, whose format is a setting.
    pub fn settings(&self, flags: Vec<Flag>) -> Result<Settings> {
        let settings = self.load(flags)?;
        logging::start(settings.log_format);
        settings::warn_of_unknown_variables();
        for doubt in settings.doubts() {
            tracing::warn!("{doubt}");
        }
        Ok(settings)
    }
}
