//! Threads and resources, which are replaced whole or merged one level deep.

use super::changes::Changes;
use super::{MESSAGES, Memory, RESOURCES, THREADS};
use crate::state::{
    Criteria, Error, Listing, Object, Outcome, Request, Result, Row, Select, Table,
};

pub const THREAD_LIST: Listing = Listing {
    filters: &["resourceId"],
    others: &["metadata"],
    orders: &["createdAt", "updatedAt"],
    descending: true,
    per_page: Some(100),
};

pub(super) fn finish_thread(thread: Row) -> Row {
    let terms = Object::or_empty(thread.bytes("metadata")).terms();
    thread
        .or("title", "")
        .stamped()
        .with_terms("metadataTerms", &terms)
}

fn replaced(table: &'static Table, id: &str, old: Option<&Row>, body: Object) -> Result<Row> {
    Row::new(table).with("id", id).replacing(old).updated(body)
}

fn patched(mut row: Row, mut patch: Object) -> Result<Row> {
    let removed = patch.take_strings("removeMetadata")?;
    let added = patch.take_object("metadata")?;
    if added.is_some() || removed.is_some() {
        let mut metadata = Object::or_empty(row.bytes("metadata"));
        metadata.merge(added.unwrap_or_default());
        metadata.remove_all(&removed.unwrap_or_default());
        row.set("metadata", metadata.to_json());
    }
    row.touched().updated(patch)
}

impl Memory {
    pub async fn thread(&self, id: &str, criteria: &Criteria) -> Result<Outcome> {
        let thread = self.store.get(&THREADS, &[id]).await?;
        let thread = thread.filter(|thread| criteria.admit(thread, &["resourceId"]));
        Ok(Outcome::from(&*thread.ok_or(Error::NotFound("thread"))?))
    }

    pub async fn list_threads(&self, criteria: &Criteria) -> Result<Outcome> {
        let terms = Vec::from_iter(criteria.objects("metadata")?.iter().flat_map(Object::terms));
        let select = Select::all(&THREADS).terms("metadataTerms", "AND", &terms);
        let page = self.store.list(select, &THREAD_LIST, criteria).await?;
        Ok(page.flat("threads").into())
    }

    pub async fn save_thread(&self, request: &Request, id: &str, body: Object) -> Result<Outcome> {
        let mut transaction = self.store.begin(request).await?;
        let old = transaction.lock_record(&THREADS, id).await?;
        let thread = replaced(&THREADS, id, old.as_deref(), body)?;
        transaction.commit_record(finish_thread(thread)).await
    }

    pub async fn patch_thread(&self, request: &Request, id: &str, body: Object) -> Result<Outcome> {
        let mut transaction = self.store.begin(request).await?;
        let old = transaction.lock_record(&THREADS, id).await?;
        let thread = patched(Row::clone(&*old.ok_or(Error::NotFound("thread"))?), body)?;
        transaction.commit_record(finish_thread(thread)).await
    }

    pub async fn delete_thread(&self, request: &Request, id: &str) -> Result<Outcome> {
        let mut transaction = self.store.begin(request).await?;
        let thread = transaction.lock_record(&THREADS, id).await?;
        let messages = Select::all(&MESSAGES).equal("threadId", id).light();
        let mut changes = Changes::default();
        for message in self.store.select(&messages).await? {
            changes.delete(&mut transaction, message);
        }
        if let Some(thread) = thread {
            transaction.delete(&thread);
        }
        changes.update_tails(&mut transaction, &self.tails);
        transaction.commit(Outcome::default()).await
    }

    pub async fn save_resource(
        &self,
        request: &Request,
        id: &str,
        body: Object,
    ) -> Result<Outcome> {
        let mut transaction = self.store.begin(request).await?;
        let old = transaction.lock_record(&RESOURCES, id).await?;
        let resource = replaced(&RESOURCES, id, old.as_deref(), body)?;
        transaction.commit_record(resource.stamped()).await
    }

    /// Creates the resource if need be.
    pub async fn patch_resource(
        &self,
        request: &Request,
        id: &str,
        body: Object,
    ) -> Result<Outcome> {
        let mut transaction = self.store.begin(request).await?;
        let resource = match transaction.lock_record(&RESOURCES, id).await? {
            Some(old) => Row::clone(&old),
            None => Row::new(&RESOURCES)
                .with("id", id)
                .with("metadata", "{}")
                .stamped(),
        };
        transaction
            .commit_record(patched(resource, body)?.stamped())
            .await
    }
}
