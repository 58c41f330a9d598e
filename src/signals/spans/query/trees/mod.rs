//! Runs a plan's program on candidates: ClickHouse answers each span's tests, and what depends on a
//! trace's tree is worked out here.

mod evaluate;
mod examine;
mod relations;
mod trace;

pub(super) use examine::{Examiner, Outcome};
