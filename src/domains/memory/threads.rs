//! Threads and resources, which are replaced whole or merged one level deep.

use std::sync::Arc;

use super::changes::Changes;
use super::domain::Memory;
use super::records::{Message, Resource, Thread};
use crate::clickhouse::sql;
use crate::domains::fence::Fenced;
use crate::state::{
    Column, Draft, Equals, Field, Id, JsonObject, Listing, Object, Page, Paging, Patch, Record,
    Request, Result, Select, members, params,
};

impl Listing for Thread {
    const FILTERS: &[Column] = &[Self::RESOURCE_ID.column];
    const ORDERS: &[Column] = &[Self::CREATED_AT.column, Self::UPDATED_AT.column];
}

params! {
    pub struct ThreadQuery {
        equals: Equals<Thread>,
        /// Members that the metadata must have.
        metadata: Vec<Object>,
        paging: Paging<Thread>,
    }
}

params! {
    pub struct ThreadOwner {
        resource_id: Option<Id>,
    }
}

/// A patch whose `metadata` is merged into the record's, rather than replacing it.
pub struct Merge<R> {
    pub fields: Patch<R>,
    /// Keys to take out of the metadata.
    pub remove_metadata: Option<Vec<Vec<u8>>>,
}

impl<R: Record> Merge<R> {
    fn apply(
        mut self,
        mut draft: Draft<R>,
        field: Field<R, Option<JsonObject>>,
    ) -> Result<Draft<R>> {
        let metadata = (field.get_mut)(&mut draft);
        let added = self.fields.take(field)?;
        if added.is_some() || self.remove_metadata.is_some() {
            let mut merged = members(metadata);
            merged.merge(members(&added.flatten()));
            merged.remove_all(&self.remove_metadata.unwrap_or_default());
            *metadata = Some(merged.into());
        }
        draft.apply(self.fields)
    }
}

pub(super) fn finish_thread(mut thread: Draft<Thread>) -> Result<Thread> {
    thread.metadata_terms = members(&thread.metadata).terms().join(" ");
    thread
        .or(Thread::TITLE, String::new())
        .or_now([Thread::CREATED_AT, Thread::UPDATED_AT])
        .finish()
}

fn stamp_resource(resource: Draft<Resource>) -> Draft<Resource> {
    resource.or_now([Resource::CREATED_AT, Resource::UPDATED_AT])
}

impl Memory {
    pub async fn thread(&self, id: Id, owner: ThreadOwner) -> Result<Arc<Thread>> {
        let thread = self.store.find::<Thread>(&id).await?;
        match owner.resource_id {
            Some(owner) if owner != thread.resource_id => Err(Thread::NOT_FOUND),
            _ => Ok(thread),
        }
    }

    pub async fn list_threads(&self, query: ThreadQuery) -> Result<Page<Arc<Thread>>> {
        let terms = Vec::from_iter(query.metadata.iter().flat_map(Object::terms));
        let select = Select::all().matching(&query.equals);
        let select = select.all_terms(Thread::METADATA_TERMS, &terms);
        self.store.list(select, &query.paging).await
    }

    pub async fn thread_ids_of(&self, user: &str, most: usize) -> Result<Vec<String>> {
        let select = Select::by(Thread::RESOURCE_ID, user);
        self.store
            .aggregate(&select, sql!("id"), sql!("LIMIT {most}", most))
            .await
    }

    pub async fn save_thread(
        &self,
        write: Fenced,
        id: Id,
        fields: Patch<Thread>,
    ) -> Result<Arc<Thread>> {
        let mut transaction = self.begin(&write).await?;
        let old = transaction.lock_record(&id).await?;
        let thread = Draft::<Thread>::new()
            .with(Thread::ID, id)
            .in_place_of(old.as_deref(), Thread::CREATED_AT)
            .apply(fields)?;
        transaction.commit_record(finish_thread(thread)?).await
    }

    pub async fn patch_thread(
        &self,
        write: Fenced,
        id: Id,
        merge: Merge<Thread>,
    ) -> Result<Arc<Thread>> {
        let mut transaction = self.begin(&write).await?;
        let old = transaction.lock_record::<Thread>(&id).await?;
        let mut thread = Draft::from(&*old.ok_or(Thread::NOT_FOUND)?);
        thread.updated_at.advance();
        let thread = merge.apply(thread, Thread::METADATA)?;
        transaction.commit_record(finish_thread(thread)?).await
    }

    pub async fn delete_thread(&self, request: Request, id: Id) -> Result<()> {
        let mut transaction = self.store.begin(&request).await?;
        let thread = transaction.lock_record::<Thread>(&id).await?;
        let messages = Select::by(Message::THREAD_ID, &id).light();
        let mut changes = Changes::default();
        for message in self.store.select(&messages).await? {
            changes.delete(&mut transaction, message);
        }
        if let Some(thread) = thread {
            transaction.delete(&*thread);
        }
        changes.update_tails(&mut transaction, &self.tails);
        transaction.commit(()).await
    }

    pub async fn resource(&self, id: Id) -> Result<Arc<Resource>> {
        self.store.find(&id).await
    }

    pub async fn save_resource(
        &self,
        request: Request,
        id: Id,
        fields: Patch<Resource>,
    ) -> Result<Arc<Resource>> {
        let mut transaction = self.store.begin(&request).await?;
        let old = transaction.lock_record(&id).await?;
        let resource = Draft::<Resource>::new()
            .with(Resource::ID, id)
            .in_place_of(old.as_deref(), Resource::CREATED_AT)
            .apply(fields)?;
        let resource = stamp_resource(resource).finish()?;
        transaction.commit_record(resource).await
    }

    /// Creates the resource if need be.
    pub async fn patch_resource(
        &self,
        write: Fenced,
        id: Id,
        merge: Merge<Resource>,
    ) -> Result<Arc<Resource>> {
        let mut transaction = self.begin(&write).await?;
        let mut resource = match transaction.lock_record::<Resource>(&id).await? {
            Some(old) => Draft::from(&*old),
            None => stamp_resource(Draft::new())
                .with(Resource::ID, id)
                .with(Resource::METADATA, Some(Object::default().into())),
        };
        resource.updated_at.advance();
        let resource = stamp_resource(merge.apply(resource, Resource::METADATA)?).finish()?;
        transaction.commit_record(resource).await
    }

    pub async fn delete_resource(&self, request: Request, id: Id) -> Result<()> {
        self.store.delete::<Resource>(&request, &id).await
    }
}
