//! What an erasure deletes of conversations.

use super::changes::place;
use super::records::{Generation, Message, Place, Resource, Thread};
use crate::clickhouse::Sql;
use crate::domains::erasable::{Erasable, Personal};
use crate::state::{Record, Table, Transaction};

pub const ALL: &[Erasable] = &[
    Erasable::of::<Thread>("threads", |it| it.is_thread(Thread::ID)),
    Erasable::of::<Message>("messages", |it| {
        Sql::any([
            it.is_thread(Message::THREAD_ID),
            it.is_user(Message::RESOURCE_ID),
        ])
    }),
    Erasable::of::<Resource>("resources", |it| it.is_user(Resource::ID)),
    Erasable::of::<Generation>("observations", |it| {
        Sql::any([
            it.is_thread(Generation::THREAD_ID),
            it.is_user(Generation::RESOURCE_ID),
        ])
    }),
];

impl Personal for Thread {}

impl Personal for Resource {}

impl Personal for Message {
    const DEPENDANTS: &[&Table] = &[Place::TABLE];

    fn delete_dependants(&self, transaction: &mut Transaction) {
        transaction.delete(&place(self));
    }
}
