//! What an erasure deletes of score events and feedback.

use super::events::{Feedback, ScoreEvent};
use crate::clickhouse::{Sql, sql};
use crate::domains::erasable::{Erasable, Personal, Subject, is_one_of};
use crate::signals::spans::query::deleted;

pub const ALL: &[Erasable] = &[
    Erasable::of::<ScoreEvent>("scoreEvents", is_theirs),
    Erasable::of::<Feedback>("feedback", |it| {
        Sql::any([is_theirs(it), it.is_user(Feedback::FEEDBACK_USER_ID)])
    }),
    Erasable::of::<ScoreEvent>("scoreEvents", is_hidden).uncounted(),
    Erasable::of::<Feedback>("feedback", is_hidden).uncounted(),
];

/// Both tables have these columns.
fn is_theirs(subject: &Subject) -> Sql {
    Sql::any([
        subject.is_user(Feedback::USER_ID),
        subject.is_user(Feedback::RESOURCE_ID),
        subject.is_thread(Feedback::THREAD_ID),
        is_one_of(Feedback::OTLP_TRACE_ID, &subject.traces),
    ])
}

/// The spans of a trace that was deleted earlier no longer say whose it was.
fn is_hidden(_: &Subject) -> Sql {
    sql!("otlp_trace_id GLOBAL IN ({all})", all = deleted())
}

impl Personal for ScoreEvent {}

impl Personal for Feedback {}
