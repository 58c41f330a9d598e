//! Mastra's events: its logs, metrics, score events and feedback.

mod domain;
mod records;

pub use domain::Events;
