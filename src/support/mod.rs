//! Small helpers that know nothing of the product.

pub mod backoff;
pub mod clock;
pub mod files;
pub mod money;
pub mod outgoing;
pub mod partial;
pub mod progress;
pub mod secret;
pub mod tree;
pub mod work;
