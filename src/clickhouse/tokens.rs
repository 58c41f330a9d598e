//! Using deduplication tokens without ever losing an insert.
//!
//! A MergeTree records a token before it commits the part. If it dies or fails between the two, it
//! answers every retry with success and stores nothing. So a token only keeps retries from piling
//! up duplicates, and a successful retry under the same token does not prove that the rows are
//! stored.

use std::collections::HashSet;

use parking_lot::Mutex;
use uuid::Uuid;

use super::error::Error;
use super::insert::Insert;

pub struct Tokens {
    /// Part of every token, because an earlier process may have left tokens without their rows, and
    /// we cannot know which.
    process: Uuid,
    /// The tokens of inserts that were tried and have not succeeded yet.
    in_doubt: Mutex<HashSet<String>>,
}

impl Default for Tokens {
    fn default() -> Self {
        Self {
            process: Uuid::new_v4(),
            in_doubt: Mutex::default(),
        }
    }
}

impl Tokens {
    /// One attempt at `insert`. A retry that succeeds is sent once more under a new token. That may
    /// store a duplicate, which reads drop like any other.
    pub async fn send<Sent>(
        &self,
        insert: &Insert,
        send: impl Fn(String) -> Sent,
    ) -> Result<(), Error>
    where
        Sent: Future<Output = Result<(), Error>>,
    {
        let token = format!("{}-{}-{}", insert.table, insert.token, self.process);
        let is_retry = !self.in_doubt.lock().insert(token.clone());
        let mut sent = send(token.clone()).await;
        if is_retry && sent.is_ok() {
            sent = send(Uuid::new_v4().to_string()).await;
        }
        // Rejected data never gets its token recorded, but an earlier attempt may have.
        if sent.is_ok() || (!is_retry && sent.as_ref().is_err_and(Error::is_bad_data)) {
            self.in_doubt.lock().remove(&token);
        }
        sent
    }
}
