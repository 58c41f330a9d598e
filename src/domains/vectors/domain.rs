//! Indexes, and searches in them.

use std::num::NonZero;
use std::sync::Arc;

use tokio::sync::Semaphore;
use tokio::task::block_in_place;
use tokio::time::timeout;

use super::cache::{Cache, Key, Slot};
use super::records::{MAX_DIMENSION, Metric, Place, Scope, Vector, VectorIndex};
use super::scan::Scan;
use super::search::{Best, Match, Matches, Search};
use crate::clickhouse::{Sql, sql};
use crate::domains::erasable::Erasable;
use crate::domains::{Domain, Opening};
use crate::state::{
    Draft, Error, Id, Level, OwnedTable, Page, Paging, Patch, Request, Result, Select, Store,
};

const MAX_TOP_K: usize = 10_000;
/// More is loaded in the background, while ClickHouse answers the searches.
const MAX_AWAITED_BYTES: u64 = 16 << 20;
const SEARCHES: &str = "spanhouse_vector_searches_total";

pub struct Vectors {
    pub(super) store: Store,
    pub(super) cache: Arc<Cache>,
    /// Searches in memory each keep a core busy.
    cores: Semaphore,
}

pub struct IndexStats {
    pub index: Arc<VectorIndex>,
    pub count: u64,
}

impl Domain for Vectors {
    const NAME: &str = "vectors";
    const TABLES: &[OwnedTable] = &[
        OwnedTable::of::<VectorIndex>(),
        OwnedTable::of::<Vector>(),
        OwnedTable::of::<Place>(),
    ];
    const ERASABLE: &[Erasable] = super::erasable::ALL;

    fn open(store: Store, _: &mut Opening) -> Self {
        // Twice as many, so that a few long searches do not hold up the short ones.
        let cores = 2 * std::thread::available_parallelism().map_or(1, NonZero::get);
        Self {
            cache: Arc::new(Cache::new(store.options.vector_cache_bytes)),
            cores: Semaphore::new(cores),
            store,
        }
    }

    fn cleared(&self) {
        self.cache.forget(None);
    }
}

impl Vectors {
    pub async fn list_indexes(
        &self,
        paging: Paging<VectorIndex>,
    ) -> Result<Page<Arc<VectorIndex>>> {
        self.store.list(Select::all(), &paging).await
    }

    pub async fn describe_index(&self, name: Id) -> Result<IndexStats> {
        let index = self.store.find(&name).await?;
        let places = Select::by(Place::INDEX_NAME, &name);
        let counts = self
            .store
            .aggregate(&places, sql!("count()"), Sql::default());
        let count = counts.await?.pop().unwrap_or(0);
        Ok(IndexStats { index, count })
    }

    /// An index that exists with this dimension stays as it is, whatever its metric.
    pub async fn create_index(
        &self,
        request: Request,
        name: Id,
        fields: Patch<VectorIndex>,
    ) -> Result<Arc<VectorIndex>> {
        let draft = Draft::<VectorIndex>::new()
            .with(VectorIndex::NAME, name)
            .apply(fields)?;
        let draft = draft.or(VectorIndex::METRIC, Metric::Cosine);
        let new = draft.or_now([VectorIndex::CREATED_AT]).finish()?;
        if !(1..=MAX_DIMENSION).contains(&new.dimension) {
            let reason = format!("must be from 1 to {MAX_DIMENSION}");
            return Err(Error::invalid("dimension", reason));
        }
        // Mastra's memory asks before every search and save, which should cost no write.
        let is_conditional = request.if_absent || request.if_match.is_some();
        if !is_conditional && let Some(old) = self.store.get(&[&new.name]).await? {
            return with_same_dimension(old, &new);
        }
        let mut transaction = self.store.begin(&request).await?;
        match transaction.lock_record(&new.name).await? {
            Some(old) => transaction.commit(with_same_dimension(old, &new)?).await,
            None => transaction.commit_record(new).await,
        }
    }

    pub async fn query(&self, name: Id, search: Search) -> Result<Matches> {
        if !(1..=MAX_TOP_K).contains(&search.top_k) {
            return Err(Error::invalid(
                "topK",
                format!("must be from 1 to {MAX_TOP_K}"),
            ));
        }
        let index = self.store.find::<VectorIndex>(&name).await?;
        match (&search.embedding, &search.filter) {
            (Some(embedding), _) => index.check_fits(embedding)?,
            (None, None) => return Err(Error::invalid("embedding", "or filter is required")),
            (None, Some(_)) => {}
        }
        let slot = match self
            .store
            .hold(Level::Record, &[])
            .await
            .map(|hold| hold.epoch)
        {
            Some(epoch) => Some(self.slot(epoch, &index, search.scope()).await?),
            None => None,
        };
        Ok(Matches {
            list: self.search(&index, slot, &search).await?,
            include_embedding: search.include_embedding,
        })
    }

    fn scan(&self, index: &Arc<VectorIndex>, scope: Scope) -> Scan {
        let (store, index) = (self.store.clone(), index.clone());
        Scan {
            store,
            index,
            scope,
        }
    }

    /// The slot of a scope, which is read into memory unless it is there or there is no room.
    async fn slot(&self, epoch: u32, index: &Arc<VectorIndex>, scope: Scope) -> Result<Arc<Slot>> {
        let slot = self
            .cache
            .find_or_add(Key::new(epoch, index, scope.clone()));
        let load = || self.load(slot.clone(), self.scan(index, scope));
        slot.begun.get_or_try_init(load).await?;
        Ok(slot)
    }

    async fn load(&self, slot: Arc<Slot>, scan: Scan) -> Result<()> {
        let (size, cache) = (scan.size().await?, self.cache.clone());
        if !cache.reserve(&slot, size.bytes) {
            cache.give_up(&slot);
            return Ok(());
        }
        if size.bytes <= MAX_AWAITED_BYTES {
            return scan.load(size.count).await.map(|loaded| slot.fill(loaded));
        }
        tokio::spawn(async move {
            match scan.load(size.count).await {
                Ok(loaded) => slot.fill(loaded),
                Err(error) => {
                    tracing::warn!(%error, index = &*scan.index.name, "cannot read vectors into memory");
                    cache.give_up(&slot);
                }
            }
        });
        Ok(())
    }

    /// In memory if `slot` is loaded, and otherwise in ClickHouse.
    pub(super) async fn search(
        &self,
        index: &Arc<VectorIndex>,
        slot: Option<Arc<Slot>>,
        search: &Search,
    ) -> Result<Vec<Match>> {
        let project = self.store.clickhouse.project();
        let mut best = Best::new(search, self.store.clickhouse.limits().result_bytes);
        if let Some(slot) = slot.filter(|slot| slot.is_loaded()) {
            let core = timeout(self.store.options.wait_timeout, self.cores.acquire()).await;
            let busy = |_| Error::Unavailable("too many vector searches are waiting".to_owned());
            let _core = core.map_err(busy)?;
            metrics::counter!(SEARCHES, "in" => "memory", "project" => project).increment(1);
            block_in_place(|| {
                self.cache
                    .read(&slot, |loaded| loaded.search(search, &mut best))
            });
        } else {
            metrics::counter!(SEARCHES, "in" => "clickhouse", "project" => project).increment(1);
            self.scan(index, search.scope())
                .search(search, &mut best)
                .await?;
        }
        best.finish()
    }
}

fn with_same_dimension(old: Arc<VectorIndex>, new: &VectorIndex) -> Result<Arc<VectorIndex>> {
    if old.dimension == new.dimension {
        return Ok(old);
    }
    let (name, has, wanted) = (&old.name, old.dimension, new.dimension);
    let why = format!("the index {name} already exists with dimension {has}, not {wanted}");
    Err(Error::conflict("dimension-mismatch", why))
}
