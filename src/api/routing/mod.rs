//! The one way to declare a route.
//!
//! A route is a method, a path, a summary and an async function. The function's first argument is
//! `&App` or a domain, its others are [`Input`]s, and its result is an [`Output`]. Those types
//! parse the request, build the response and describe both. So `/openapi.json` and the check for
//! unknown parameters are derived from the signature, and a domain's method can serve as a handler
//! unchanged.

mod call;
mod description;
mod handler;
mod route;

pub use call::{Call, escape_segment, unescape_id};
pub use description::{Description, object_of};
pub use handler::{Input, Output, Target};
pub use route::{Route, delete, get, patch, post, put, router};
