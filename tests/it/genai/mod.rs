//! Model calls, as real libraries send them.

mod costs;
mod counting;
mod exchanges;
mod logged;
mod recount;
mod senders;
