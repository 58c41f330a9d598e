//! Model calls, as real libraries send them.

mod senders;
