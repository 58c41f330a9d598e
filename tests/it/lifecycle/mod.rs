//! A store over the years: backups, retention, and what an older version left.

pub mod backup;
mod format_1;
mod interrupted;
mod keep;
mod retention;
mod storage;
