//! An index, its vectors, and where each is kept.

use bytes::Bytes;

use super::values::{Embedding, Owner};
use crate::state::{
    Column, Direction, Error, Id, JsonObject, Listing, Object, Raw, Result, Select, Time, choice,
    json, record,
};

/// The members of the metadata by which Mastra's memory filters.
pub const RESOURCE_ID: &str = "resource_id";
pub const THREAD_ID: &str = "thread_id";
pub const MAX_DIMENSION: u64 = 8192;
const MAX_METADATA_BYTES: usize = 1 << 20;

choice!(
    pub enum Metric {
        Cosine = "cosine",
        Euclidean = "euclidean",
        DotProduct = "dotproduct",
    }
);

record! {
    pub struct VectorIndex in "vector_index_rows" as "vector index" {
        name: Id [key],
        dimension: u64,
        metric: Metric,
        created_at: Time [computed],
    }
}

impl Listing for VectorIndex {
    const ORDERS: &[Column] = &[Self::CREATED_AT.column, Self::NAME.column];
    const DIRECTION: Direction = Direction::Ascending;
}

impl VectorIndex {
    pub(super) fn check_fits(&self, embedding: &Embedding) -> Result<()> {
        let (name, dimension, len) = (&self.name, self.dimension, embedding.len());
        if len as u64 == dimension {
            return Ok(());
        }
        let reason = format!("has dimension {len}, but the index {name} has dimension {dimension}");
        Err(Error::invalid(Vector::EMBEDDING.column.member, reason))
    }
}

record! {
    pub struct Vector in "vector_rows" as "vector" [uncached] {
        index_name: Id [key, hidden],
        resource_id: Owner [key, hidden],
        thread_id: Owner [key, hidden],
        id: Id [key],
        embedding: Embedding [heavy],
        metadata: JsonObject [heavy],
        /// A term for each member of the metadata, which for an array is its [`array_term`].
        metadata_terms: String [hidden, heavy],
    }
}

record! {
    /// Finds a vector's key from its id.
    pub struct Place in "vector_place_rows" as "vector" [uncached] {
        index_name: Id [key],
        id: Id [key],
        resource_id: Owner,
        thread_id: Owner,
    }
}

/// Says only that `member` is an array, so that a long one takes no more room.
pub fn array_term(member: &[u8]) -> String {
    json::term(member, &Bytes::from_static(b"[]"))
}

impl Vector {
    /// Also sets the fields that follow from the metadata.
    pub(super) fn set_metadata(&mut self, metadata: JsonObject) -> Result<()> {
        if metadata.len() > MAX_METADATA_BYTES {
            let reason = format!("must be at most {MAX_METADATA_BYTES} bytes of JSON");
            return Err(Error::invalid("metadata", reason));
        }
        let members = Object::or_empty(Some(&metadata));
        let owner = |name| members.get(name).and_then(|json| Owner::of(json));
        self.resource_id = owner(RESOURCE_ID).unwrap_or_default();
        self.thread_id = owner(THREAD_ID).unwrap_or_default();
        let term = |(member, json): (&[u8], &Bytes)| match json.first() {
            Some(b'[') => array_term(member),
            _ => json::term(member, json),
        };
        self.metadata_terms = members.members().map(term).collect();
        self.metadata = metadata;
        Ok(())
    }

    pub(super) fn no_metadata() -> JsonObject {
        Raw(Bytes::from_static(b"{}"))
    }

    pub(super) fn place(&self) -> Place {
        Place {
            index_name: self.index_name.clone(),
            id: self.id.clone(),
            resource_id: self.resource_id.clone(),
            thread_id: self.thread_id.clone(),
            ..Place::default()
        }
    }
}

impl Place {
    /// A vector that has only its key.
    pub fn vector(&self) -> Vector {
        Vector {
            index_name: self.index_name.clone(),
            resource_id: self.resource_id.clone(),
            thread_id: self.thread_id.clone(),
            id: self.id.clone(),
            ..Vector::default()
        }
    }

    pub fn scopes(&self) -> [Scope; 3] {
        [
            Scope::Whole,
            Scope::Resource(self.resource_id.clone()),
            Scope::Thread(self.thread_id.clone()),
        ]
    }
}

/// A part of an index that can be read without the rest.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Scope {
    Whole,
    Resource(Owner),
    Thread(Owner),
}

impl Scope {
    pub fn select(&self, index: &VectorIndex) -> Select<Vector> {
        let whole = Select::by(Vector::INDEX_NAME, &index.name);
        match self {
            Self::Whole => whole,
            Self::Resource(owner) => whole.within(Vector::RESOURCE_ID, &owner.0),
            Self::Thread(owner) => whole.within(Vector::THREAD_ID, &owner.0),
        }
    }
}
