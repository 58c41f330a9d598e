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
}

/// A setting's name, and the value that its flag gave.
pub type Flag = (&'static str, Option<String>);

impl Common {
    /// Also starts the log, whose format is a setting.
    pub fn settings(&self, mut flags: Vec<Flag>) -> Result<Settings> {
        flags.push(("data_dir", self.data_dir.clone()));
        let settings = Settings::load(self.config.as_deref(), &flags)?;
        let domains = Vec::from_iter(crate::api::registered().iter().map(|domain| domain.name));
        settings.domains.check_domains(&domains)?;
        logging::start(settings.log_format);
        settings::warn_of_unknown_variables();
        for doubt in settings.doubts() {
            tracing::warn!("{doubt}");
        }
        Ok(settings)
    }
}
