//! The keys that resources have, in a table of their own. A search for any other key can then leave
//! the resources out, and use the index of the spans' attributes.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use crate::clickhouse::native::{Block, put_string};
use crate::clickhouse::{ClickHouse, Error};

/// Bounds the memory, and mends a table that was emptied behind our back.
const REMEMBER_FOR: Duration = Duration::from_secs(60);

pub struct ResourceKeys {
    stored: Mutex<(HashSet<Vec<u8>>, Instant)>,
}

impl Default for ResourceKeys {
    fn default() -> Self {
        let stored = Mutex::new((HashSet::new(), Instant::now()));
        Self { stored }
    }
}

impl ResourceKeys {
    /// Nearly every batch has only keys that the one before had, and then costs no insert.
    pub async fn store(
        &self,
        clickhouse: &ClickHouse,
        keys: HashSet<Vec<u8>>,
    ) -> Result<(), Error> {
        let (stored, since) = &mut *self.stored.lock().await;
        if since.elapsed() > REMEMBER_FOR {
            (*stored, *since) = (HashSet::new(), Instant::now());
        }
        if keys.is_subset(stored) {
            return Ok(());
        }
        let (mut block, mut column) = (Block::new(keys.len()), Vec::new());
        keys.iter().for_each(|key| put_string(&mut column, key));
        block.plain("key", "String", column);
        let token = uuid::Uuid::new_v4().to_string();
        clickhouse
            .insert(&block.into_insert("resource_keys", token))
            .await?;
        stored.extend(keys);
        Ok(())
    }
}
