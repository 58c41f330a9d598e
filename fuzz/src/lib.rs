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

#[path = "../../src/genai/mod.rs"]
mod genai;
#[path = "../../src/journal/mod.rs"]
mod journal;
#[path = "../../src/wire/mod.rs"]
mod wire;

#[path = "../../src/clickhouse"]
mod clickhouse {
    pub mod native;

    pub struct Insert {
        pub table: &'static str,
        pub clause: String,
        pub token: String,
        pub data: Vec<bytes::Bytes>,
    }
}

mod config {
    pub mod settings {
        #[derive(Clone)]
        pub struct Price {
            pub model: String,
            pub input: f64,
            pub output: f64,
            pub cache_read: Option<f64>,
            pub cache_write: Option<f64>,
        }
    }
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
        pub mod shared;
        pub mod values;
    }

    pub mod logs {
        pub mod block;
        mod columns;
        mod key;
        mod rows;
        mod severity;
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
    }
}

#[path = "../../src/support"]
mod support {
    pub mod clock;
    pub mod files;
    pub mod partial;
}
