//! Reading and writing the documents of one collection.

use std::sync::Arc;

use super::criteria;
use super::record::{Document, scalars_of};
use crate::state::{
    Direction, Draft, Error, Id, Level, Object, Page, Paging, Patch, Record, Request, Result, Row,
    Select, Store, params,
};
use crate::support::work::sized_work;

const DEFAULT_PER_PAGE: u64 = 100;
/// They are one transaction.
const MAX_DELETED: u64 = 1000;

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
    }
}

params! {
    pub struct Deletion {
        limit: Option<u64>,
    }
}

pub struct Deleted {
    pub count: u64,
    pub has_more: bool,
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
        let direction = query.direction.unwrap_or(Direction::Ascending);
        let select = self.matching(wanted.as_ref())?;
        let select = select.any_of(Document::ID, &query.id);
        let select = select.order_by(criteria::order(query.order_by.as_deref(), direction));
        let per_page = query.per_page.unwrap_or(DEFAULT_PER_PAGE);
        let paging = Paging::new(query.page.unwrap_or(0), per_page);
        self.store.page(select, &paging, true).await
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
        let olds = self.store.get_many::<Document>(keys).await?;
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
        let mut transaction = self.store.begin(&request).await?;
        transaction.lock(Level::Record, &[id]).await;
        let old = self.store.get_light::<Document>(&[self.name, id]).await?;
        transaction.require(old.as_deref())?;
        if let Some(old) = old {
            transaction.delete(&*old);
        }
        transaction.commit(()).await
    }

    /// A document that changes meanwhile stays, since it may no longer match.
    pub async fn delete_matching(
        &self,
        request: Request,
        wanted: Option<Object>,
        deletion: Deletion,
    ) -> Result<Deleted> {
        let wanted =
            wanted.ok_or_else(|| Error::invalid("where", "is required; {} matches all"))?;
        let limit = deletion.limit.unwrap_or(MAX_DELETED).min(MAX_DELETED);
        let select = self.matching(Some(&wanted))?.light().limit(0, limit + 1);
        let mut transaction = self.store.begin(&request).await?;
        let found = self.store.select(&select).await?;
        let chosen = &found[..found.len().min(limit as usize)];
        let ids = Vec::from_iter(chosen.iter().map(|it| &*it.id));
        transaction.lock(Level::Record, &ids).await;
        let keys = chosen.iter().map(|it| it.key()).collect();
        let current = self.store.get_many_light::<Document>(keys).await?;
        let mut count = 0;
        for (seen, now) in chosen.iter().zip(current) {
            if now.is_some_and(|now| now.meta.version == seen.meta.version) {
                transaction.delete(&**seen);
                count += 1;
            }
        }
        let has_more = count < found.len() as u64;
        transaction.commit(Deleted { count, has_more }).await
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
