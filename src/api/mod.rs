//! The HTTP API. Handlers translate between HTTP and a domain, and hold no SQL.

mod app;
mod backup;
mod dead_letters;
mod domains;
mod export;
pub mod filter;
mod guard;
mod health;
mod jaeger;
mod log_view;
pub mod logs;
pub mod metrics;
pub mod params;
pub mod problem;
pub mod recount;
mod router;
mod routing;
pub mod search;
mod security;
pub mod span_view;
mod statistics;
pub mod traces;
mod usage;

pub use app::App;
pub use domains::registered;
pub use guard::surround;
pub use router::router;
pub use routing::unescape_id;
