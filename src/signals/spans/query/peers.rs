//! What a span says of the database, queue or model provider at its other end, as SQL. Each list
//! has the keys of the newer conventions first.

use super::source::{Reach, own_value};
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

/// Empty if it has none. A client that sends a batch links to a producer span for each message,
/// and those count in its place.
pub fn name() -> Sql {
    sql!(
        "multiIf(
            {service} != '' AND kind IN ('client', 'producer'), {service},
            {database_system} != '', concat({database_system}, {database}),
            {queue_system} != '' AND (kind IN ('producer', 'consumer')
                OR (kind = 'client' AND links = '' AND {operation} IN ('send', 'publish'))),
            concat({queue_system}, if({is_temporary}, '', {queue})),
            '')",
        service = first_of(SERVICE),
        database_system = first_of(DATABASE_SYSTEM),
        database = suffix(DATABASE),
        queue_system = first_of(QUEUE_SYSTEM),
        operation = first_of(QUEUE_OPERATION),
        is_temporary = Sql::any(
            IS_TEMPORARY
                .iter()
                .map(|key| sql!("attributes[{key}] = 'true'", key))
        ),
        queue = suffix(QUEUE),
    )
}

fn first_of(keys: &[&str]) -> Sql {
    let mut first = sql!("''");
    for key in keys.iter().rev() {
        first = sql!("if(attributes[{key}] != '', {key}, {first})", key, first);
    }
    own_value(&first, Reach::Whole)
}

fn suffix(keys: &[&str]) -> Sql {
    sql!(
        "if({name} = '', '', concat('/', {name}))",
        name = first_of(keys)
    )
}
