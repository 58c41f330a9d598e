//! Reading the settings again while the server runs: on SIGHUP, and when the file changes.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::sleep;

use super::projects::Projects;
use crate::config::settings::Settings;
use crate::signals::retention;

const POLL: Duration = Duration::from_millis(500);

/// Keeps the projects and their keys in step with the settings.
pub async fn follow(
    projects: &Arc<Projects>,
    mut settings: Arc<Settings>,
    mut changes: Changes,
    load: impl Fn() -> Result<Settings>,
) -> ! {
    loop {
        changes.next().await;
        let merged = load().and_then(|loaded| settings.reloaded(loaded));
        match merged.and_then(|merged| apply(projects, Arc::new(merged))) {
            Ok(applied) => settings = applied,
            Err(error) => tracing::error!("keeping the old settings: {error:#}"),
        }
    }
}

/// On an error, nothing has changed.
fn apply(projects: &Arc<Projects>, settings: Arc<Settings>) -> Result<Arc<Settings>> {
    retention::check_rules(&settings)?;
    projects.check(&settings)?;
    let replace_keys = projects.commons.gate.prepare(&settings)?;
    // In this order, so that a new key finds its project, and its token is masked.
    projects.reconfigure(&settings);
    replace_keys();
    tracing::info!("reloaded the settings");
    Ok(settings.clone())
}

pub struct Changes {
    file: Option<PathBuf>,
    /// `None` without a file, where SIGHUP ends the process as it does any other.
    hangups: Option<Signal>,
    /// The file as it was last loaded, if it could be read.
    loaded: Option<Vec<u8>>,
}

impl Changes {
    /// Call it before the settings are first loaded, so that no change is missed.
    pub fn watch(file: Option<PathBuf>) -> Result<Self> {
        let hangups = file.as_ref().map(|_| signal(SignalKind::hangup()));
        let (hangups, loaded) = (hangups.transpose()?, None);
        let mut changes = Self {
            file,
            hangups,
            loaded,
        };
        changes.loaded = changes.read();
        Ok(changes)
    }

    fn read(&self) -> Option<Vec<u8>> {
        std::fs::read(self.file.as_ref()?).ok()
    }

    /// A change counts once the file has stayed the same for a moment, since a half-written one
    /// may be valid and lack keys.
    async fn next(&mut self) {
        let mut seen = self.loaded.clone();
        loop {
            let Some(hangups) = &mut self.hangups else {
                return std::future::pending().await;
            };
            let is_asked = tokio::select! {
                _ = hangups.recv() => true,
                () = sleep(POLL) => false,
            };
            let now = self.read();
            if is_asked || (now == seen && now != self.loaded) {
                self.loaded = now;
                return;
            }
            seen = now;
        }
    }
}
