//! The domain and its tables.

use std::sync::Arc;

use super::records::{Generation, Head, Message, Place, Resource, RunFence, Thread};
use super::tail::Tails;
use crate::domains::erasable::Erasable;
use crate::domains::{Domain, Opening};
use crate::state::{OwnedTable, Store};

pub struct Memory {
    pub(super) store: Store,
    pub(super) tails: Arc<Tails>,
}

impl Domain for Memory {
    const NAME: &str = "memory";
    const TABLES: &[OwnedTable] = &[
        OwnedTable::of::<Thread>(),
        OwnedTable::of::<Message>(),
        OwnedTable::of::<Place>(),
        OwnedTable::of::<Resource>(),
        OwnedTable::of::<Generation>(),
        OwnedTable::of::<Head>(),
        OwnedTable::of::<RunFence>(),
    ];
    const ERASABLE: &[Erasable] = super::erasable::ALL;

    fn open(store: Store, _: &mut Opening) -> Self {
        let tails = Arc::new(Tails::new(store.options.cache_bytes));
        Self { store, tails }
    }

    fn cleared(&self) {
        self.tails.clear();
    }
}
