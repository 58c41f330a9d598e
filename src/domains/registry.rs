//! What a domain declares about itself, and the set of domains that a server runs.

use std::any::Any;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use indexmap::IndexMap;

use super::documents::{self, Collection, Document};
use super::erasable::{Erasable, Holder};
use crate::config::routing::Routing;
use crate::ingest::Pipeline;
use crate::signals::logs::LogSignal;
use crate::signals::metrics::MetricSignal;
use crate::signals::spans::{SpanPipeline, SpanReader};
use crate::state::{Error, OwnedTable, Request, Result, Select, Store, Writer};

pub trait Domain: Any + Send + Sync + Sized {
    /// As Mastra spells it. It is also the domain's key under `[domains]` in the settings.
    const NAME: &'static str;
    const TABLES: &'static [OwnedTable];
    /// Its records that an erasure deletes.
    const ERASABLE: &'static [Erasable] = &[];

    /// `store` is the backend that the settings route the domain to.
    fn open(store: Store, opening: &mut Opening) -> Self;

    /// Called after a clearing or an erasure has deleted its records, so that it can drop its caches.
    fn cleared(&self) {}

    /// Its background work, which is polled until the server stops.
    fn work(&self) -> impl Future<Output = ()> + Send {
        async {}
    }
}

/// A [`Domain`] of any type.
trait AnyDomain: Any + Send + Sync {
    fn on_cleared(&self);
    fn run(&self) -> BoxFuture<'_, ()>;
}

impl<D: Domain> AnyDomain for D {
    fn on_cleared(&self) {
        self.cleared();
    }

    fn run(&self) -> BoxFuture<'_, ()> {
        Box::pin(self.work())
    }
}

/// What a server needs to know of a domain before it opens it.
#[derive(Clone, Copy)]
pub struct Registration {
    pub name: &'static str,
    pub tables: &'static [OwnedTable],
    erasable: &'static [Erasable],
    collections: &'static [&'static str],
    open: fn(&mut Opening),
}

impl Registration {
    pub const fn of<D: Domain>() -> Self {
        Self {
            name: D::NAME,
            tables: D::TABLES,
            erasable: D::ERASABLE,
            collections: &[],
            open: |opening| drop(opening.domain::<D>()),
        }
    }

    pub const fn of_documents(name: &'static str, collections: &'static [&'static str]) -> Self {
        Self {
            name,
            tables: &[],
            erasable: &[],
            collections,
            open: |_| {},
        }
    }
}

/// What a domain can ask for while it is being opened.
pub struct Opening {
    domains: Domains,
    /// The write side and the read side of spans, for domains that keep their data there.
    pub spans: (Arc<SpanPipeline>, SpanReader),
    pub logs: Arc<Pipeline<LogSignal>>,
    pub metrics: Arc<Pipeline<MetricSignal>>,
}

impl Opening {
    /// Another domain, which is opened first if need be. `None` if it is off.
    pub fn domain<D: Domain>(&mut self) -> Option<Arc<D>> {
        if let Some(open) = self.domains.open.get(D::NAME) {
            return (open.clone() as Arc<dyn Any + Send + Sync>).downcast().ok();
        }
        let store = self.domains.store_of(D::NAME)?.clone();
        let domain = Arc::new(D::open(store, self));
        self.domains.open.insert(D::NAME, domain.clone());
        Some(domain)
    }

    /// Wherever an erasure must look, and the names of the domains in which it cannot, as they are off.
    pub(super) fn holders(&mut self) -> (Vec<Holder>, Vec<&'static str>) {
        let (mut holders, mut off) = (Vec::new(), Vec::new());
        for domain in self.domains.registered.clone() {
            let of_documents = domain
                .collections
                .iter()
                .filter_map(|it| documents::erasable(it));
            let erasable = Vec::from_iter(domain.erasable.iter().copied().chain(of_documents));
            if erasable.is_empty() {
                continue;
            }
            let Some(store) = self.domains.store_of(domain.name).cloned() else {
                off.push(domain.name);
                continue;
            };
            (domain.open)(self);
            let open = self.domains.open.get(domain.name).cloned();
            holders.push(Holder {
                store,
                erasable,
                drop_caches: Arc::new(move || open.iter().for_each(|it| it.on_cleared())),
            });
        }
        (holders, off)
    }
}

/// Every domain, each on the backend that the settings give it, or off.
pub struct Domains {
    registered: Vec<Registration>,
    routing: Routing,
    stores: Vec<Store>,
    open: IndexMap<&'static str, Arc<dyn AnyDomain>>,
}

/// Where each domain goes, and who writes each backend.
pub struct Status {
    /// `None` for a domain that is off.
    pub backend_of: Vec<(&'static str, Option<String>)>,
    pub backends: Vec<BackendStatus>,
}

pub struct BackendStatus {
    pub name: String,
    pub writer: Option<Writer>,
    pub unstored_writes: u64,
}

impl Domains {
    pub fn open(
        registered: &[Registration],
        routing: Routing,
        stores: Vec<Store>,
        spans: (Arc<SpanPipeline>, SpanReader),
        logs: Arc<Pipeline<LogSignal>>,
        metrics: Arc<Pipeline<MetricSignal>>,
    ) -> Self {
        for pipeline in [spans.0.any(), logs.any(), metrics.any()] {
            pipeline.drop_items_of(spans.0.forgotten().clone());
        }
        let domains = Self {
            registered: registered.to_vec(),
            routing,
            stores,
            open: IndexMap::new(),
        };
        let mut opening = Opening {
            domains,
            spans,
            logs,
            metrics,
        };
        for domain in registered {
            (domain.open)(&mut opening);
        }
        opening.domains
    }

    pub fn get<D: Domain>(&self) -> Result<&D> {
        let open = self.open.get(D::NAME);
        let domain = open.and_then(|open| (&**open as &dyn Any).downcast_ref());
        domain.ok_or(Error::DomainOff(D::NAME))
    }

    pub fn collection(&self, name: &str) -> Result<Collection<'_>> {
        for domain in &self.registered {
            let Some(name) = domain.collections.iter().find(|it| **it == name) else {
                continue;
            };
            let store = self.store_of(domain.name);
            return Ok(Collection {
                name,
                siblings: domain.collections,
                store: store.ok_or(Error::DomainOff(domain.name))?,
            });
        }
        let all = self.registered.iter().flat_map(|it| it.collections);
        let all = Vec::from_iter(all.copied()).join(", ");
        Err(Error::invalid(
            "collection",
            format!("must be one of {all}"),
        ))
    }

    pub fn check_on(&self, name: &'static str) -> Result<()> {
        self.open.get(name).map(drop).ok_or(Error::DomainOff(name))
    }

    fn backend(&self, name: &str) -> Option<&Store> {
        let mut stores = self.stores.iter();
        stores.find(|store| store.options.backend == name)
    }

    fn store_of(&self, domain: &str) -> Option<&Store> {
        self.backend(self.routing.backend(domain)?)
    }

    /// Runs the background work of every domain. Never returns.
    pub async fn work(&self) -> ! {
        futures_util::future::join_all(self.open.values().map(|domain| domain.run())).await;
        std::future::pending().await
    }

    /// Deletes every record of one domain.
    pub async fn clear(&self, request: &Request, name: &str) -> Result<()> {
        const UNKNOWN: Error = Error::NotFound("state domain");
        let known = self.registered.iter().find(|it| it.name == name);
        let known = known.filter(|it| !it.tables.is_empty() || !it.collections.is_empty());
        let known = known.ok_or(UNKNOWN)?;
        let store = self.store_of(name).ok_or(Error::DomainOff(known.name))?;
        let mut transaction = store.begin_alone(request).await?;
        for table in known.tables {
            table.clear(&mut transaction).await?;
        }
        for collection in known.collections {
            let documents = Select::by(Document::COLLECTION, collection);
            transaction.delete_all(documents).await?;
        }
        if let Some(domain) = self.open.get(name).cloned() {
            transaction.on_commit(move || domain.on_cleared());
        }
        transaction.commit(()).await
    }

    pub async fn status(&self) -> Result<Status> {
        let mut backends = Vec::new();
        for store in &self.stores {
            backends.push(BackendStatus {
                name: store.options.backend.clone(),
                writer: store.writer().await?,
                unstored_writes: store.journal.usage().pending_records,
            });
        }
        let route = |it: &Registration| (it.name, self.routing.backend(it.name).map(str::to_owned));
        let backend_of = self.registered.iter().map(route).collect();
        Ok(Status {
            backend_of,
            backends,
        })
    }

    /// Becomes the writer of `backend` in place of `writer`, whose unstored writes are lost.
    pub async fn take_over(&self, backend: &str, writer: &str) -> Result<()> {
        let unknown = || Error::invalid("backend", "is not in the configuration");
        let store = self.backend(backend).ok_or_else(unknown)?;
        store.take_over(writer).await
    }

    /// One for each backend.
    pub fn stores(&self) -> &[Store] {
        &self.stores
    }

    /// Updates the metrics of the backends' journals.
    pub fn report_usage(&self) {
        for store in &self.stores {
            let name = format!("state/{}", store.options.backend);
            store.journal.report_usage(name, store.clickhouse.project());
        }
    }
}
