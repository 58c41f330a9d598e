//! Saving, updating and deleting vectors. Each request is one transaction under its index's lock.

use std::sync::Arc;

use indexmap::IndexMap;

use super::cache::{Change, Key};
use super::domain::Vectors;
use super::filter::Filter;
use super::records::{Place, Vector, VectorIndex};
use super::search::Search;
use super::values::Embedding;
use crate::domains::prune::Deleted;
use crate::state::{
    Draft, Error, Id, JsonObject, Level, Outcome, Patch, Record, Request, Result, Row, Select,
    Transaction,
};
use crate::support::work::sized_work;

/// The vectors that one request may save, and those that it may delete.
pub const MAX_WRITTEN: usize = 10_000;
/// An update by filter writes far more than its request holds.
const MAX_WRITTEN_BYTES: usize = 256 << 20;
/// Bounds what an update reads before it counts the bytes.
const READ_AT_ONCE: usize = 250;

pub struct Upsert {
    pub vectors: Vec<Patch<Vector>>,
    pub delete_filter: Option<Filter>,
}

pub struct Saved {
    pub saved: usize,
    pub deleted: usize,
}

pub enum Chosen {
    Ids(Vec<Id>),
    Matching(Filter),
}

/// What is given replaces what a vector has.
pub struct Update {
    pub embedding: Option<Embedding>,
    pub metadata: Option<JsonObject>,
}

pub struct Updated(pub usize);

impl Vectors {
    pub async fn upsert(&self, request: Request, name: Id, upsert: Upsert) -> Result<Saved> {
        let mut write = self.begin(&request, &name).await?;
        // Of several with one id, the last is kept.
        let mut vectors = IndexMap::new();
        sized_work(
            upsert.vectors.len() * write.index.dimension as usize * 16,
            || {
                for (at, fields) in upsert.vectors.into_iter().enumerate() {
                    let vector =
                        new_vector(&write.index, fields).map_err(|it| it.at("vectors", at))?;
                    vectors.insert(vector.id.clone(), vector);
                }
                Ok::<_, Error>(())
            },
        )?;
        let replaced = match upsert.delete_filter {
            Some(filter) => write.all_matching("deleteFilter", filter).await?,
            None => Vec::new(),
        };
        let (saved, deleted) = (vectors.len(), replaced.len());
        // One that is saved again is simply overwritten.
        for place in replaced
            .into_iter()
            .filter(|it| !vectors.contains_key(&it.id))
        {
            write.delete(place);
        }
        let places = write.places(vectors.keys()).await?;
        for (vector, place) in vectors.into_values().zip(places) {
            write.put(vector, place)?;
        }
        write.commit(Saved { saved, deleted }).await
    }

    pub async fn update(
        &self,
        request: Request,
        name: Id,
        chosen: Chosen,
        update: Update,
    ) -> Result<Updated> {
        if update.embedding.is_none() && update.metadata.is_none() {
            return Err(Error::invalid("embedding", "or metadata is required"));
        }
        let mut write = self.begin(&request, &name).await?;
        if let Some(embedding) = &update.embedding {
            write.index.check_fits(embedding)?;
        }
        let places = match chosen {
            Chosen::Matching(filter) => write.all_matching("filter", filter).await?,
            Chosen::Ids(ids) => {
                let places: Option<_> = write.places(&ids).await?.into_iter().collect();
                places.ok_or(Vector::NOT_FOUND)?
            }
        };
        for places in places.chunks(READ_AT_ONCE) {
            let keys = places.iter().map(|place| place.vector().key()).collect();
            for old in self.store.get_many::<Vector>(keys).await? {
                let mut vector = Arc::unwrap_or_clone(old.ok_or(Vector::NOT_FOUND)?);
                let place = vector.place();
                if let Some(embedding) = &update.embedding {
                    vector.embedding = embedding.clone();
                }
                if let Some(metadata) = &update.metadata {
                    vector.set_metadata(metadata.clone())?;
                }
                write.put(vector, Some(place))?;
            }
        }
        write.commit(Updated(places.len())).await
    }

    pub async fn delete(&self, request: Request, name: Id, chosen: Chosen) -> Result<Deleted> {
        let mut write = self.begin(&request, &name).await?;
        let places = match chosen {
            Chosen::Ids(ids) => write.places(&ids).await?.into_iter().flatten().collect(),
            Chosen::Matching(filter) => write.matching("filter", filter).await?,
        };
        let deleted = write.delete_some(places);
        write.commit(deleted).await
    }

    /// The index itself goes with the last of its vectors.
    pub async fn delete_index(&self, request: Request, name: Id) -> Result<Deleted> {
        let mut write = self.begin(&request, &name).await?;
        let some = Select::by(Place::INDEX_NAME, &name).limit(0, MAX_WRITTEN as u64 + 1);
        let places = self.store.select(&some).await?.into_iter();
        let deleted = write.delete_some(places.map(Arc::unwrap_or_clone).collect());
        if !deleted.has_more {
            let (cache, index) = (self.cache.clone(), write.index.clone());
            write.transaction.delete(&*index);
            write
                .transaction
                .on_commit(move || cache.forget(Some(&index)));
        }
        write.commit(deleted).await
    }

    async fn begin(&self, request: &Request, name: &str) -> Result<Write<'_>> {
        let mut transaction = self.store.begin(request).await?;
        transaction.lock(Level::Record, &[name]).await;
        Ok(Write {
            index: self.store.find(name).await?,
            vectors: self,
            transaction,
            changes: Vec::new(),
            bytes: 0,
        })
    }
}

fn new_vector(index: &VectorIndex, fields: Patch<Vector>) -> Result<Vector> {
    let draft = Draft::<Vector>::new()
        .with(Vector::INDEX_NAME, index.name.clone())
        .apply(fields)?;
    let mut vector = draft.or(Vector::METADATA, Vector::no_metadata()).finish()?;
    index.check_fits(&vector.embedding)?;
    vector.set_metadata(vector.metadata.clone())?;
    Ok(vector)
}

/// A transaction that keeps vectors, their places and the cache in step.
struct Write<'a> {
    vectors: &'a Vectors,
    index: Arc<VectorIndex>,
    transaction: Transaction,
    changes: Vec<Change>,
    bytes: usize,
}

impl Write<'_> {
    async fn places(&self, ids: impl IntoIterator<Item = &Id>) -> Result<Vec<Option<Place>>> {
        let keys = Vec::from_iter(
            ids.into_iter()
                .map(|id| Place::key_of(&[&self.index.name, id])),
        );
        let places = self.vectors.store.get_many(keys).await?.into_iter();
        Ok(places.map(|it| it.map(Arc::unwrap_or_clone)).collect())
    }

    /// At most one more than may be written. `field` names the filter in an error.
    async fn matching(&self, field: &str, filter: Filter) -> Result<Vec<Place>> {
        if filter.is_empty() {
            return Err(Error::invalid(
                field,
                "is empty, and would match every vector",
            ));
        }
        let key = Key::new(self.transaction.epoch(), &self.index, filter.scope());
        let search = Search {
            embedding: None,
            filter: Some(filter),
            top_k: MAX_WRITTEN + 1,
            min_score: None,
            include_embedding: false,
        };
        let slot = self.vectors.cache.find(&key);
        let matches = self.vectors.search(&self.index, slot, &search).await?;
        Ok(matches.iter().map(|it| it.vector.place()).collect())
    }

    async fn all_matching(&self, field: &str, filter: Filter) -> Result<Vec<Place>> {
        let places = self.matching(field, filter).await?;
        if places.len() > MAX_WRITTEN {
            let why = format!("{field} matches more than {MAX_WRITTEN} vectors");
            return Err(Error::TooLarge(why));
        }
        Ok(places)
    }

    /// `old` is where the vector of this id has been so far.
    fn put(&mut self, vector: Vector, old: Option<Place>) -> Result<()> {
        self.bytes += vector.weight();
        if self.bytes > MAX_WRITTEN_BYTES {
            let why = format!("one request can write at most {MAX_WRITTEN_BYTES} bytes of vectors");
            return Err(Error::TooLarge(why));
        }
        let place = vector.place();
        if old
            .as_ref()
            .is_none_or(|old| old.scopes() != place.scopes())
        {
            old.into_iter().for_each(|old| self.delete(old));
            self.transaction.put(place.clone())?;
        }
        let vector = self.transaction.put(vector)?;
        self.changes.push(Change(place, Some(vector)));
        Ok(())
    }

    fn delete(&mut self, place: Place) {
        self.transaction.delete(&place.vector());
        self.transaction.delete(&place);
        self.changes.push(Change(place, None));
    }

    fn delete_some(&mut self, mut places: Vec<Place>) -> Deleted {
        let has_more = places.len() > MAX_WRITTEN;
        places.truncate(MAX_WRITTEN);
        let count = places.len() as u64;
        places.into_iter().for_each(|place| self.delete(place));
        Deleted { count, has_more }
    }

    async fn commit<T: Outcome>(mut self, outcome: T) -> Result<T> {
        let (cache, epoch) = (self.vectors.cache.clone(), self.transaction.epoch());
        self.transaction
            .on_commit(move || cache.apply(epoch, &self.index, self.changes));
        self.transaction.commit(outcome).await
    }
}
