//! The columns that are derived from model calls' attributes.

use crate::clickhouse::native::{Block, put_string};
use crate::genai::GenAi;

const NAMES: [&str; 7] = [
    "operation",
    "provider",
    "model",
    "agent",
    "tool",
    "thread_id",
    "user_id",
];
const COUNTS: [&str; 5] = [
    "input_tokens",
    "output_tokens",
    "cache_read_tokens",
    "cache_write_tokens",
    "reasoning_tokens",
];

/// Mostly empty, and an empty value is zero bytes in each, so they are padded in runs.
#[derive(Default)]
pub struct GenAiColumns {
    names: [Vec<u8>; 7],
    has_usage: Vec<u8>,
    counts: [Vec<u8>; 5],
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
        for column in self.names.iter_mut().chain([&mut self.has_usage]) {
            column.resize(column.len() + rows, 0);
        }
        for column in &mut self.counts {
            column.resize(column.len() + rows * 4, 0);
        }
    }

    pub fn push(&mut self, call: &GenAi) {
        self.pad();
        let GenAi {
            operation,
            provider,
            model,
            agent,
            tool,
            thread_id,
            user_id,
            usage,
            response_id: _,
            reported_cost: _,
            failed: _,
            failure_message: _,
        } = call;
        let names = [operation, provider, model, agent, tool, thread_id, user_id];
        for (column, name) in self.names.iter_mut().zip(names) {
            put_string(column, name.as_bytes());
            self.text_bytes += name.len();
        }
        self.has_usage.push(usage.is_some().into());
        let usage = usage.unwrap_or_default();
        let counts = [
            usage.input,
            usage.output,
            usage.cache_read,
            usage.cache_write,
            usage.reasoning,
        ];
        for (column, count) in self.counts.iter_mut().zip(counts) {
            column.extend(count.to_le_bytes());
        }
    }

    pub fn add_to(mut self, block: &mut Block) {
        self.pad();
        for (name, column) in NAMES.into_iter().zip(self.names) {
            block.plain(name, "String", column);
        }
        block.plain("has_usage", "Bool", self.has_usage);
        for (name, column) in COUNTS.into_iter().zip(self.counts) {
            block.plain(name, "UInt32", column);
        }
    }
}
