//! Saving, changing, moving and deleting messages by their ids.

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

use super::changes::Changes;
use super::domain::Memory;
use super::records::{Message, Place};
use crate::domains::fence::Fenced;
use crate::state::{
    Draft, Error, Id, Json, Level, Object, Outcome, Patch, Raw, Record, Result, Time, Transaction,
};

/// A read retries if it catches a message moving to another thread.
const LOOKUP_TRIES: usize = 4;

fn finish(mut message: Draft<Message>) -> Result<Message> {
    let is_content = matches!(message.content.first(), Some(b'{' | b'[' | b'"'));
    if !is_content && !message.lacks(Message::CONTENT) {
        let reason = "must be an object, an array or a string";
        return Err(Error::invalid("content", reason));
    }
    let content = Object::or_empty(Some(&message.content));
    message.metadata_terms = Object::or_empty(content.get("metadata")).terms().join(" ");
    let message = message.or(Message::TYPE, "v2".to_owned()).finish()?;
    if message.thread_id.trim().is_empty() {
        return Err(Error::invalid("threadId", "must not be blank"));
    }
    Ok(message)
}

fn created(fields: Patch<Message>, now: Time) -> Result<Message> {
    let message = Draft::<Message>::new()
        .apply(fields)?
        .or(Message::ID, Id::random());
    finish(message.or(Message::CREATED_AT, now))
}

/// Merges one level deep, and `metadata` one level more.
fn merged_content(old: &Json, new: Json) -> Json {
    let Ok(mut added) = Object::parse("content", &new) else {
        return new;
    };
    let mut content = Object::or_empty(Some(old));
    if let Some(Ok(added_metadata)) = added.get("metadata").map(|json| Object::parse("", json)) {
        let mut metadata = Object::or_empty(content.get("metadata"));
        metadata.merge(added_metadata);
        added.set("metadata", metadata.to_json());
    }
    content.merge(added);
    Raw(content.to_json())
}

fn patched(old: &Message, mut patch: Patch<Message>) -> Result<Message> {
    let mut message = Draft::from(old);
    if let Some(content) = patch.take(Message::CONTENT)? {
        message.content = merged_content(&old.content, content);
    }
    if patch.has(Message::THREAD_ID) {
        message = message.without(Message::THREAD_ID);
    }
    finish(message.apply(patch)?)
}

impl Memory {
    async fn places(&self, ids: &[&str]) -> Result<Vec<Option<Arc<Place>>>> {
        let keys = ids.iter().map(|id| Place::key_of(&[id])).collect();
        self.store.get_many(keys).await
    }

    async fn messages_at(
        &self,
        places: &[Option<Arc<Place>>],
    ) -> Result<Vec<Option<Arc<Message>>>> {
        let key = |place: &Arc<Place>| Message::key_of(&[&place.thread_id, &place.id]);
        let keys = places.iter().flatten().map(key).collect();
        let mut found = self.store.get_many(keys).await?.into_iter();
        let message = |place: &Option<_>| place.as_ref().and_then(|_| found.next()?);
        Ok(places.iter().map(message).collect())
    }

    /// The message of each id, in order.
    pub(super) async fn look_up(&self, ids: &[&str]) -> Result<Vec<Option<Arc<Message>>>> {
        let mut messages = Vec::new();
        for _ in 0..LOOKUP_TRIES {
            let places = self.places(ids).await?;
            messages = self.messages_at(&places).await?;
            if places.iter().flatten().count() == messages.iter().flatten().count() {
                break;
            }
        }
        Ok(messages)
    }

    /// Locks the messages, the threads that have them and `targets`, and reads the messages.
    async fn lock_messages(
        &self,
        transaction: &mut Transaction,
        ids: &[&str],
        targets: &[&str],
    ) -> Result<Vec<Option<Arc<Message>>>> {
        transaction.lock(Level::Member, ids).await;
        let places = self.places(ids).await?;
        let mut threads = Vec::from_iter(places.iter().flatten().map(|place| &*place.thread_id));
        threads.extend(targets);
        transaction.lock(Level::Record, &threads).await;
        let messages = self.messages_at(&places).await?;
        if let [only] = &messages[..] {
            transaction.require(only.as_deref())?;
        }
        Ok(messages)
    }

    async fn commit<T: Outcome>(
        &self,
        mut transaction: Transaction,
        changes: Changes,
        outcome: T,
    ) -> Result<T> {
        changes.touch_threads(&mut transaction, &self.store).await?;
        changes.update_tails(&mut transaction, &self.tails);
        transaction.commit(outcome).await
    }

    pub async fn message(&self, id: Id) -> Result<Arc<Message>> {
        let message = self.look_up(&[&id]).await?.pop().flatten();
        message.ok_or(Message::NOT_FOUND)
    }

    pub async fn save_messages(
        &self,
        write: Fenced,
        batch: Vec<Patch<Message>>,
    ) -> Result<Vec<Arc<Message>>> {
        let (mut messages, now) = (IndexMap::new(), Time::now());
        for (index, fields) in batch.into_iter().enumerate() {
            let message = created(fields, now).map_err(|error| error.at("messages", index))?;
            messages.insert(message.id.clone(), message);
        }
        let mut transaction = self.begin(&write).await?;
        let ids = Vec::from_iter(messages.values().map(|message| &*message.id));
        let threads = Vec::from_iter(messages.values().map(|message| &*message.thread_id));
        let olds = self.lock_messages(&mut transaction, &ids, &threads).await?;
        let (mut changes, mut saved) = (Changes::default(), Vec::new());
        for (mut message, old) in messages.into_values().zip(olds) {
            message.take_place_of(old.as_deref(), Message::CREATED_AT);
            saved.push(changes.put(&mut transaction, old, message)?);
        }
        self.commit(transaction, changes, saved).await
    }

    /// Skips unknown ids.
    pub async fn patch_messages(
        &self,
        write: Fenced,
        batch: Vec<Patch<Message>>,
    ) -> Result<Vec<Arc<Message>>> {
        // A batch may patch one message twice, so patches with the same id share a slot.
        let (mut ids, mut slots, mut targets) = (IndexSet::new(), Vec::new(), Vec::new());
        for (index, patch) in batch.iter().enumerate() {
            let no_id = || Error::invalid("id", "must be a string").at("messages", index);
            slots.push(
                ids.insert_full(patch.text(Message::ID).ok_or_else(no_id)?)
                    .0,
            );
            targets.extend(patch.text(Message::THREAD_ID));
        }
        let mut transaction = self.begin(&write).await?;
        let ids = Vec::from_iter(ids.iter().map(String::as_str));
        let targets = Vec::from_iter(targets.iter().map(String::as_str));
        let mut current = self.lock_messages(&mut transaction, &ids, &targets).await?;
        let mut changes = Changes::default();
        for (index, (patch, slot)) in batch.into_iter().zip(slots).enumerate() {
            let Some(old) = current[slot].take() else {
                continue;
            };
            let message = patched(&old, patch).map_err(|error| error.at("messages", index))?;
            current[slot] = Some(changes.put(&mut transaction, Some(old), message)?);
        }
        let patched = current.into_iter().flatten().collect();
        self.commit(transaction, changes, patched).await
    }

    pub async fn delete_message(&self, write: Fenced, id: Id) -> Result<()> {
        self.delete_messages(write, vec![id]).await
    }

    pub async fn delete_messages(&self, write: Fenced, ids: Vec<Id>) -> Result<()> {
        let ids = Vec::from_iter(IndexSet::<&str>::from_iter(ids.iter().map(|id| &**id)));
        let mut transaction = self.begin(&write).await?;
        let messages = self.lock_messages(&mut transaction, &ids, &[]).await?;
        let mut changes = Changes::default();
        for message in messages.into_iter().flatten() {
            changes.delete(&mut transaction, message);
        }
        self.commit(transaction, changes, ()).await
    }
}
