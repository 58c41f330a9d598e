//! What an erasure deletes of vectors.

use super::records::{Place, Vector};
use crate::clickhouse::Sql;
use crate::domains::erasable::{Erasable, Personal};
use crate::state::{Record, Table, Transaction};

pub const ALL: &[Erasable] = &[Erasable::of::<Vector>("vectors", |it| {
    Sql::any([
        it.is_user(Vector::RESOURCE_ID),
        it.is_thread(Vector::THREAD_ID),
    ])
})];

impl Personal for Vector {
    const DEPENDANTS: &[&Table] = &[Place::TABLE];

    fn delete_dependants(&self, transaction: &mut Transaction) {
        transaction.delete(&self.place());
    }
}
