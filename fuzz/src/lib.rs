//! What must hold for spanhouse's readers, whatever bytes they get.
//!
//! Their modules are compiled in here by path: the whole program takes many times as long to build.

#![allow(
    dead_code,
    unused_imports,
    reason = "the rest of the program uses these"
)]

pub mod damaged_journal;
pub mod requests;

#[path = "../../src/journal/mod.rs"]
mod journal;
#[path = "../../src/wire/mod.rs"]
mod wire;

#[path = "../../src/clickhouse"]
mod clickhouse {
    pub mod native;
    mod sql;

    pub(crate) use sql::{Bind, Sql, sql};

    pub struct Insert {
        pub table: &'static str,
        pub clause: String,
        pub token: String,
        pub data: Vec<bytes::Bytes>,
    }
}

/// Without exchanges and prices, which only reads need.
#[path = "../../src/genai"]
mod genai {
    mod aliases;
    mod bill;
    mod counting;
    mod counts;
    mod derive;
    mod facts;
    mod json_member;
    mod logged;
    mod shapes;
    mod spellings;

    pub use counting::*;
    pub use counts::*;
    pub use derive::*;
    pub use facts::*;
    pub use logged::*;
}

#[path = "../../src/ingest"]
mod ingest {
    mod entry;
    mod piece;

    pub use entry::Entry;
    pub use piece::Piece;
}

#[path = "../../src/signals"]
mod signals {
    pub mod attributes {
        pub mod column;
        pub mod documents;
        pub mod nested_keys;
        pub mod shared;
        pub mod values;
    }

    pub mod logs {
        pub mod block;
        mod calls;
        mod columns;
        mod key;
        mod rows;
        mod severity;

        mod stored {
            pub const EVENT_NAME_KEY: &str = "event.name";
        }
    }

    pub mod metrics {
        pub mod block;
        mod point;
    }

    pub mod spans {
        pub mod block;
        mod entry;
        mod ids;

        pub use block::*;
        pub use ids::*;

        pub struct LoggedCall {
            pub logged: crate::genai::Logged,
            pub event_name: String,
            pub event_hash: u64,
            pub trace_id: Option<TraceId>,
            pub span_id: SpanId,
            pub time: u64,
            pub service: String,
            pub received_micros: u64,
        }
    }
}

#[path = "../../src/support"]
mod support {
    pub mod clock;
    pub mod files;
    pub mod partial;
    pub mod tree;
}
