//! Writers of spans and of state that, like real ones, send a request until it is acknowledged.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use prost::Message;
use reqwest::{Client, Method, RequestBuilder};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::harness::otlp::{Export, PROTOBUF, Span, export, span, text, trace_id};
use crate::harness::{Server, eventually, http_client};

pub const SPANS_PER_REQUEST: u64 = 20;
/// Far more than a test sends. It makes a writer stop by itself.
const MOST_WRITES: u64 = 20_000;
/// Leaves the cores to the tests that run alongside.
const PACE: Duration = Duration::from_millis(15);
/// A trace's first span has its id so many times, which is long enough to be stored as shared text.
const PROMPT_REPEATS: usize = 33;
const STATE_WRITES_PER_TURN: u64 = 5;

pub fn request(trace: u128) -> Export {
    let filler = |id| match id {
        1 => format!("{trace:032x}").repeat(PROMPT_REPEATS),
        _ => "x".repeat(200),
    };
    export((1..=SPANS_PER_REQUEST).map(|id| Span {
        attributes: vec![text("filler", filler(id))],
        ..span(trace, id)
    }))
}

/// The state write of that number. Each turn changes four domains, and its second and last
/// requests change several tables. The last would add an item again if it were applied twice.
fn state_write(number: u64) -> (Method, String, Value) {
    let turn = number / STATE_WRITES_PER_TURN;
    let id = turn.to_string();
    let message = json!({"id": id, "threadId": id, "role": "user", "content": {"turn": turn}});
    let (method, path, body) = match number % STATE_WRITES_PER_TURN {
        0 => (
            Method::PUT,
            format!("threads/{id}"),
            json!({"resourceId": "r"}),
        ),
        1 => (
            Method::POST,
            "messages".into(),
            json!({"messages": [message]}),
        ),
        2 => (
            Method::PUT,
            format!("workflows/w/runs/{id}"),
            json!({"snapshot": {"status": "suspended"}}),
        ),
        3 => (
            Method::POST,
            "scores".into(),
            json!({"scorerId": "s", "runId": id, "score": 1}),
        ),
        _ => (
            Method::POST,
            "datasets/load/items".into(),
            json!({"items": [{"input": turn}]}),
        ),
    };
    (method, format!("/api/v1/{path}"), body)
}

/// For each write of a turn, the query for the turns that it is stored for.
const STORED_TURNS: [&str; STATE_WRITES_PER_TURN as usize] = [
    "SELECT id FROM threads",
    "SELECT id FROM messages",
    "SELECT run_id FROM workflow_runs",
    "SELECT run_id FROM scores",
    "SELECT input FROM dataset_items",
];

/// Traces 1 to `traces`, and the first `state` writes of state.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Writes {
    pub traces: u64,
    pub state: u64,
}

#[derive(Default)]
struct Counts {
    acknowledged: AtomicU64,
    refused: AtomicU64,
}

struct Shared {
    api: watch::Sender<String>,
    stopping: AtomicBool,
    spans: Counts,
    state: Counts,
}

pub struct Load {
    shared: Arc<Shared>,
    writers: JoinSet<()>,
}

impl Load {
    pub async fn start(server: &Server) -> Self {
        let dataset = json!({"id": "load", "name": "load"});
        server.done("POST /datasets", dataset).await;
        let shared = Arc::new(Shared {
            api: watch::Sender::new(server.endpoint("api").to_owned()),
            stopping: AtomicBool::new(false),
            spans: Counts::default(),
            state: Counts::default(),
        });
        let mut writers = JoinSet::new();
        writers.spawn(shared.clone().write(
            |shared| &shared.spans,
            |http, api, number| {
                let post = http.post(format!("{api}/v1/traces"));
                let body = request(u128::from(number) + 1).encode_to_vec();
                post.header("content-type", PROTOBUF).body(body)
            },
        ));
        writers.spawn(shared.clone().write(
            |shared| &shared.state,
            |http, api, number| {
                let (method, path, body) = state_write(number);
                let call = http.request(method, format!("{api}{path}"));
                call.header("idempotency-key", number).json(&body)
            },
        ));
        Self { shared, writers }
    }

    pub fn acknowledged(&self) -> Writes {
        Writes {
            traces: self.shared.spans.acknowledged.load(SeqCst),
            state: self.shared.state.acknowledged.load(SeqCst),
        }
    }

    /// How many tries were answered with 503.
    pub fn refused(&self) -> Writes {
        Writes {
            traces: self.shared.spans.refused.load(SeqCst),
            state: self.shared.state.refused.load(SeqCst),
        }
    }

    pub async fn acknowledge_more(&self, writes: u64) {
        self.acknowledge_more_of(Writes {
            traces: writes,
            state: writes,
        })
        .await;
    }

    pub async fn acknowledge_more_of(&self, more: Writes) {
        let before = self.acknowledged();
        eventually("more acknowledgements", async || {
            let now = self.acknowledged();
            now.traces >= before.traces + more.traces && now.state >= before.state + more.state
        })
        .await;
    }

    /// kill -9, and a new start at once.
    pub async fn crash(&self, server: &mut Server) {
        server.crash_and_restart().await;
        self.shared.api.send_replace(server.endpoint("api").into());
    }

    /// Once the requests under way are acknowledged too.
    pub async fn stop(mut self) -> Writes {
        self.shared.stopping.store(true, SeqCst);
        eventually("the writers to end", async || {
            self.writers.try_join_next().transpose().unwrap();
            self.writers.is_empty()
        })
        .await;
        self.acknowledged()
    }

    pub async fn stop_and_find_each_once(self, server: &Server) {
        let acknowledged = self.stop().await;
        assert_eq!(Writes::stored_in(server).await, acknowledged);
        assert_eq!(server.metric("spanhouse_set_aside_batches").await, 0.0);
    }
}

impl Shared {
    async fn write(
        self: Arc<Self>,
        counts: fn(&Self) -> &Counts,
        request: fn(&Client, &str, u64) -> RequestBuilder,
    ) {
        let (http, counts, mut api) = (http_client(), counts(&self), self.api.subscribe());
        for number in (0..MOST_WRITES).take_while(|_| !self.stopping.load(SeqCst)) {
            loop {
                tokio::time::sleep(PACE).await;
                let request = request(&http, &api.borrow_and_update(), number);
                let Ok(response) = request.send().await else {
                    api.changed().await.unwrap();
                    continue;
                };
                match response.status().as_u16() {
                    200 => break,
                    503 => assert!(response.headers().contains_key("retry-after")),
                    status => panic!("{status}: {:?}", response.text().await),
                }
                counts.refused.fetch_add(1, SeqCst);
            }
            counts.acknowledged.fetch_add(1, SeqCst);
        }
    }
}

impl Writes {
    /// What a server has of a load. It must have each write whole and once, and leave no gaps.
    pub async fn stored_in(server: &Server) -> Self {
        eventually("ClickHouse to answer", async || {
            server.look("/state").await.status == 200
        })
        .await;
        server.state_stored().await;
        let mut numbers = Vec::new();
        for (step, query) in (0..).zip(STORED_TURNS) {
            let turns = server.sql(query).await;
            let turns = turns.lines().map(|turn| turn.parse::<u64>().unwrap());
            numbers.extend(turns.map(|turn| turn * STATE_WRITES_PER_TURN + step));
        }
        numbers.sort_unstable();
        let state = numbers.len() as u64;
        assert_eq!(numbers, Vec::from_iter(0..state), "the state writes");
        let of_several_tables = "SELECT (SELECT version FROM datasets), \
            (SELECT count() FROM dataset_versions), \
            (SELECT count() FROM idempotency_rows FINAL WHERE NOT row_deleted), \
            (SELECT count() FROM message_place_rows FINAL WHERE NOT row_deleted) \
                = (SELECT count() FROM messages)";
        let versions = state / STATE_WRITES_PER_TURN;
        assert_eq!(
            server.sql(of_several_tables).await,
            format!("{versions}\t{versions}\t{state}\t1")
        );

        server.spans_stored().await;
        let traces = server.sql("SELECT uniqExact(trace_id) FROM spans").await;
        let traces: u64 = traces.parse().unwrap();
        find_each_once(server, 1..=u128::from(traces)).await;
        Self { traces, state }
    }
}

/// Each of the traces has the spans of its [`request`], and the index lists it.
pub async fn find_each_once(server: &Server, traces: impl IntoIterator<Item = u128>) {
    server.spans_stored().await;
    let whole = server.sql(&format!(
        "SELECT trace_id FROM spans WHERE trace_id IN (SELECT TraceId FROM otel_traces_trace_id_ts) \
         GROUP BY trace_id HAVING count() = {SPANS_PER_REQUEST} AND uniqExact(span_id) = count() \
         AND countIf(attributes['filler'] = repeat(trace_id, {PROMPT_REPEATS})) = 1"
    )).await;
    let whole = BTreeSet::from_iter(whole.lines());
    for (index, trace) in traces.into_iter().enumerate() {
        assert!(
            whole.contains(&*trace_id(trace)),
            "trace {trace} is not there exactly once"
        );
        if index % 200 == 0 {
            assert_eq!(server.spans(trace).await.len() as u64, SPANS_PER_REQUEST);
        }
    }
}
