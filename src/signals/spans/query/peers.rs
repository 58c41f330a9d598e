//! What a span says of the database, queue or model provider at its other end, as SQL. Each list
//! has the keys of the newer conventions first.

use super::source::{Reach, value_at};
use crate::clickhouse::{Sql, sql};

const SERVICE: &[&str] = &["service.peer.name", "peer.service"];
const DATABASE_SYSTEM: &[&str] = &["db.system.name", "db.system"];
const DATABASE: &[&str] = &["db.namespace", "db.name"];
const QUEUE_SYSTEM: &[&str] = &["messaging.system"];
const QUEUE: &[&str] = &[
    "messaging.destination.template",
    "messaging.destination.name",
    "messaging.destination",
    "messaging.source.name",
];
/// Such a queue has a new name each time.
const IS_TEMPORARY: &[&str] = &[
    "messaging.destination.temporary",
    "messaging.destination.anonymous",
    "messaging.temp_destination",
];
const QUEUE_OPERATION: &[&str] = &["messaging.operation.type", "messaging.operation"];

const MODEL_OPERATIONS: &[&str] = &["chat", "text_completion", "generate_content", "embeddings"];
/// These may name a provider and repeat the tokens of the calls below them.
const WRAPPERS: &[&str] = &["invoke_agent", "invoke_workflow", "execute_tool"];

/// Its peer is the column `provider`. A call that failed has no usage.
pub fn is_model_call() -> Sql {
    sql!(
        "provider != '' AND kind != 'server'
         AND (operation IN {calls} OR (has_usage AND operation NOT IN {wrappers}))",
        calls = MODEL_OPERATIONS,
        wrappers = WRAPPERS,
    )
}

/// For other spans. It reads only the keys of the attributes, since their values may be prompts.
///
/// A consumer with a parent or a link has a producer, so only one with neither names its queue.
pub fn may_have_name() -> Sql {
    sql!(
        "provider = '' AND kind != 'server'
         AND (kind != 'consumer' OR (empty(parent_span_id) AND links = ''))
         AND hasAny(attributes.keys, {keys})",
        keys = [SERVICE, DATABASE_SYSTEM, QUEUE_SYSTEM].concat(),
    )
}

/// The columns that [`name`] reads, beside `kind` and `links`.
pub fn clues() -> Sql {
    let is_true = |key| sql!("attributes.values[{place}] = 'true'", place = place_of(key));
    sql!(
        "{service} AS peer_service, {database_system} AS database_system, {database} AS database_name,
         {queue_system} AS queue_system, {queue} AS queue_name, {operation} AS queue_operation,
         {is_temporary} AS is_temporary",
        service = first_of(SERVICE),
        database_system = first_of(DATABASE_SYSTEM),
        database = first_of(DATABASE),
        queue_system = first_of(QUEUE_SYSTEM),
        queue = first_of(QUEUE),
        operation = first_of(QUEUE_OPERATION),
        is_temporary = Sql::any(IS_TEMPORARY.iter().copied().map(is_true)),
    )
}

/// Empty if it has none. A client that sends a batch links to a producer span for each message,
/// and those count in its place.
pub fn name() -> Sql {
    sql!(
        "multiIf(
            peer_service != '' AND kind IN ('client', 'producer'), peer_service,
            database_system != '', database_system || if(database_name = '', '', '/' || database_name),
            queue_system != '' AND (kind IN ('producer', 'consumer')
                OR (kind = 'client' AND links = '' AND queue_operation IN ('send', 'publish'))),
            queue_system || if(is_temporary OR queue_name = '', '', '/' || queue_name),
            '')"
    )
}

/// By the map's two arrays, since a place among the keys is far quicker to find than a value by key.
fn place_of(key: &str) -> Sql {
    sql!("indexOf(attributes.keys, {key})", key)
}

fn first_of(keys: &[&str]) -> Sql {
    let places = keys.iter().rev().copied().map(place_of);
    let first = places.reduce(|later, place| {
        sql!(
            "if(attributes.values[{place}] != '', {place}, {later})",
            place,
            later
        )
    });
    let place = first.unwrap_or(sql!("0"));
    let stored = sql!("attributes.values[{place}]", place);
    value_at(&stored, &place, Reach::Whole)
}
