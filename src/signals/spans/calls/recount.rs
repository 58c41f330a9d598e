//! Counting the model calls of the stored spans again, newest first. It goes on after a restart.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, watch};

use super::rederive;
use super::settle::Settler;
use crate::clickhouse::ClickHouse;
use crate::signals::spans::query::{SpanKey, Stretch};
use crate::signals::spans::store::SpanStore;
use crate::signals::spans::{notes, summaries};
use crate::support::backoff::Backoff;

/// Raise this when stored spans should be counted again by every server that is upgraded.
const RULES: u32 = 1;
const NOTE: &str = "recount";
const PAGE_SPANS: u64 = 200_000;

/// Stored as a note.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Position {
    rules: u32,
    /// The spans from here up are done. `None` before the first page.
    reached: Option<SpanKey>,
    is_finished: bool,
    done: u64,
    total: u64,
}

#[derive(Clone, Default)]
pub struct Progress {
    /// Also until it is known whether a recount is due.
    pub is_running: bool,
    /// In stored copies of spans.
    pub done: u64,
    pub total: u64,
    /// Why the last attempt at a page failed. It is tried again.
    pub error: Option<String>,
}

pub struct Recount {
    progress: watch::Sender<Progress>,
    asked: Notify,
}

impl Recount {
    pub fn new() -> Arc<Self> {
        let progress = Progress {
            is_running: true,
            ..Progress::default()
        };
        Arc::new(Self {
            progress: watch::Sender::new(progress),
            asked: Notify::new(),
        })
    }

    pub fn progress(&self) -> Progress {
        self.progress.borrow().clone()
    }

    /// Starts a recount, unless one is running.
    pub fn start(&self) {
        self.progress.send_modify(|progress| {
            if !progress.is_running {
                *progress = Progress {
                    is_running: true,
                    ..Progress::default()
                };
                self.asked.notify_one();
            }
        });
    }

    /// Waits until none is running, or it meets an error, or `patience` is over.
    pub async fn wait(&self, patience: Duration) {
        let mut progress = self.progress.subscribe();
        let ended = progress.wait_for(|it| !it.is_running || it.error.is_some());
        tokio::time::timeout(patience, ended).await.ok();
    }

    /// Runs until dropped. `turn` is held while a page is written, which keeps a backup whole.
    pub async fn run(
        &self,
        clickhouse: &ClickHouse,
        settler: &Settler,
        store: &SpanStore,
        turn: &tokio::sync::Mutex<()>,
    ) {
        let (mut position, mut backoff) = (None, Backoff::default());
        loop {
            let step = async {
                let Some(position) = position.clone() else {
                    return resume(clickhouse).await;
                };
                let _turn = turn.lock().await;
                advance(clickhouse, settler, store, position).await
            };
            let next: Position = match step.await {
                Ok(next) => next,
                Err(error) => {
                    self.fail(&error);
                    backoff.wait().await;
                    continue;
                }
            };
            backoff = Backoff::default();
            self.progress.send_replace(Progress {
                is_running: !next.is_finished,
                done: next.done,
                total: next.total,
                error: None,
            });
            position = Some(match next.is_finished {
                true => self.next_request().await,
                false => next,
            });
        }
    }

    async fn next_request(&self) -> Position {
        self.asked.notified().await;
        Position::default()
    }

    pub fn fail(&self, error: &anyhow::Error) {
        self.progress.send_modify(|progress| {
            // Before the first page, the cause is that ClickHouse is away, which is logged elsewhere.
            if progress.error.replace(format!("{error:#}")).is_none() && progress.total > 0 {
                tracing::warn!(%error, "cannot recount model calls; trying again");
            }
        });
    }
}

async fn resume(clickhouse: &ClickHouse) -> Result<Position> {
    let note = notes::read(clickhouse, NOTE).await?;
    let position = serde_json::from_str::<Position>(&note).ok();
    Ok(position.filter(|it| it.rules >= RULES).unwrap_or_default())
}

/// Counts the spans of the whole store at first, and then recounts one page at a time.
async fn advance(
    clickhouse: &ClickHouse,
    settler: &Settler,
    store: &SpanStore,
    mut position: Position,
) -> Result<Position> {
    if position.total == 0 {
        position.total = Stretch::count_all(clickhouse).await?;
        position.is_finished = position.total == 0;
        if !position.is_finished {
            tracing::info!(
                spans = position.total,
                "recounting the model calls of the stored spans"
            );
        }
    } else {
        let page = Stretch::below(clickhouse, position.reached, PAGE_SPANS).await?;
        let seen = rederive::page(clickhouse, store, &page).await?;
        settler.settle_again(clickhouse, seen).await?;
        position.reached = page.first;
        position.is_finished = page.first.is_none();
        position.done = position.total.min(position.done + PAGE_SPANS);
        if position.is_finished {
            // A server of an older version may have stored spans without noting their buckets.
            summaries::note_all(clickhouse).await?;
            store.upkeep.spans_changed();
            position.done = position.total;
            tracing::info!("the recount of model calls is done");
        }
    }
    position.rules = RULES;
    notes::write(clickhouse, NOTE, &serde_json::to_string(&position)?).await?;
    Ok(position)
}
