//! The collections of documents.

use std::sync::Arc;

use bytes::Bytes;

use super::outputs::{Members, Plural};
use super::schemas;
use crate::api::app::App;
use crate::api::problem::Problem;
use crate::api::routing::{Call, Description, Input, Route, delete, get, put};
use crate::domains::documents::{Deletion, Document, DocumentQuery, NewDocument};
use crate::domains::prune::Deleted;
use crate::state::json::{self, to_json};
use crate::state::{Error, Form, Id, Object, Page, Param, Patch, Request, Result};

const OTHERS: &str = "alsoSave";
const MAX_OTHERS: usize = 10_000;

#[rustfmt::skip]
pub fn routes() -> [Route; 5] {
    let routes = [
        get("/collections/{collection}", "List documents", list),
        delete("/collections/{collection}", "Delete the documents that match", delete_matching),
        get("/collections/{collection}/{id}", "Get a document", find),
        put("/collections/{collection}/{id}", "Save a document", save),
        delete("/collections/{collection}/{id}", "Delete a document", remove),
    ];
    routes.map(|route| route.tag("collections"))
}

async fn list(
    app: &App,
    name: Id,
    Where(wanted): Where,
    query: DocumentQuery,
) -> Result<Page<Arc<Document>>> {
    app.domains.collection(&name)?.list(wanted, query).await
}

async fn delete_matching(
    app: &App,
    request: Request,
    name: Id,
    Where(wanted): Where,
    deletion: Deletion,
) -> Result<Deleted> {
    let collection = app.domains.collection(&name)?;
    collection.delete_matching(request, wanted, deletion).await
}

async fn find(app: &App, name: Id, id: Id) -> Result<Arc<Document>> {
    app.domains.collection(&name)?.get(&id).await
}

async fn save(
    app: &App,
    request: Request,
    name: Id,
    id: Id,
    new: NewDocument,
) -> Result<Arc<Document>> {
    app.domains.collection(&name)?.save(request, id, new).await
}

async fn remove(app: &App, request: Request, name: Id, id: Id) -> Result<()> {
    app.domains.collection(&name)?.delete(request, &id).await
}

impl Plural for Document {
    const PLURAL: &str = "documents";
    const FLAT: bool = true;
}

/// The parameter of that name, which no Rust field can have.
struct Where(Option<Object>);

impl Input for Where {
    fn read(call: &mut Call) -> Result<Self, Problem> {
        Ok(Self(Param::read(&call.arguments, "where")?))
    }

    fn describe(description: &mut Description) {
        description.query_parameter("where", schemas::parameter(Form::Text));
    }
}

impl Input for NewDocument {
    fn read(call: &mut Call) -> Result<Self, Problem> {
        let others = match call.body.has(OTHERS) {
            true => call.body.take_objects(OTHERS)?,
            false => Vec::new(),
        };
        if others.len() > MAX_OTHERS {
            let reason = format!("takes at most {MAX_OTHERS} documents");
            return Err(Error::invalid(OTHERS, reason).into());
        }
        let with_collection = |mut other: Object| {
            let collection = other.take("collection").and_then(|it| json::string(&it));
            (collection.unwrap_or_default(), other.into())
        };
        Ok(Self {
            others: others.into_iter().map(with_collection).collect(),
            fields: Patch::read(call)?,
        })
    }

    fn describe(description: &mut Description) {
        description.takes(schemas::members(&["data", OTHERS]));
    }
}

impl Members for Deleted {
    const NAMES: &[&str] = &["deleted", "hasMore"];

    fn values(&self) -> Vec<Bytes> {
        vec![to_json(self.count), to_json(self.has_more)]
    }
}
