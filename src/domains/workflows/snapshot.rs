//! A small snapshot is a column of its run. A large one is cut into rows of another table, so
//! that no merge or read has to hold several whole ones.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytes::Bytes;

use super::{RUNS, RunId, Workflows};
use crate::access::in_flight;
use crate::state::{
    Error, Field, Kind, Level, Object, Outcome, Request, Result, Row, Table, Transaction, Value,
    json, sized_work,
};

pub const MAX_SNAPSHOT_BYTES: usize = 300 << 20;
const CHUNK_BYTES: usize = 1 << 20;
const CHUNKS_PER_READ: usize = 16;
/// Keeps a summary small, whatever a snapshot has under its names.
const MAX_SUMMARY_BYTES: usize = 16 << 10;
/// A server that is not the writer can see a run before all its chunks are stored.
const READ_TRIES: usize = 20;
const READ_PAUSE: Duration = Duration::from_millis(250);

/// The chunks of a snapshot have the version of their run.
pub(super) static CHUNKS: LazyLock<Table> = LazyLock::new(|| {
    let fields = vec![
        Field::required("runId", Kind::Id),
        Field::required("workflowName", Kind::Id),
        Field::required("chunk", Kind::Count),
        Field::required("data", Kind::Text).heavy(),
    ];
    Table::new("workflow_chunk_rows", "chunk", 3, fields).uncached()
});

fn chunk(run: &Row, number: i64) -> Row {
    Row::new(&CHUNKS)
        .with("runId", run.text("runId"))
        .with("workflowName", run.text("workflowName"))
        .with("chunk", number)
}

pub fn incomplete() -> Error {
    Error::Unavailable("ClickHouse does not have all chunks of this snapshot".to_owned())
}

/// Comes before the read, or many readers of huge snapshots would all have theirs in memory.
pub fn make_room(run: &Row) -> Result<()> {
    in_flight::reserve(run.integer("snapshotBytes") as usize)
        .map_err(|overloaded| Error::Unavailable(overloaded.to_string()))
}

/// Sets what status reads and summary lists need to know of a snapshot.
pub fn describe(run: Row, snapshot: &Object) -> Result<Row> {
    let not_text = || Error::invalid("status", "must be a string");
    let status = snapshot
        .get("status")
        .map(|json| json::string(json).ok_or_else(not_text));
    let mut summary = snapshot.only(&["status", "timestamp"]);
    let parent = Object::or_empty(snapshot.get("parentWorkflow")).only(&["workflowId", "runId"]);
    if parent.members().count() == 2 {
        summary.set("parentWorkflow", parent.to_json());
    }
    if summary
        .members()
        .any(|(_, json)| json.len() > MAX_SUMMARY_BYTES)
    {
        summary = summary.only(&["status"]);
    }
    Ok(run
        .with("status", status.transpose()?)
        .with("summary", summary.to_json()))
}

pub fn delete_chunks(transaction: &mut Transaction, run: &Row, from: i64) {
    for number in from..run.integer("chunks") {
        transaction.delete(&chunk(run, number));
    }
}

pub async fn commit(
    mut transaction: Transaction,
    request: &Request,
    run: Row,
    old: Option<&Row>,
    snapshot: Bytes,
) -> Result<Outcome> {
    let len = snapshot.len();
    if len > MAX_SNAPSHOT_BYTES {
        return Err(Error::TooLarge(format!(
            "snapshot has {len} bytes, and the limit is {MAX_SNAPSHOT_BYTES}"
        )));
    }
    let chunks = if len > CHUNK_BYTES {
        len.div_ceil(CHUNK_BYTES) as i64
    } else {
        0
    };
    if let Some(old) = old {
        delete_chunks(&mut transaction, old, chunks);
    }
    let run = run.with("snapshotBytes", len as i64).with("chunks", chunks);
    if chunks == 0 {
        let run = run.with("snapshot", Bytes::copy_from_slice(&snapshot));
        return transaction.commit_record(run).await;
    }
    for (number, data) in (0..).zip(snapshot.chunks(CHUNK_BYTES)) {
        transaction.put(chunk(&run, number).with("data", snapshot.slice_ref(data)))?;
    }
    let run = transaction.put(run.with("snapshot", Value::Null))?;
    let (version, body) = (Some(run.version), Bytes::new());
    let outcome = transaction.commit(Outcome { version, body }).await?;
    if request.minimal {
        return Ok(outcome);
    }
    Ok(sized_work(len, || {
        Outcome::from(&Row::clone(&run).with("snapshot", snapshot))
    }))
}

impl Workflows {
    /// `None` if the chunks are not those of this version of the run.
    pub(super) async fn read_snapshot(&self, run: &Row) -> Result<Option<Bytes>> {
        if let Some(snapshot) = run.bytes("snapshot") {
            return Ok(Some(snapshot.clone()));
        }
        let keys = Vec::from_iter((0..run.integer("chunks")).map(|n| chunk(run, n).key()));
        let mut snapshot = Vec::with_capacity(run.integer("snapshotBytes") as usize);
        for keys in keys.chunks(CHUNKS_PER_READ) {
            for chunk in self.store.get_many(&CHUNKS, keys.to_vec()).await? {
                let chunk = chunk.filter(|chunk| chunk.version == run.version);
                let Some(data) = chunk.as_ref().and_then(|chunk| chunk.bytes("data")) else {
                    return Ok(None);
                };
                snapshot.extend_from_slice(data);
            }
        }
        Ok(Some(snapshot.into()))
    }

    /// The run with its whole snapshot, or a newer version of it, unless it has been deleted.
    pub(super) async fn with_snapshot(&self, run: Arc<Row>) -> Result<Option<Arc<Row>>> {
        if run.integer("chunks") == 0 {
            return Ok(Some(run));
        }
        make_room(&run)?;
        let id = RunId::of(&run);
        let _hold = self.store.hold(Level::Record, &[id.run]).await;
        for _ in 0..READ_TRIES {
            let Some(run) = self.store.get(&RUNS, &id.key()).await? else {
                return Ok(None);
            };
            if let Some(snapshot) = self.read_snapshot(&run).await? {
                return Ok(Some(Arc::new(Row::clone(&run).with("snapshot", snapshot))));
            }
            tokio::time::sleep(READ_PAUSE).await;
        }
        Err(incomplete())
    }
}
