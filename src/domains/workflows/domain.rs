//! The domain, and its reads and writes of runs.

use std::sync::Arc;

use bytes::Bytes;

use super::records::{Chunk, Run, RunOwner};
use super::snapshot;
use crate::clickhouse::sql;
use crate::domains::erasable::Erasable;
use crate::domains::fence::Fenced;
use crate::domains::{Domain, Opening};
use crate::state::{
    Direction, Draft, Equals, Error, Id, Level, Object, Outcome, OwnedTable, Page, Paging, Patch,
    Receipt, Record, Result, Select, Store, Time, Transaction, json, params,
};
use crate::support::work::sized_work;

#[derive(Clone)]
pub struct RunId {
    pub workflow: Id,
    pub run: Id,
}

impl RunId {
    fn key(&self) -> [&str; 2] {
        [&self.run, &self.workflow]
    }
}

params! {
    pub struct RunQuery {
        equals: Equals<Run>,
        thread_id: Option<String>,
        from_date: Option<Time>,
        to_date: Option<Time>,
        /// Each run has its summary in place of its snapshot.
        summary: Option<bool>,
        paging: Paging<Run>,
    }
}

pub struct NewRun {
    /// JSON text, which may be too large to copy.
    pub snapshot: Bytes,
    /// A stored run is replaced only if its status is one of these.
    pub expected_status: Option<Vec<Vec<u8>>>,
    pub fields: Patch<Run>,
}

pub struct RunUpdate {
    /// Merged into the top level of the snapshot.
    pub state: Object,
    /// The update is refused unless the run's status is one of these.
    pub expected_status: Option<Vec<Vec<u8>>>,
    /// Members to take out of the snapshot.
    pub remove_state: Vec<Vec<u8>>,
}

pub struct RunStatus {
    pub status: Option<Id>,
    pub version: u64,
}

pub struct Workflows {
    pub(super) store: Store,
}

impl Domain for Workflows {
    const NAME: &str = "workflows";
    const TABLES: &[OwnedTable] = &[
        OwnedTable::of::<Run>(),
        OwnedTable::of::<Chunk>(),
        OwnedTable::of::<RunOwner>(),
    ];
    const ERASABLE: &[Erasable] = super::erasable::ALL;

    fn open(store: Store, _: &mut Opening) -> Self {
        Self { store }
    }
}

impl Workflows {
    pub async fn run(&self, id: RunId) -> Result<Arc<Run>> {
        let run = self.store.get(&id.key()).await?.ok_or(Run::NOT_FOUND)?;
        snapshot::attach(&self.store, run)
            .await?
            .ok_or(Run::NOT_FOUND)
    }

    /// The most recently created run of that id, in any workflow.
    pub async fn newest_run(&self, run: Id) -> Result<Arc<Run>> {
        let select = Select::by(Run::RUN_ID, &run).order(Run::CREATED_AT, Direction::Descending);
        let newest = self.store.select_one(select.light()).await?;
        let workflow = newest.ok_or(Run::NOT_FOUND)?.workflow_name.clone();
        self.run(RunId { workflow, run }).await
    }

    pub async fn status(&self, id: RunId) -> Result<RunStatus> {
        let run = self.store.get_light::<Run>(&id.key()).await?;
        let run = run.ok_or(Run::NOT_FOUND)?;
        Ok(RunStatus {
            status: run.status.clone(),
            version: run.meta.version,
        })
    }

    pub async fn list(&self, query: RunQuery) -> Result<Page<Arc<Run>>> {
        let select = Select::all().matching(&query.equals);
        let mut select = select.between(Run::CREATED_AT, query.from_date, query.to_date);
        if let Some(thread) = &query.thread_id {
            select = select.filter(sql!(
                "thread_terms = '' OR position(thread_terms, {term}) > 0",
                term = json::value_term(Some(&json::to_json(thread)))
            ));
        }
        if query.summary == Some(true) {
            let mut page = self.store.list(select.light(), &query.paging).await?;
            for run in page.items.iter_mut().map(Arc::make_mut) {
                run.snapshot = Some(run.summary.clone());
            }
            return Ok(page);
        }
        let mut page = self.store.list(select, &query.paging).await?;
        let bytes: u64 = page.items.iter().map(|run| run.snapshot_bytes).sum();
        if bytes > self.store.clickhouse.limits().result_bytes {
            return Err(Error::TooLarge(format!(
                "the snapshots of this page have {bytes} bytes, more than max_result_size: \
                 ask for fewer runs, or for summary=true"
            )));
        }
        for run in std::mem::take(&mut page.items) {
            page.items.extend(snapshot::attach(&self.store, run).await?);
        }
        Ok(page)
    }

    /// The receipt of a large snapshot has no body, so a repeat gets the run as it is now.
    async fn complete_receipt(&self, receipt: Receipt, id: &RunId) -> Result<Receipt> {
        if receipt.version.is_none() || !receipt.body.is_empty() {
            return Ok(receipt);
        }
        match self.run(id.clone()).await {
            Err(Error::NotFound(_)) => Ok(Receipt::default()),
            run => Ok(run?.receipt(true)),
        }
    }

    /// Begins a write, and reads the run without its snapshot.
    async fn begin(&self, write: &Fenced, id: &RunId) -> Result<(Transaction, Option<Arc<Run>>)> {
        let mut transaction = match write.begin::<RunOwner>(&self.store).await {
            Err(Error::Repeated(receipt)) if !write.request.minimal => {
                return Err(Error::Repeated(self.complete_receipt(receipt, id).await?));
            }
            other => other?,
        };
        transaction.lock(Level::Record, &[&id.run]).await;
        let run = self.store.get_light(&id.key()).await?;
        transaction.require(run.as_deref())?;
        Ok((transaction, run))
    }

    pub async fn save(&self, write: Fenced, id: RunId, new: NewRun) -> Result<Arc<Run>> {
        let json = new.snapshot;
        let members = sized_work(json.len(), || Object::parse("snapshot", &json))?;
        let mut run = Draft::<Run>::new()
            .with(Run::RUN_ID, id.run.clone())
            .with(Run::WORKFLOW_NAME, id.workflow.clone())
            .apply(new.fields)?;
        let (transaction, old) = self.begin(&write, &id).await?;
        if let (Some(expected), Some(old)) = (&new.expected_status, &old) {
            check_status(old.status.as_deref(), expected)?;
        }
        if let (None, Some(old)) = (&run.resource_id, &old) {
            run.resource_id = old.resource_id.clone();
        }
        snapshot::summarise(&mut run, &members).map_err(|error| error.within("snapshot"))?;
        let run = run
            .in_place_of(old.as_deref(), Run::CREATED_AT)
            .or_now([Run::CREATED_AT, Run::UPDATED_AT])
            .finish()?;
        snapshot::commit(transaction, run, old.as_deref(), json).await
    }

    pub async fn patch(&self, write: Fenced, id: RunId, update: RunUpdate) -> Result<Arc<Run>> {
        let (transaction, old) = self.begin(&write, &id).await?;
        let old = old.ok_or(Run::NOT_FOUND)?;
        if let Some(expected) = &update.expected_status {
            check_status(old.status.as_deref(), expected)?;
        }
        snapshot::make_room(&old)?;
        let old = self.store.get(&id.key()).await?.ok_or(Run::NOT_FOUND)?;
        let json = snapshot::read(&self.store, &old).await?;
        let json = json.ok_or_else(snapshot::incomplete)?;
        let mut run = Run::clone(&old);
        run.updated_at.advance();
        let merged = sized_work(json.len(), || {
            let mut members = Object::or_empty(Some(&json));
            members.merge(update.state);
            members.remove_all(&update.remove_state);
            snapshot::summarise(&mut run, &members).map(|()| members.to_json())
        });
        drop(json);
        let merged = merged.map_err(|error| error.within("state"))?;
        snapshot::commit(transaction, run, Some(&old), merged).await
    }

    pub async fn delete(&self, write: Fenced, id: RunId) -> Result<()> {
        let (mut transaction, old) = self.begin(&write, &id).await?;
        if let Some(old) = old {
            snapshot::delete_chunks(&mut transaction, &old, 0);
            transaction.delete(&*old);
        }
        transaction.commit(()).await
    }
}

fn check_status(status: Option<&str>, expected: &[Vec<u8>]) -> Result<()> {
    if status.is_some_and(|status| expected.iter().any(|it| it == status.as_bytes())) {
        return Ok(());
    }
    let shown = status.unwrap_or("without a status");
    Err(Error::Conflict {
        code: "unexpected-status",
        message: format!("expectedStatus does not match: the run is {shown}"),
        details: serde_json::json!({"currentStatus": status}),
    })
}
