//! Model calls, as real libraries send them.

mod exchanges;
mod senders;
