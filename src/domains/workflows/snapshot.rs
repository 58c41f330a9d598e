//! A small snapshot is a column of its run. A large one is cut into rows of another table, so
//! that no merge or read has to hold several whole ones.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use memchr::memmem;

use super::records::{Chunk, Run};
use crate::access::in_flight;
use crate::state::{Error, Level, Object, Outcome, Raw, Result, Row, Store, Transaction, json};

pub const MAX_SNAPSHOT_BYTES: usize = 300 << 20;
const CHUNK_BYTES: usize = 1 << 20;
const CHUNKS_PER_READ: usize = 16;
/// Keeps a summary small, however large the snapshot's members of those names are.
const MAX_SUMMARY_BYTES: usize = 16 << 10;
/// A server that is not the writer can see a run before all its chunks are stored.
const READ_TRIES: usize = 20;
const READ_PAUSE: Duration = Duration::from_millis(250);

fn chunk(run: &Run, number: u64) -> Chunk {
    Chunk {
        run_id: run.run_id.clone(),
        workflow_name: run.workflow_name.clone(),
        chunk: number,
        ..Chunk::default()
    }
}

pub fn incomplete() -> Error {
    Error::Unavailable("ClickHouse does not have all chunks of this snapshot".to_owned())
}

/// Reserves memory before the read, or many readers could each hold a huge snapshot at once.
pub fn make_room(run: &Run) -> Result<()> {
    in_flight::reserve(run.snapshot_bytes as usize)
        .map_err(|overloaded| Error::Unavailable(overloaded.to_string()))
}

/// Sets what status reads and summary lists need to know of a snapshot.
pub fn summarise(run: &mut Run, snapshot: &Object) -> Result<()> {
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
    run.status = status.transpose()?.as_deref().map(Into::into);
    run.summary = summary.into();
    run.thread_terms = format!("-{}", thread_terms(snapshot).join(" "));
    Ok(())
}

/// An agent's run names its thread in a suspended step or, if the agent is durable, in its input.
fn thread_terms(snapshot: &Object) -> Vec<String> {
    let context = holder(snapshot.get("context"));
    let steps = context.members().map(|(_, it)| holder(Some(it)));
    let suspended = steps.filter(|step| step.get("status").is_some_and(|it| it == "\"suspended\""));
    let in_steps = suspended
        .filter_map(|step| thread_at(&step, &["suspendPayload", "__streamState", "messageList"]));
    let in_input = thread_at(&context, &["input", "messageListState"]);
    in_steps.chain(in_input).collect()
}

fn thread_at(object: &Object, path: &[&str]) -> Option<String> {
    let Some((key, rest)) = path.split_first() else {
        let info = Object::or_empty(object.get("memoryInfo"));
        return info.get("threadId").map(|id| json::value_term(Some(id)));
    };
    thread_at(&holder(object.get(key)), rest)
}

/// Empty unless it may name a thread. Most do not, and a search costs far less than parsing them.
fn holder(json: Option<&Bytes>) -> Object {
    Object::or_empty(json.filter(|json| memmem::find(json, b"\"memoryInfo\"").is_some()))
}

pub fn delete_chunks(transaction: &mut Transaction, run: &Run, from: u64) {
    for number in from..run.chunks {
        transaction.delete(&chunk(run, number));
    }
}

fn whole(run: &Run, snapshot: Bytes) -> Arc<Run> {
    Arc::new(Run {
        snapshot: Some(Raw(snapshot)),
        ..run.clone()
    })
}

pub async fn commit(
    mut transaction: Transaction,
    mut run: Run,
    old: Option<&Run>,
    snapshot: Bytes,
) -> Result<Arc<Run>> {
    let len = snapshot.len();
    if len > MAX_SNAPSHOT_BYTES {
        return Err(Error::TooLarge(format!(
            "snapshot has {len} bytes, and the limit is {MAX_SNAPSHOT_BYTES}"
        )));
    }
    let is_large = len > CHUNK_BYTES;
    run.snapshot_bytes = len as u64;
    run.chunks = if is_large {
        len.div_ceil(CHUNK_BYTES) as u64
    } else {
        0
    };
    run.snapshot = (!is_large).then(|| Raw(Bytes::copy_from_slice(&snapshot)));
    if let Some(old) = old {
        delete_chunks(&mut transaction, old, run.chunks);
    }
    if !is_large {
        return transaction.commit_record(run).await;
    }
    for (number, data) in (0..).zip(snapshot.chunks(CHUNK_BYTES)) {
        let data = Raw(snapshot.slice_ref(data));
        transaction.put(Chunk {
            data,
            ..chunk(&run, number)
        })?;
    }
    let run = transaction.put(run)?;
    // A receipt with the snapshot in it would store it twice.
    transaction.commit(run.receipt(false)).await?;
    Ok(whole(&run, snapshot))
}

/// `None` if the chunks are not those of this version of the run.
pub async fn read(store: &Store, run: &Run) -> Result<Option<Bytes>> {
    if let Some(Raw(snapshot)) = &run.snapshot {
        return Ok(Some(snapshot.clone()));
    }
    let keys = Vec::from_iter((0..run.chunks).map(|number| chunk(run, number).key()));
    let mut snapshot = Vec::with_capacity(run.snapshot_bytes as usize);
    for keys in keys.chunks(CHUNKS_PER_READ) {
        for chunk in store.get_many::<Chunk>(keys.to_vec()).await? {
            let Some(chunk) = chunk.filter(|it| it.meta.version == run.meta.version) else {
                return Ok(None);
            };
            snapshot.extend_from_slice(&chunk.data);
        }
    }
    Ok(Some(snapshot.into()))
}

/// The run with its whole snapshot, or a newer version of it, unless it has been deleted.
pub async fn attach(store: &Store, run: Arc<Run>) -> Result<Option<Arc<Run>>> {
    if run.chunks == 0 {
        return Ok(Some(run));
    }
    make_room(&run)?;
    let _hold = store.hold(Level::Record, &[&run.run_id]).await;
    for _ in 0..READ_TRIES {
        let Some(run) = store.get_key(run.key()).await? else {
            return Ok(None);
        };
        if let Some(snapshot) = read(store, &run).await? {
            return Ok(Some(whole(&run, snapshot)));
        }
        tokio::time::sleep(READ_PAUSE).await;
    }
    Err(incomplete())
}
