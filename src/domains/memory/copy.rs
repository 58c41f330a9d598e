//! Copying a thread, with some or all of its messages under new ids.

use super::changes::Changes;
use super::threads::finish_thread;
use super::{MESSAGES, Memory, THREADS};
use crate::state::json::{self, to_json};
use crate::state::{
    Criteria, Error, Level, Object, Outcome, Request, Result, Row, Select, new_id, now,
};

/// The messages to copy, newest first.
fn chosen_messages(source: &str, options: Option<Object>) -> Result<Select> {
    let mut options = options.unwrap_or_default();
    let mut criteria = Criteria::default();
    criteria.add_object(&options.take_object("messageFilter")?.unwrap_or_default())?;
    criteria.add_object(&options)?;
    criteria.allow_only(&["messageLimit", "startDate", "endDate", "messageIds"])?;
    let mut select = Select::all(&MESSAGES)
        .equal("threadId", source)
        .time("createdAt", ">=", criteria.time("startDate")?)
        .time("createdAt", "<=", criteria.time("endDate")?)
        .order("createdAt", true);
    let ids = criteria.all("messageIds");
    if !ids.is_empty() {
        select = select.one_of("id", &ids);
    }
    Ok(match criteria.count("messageLimit")? {
        None | Some(0) => select,
        Some(limit) => select.limit(0, limit),
    })
}

impl Memory {
    pub async fn copy_thread(
        &self,
        request: &Request,
        source_id: &str,
        mut body: Object,
    ) -> Result<Outcome> {
        let chosen = chosen_messages(source_id, body.take_object("options")?)?;
        let metadata = body.take_object("metadata")?.unwrap_or_default();
        body.take("sourceThreadId");
        let id = body
            .take("newThreadId")
            .unwrap_or_else(|| to_json(new_id()));
        let thread = Row::new(&THREADS).updated(body.with("id", id))?;
        let new_resource = thread.optional_text("resourceId").map(str::to_owned);
        let id = thread.text("id").to_owned();

        let mut transaction = self.store.begin(request).await?;
        transaction.lock(Level::Record, &[source_id, &id]).await;
        let source = self.store.get(&THREADS, &[source_id]).await?;
        transaction.require(source.as_deref())?;
        let source = source.ok_or(Error::NotFound("thread"))?;
        if self.store.get(&THREADS, &[&id]).await?.is_some() {
            return Err(Error::conflict(
                "already-exists",
                "newThreadId names a thread that exists",
            ));
        }
        let messages = self.store.select(&chosen).await?;

        let mut origin = Object::default()
            .with("sourceThreadId", to_json(source_id))
            .with("clonedAt", json::time(now()));
        if let Some(last) = messages.first() {
            origin.set("lastMessageId", to_json(last.text("id")));
        }
        let title = Some(source.text("title")).filter(|title| !title.is_empty());
        let thread = thread
            .or("resourceId", source.text("resourceId"))
            .or("title", title.map(|title| format!("Clone of {title}")))
            .with(
                "metadata",
                metadata.with("clone", origin.to_json()).to_json(),
            );
        let thread = transaction.put(finish_thread(thread))?;

        let (mut changes, mut new_ids) = (Changes::default(), Object::default());
        for message in messages.iter().rev() {
            let mut copy = Row::clone(message)
                .with("id", new_id())
                .with("threadId", id.as_str());
            copy.sequence = 0;
            if let Some(resource) = &new_resource {
                copy.set("resourceId", resource.as_str());
            }
            new_ids.set(message.text("id"), to_json(copy.text("id")));
            changes.put(&mut transaction, None, copy)?;
        }
        changes.update_tails(&mut transaction, &self.tails);
        let body = Object::default()
            .with("thread", thread.to_json())
            .with("messageIdMap", new_ids.to_json());
        transaction.commit(body.to_json().into()).await
    }
}
