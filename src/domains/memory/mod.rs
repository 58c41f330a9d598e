//! Conversations: threads, their messages, and resources with working memory.

mod changes;
mod copy;
mod domain;
mod erasable;
mod fences;
mod history;
mod history_query;
mod messages;
mod observational;
mod records;
mod retention;
mod search;
mod tail;
mod threads;

pub use copy::{CopiedMessages, ThreadCopied, ThreadCopy};
pub use domain::Memory;
pub use fences::Applied;
pub use history_query::{HistoryQuery, Window};
pub use observational::GenerationUpdate;
pub use records::{Generation, Message, Resource, Role, Thread};
pub use threads::Merge;
