//! Conversations: threads, their messages, and resources with working memory.

mod changes;
mod copy;
mod history;
mod messages;
mod observational;
mod tail;
mod threads;

use std::sync::{Arc, LazyLock};

pub use history::HISTORY;
use observational::HEADS;
pub use observational::{GENERATION_ARGUMENTS, GENERATIONS, OWNER};
use tail::Tails;
pub use threads::THREAD_LIST;

use crate::state::{Field, Kind, Outcome, Request, Result, Store, Table};

pub static THREADS: LazyLock<Table> = LazyLock::new(|| {
    let fields = vec![
        Field::required("id", Kind::Id),
        Field::required("resourceId", Kind::Id),
        Field::required("title", Kind::Text),
        Field::optional("metadata", Kind::Object),
        Field::required("createdAt", Kind::Time),
        Field::required("updatedAt", Kind::Time),
        Field::terms("metadataTerms"),
    ];
    Table::open("thread_rows", "thread", 1, fields)
});

pub static MESSAGES: LazyLock<Table> = LazyLock::new(|| {
    let roles = &["user", "assistant", "system", "signal", "tool"];
    let fields = vec![
        Field::required("threadId", Kind::Id),
        Field::required("id", Kind::Id),
        Field::optional("resourceId", Kind::Id),
        Field::required("role", Kind::Choice(roles)),
        Field::required("type", Kind::Text),
        Field::required("content", Kind::Json).heavy(),
        Field::required("createdAt", Kind::Time),
        Field::terms("metadataTerms"),
    ];
    Table::open("message_rows", "message", 2, fields)
});

/// Message ids are global, but messages are sorted by thread.
static PLACES: LazyLock<Table> = LazyLock::new(|| {
    let fields = vec![
        Field::required("id", Kind::Id),
        Field::required("threadId", Kind::Id),
    ];
    Table::new("message_place_rows", "message", 1, fields)
});

pub static RESOURCES: LazyLock<Table> = LazyLock::new(|| {
    let fields = vec![
        Field::required("id", Kind::Id),
        Field::optional("workingMemory", Kind::Text),
        Field::optional("metadata", Kind::Object),
        Field::required("createdAt", Kind::Time),
        Field::required("updatedAt", Kind::Time),
    ];
    Table::open("resource_rows", "resource", 1, fields)
});

pub fn tables() -> Vec<&'static Table> {
    vec![
        &THREADS,
        &MESSAGES,
        &PLACES,
        &RESOURCES,
        &GENERATIONS,
        &HEADS,
    ]
}

pub struct Memory {
    pub store: Store,
    tails: Arc<Tails>,
}

impl Memory {
    pub fn new(store: Store) -> Self {
        let tails = Arc::new(Tails::new(store.options.cache_bytes));
        Self { store, tails }
    }

    pub async fn clear(&self, request: &Request) -> Result<Outcome> {
        let tails = self.tails.clone();
        self.store
            .clear(request, &tables(), move || tails.clear())
            .await
    }
}
