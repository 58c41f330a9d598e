//! Whether a span, a log record or a data point names a subject: as SQL, and for a dead letter's items.

use foldhash::HashSet;

use crate::clickhouse::{Sql, sql};
use crate::domains::erasable::Subject;
use crate::domains::observability::trace_id;
use crate::genai;
use crate::signals::spans::TraceId;
use crate::wire::Item;

/// Names, in a scorer's trace, the trace that it scored.
pub const TARGET_TRACE: &str = "mastra.metadata.targetTraceId";
/// Of the attributes that hold the fields of Mastra's own records.
const MASTRA_PREFIXES: [&str; 3] = ["mastra.span.", "mastra.log.", "mastra.metric."];

/// Attributes' keys, each list with the ids that it may hold.
fn keys_and_ids(subject: &Subject) -> Vec<(Vec<String>, &[String])> {
    let with_mastras = |keys: Vec<&str>, fields: &[&str]| {
        let mut keys = Vec::from_iter(keys.into_iter().map(str::to_owned));
        for prefix in MASTRA_PREFIXES {
            keys.extend(fields.iter().map(|field| format!("{prefix}{field}")));
        }
        keys
    };
    let mut all = vec![
        (
            with_mastras(genai::user_keys(), &["userId", "resourceId"]),
            &subject.users[..],
        ),
        (
            with_mastras(genai::thread_keys(), &["threadId"]),
            &subject.threads[..],
        ),
    ];
    all.retain(|(_, ids)| !ids.is_empty());
    all
}

/// Conditions on rows. Each is about the users and threads, and not about the traces.
pub struct Naming<'a>(pub &'a Subject);

impl Naming<'_> {
    pub fn span(&self) -> Sql {
        Sql::any([self.columns(), self.log()])
    }

    pub fn log(&self) -> Sql {
        let own = self.among(sql!("CAST(attributes, 'Array(Tuple(String, String))')"));
        Sql::any([own, self.in_document("resource")])
    }

    pub fn point(&self) -> Sql {
        let of_exemplar = self.among(sql!(
            "JSONExtractKeysAndValues(exemplars, 1, 'filteredAttributes', 'String')"
        ));
        Sql::any([
            self.in_document("labels"),
            self.in_document("resource"),
            of_exemplar,
        ])
    }

    /// Those that are derived from a span or a model call.
    pub fn columns(&self) -> Sql {
        Sql::any([
            self.0.is_user(sql!("user_id")),
            self.0.is_thread(sql!("thread_id")),
        ])
    }

    fn among(&self, pairs: Sql) -> Sql {
        Sql::any(keys_and_ids(self.0).into_iter().map(|(keys, ids)| {
            sql!(
                "arrayExists(it -> it.1 IN {keys} AND it.2 IN {ids}, {pairs})",
                keys,
                ids,
                pairs
            )
        }))
    }

    /// Few documents have such a key, and a search for one costs far less than parsing them.
    fn in_document(&self, column: &'static str) -> Sql {
        let keys = Vec::from_iter(keys_and_ids(self.0).into_iter().flat_map(|(keys, _)| keys));
        if keys.is_empty() {
            return sql!("0");
        }
        let column = Sql::trusted(column);
        let pairs = sql!(
            "JSONExtractKeysAndValues(CAST({column}, 'String'), 'attributes', 'String')",
            column
        );
        let has_key = sql!("multiSearchAny({column}, {keys})", column, keys);
        Sql::all([has_key, self.among(pairs)])
    }
}

pub struct Matcher<'a> {
    keys_and_ids: Vec<(HashSet<String>, HashSet<&'a str>)>,
    traces: HashSet<TraceId>,
}

impl<'a> Matcher<'a> {
    pub fn new(subject: &'a Subject) -> Self {
        let as_sets = |(keys, ids): (Vec<String>, &'a [String])| {
            (
                HashSet::from_iter(keys),
                ids.iter().map(String::as_str).collect(),
            )
        };
        Self {
            keys_and_ids: keys_and_ids(subject).into_iter().map(as_sets).collect(),
            traces: subject.traces.iter().copied().collect(),
        }
    }

    pub fn is_named(&self, item: &Item) -> bool {
        item.attributes().any(|(key, value)| {
            let mut lists = self.keys_and_ids.iter();
            lists.any(|(keys, ids)| keys.contains(&*key) && ids.contains(&*value))
        })
    }

    pub fn is_scoring(&self, item: &Item) -> bool {
        let mut targets = item.attributes().filter(|(key, _)| key == TARGET_TRACE);
        !self.is_of_traces(item) && targets.any(|(_, id)| self.traces.contains(&trace_id(&id)))
    }

    pub fn is_erased(&self, item: &Item) -> bool {
        self.is_of_traces(item) || self.is_named(item)
    }

    fn is_of_traces(&self, item: &Item) -> bool {
        item.trace_id
            .is_some_and(|id| self.traces.contains(&TraceId(id)))
    }
}
