//! The HTTP API. Handlers translate between HTTP and a domain, and hold no SQL.

mod app;
pub mod attributes;
mod backup;
pub mod compare;
mod dead_letters;
pub mod diff;
mod domains;
mod export;
pub mod filter;
mod guard;
mod health;
mod jaeger;
mod log_view;
pub mod logs;
pub mod matches;
pub mod metrics;
pub mod params;
pub mod problem;
pub mod recount;
mod router;
mod routing;
mod scrape;
pub mod search;
mod security;
mod series;
mod services;
pub mod span_view;
pub mod statistics;
mod tempo;
pub mod traces;
mod usage;

pub use app::App;
pub use domains::registered;
pub use guard::{MCP_PATH, check_token, surround};
pub use router::router;
pub use routing::{escape_segment, unescape_id};
