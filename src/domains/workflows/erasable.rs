//! What an erasure deletes of workflow runs.

use super::records::{Chunk, Run};
use super::snapshot;
use crate::clickhouse::{Sql, sql};
use crate::domains::erasable::{Erasable, Personal, Subject, mentions};
use crate::state::{Record, Table, Transaction, json};

pub const ALL: &[Erasable] = &[Erasable::of::<Run>("workflowRuns", is_theirs)];

fn is_theirs(subject: &Subject) -> Sql {
    let term = |thread| json::value_term(Some(&json::to_json(thread)));
    let terms = Vec::from_iter(subject.threads.iter().map(term));
    let has_user = mentions(Run::SNAPSHOT, &["resourceId"], &subject.users);
    Sql::any([
        subject.is_user(Run::RESOURCE_ID),
        sql!("resource_id IS NULL AND {has_user}", has_user),
        mentions(Run::SNAPSHOT, &["threadId"], &subject.threads),
        // A large snapshot is in chunks.
        sql!(
            "hasAny(splitByChar(' ', substring(thread_terms, 2)), {terms})",
            terms
        ),
    ])
}

impl Personal for Run {
    const DEPENDANTS: &[&Table] = &[Chunk::TABLE];

    fn delete_dependants(&self, transaction: &mut Transaction) {
        snapshot::delete_chunks(transaction, self, 0);
    }
}
