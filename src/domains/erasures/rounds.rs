//! Finding what belongs to a subject, and deleting it, a bounded part at a time.
//!
//! A user leads to threads, both lead to traces, and those to scorers' traces. Whatever leads to more
//! than a round holds is left for a later round.

use super::record::Round;
use super::signals::Signals;
use crate::clickhouse::sql;
use crate::domains::erasable::{Holder, Subject, mentions};
use crate::domains::memory::Memory;
use crate::state::{Result, Store};

/// Of threads, of traces, and of scorers' traces.
const MOST: usize = 10_000;
/// By which an answer shows whose record it has.
const NAMING_MEMBERS: &[&str] = &[
    "id",
    "resourceId",
    "resource_id",
    "userId",
    "feedbackUserId",
    "authorId",
    "threadId",
    "thread_id",
    "traceId",
];

pub struct Rounds<'a> {
    pub signals: &'a Signals,
    pub memory: Option<&'a Memory>,
    pub holders: &'a [Holder],
}

impl Rounds<'_> {
    pub async fn find(&self, mut subject: Subject) -> Result<Round> {
        self.signals.catch_up().await?;
        let mut is_last = true;
        if let (Some(memory), Some(user)) = (self.memory, subject.users.first()) {
            subject.threads = memory.thread_ids_of(user, MOST).await?;
            if subject.threads.len() >= MOST {
                (subject.users, is_last) = (Vec::new(), false);
            }
        }
        let traces = self.signals.traces_naming(&subject, MOST).await?;
        if traces.len() >= MOST {
            (subject, is_last) = (Subject::default(), false);
        }
        subject.traces.extend(traces);
        let of_scorers = self.signals.traces_scoring(&subject, MOST).await?;
        if of_scorers.len() >= MOST {
            (subject, is_last) = (Subject::default(), false);
        }
        subject.traces.extend(of_scorers);
        subject.traces.sort_unstable();
        subject.traces.dedup();
        Ok(Round { subject, is_last })
    }

    pub async fn count(&self, subject: &Subject) -> Result<Vec<(&'static str, u64)>> {
        let mut counts = self.signals.count(subject).await?;
        for holder in self.holders {
            counts.extend(holder.count(subject).await?);
        }
        Ok(counts)
    }

    pub async fn delete(&self, subject: &Subject) -> Result<()> {
        self.signals.hide_traces(subject).await?;
        let mut stores: Vec<&Store> = Vec::new();
        for holder in self.holders {
            holder.delete(subject).await?;
            if !stores.iter().any(|store| store.is(&holder.store)) {
                stores.push(&holder.store);
            }
        }
        let ids = subject.ids();
        for store in stores {
            store
                .blank_receipts(mentions(sql!("body"), NAMING_MEMBERS, &ids))
                .await?;
            store
                .erase_superseded(ids.iter().map(String::as_str))
                .await?;
        }
        self.signals.delete_rest(subject).await
    }
}
