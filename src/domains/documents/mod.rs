//! Named collections of JSON documents, in one table. They hold the domains that have no rules beyond
//! filters and compare-and-set, so such a domain is only a name with its collections.

mod collection;
mod criteria;
mod record;

pub use collection::{Collection, Deletion, DocumentQuery, NewDocument};
pub use record::Document;
