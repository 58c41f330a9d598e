//! Reading and writing the documents of one collection.

use std::sync::Arc;

use super::criteria;
use super::record::{Document, scalars_of};
use crate::domains::prune::{Batch, Deleted};
use crate::state::{
    Direction, Draft, Error, Id, Level, Object, Page, Paging, Patch, Record, Request, Result, Row,
    Select, Store, params,
};
use crate::support::work::sized_work;

/// More are not all read, since the page may show few of them.
const MAX_READ_BY_KEY: usize = 100;

pub struct Collection<'a> {
    pub name: &'static str,
    /// All the collections of its domain.
    pub siblings: &'static [&'static str],
    pub store: &'a Store,
}

pub struct NewDocument {
    pub fields: Patch<Document>,
    /// Saved in the same transaction, each with its collection.
    pub others: Vec<(String, Patch<Document>)>,
}

params! {
    pub struct DocumentQuery {
        id: Vec<Id>,
        order_by: Option<String>,
        direction: Option<Direction>,
        page: Option<u64>,
        per_page: Option<u64>,
        include_total: Option<bool>,
    }
}

params! {
    pub struct Deletion {
        limit: Option<u64>,
    }
}

impl Collection<'_> {
    pub async fn get(&self, id: &str) -> Result<Arc<Document>> {
        let found = self.store.get(&[self.name, id]).await?;
        found.ok_or(Document::NOT_FOUND)
    }

    fn matching(&self, wanted: Option<&Object>) -> Result<Select<Document>> {
        let all = Select::by(Document::COLLECTION, self.name);
        Ok(match wanted {
            Some(wanted) => all.filter(criteria::condition(wanted)?),
            None => all,
        })
    }

    pub async fn list(
        &self,
        wanted: Option<Object>,
        query: DocumentQuery,
    ) -> Result<Page<Arc<Document>>> {
        let mut paging = Paging::<Document>::default();
        paging.page = query.page.unwrap_or(0);
        paging.per_page = query.per_page.or(paging.per_page);
        paging.direction = query.direction.unwrap_or(Direction::Ascending);
        let with_total = query.include_total != Some(false);
        let is_plain = wanted.as_ref().is_none_or(Object::is_empty) && query.order_by.is_none();
        if is_plain && (1..=MAX_READ_BY_KEY).contains(&query.id.len()) {
            let mut page = paging.cut(self.by_ids(&query.id).await?);
            page.position.total.take_if(|_| !with_total);
            return Ok(page);
        }
        let select = self.matching(wanted.as_ref())?;
        let select = select.any_of(Document::ID, &query.id);
        let select = select.order_by(criteria::order(query.order_by.as_deref(), paging.direction));
        self.store.page(select, &paging, with_total).await
    }

    /// In the order of their first write. Unlike a query, it waits for no batch.
    async fn by_ids(&self, ids: &[Id]) -> Result<Vec<Arc<Document>>> {
        let keys = ids.iter().map(|id| Document::key_of(&[self.name, id]));
        let found = self.store.get_many::<Document>(keys.collect()).await?;
        let mut found = Vec::from_iter(found.into_iter().flatten());
        found.sort_by_key(|document| document.meta.sequence);
        found.dedup_by_key(|document| document.meta.sequence);
        Ok(found)
    }

    /// The request's conditions are about the document `id`.
    pub async fn save(&self, request: Request, id: Id, new: NewDocument) -> Result<Arc<Document>> {
        let draft = Draft::<Document>::new().with(Document::ID, id);
        let mut documents = vec![finished(draft, self.name, new.fields)?];
        for (index, (collection, fields)) in new.others.into_iter().enumerate() {
            let other = match self.siblings.contains(&&*collection) {
                true => finished(Draft::new(), &collection, fields),
                false => Err(Error::invalid("collection", "must be of the same domain")),
            };
            documents.push(other.map_err(|error| error.at("alsoSave", index))?);
        }
        let mut transaction = self.store.begin(&request).await?;
        let ids = Vec::from_iter(documents.iter().map(|it| &*it.id));
        transaction.lock(Level::Record, &ids).await;
        let keys = documents.iter().map(Row::key).collect();
        let olds = self.store.get_many_light::<Document>(keys).await?;
        transaction.require(olds[0].as_deref())?;
        for (document, old) in documents.iter_mut().zip(olds) {
            document.meta.sequence = old.map_or(0, |old| old.meta.sequence);
        }
        let first = documents.remove(0);
        for other in documents {
            transaction.put(other)?;
        }
        transaction.commit_record(first).await
    }

    pub async fn delete(&self, request: Request, id: &str) -> Result<()> {
        let key = [self.name, id];
        self.store.delete_key::<Document>(&request, &key).await
    }

    pub async fn delete_matching(
        &self,
        request: Request,
        wanted: Option<Object>,
        deletion: Deletion,
    ) -> Result<Deleted> {
        let wanted =
            wanted.ok_or_else(|| Error::invalid("where", "is required; {} matches all"))?;
        let (select, locks) = (
            self.matching(Some(&wanted))?,
            [(Level::Record, Document::ID)],
        );
        let batch = Batch::lock(self.store, &request, select, deletion.limit, &locks);
        batch.await?.delete().await
    }
}

fn finished(draft: Draft<Document>, collection: &str, fields: Patch<Document>) -> Result<Document> {
    let draft = draft.with(Document::COLLECTION, collection.into());
    let mut document = draft.apply(fields)?.finish()?;
    document.scalars = sized_work(document.data.len(), || {
        scalars_of(&Object::or_empty(Some(&document.data)))
    });
    Ok(document)
}
