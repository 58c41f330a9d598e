//! A table of the keys that some kind of attribute has had, such as `resource_keys`. A search for any
//! other key can then leave that kind out, and use the index of the items' own attributes.

use std::time::{Duration, Instant};

use foldhash::HashSet;
use tokio::sync::Mutex;

use crate::clickhouse::native::{Block, put_string};
use crate::clickhouse::{ClickHouse, Error};

/// Beyond these limits a key is not remembered, and is inserted again with each batch that has it.
const MAX_KEYS: usize = 10_000;
const MAX_KEY_BYTES: usize = 256;
/// Forgetting the keys mends a table that someone emptied.
const REMEMBER_FOR: Duration = Duration::from_secs(60);

pub struct KeyTable {
    name: &'static str,
    stored: Mutex<(HashSet<Vec<u8>>, Instant)>,
}

impl KeyTable {
    pub fn new(name: &'static str) -> Self {
        let stored = Mutex::new((HashSet::default(), Instant::now()));
        Self { name, stored }
    }

    /// Nearly every batch has only keys that the one before had, and then costs no insert.
    pub async fn store(
        &self,
        clickhouse: &ClickHouse,
        keys: HashSet<Vec<u8>>,
    ) -> Result<(), Error> {
        let (stored, since) = &mut *self.stored.lock().await;
        if since.elapsed() > REMEMBER_FOR {
            (*stored, *since) = (HashSet::default(), Instant::now());
        }
        if keys.is_subset(stored) {
            return Ok(());
        }
        let (mut block, mut column) = (Block::new(keys.len()), Vec::new());
        keys.iter().for_each(|key| put_string(&mut column, key));
        block.plain("key", "String", column);
        let token = uuid::Uuid::new_v4().to_string();
        clickhouse
            .insert(&block.into_insert(self.name, token))
            .await?;
        let short = keys.into_iter().filter(|key| key.len() <= MAX_KEY_BYTES);
        stored.extend(short.take(MAX_KEYS - stored.len()));
        Ok(())
    }
}
