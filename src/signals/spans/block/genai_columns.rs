//! The columns that are derived from model calls' attributes.

use crate::clickhouse::native::{Block, Nullable, put_string};
use crate::genai::GenAi;

pub const NAME_COLUMNS: [&str; 7] = [
    "operation",
    "provider",
    "model",
    "agent",
    "tool",
    "thread_id",
    "user_id",
];
pub const TOKEN_COLUMNS: [&str; 5] = [
    "input_tokens",
    "output_tokens",
    "cache_read_tokens",
    "cache_write_tokens",
    "reasoning_tokens",
];

/// In the order of [`NAME_COLUMNS`].
pub fn names_of(call: &GenAi) -> [&String; 7] {
    [
        &call.operation,
        &call.provider,
        &call.model,
        &call.agent,
        &call.tool,
        &call.thread_id,
        &call.user_id,
    ]
}

/// In the order of [`TOKEN_COLUMNS`].
pub fn tokens_of(call: &GenAi) -> [u32; 5] {
    let usage = call.usage.unwrap_or_default();
    [
        usage.input,
        usage.output,
        usage.cache_read,
        usage.cache_write,
        usage.reasoning,
    ]
}

/// Mostly empty, and an empty value is zero bytes in each, so they are padded in runs.
#[derive(Default)]
pub struct GenAiColumns {
    names: [Vec<u8>; 7],
    has_usage: Vec<u8>,
    counts: [Vec<u8>; 5],
    response_id: Vec<u8>,
    reported_cost: Nullable,
    skipped: usize,
    text_bytes: usize,
}

impl GenAiColumns {
    pub fn skip(&mut self) {
        self.skipped += 1;
    }

    pub fn text_bytes(&self) -> usize {
        self.text_bytes
    }

    fn pad(&mut self) {
        let rows = std::mem::take(&mut self.skipped);
        for column in self
            .names
            .iter_mut()
            .chain([&mut self.has_usage, &mut self.response_id])
        {
            column.resize(column.len() + rows, 0);
        }
        self.reported_cost.push_nulls(rows);
        for column in &mut self.counts {
            column.resize(column.len() + rows * 4, 0);
        }
    }

    pub fn push(&mut self, call: &GenAi) {
        self.pad();
        let names = self.names.iter_mut().zip(names_of(call));
        for (column, name) in names.chain([(&mut self.response_id, &call.response_id)]) {
            put_string(column, name.as_bytes());
            self.text_bytes += name.len();
        }
        self.has_usage.push(call.usage.is_some().into());
        self.reported_cost.push(call.reported_cost);
        for (column, count) in self.counts.iter_mut().zip(tokens_of(call)) {
            column.extend(count.to_le_bytes());
        }
    }

    pub fn add_to(mut self, block: &mut Block) {
        self.pad();
        for (name, column) in NAME_COLUMNS.into_iter().zip(self.names) {
            block.plain(name, "String", column);
        }
        block.plain("response_id", "String", self.response_id);
        block.nullable("reported_cost", self.reported_cost);
        block.plain("has_usage", "Bool", self.has_usage);
        for (name, column) in TOKEN_COLUMNS.into_iter().zip(self.counts) {
            block.plain(name, "UInt32", column);
        }
    }
}
