//! Vector indexes and their vectors.

use std::collections::BTreeSet;

use bytes::Bytes;

use super::outputs::{Members, Plural};
use super::schemas;
use crate::api::problem::Problem;
use crate::api::routing::{
    Call, Description, Input, Route, delete, get, object_of, patch, post, put,
};
use crate::domains::vectors::{
    Chosen, Filter, IndexStats, MAX_WRITTEN, Match, Matches, Saved, Search, Update, Updated,
    Upsert, Vector, VectorIndex, Vectors,
};
use crate::state::json::{self, to_json};
use crate::state::{Choice, Error, Id, Object, Record, Result, Row, Value};
use crate::support::work::sized_work;

const DEFAULT_TOP_K: u64 = 10;

#[rustfmt::skip]
pub fn routes() -> Vec<Route> {
    vec![
        get("/vector-indexes", "List vector indexes", Vectors::list_indexes),
        put("/vector-indexes/{name}", "Create a vector index", Vectors::create_index),
        get("/vector-indexes/{name}", "Describe a vector index", Vectors::describe_index),
        delete("/vector-indexes/{name}", "Delete a vector index", Vectors::delete_index),
        post("/vector-indexes/{name}/vectors", "Save vectors", Vectors::upsert),
        patch("/vector-indexes/{name}/vectors", "Update vectors", Vectors::update)
            .describe(|it| it.takes(schemas::members(&["ids", "filter", "embedding", "metadata"]))),
        delete("/vector-indexes/{name}/vectors", "Delete vectors", Vectors::delete),
        post("/vector-indexes/{name}/query", "Search vectors", Vectors::query),
    ]
}

impl Plural for VectorIndex {
    const PLURAL: &str = "indexes";
}

fn take<T: Value>(body: &mut Object, name: &str) -> Result<Option<T>> {
    let value = body.take(name).map(|json| T::from_json(&json));
    value.transpose().map_err(|why| Error::invalid(name, why))
}

fn take_filter(body: &mut Object, name: &str) -> Result<Option<Filter>> {
    let json = body.take(name);
    json.map(|json| Filter::parse(name, &json)).transpose()
}

fn take_list(body: &mut Object, name: &str) -> Result<Vec<Bytes>> {
    let list = body
        .take(name)
        .and_then(|json| sized_work(json.len(), || json::elements(&json)));
    let list = list.filter(|list| (1..=MAX_WRITTEN).contains(&list.len()));
    list.ok_or_else(|| {
        Error::invalid(
            name,
            format!("must be an array of 1 to {MAX_WRITTEN} items"),
        )
    })
}

impl Input for Upsert {
    fn read(call: &mut Call) -> Result<Self, Problem> {
        let list = take_list(&mut call.body, "vectors")?;
        let parse = |(at, json)| Object::parse(&format!("vectors[{at}]"), json).map(Into::into);
        let bytes = list.iter().map(Bytes::len).sum();
        Ok(Self {
            vectors: sized_work(bytes, || {
                list.iter().enumerate().map(parse).collect::<Result<_>>()
            })?,
            delete_filter: take_filter(&mut call.body, "deleteFilter")?,
        })
    }

    fn describe(description: &mut Description) {
        let list = schemas::list(description, "vectors", Vector::TABLE);
        description.takes(object_of(list, ["deleteFilter"]));
    }
}

impl Input for Chosen {
    fn read(call: &mut Call) -> Result<Self, Problem> {
        match (
            call.body.get("ids").is_some(),
            take_filter(&mut call.body, "filter")?,
        ) {
            (false, Some(filter)) => return Ok(Self::Matching(filter)),
            (true, None) => {}
            _ => return Err(Error::invalid("ids", "or filter is required, but not both").into()),
        }
        let list = take_list(&mut call.body, "ids")?;
        let ids: Result<BTreeSet<_>, _> = list.iter().map(Id::from_json).collect();
        let ids = ids.map_err(|why| Error::invalid("ids", format!("has an item that {why}")))?;
        Ok(Self::Ids(ids.into_iter().collect()))
    }

    fn describe(description: &mut Description) {
        description.takes(schemas::members(&["ids", "filter"]));
    }
}

impl Input for Update {
    fn read(call: &mut Call) -> Result<Self, Problem> {
        Ok(Self {
            embedding: take(&mut call.body, "embedding")?,
            metadata: take(&mut call.body, "metadata")?,
        })
    }
}

impl Input for Search {
    fn read(call: &mut Call) -> Result<Self, Problem> {
        let body = &mut call.body;
        Ok(Self {
            embedding: take(body, "embedding")?,
            filter: take_filter(body, "filter")?,
            top_k: take(body, "topK")?.unwrap_or(DEFAULT_TOP_K) as usize,
            min_score: take(body, "minScore")?,
            include_embedding: take(body, "includeEmbedding")?.unwrap_or(false),
        })
    }

    fn describe(description: &mut Description) {
        let members = [
            "embedding",
            "filter",
            "topK",
            "minScore",
            "includeEmbedding",
        ];
        description.takes(schemas::members(&members));
    }
}

impl Members for Matches {
    const NAMES: &[&str] = &["matches"];

    fn values(&self) -> Vec<Bytes> {
        let show = |Match { score, vector }: &Match| {
            let mut shown = Object::default()
                .with("id", to_json(&vector.id))
                .with("score", to_json(score))
                .with("metadata", vector.metadata.0.clone());
            if self.include_embedding {
                shown.set("embedding", to_json(&*vector.embedding));
            }
            shown.to_json()
        };
        let bytes = self.list.iter().map(|it| it.vector.weight()).sum();
        vec![sized_work(bytes, || {
            json::array(self.list.iter().map(show))
        })]
    }
}

impl Members for IndexStats {
    const NAMES: &[&str] = &["name", "dimension", "metric", "createdAt", "count"];

    fn values(&self) -> Vec<Bytes> {
        let index = &self.index;
        vec![
            to_json(&index.name),
            to_json(index.dimension),
            to_json(index.metric.word()),
            to_json(index.created_at),
            to_json(self.count),
        ]
    }
}

impl Members for Saved {
    const NAMES: &[&str] = &["saved", "deleted"];

    fn values(&self) -> Vec<Bytes> {
        vec![to_json(self.saved), to_json(self.deleted)]
    }
}

impl Members for Updated {
    const NAMES: &[&str] = &["updated"];

    fn values(&self) -> Vec<Bytes> {
        vec![to_json(self.0)]
    }
}
