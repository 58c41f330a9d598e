//! What must follow when messages change: their places, their threads' times, and the tails.

use std::sync::Arc;

use indexmap::IndexMap;

use super::tail::{Change, Tails};
use super::{MESSAGES, PLACES, THREADS};
use crate::state::{Key, Result, Row, Store, Transaction};

/// By thread. The transaction holds the lock of each.
#[derive(Default)]
pub struct Changes(IndexMap<String, Vec<Change>>);

fn place(message: &Row) -> Row {
    let place = Row::new(&PLACES).with("id", message.text("id"));
    place.with("threadId", message.text("threadId"))
}

impl Changes {
    fn note(&mut self, change: Change) {
        let (Change::Added(message) | Change::Removed(message)) = &change;
        let thread = message.text("threadId").to_owned();
        self.0.entry(thread).or_default().push(change);
    }

    pub fn put(
        &mut self,
        transaction: &mut Transaction,
        old: Option<Arc<Row>>,
        message: Row,
    ) -> Result<Arc<Row>> {
        let message = transaction.put(message)?;
        let same_thread = |old: &Arc<Row>| old.text("threadId") == message.text("threadId");
        if !old.as_ref().is_some_and(same_thread) {
            transaction.put(place(&message))?;
            old.iter().for_each(|old| transaction.delete(old));
        }
        if let Some(old) = old {
            self.note(Change::Removed(old));
        }
        self.note(Change::Added(message.clone()));
        Ok(message)
    }

    pub fn delete(&mut self, transaction: &mut Transaction, message: Arc<Row>) {
        transaction.delete(&message);
        transaction.delete(&place(&message));
        self.note(Change::Removed(message));
    }

    pub async fn touch_threads(&self, transaction: &mut Transaction, store: &Store) -> Result<()> {
        let keys = self.0.keys().map(|id| Key::new(&THREADS, &[id])).collect();
        for thread in store.get_many(&THREADS, keys).await?.into_iter().flatten() {
            transaction.put(Row::clone(&thread).touched())?;
        }
        Ok(())
    }

    pub fn update_tails(self, transaction: &mut Transaction, tails: &Arc<Tails>) {
        let (epoch, tails) = (transaction.epoch(), tails.clone());
        let is_new = |thread: &String| !transaction.may_have_group(&MESSAGES, thread);
        let new = Vec::from_iter(self.0.keys().map(is_new));
        transaction.on_commit(move || {
            for ((thread, changes), is_new) in self.0.into_iter().zip(new) {
                tails.apply((epoch, thread), is_new, changes);
            }
        });
    }
}
