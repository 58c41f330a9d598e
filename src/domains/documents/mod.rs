//! Named collections of JSON documents, in one table. They hold the domains that have no rules beyond
//! filters and compare-and-set, so such a domain is only a name with its collections.

mod collection;
mod criteria;
mod erasable;
mod record;

pub use collection::{Collection, Deletion, DocumentQuery, NewDocument};
pub(super) use erasable::erasable;
pub use record::Document;
