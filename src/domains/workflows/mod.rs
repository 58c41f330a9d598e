//! Workflow runs: snapshots for suspend and resume, and the claim that resumes a run once.

mod domain;
mod records;
mod snapshot;

pub use domain::{NewRun, RunId, RunQuery, RunStatus, RunUpdate, Workflows};
pub use records::Run;
pub use snapshot::MAX_SNAPSHOT_BYTES;
