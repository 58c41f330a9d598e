//! Copying a thread, with some or all of its messages under new ids.

use std::sync::Arc;

use super::changes::Changes;
use super::domain::Memory;
use super::records::{Message, Thread};
use super::threads::finish_thread;
use crate::state::json::to_json;
use crate::state::{
    Direction, Draft, Error, Id, Level, Meta, Object, Patch, Record, Request, Result, Select, Time,
    members, params,
};

pub struct ThreadCopy {
    /// Those of the new thread. Without an id, it gets a random one.
    pub fields: Patch<Thread>,
    pub messages: CopiedMessages,
}

params! {
    pub struct CopiedMessages {
        /// Only this many of the newest. Zero is all.
        message_limit: Option<u64>,
        start_date: Option<Time>,
        end_date: Option<Time>,
        message_ids: Vec<Id>,
    }
}

pub struct ThreadCopied {
    pub thread: Arc<Thread>,
    /// Each message's id, and that of its copy.
    pub message_ids: Vec<(Id, Id)>,
}

impl CopiedMessages {
    /// Newest first.
    fn select(&self, source: &str) -> Select<Message> {
        let select = Select::by(Message::THREAD_ID, source)
            .between(Message::CREATED_AT, self.start_date, self.end_date)
            .any_of(Message::ID, &self.message_ids)
            .order(Message::CREATED_AT, Direction::Descending);
        match self.message_limit {
            None | Some(0) => select,
            Some(limit) => select.limit(0, limit),
        }
    }
}

/// What Mastra keeps under `clone` in a copy's metadata.
fn origin(source: &Thread, last_message: Option<&Arc<Message>>) -> Object {
    let mut origin = Object::default()
        .with("sourceThreadId", to_json(&source.id))
        .with("clonedAt", to_json(Time::now()));
    if let Some(last) = last_message {
        origin.set("lastMessageId", to_json(&last.id));
    }
    origin
}

impl Memory {
    pub async fn copy_thread(
        &self,
        request: Request,
        source_id: Id,
        copy: ThreadCopy,
    ) -> Result<ThreadCopied> {
        let thread = Draft::<Thread>::new().apply(copy.fields)?;
        let mut thread = thread.or(Thread::ID, Id::random());
        let new_resource = (!thread.lacks(Thread::RESOURCE_ID)).then(|| thread.resource_id.clone());

        let mut transaction = self.store.begin(&request).await?;
        let ids = [&*source_id, &thread.id];
        transaction.lock(Level::Record, &ids).await;
        let source = self.store.get::<Thread>(&[&source_id]).await?;
        transaction.require(source.as_deref())?;
        let source = source.ok_or(Thread::NOT_FOUND)?;
        if self.store.get::<Thread>(&[&thread.id]).await?.is_some() {
            let message = "newThreadId names a thread that exists";
            return Err(Error::conflict("already-exists", message));
        }
        let messages = self.store.select(&copy.messages.select(&source_id)).await?;

        let origin = origin(&source, messages.first()).to_json();
        thread.metadata = Some(members(&thread.metadata).with("clone", origin).into());
        if !source.title.is_empty() {
            thread = thread.or(Thread::TITLE, format!("Clone of {}", source.title));
        }
        let thread = thread.or(Thread::RESOURCE_ID, source.resource_id.clone());
        let thread = transaction.put(finish_thread(thread)?)?;

        let (mut changes, mut message_ids) = (Changes::default(), Vec::new());
        for message in messages.into_iter().rev().map(Arc::unwrap_or_clone) {
            let id = Id::random();
            message_ids.push((message.id, id.clone()));
            let copy = Message {
                id,
                thread_id: thread.id.clone(),
                resource_id: new_resource.clone().or(message.resource_id),
                meta: Meta::default(),
                ..message
            };
            changes.put(&mut transaction, None, copy)?;
        }
        changes.update_tails(&mut transaction, &self.tails);
        let copied = ThreadCopied {
            thread,
            message_ids,
        };
        transaction.commit(copied).await
    }
}
