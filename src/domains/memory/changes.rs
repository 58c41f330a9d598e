//! The side effects of changing messages: updating the index from message to thread, the threads'
//! `updatedAt`, and the cached tails.

use std::sync::Arc;

use indexmap::IndexMap;

use super::records::{Message, Place, Thread};
use super::tail::{Change, Tails};
use crate::state::{Id, Record, Result, Store, Transaction};

/// By thread. The transaction holds the lock of each.
#[derive(Default)]
pub struct Changes(IndexMap<Id, Vec<Change>>);

pub fn place(message: &Message) -> Place {
    Place {
        id: message.id.clone(),
        thread_id: message.thread_id.clone(),
        ..Place::default()
    }
}

impl Changes {
    fn note(&mut self, change: Change) {
        let (Change::Added(message) | Change::Removed(message)) = &change;
        let thread = message.thread_id.clone();
        self.0.entry(thread).or_default().push(change);
    }

    pub fn put(
        &mut self,
        transaction: &mut Transaction,
        old: Option<Arc<Message>>,
        message: Message,
    ) -> Result<Arc<Message>> {
        let message = transaction.put(message)?;
        if old.as_ref().map(|old| &old.thread_id) != Some(&message.thread_id) {
            transaction.put(place(&message))?;
            old.iter().for_each(|old| transaction.delete(&**old));
        }
        if let Some(old) = old {
            self.note(Change::Removed(old));
        }
        self.note(Change::Added(message.clone()));
        Ok(message)
    }

    pub fn delete(&mut self, transaction: &mut Transaction, message: Arc<Message>) {
        transaction.delete(&*message);
        transaction.delete(&place(&message));
        self.note(Change::Removed(message));
    }

    pub async fn touch_threads(&self, transaction: &mut Transaction, store: &Store) -> Result<()> {
        let keys = self.0.keys().map(|id| Thread::key_of(&[id])).collect();
        for thread in store.get_many::<Thread>(keys).await?.into_iter().flatten() {
            let mut thread = Arc::unwrap_or_clone(thread);
            thread.updated_at.advance();
            transaction.put(thread)?;
        }
        Ok(())
    }

    pub fn update_tails(self, transaction: &mut Transaction, tails: &Arc<Tails>) {
        let (epoch, tails) = (transaction.epoch(), tails.clone());
        let is_new = |thread: &Id| !transaction.may_have_group::<Message>(thread);
        let new = Vec::from_iter(self.0.keys().map(is_new));
        transaction.on_commit(move || {
            for ((thread, changes), is_new) in self.0.into_iter().zip(new) {
                tails.apply((epoch, thread), is_new, changes);
            }
        });
    }
}
