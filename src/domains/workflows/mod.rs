//! Workflow runs: snapshots for suspend and resume, and the claims by which one execution drives a run.

mod domain;
mod erasable;
mod owners;
mod records;
mod retention;
mod snapshot;
mod trace;

pub use domain::{NewRun, RunId, RunQuery, RunStatus, RunUpdate, Workflows};
pub use owners::{Attempt, RunOwners};
pub use records::{Run, RunOwner};
pub use snapshot::MAX_SNAPSHOT_BYTES;
