//! Workflow runs: snapshots for suspend and resume, and the claim that resumes a run once.

mod snapshot;

use std::sync::{Arc, LazyLock};

use crate::state::json::to_json;
use crate::state::{
    Criteria, Error, Field, Kind, Level, Listing, Object, Outcome, Request, Result, Row, Select,
    Store, Table, Transaction, sized_work,
};
use snapshot::CHUNKS;
pub use snapshot::MAX_SNAPSHOT_BYTES;

/// Sorted by run id first, which callers may give without the workflow's name.
pub static RUNS: LazyLock<Table> = LazyLock::new(|| {
    let fields = vec![
        Field::required("runId", Kind::Id),
        Field::required("workflowName", Kind::Id),
        Field::optional("resourceId", Kind::Id),
        Field::optional("status", Kind::Id).computed(),
        Field::optional("snapshot", Kind::Object).heavy(),
        Field::required("createdAt", Kind::Time),
        Field::required("updatedAt", Kind::Time),
        Field::required("summary", Kind::Object).hidden(),
        Field::required("snapshotBytes", Kind::Count).hidden(),
        Field::required("chunks", Kind::Count).hidden(),
    ];
    Table::open("workflow_run_rows", "workflow run", 2, fields)
});

pub const RUN_LIST: Listing = Listing {
    filters: &["workflowName", "resourceId", "status"],
    others: &["fromDate", "toDate", "summary"],
    orders: &["createdAt", "updatedAt"],
    descending: true,
    per_page: Some(100),
};

const NO_RUN: Error = Error::NotFound("workflow run");

pub fn tables() -> Vec<&'static Table> {
    vec![&RUNS, &CHUNKS]
}

#[derive(Clone, Copy)]
pub struct RunId<'a> {
    pub workflow: &'a str,
    pub run: &'a str,
}

impl<'a> RunId<'a> {
    fn of(run: &'a Row) -> Self {
        Self {
            workflow: run.text("workflowName"),
            run: run.text("runId"),
        }
    }

    fn key(self) -> [&'a str; 2] {
        [self.run, self.workflow]
    }
}

pub struct Workflows {
    pub store: Store,
}

impl Workflows {
    pub fn new(store: Store) -> Self {
        Self { store }
    }

    pub async fn run(&self, id: RunId<'_>) -> Result<Outcome> {
        let run = self.store.get(&RUNS, &id.key()).await?.ok_or(NO_RUN)?;
        let run = self.with_snapshot(run).await?.ok_or(NO_RUN)?;
        Ok(sized_work(run.weight(), || Outcome::from(&*run)))
    }

    /// The most recently created run of that id, in any workflow.
    pub async fn newest_run(&self, run_id: &str) -> Result<Outcome> {
        let select = Select::all(&RUNS)
            .equal("runId", run_id)
            .order("createdAt", true);
        let run = self.store.select_one(select.light()).await?.ok_or(NO_RUN)?;
        self.run(RunId::of(&run)).await
    }

    pub async fn status(&self, id: RunId<'_>) -> Result<Outcome> {
        let run = self
            .store
            .get_light(&RUNS, &id.key())
            .await?
            .ok_or(NO_RUN)?;
        let body = Object::default().with("status", to_json(run.optional_text("status")));
        Ok(Outcome {
            version: Some(run.version),
            body: body.to_json(),
        })
    }

    pub async fn list(&self, criteria: &Criteria) -> Result<Outcome> {
        let select = Select::all(&RUNS)
            .time("createdAt", ">=", criteria.time("fromDate")?)
            .time("createdAt", "<=", criteria.time("toDate")?);
        if criteria.flag("summary")? == Some(true) {
            let mut page = self.store.list(select.light(), &RUN_LIST, criteria).await?;
            for run in &mut page.rows {
                *run = Arc::new(Row::clone(run).with("snapshot", run.value("summary").clone()));
            }
            return Ok(page.flat("runs").into());
        }
        let mut page = self.store.list(select, &RUN_LIST, criteria).await?;
        let bytes: i64 = page
            .rows
            .iter()
            .map(|run| run.integer("snapshotBytes"))
            .sum();
        if bytes.cast_unsigned() > self.store.clickhouse.limits().result_bytes {
            return Err(Error::TooLarge(format!(
                "the snapshots of this page have {bytes} bytes, more than max_result_size: \
                 ask for fewer runs, or for summary=true"
            )));
        }
        for run in std::mem::take(&mut page.rows) {
            page.rows.extend(self.with_snapshot(run).await?);
        }
        Ok(sized_work(bytes as usize, || page.flat("runs")).into())
    }

    /// Begins a write, and reads the run without its snapshot.
    async fn begin(
        &self,
        request: &Request,
        id: RunId<'_>,
    ) -> Result<(Transaction, Option<Arc<Row>>)> {
        let mut transaction = match self.store.begin(request).await {
            // The outcome of a huge snapshot is remembered without it.
            Err(Error::Repeated(Outcome {
                version: Some(_),
                body,
            })) if body.is_empty() && !request.minimal => {
                return Err(Error::Repeated(match self.run(id).await {
                    Err(Error::NotFound(_)) => Outcome::default(),
                    other => other?,
                }));
            }
            other => other?,
        };
        transaction.lock(Level::Record, &[id.run]).await;
        let run = self.store.get_light(&RUNS, &id.key()).await?;
        transaction.require(run.as_deref())?;
        Ok((transaction, run))
    }

    pub async fn save(
        &self,
        request: &Request,
        id: RunId<'_>,
        mut body: Object,
    ) -> Result<Outcome> {
        let missing = || Error::invalid("snapshot", "is required");
        let json = body.take("snapshot").ok_or_else(missing)?;
        let members = sized_work(json.len(), || Object::parse("snapshot", &json))?;
        let run = Row::new(&RUNS)
            .with("runId", id.run)
            .with("workflowName", id.workflow);
        let mut run = run.updated(body)?;
        let (transaction, old) = self.begin(request, id).await?;
        if let Some(old) = &old {
            run = run.or("resourceId", old.value("resourceId").clone());
        }
        let run = run.replacing(old.as_deref()).stamped();
        let run = snapshot::describe(run, &members).map_err(|error| error.within("snapshot"))?;
        snapshot::commit(transaction, request, run, old.as_deref(), json).await
    }

    /// Merges `state` into the top level of the snapshot, if the run is in an expected status.
    pub async fn patch(
        &self,
        request: &Request,
        id: RunId<'_>,
        mut body: Object,
    ) -> Result<Outcome> {
        let missing = || Error::invalid("state", "is required");
        let json = body.take("state").ok_or_else(missing)?;
        let mut state = sized_work(json.len(), || Object::parse("state", &json))?;
        // Mastra puts it among the state, and it must never be stored.
        let inner = state.take_strings("expectedStatus")?;
        let expected = body.take_strings("expectedStatus")?.or(inner);
        let removed = body.take_strings("removeState")?.unwrap_or_default();
        body.refuse_rest()?;

        let (transaction, old) = self.begin(request, id).await?;
        let old = old.ok_or(NO_RUN)?;
        let status = old.optional_text("status");
        let is_status = |expected: &Vec<u8>| Some(&expected[..]) == status.map(str::as_bytes);
        if expected.is_some_and(|expected| !expected.iter().any(is_status)) {
            return Err(Error::Conflict {
                code: "unexpected-status",
                message: format!(
                    "expectedStatus does not match: the run is {}",
                    status.unwrap_or("without a status")
                ),
                details: serde_json::json!({"currentStatus": status}),
            });
        }
        snapshot::make_room(&old)?;
        let old = self.store.get(&RUNS, &id.key()).await?.ok_or(NO_RUN)?;
        let json = self
            .read_snapshot(&old)
            .await?
            .ok_or_else(snapshot::incomplete)?;
        let (members, json) = sized_work(json.len(), || {
            let mut members = Object::or_empty(Some(&json));
            members.merge(state);
            members.remove_all(&removed);
            let json = members.to_json();
            (members, json)
        });
        let run = snapshot::describe(Row::clone(&old).touched(), &members);
        let run = run.map_err(|error| error.within("state"))?;
        drop(members);
        snapshot::commit(transaction, request, run, Some(&old), json).await
    }

    pub async fn delete(&self, request: &Request, id: RunId<'_>) -> Result<Outcome> {
        let (mut transaction, old) = self.begin(request, id).await?;
        if let Some(old) = old {
            snapshot::delete_chunks(&mut transaction, &old, 0);
            transaction.delete(&old);
        }
        transaction.commit(Outcome::default()).await
    }
}
