//! Saving, changing, moving and deleting messages by their ids.

use std::sync::Arc;

use bytes::Bytes;
use indexmap::{IndexMap, IndexSet};

use super::changes::Changes;
use super::{MESSAGES, Memory, PLACES};
use crate::state::{
    Error, Key, Level, Object, Outcome, Request, Result, Row, Transaction, Value, json, new_id, now,
};

/// A read that meets a message in mid-move looks again.
const LOOKUP_TRIES: usize = 4;

fn finish(message: Row) -> Result<Row> {
    let content = message.bytes("content");
    if content.is_some_and(|json| !matches!(json.first(), Some(b'{' | b'[' | b'"'))) {
        return Err(Error::invalid(
            "content",
            "must be an object, an array or a string",
        ));
    }
    let terms = Object::or_empty(Object::or_empty(content).get("metadata")).terms();
    let message = message.or("type", "v2").with_terms("metadataTerms", &terms);
    message.check()?;
    if message.text("threadId").trim().is_empty() {
        return Err(Error::invalid("threadId", "must not be blank"));
    }
    Ok(message)
}

/// Merges one level deep, and `metadata` one level more.
fn merged_content(old: Option<&Bytes>, new: Bytes) -> Bytes {
    let Ok(mut added) = Object::parse("content", &new) else {
        return new;
    };
    let mut content = Object::or_empty(old);
    if let Some(Ok(added_metadata)) = added.get("metadata").map(|json| Object::parse("", json)) {
        let mut metadata = Object::or_empty(content.get("metadata"));
        metadata.merge(added_metadata);
        added.set("metadata", metadata.to_json());
    }
    content.merge(added);
    content.to_json()
}

fn patched(old: &Row, mut patch: Object) -> Result<Row> {
    let mut message = old.clone();
    if let Some(content) = patch.take("content") {
        patch.set("content", merged_content(old.bytes("content"), content));
    }
    if patch.has("threadId") {
        message.set("threadId", Value::Null);
    }
    finish(message.updated(patch)?)
}

pub(super) fn messages_json<'a>(messages: impl IntoIterator<Item = &'a Arc<Row>>) -> Bytes {
    let records = json::array(messages.into_iter().map(|message| message.to_json()));
    Object::default().with("messages", records).to_json()
}

impl Memory {
    async fn places(&self, ids: &[&str]) -> Result<Vec<Option<Arc<Row>>>> {
        let keys = ids.iter().map(|id| Key::new(&PLACES, &[id])).collect();
        self.store.get_many(&PLACES, keys).await
    }

    async fn messages_at(&self, places: &[Option<Arc<Row>>]) -> Result<Vec<Option<Arc<Row>>>> {
        let key =
            |place: &Arc<Row>| Key::new(&MESSAGES, &[place.text("threadId"), place.text("id")]);
        let keys = places.iter().flatten().map(key).collect();
        let mut found = self.store.get_many(&MESSAGES, keys).await?.into_iter();
        Ok(places
            .iter()
            .map(|place| place.as_ref().and_then(|_| found.next()?))
            .collect())
    }

    /// The message of each id, in order.
    pub(super) async fn look_up(&self, ids: &[&str]) -> Result<Vec<Option<Arc<Row>>>> {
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
    ) -> Result<Vec<Option<Arc<Row>>>> {
        transaction.lock(Level::Member, ids).await;
        let places = self.places(ids).await?;
        let threads = places.iter().flatten().map(|place| place.text("threadId"));
        let threads = Vec::from_iter(threads.chain(targets.iter().copied()));
        transaction.lock(Level::Record, &threads).await;
        let messages = self.messages_at(&places).await?;
        if let [only] = &messages[..] {
            transaction.require(only.as_deref())?;
        }
        Ok(messages)
    }

    async fn commit(
        &self,
        mut transaction: Transaction,
        changes: Changes,
        body: Bytes,
    ) -> Result<Outcome> {
        changes.touch_threads(&mut transaction, &self.store).await?;
        changes.update_tails(&mut transaction, &self.tails);
        transaction.commit(body.into()).await
    }

    pub async fn message(&self, id: &str) -> Result<Outcome> {
        let message = self.look_up(&[id]).await?.pop().flatten();
        Ok(Outcome::from(&*message.ok_or(Error::NotFound("message"))?))
    }

    pub async fn save_messages(&self, request: &Request, mut body: Object) -> Result<Outcome> {
        let (mut messages, now) = (IndexMap::<String, Row>::new(), now());
        for (place, object) in body.take_objects("messages")? {
            let parse = || {
                let message = Row::new(&MESSAGES).updated(object)?;
                finish(message.or("id", new_id()).or("createdAt", now))
            };
            let message = parse().map_err(|error| error.within(&place))?;
            messages.insert(message.text("id").to_owned(), message);
        }
        body.refuse_rest()?;
        let mut transaction = self.store.begin(request).await?;
        let ids = Vec::from_iter(messages.keys().map(String::as_str));
        let threads = Vec::from_iter(messages.values().map(|message| message.text("threadId")));
        let olds = self.lock_messages(&mut transaction, &ids, &threads).await?;
        let (mut changes, mut saved) = (Changes::default(), Vec::new());
        for (message, old) in messages.into_values().zip(olds) {
            let message = message.replacing(old.as_deref());
            saved.push(changes.put(&mut transaction, old, message)?);
        }
        self.commit(transaction, changes, messages_json(&saved))
            .await
    }

    /// Skips unknown ids.
    pub async fn patch_messages(&self, request: &Request, mut body: Object) -> Result<Outcome> {
        let (mut patches, mut ids, mut targets) = (Vec::new(), IndexSet::new(), Vec::new());
        for (place, patch) in body.take_objects("messages")? {
            let text = |name| patch.get(name).and_then(|json| json::string(json));
            let no_id = || Error::invalid("id", "must be a string").within(&place);
            let (index, _) = ids.insert_full(text("id").ok_or_else(no_id)?);
            targets.extend(text("threadId"));
            patches.push((index, place, patch));
        }
        body.refuse_rest()?;
        let mut transaction = self.store.begin(request).await?;
        let ids = Vec::from_iter(ids.iter().map(String::as_str));
        let targets = Vec::from_iter(targets.iter().map(String::as_str));
        let mut current = self.lock_messages(&mut transaction, &ids, &targets).await?;
        let mut changes = Changes::default();
        for (index, place, patch) in patches {
            let Some(old) = current[index].take() else {
                continue;
            };
            let message = patched(&old, patch).map_err(|error| error.within(&place))?;
            current[index] = Some(changes.put(&mut transaction, Some(old), message)?);
        }
        self.commit(
            transaction,
            changes,
            messages_json(current.iter().flatten()),
        )
        .await
    }

    pub async fn delete_messages(&self, request: &Request, ids: &[&str]) -> Result<Outcome> {
        let ids = Vec::from_iter(IndexSet::<&str>::from_iter(ids.iter().copied()));
        let mut transaction = self.store.begin(request).await?;
        let mut changes = Changes::default();
        for message in self
            .lock_messages(&mut transaction, &ids, &[])
            .await?
            .into_iter()
            .flatten()
        {
            changes.delete(&mut transaction, message);
        }
        self.commit(transaction, changes, Bytes::new()).await
    }
}
