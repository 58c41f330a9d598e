//! Deduplication tokens that can never cost an insert.
//!
//! A MergeTree notes a token before it commits the part. If it dies or fails between the two, it
//! answers every retry with success and stores nothing. So a token only keeps retries from piling
//! up copies, and a success under one that had failed proves nothing.

use std::collections::HashSet;

use parking_lot::Mutex;
use uuid::Uuid;

use super::error::Error;
use super::insert::Insert;

pub struct Tokens {
    /// An earlier process may have left tokens without their rows, and we cannot know which.
    process: Uuid,
    /// Those of the inserts that are still being tried.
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
    /// One try of `insert`. After earlier ones failed, this may store a second copy, which reads
    /// drop like any other.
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
        // Data that is refused never gets as far as its token, but an earlier try may have.
        if sent.is_ok() || (!is_retry && sent.as_ref().is_err_and(Error::is_bad_data)) {
            self.in_doubt.lock().remove(&token);
        }
        sent
    }
}
