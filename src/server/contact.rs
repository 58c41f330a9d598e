//! The first contact with a backend's ClickHouse, and the limits on its requests.

use std::time::Duration;

use anyhow::{Context, Result};
use tokio::time::timeout;

use crate::clickhouse::{self, ClickHouse};
use crate::config::settings::Settings;

/// How long startup waits for an external ClickHouse before it continues without it.
const FIRST_CONTACT: Duration = Duration::from_secs(3);

pub fn clickhouse_limits(settings: &Settings) -> clickhouse::Limits {
    clickhouse::Limits {
        insert_timeout: settings.insert_timeout,
        query_timeout: settings.query_timeout,
        query_memory: settings.query_memory.as_u64(),
        result_bytes: settings.max_result_size.as_u64(),
    }
}

/// Migrates the schema. An unreachable ClickHouse is no error, since spans can wait in the journal.
/// A wrong password or an unusable database is, because waiting will not fix those.
pub async fn first_contact(clickhouse: &ClickHouse, is_embedded: bool) -> Result<()> {
    let address = clickhouse.location();
    let contact = async {
        if !is_embedded {
            clickhouse
                .ping(FIRST_CONTACT)
                .await
                .or_else(|error| match error {
                    error if error.is_missing_schema() => Ok(()),
                    error => Err(error),
                })?;
        }
        let migrated = timeout(
            clickhouse.limits().insert_timeout,
            clickhouse.ensure_schema(),
        );
        migrated.await.unwrap_or(Err(clickhouse::Error::TimedOut))
    };
    match contact.await {
        Err(error) if error.is_denied() || matches!(error, clickhouse::Error::Unfit(_)) => {
            Err(error).with_context(|| format!("cannot use {address}"))
        }
        Err(error) => {
            tracing::warn!(%address, %error, "starting without ClickHouse; writes wait in the journal");
            Ok(())
        }
        Ok(()) => Ok(()),
    }
}
