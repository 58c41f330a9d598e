//! What an erasure deletes of scores. An eval names no user, thread or trace.

use super::records::Score;
use crate::clickhouse::Sql;
use crate::domains::erasable::{Erasable, Personal};

pub const ALL: &[Erasable] = &[Erasable::of::<Score>("scores", |it| {
    Sql::any([
        it.is_user(Score::RESOURCE_ID),
        it.is_thread(Score::THREAD_ID),
        it.is_trace(Score::TRACE_ID),
    ])
})];

impl Personal for Score {}
