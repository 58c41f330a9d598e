//! Comparing two reports of a call, and completing one from the other.

use crate::genai::counts::Usage;
use crate::genai::derive::GenAi;

pub const TOOL: &str = "execute_tool";
pub const EMBEDDINGS: &str = "embeddings";
const GENERATIONS: [&str; 3] = ["chat", "text_completion", "generate_content"];

impl GenAi {
    pub fn is_report(&self) -> bool {
        self.usage.is_some() || self.reported_cost.is_some()
    }

    /// Whether it can change what other spans of its trace count for, or whom they are charged to.
    pub fn is_context(&self) -> bool {
        let names = [&self.agent, &self.thread_id, &self.user_id];
        self.operation == TOOL || names.iter().any(|name| !name.is_empty())
    }

    pub(super) fn tokens(&self) -> [u64; 2] {
        let usage = self.usage.unwrap_or_default();
        [usage.input, usage.output].map(u64::from)
    }

    pub(super) fn is_model_call(&self) -> bool {
        self.operation == EMBEDDINGS || GENERATIONS.contains(&self.operation.as_str())
    }

    /// Whether `other` has the same tokens, or lacks only the cache or the reasoning.
    pub(super) fn accounts_for(&self, other: &GenAi) -> bool {
        let usage = self.usage.unwrap_or_default();
        let cached = u64::from(usage.cache_read) + u64::from(usage.cache_write);
        let parts = [cached, usage.reasoning.into()];
        let (own, others) = (self.tokens(), other.tokens());
        (0..2).all(|side| [others[side], others[side] + parts[side]].contains(&own[side]))
    }

    /// Fills in what only `twin`, another report of the same call, knows.
    pub(super) fn learn_from(&mut self, twin: &GenAi) {
        let detail = |usage: Option<Usage>| {
            let usage = usage?;
            let parts = [usage.cache_read, usage.cache_write, usage.reasoning];
            let total = u64::from(usage.input) + u64::from(usage.output);
            Some((total, parts.into_iter().map(u64::from).sum::<u64>()))
        };
        if detail(twin.usage) > detail(self.usage) {
            self.usage = twin.usage;
        }
        self.reported_cost = self.reported_cost.or(twin.reported_cost);
        fill(&mut self.provider, &twin.provider);
        fill(&mut self.model, &twin.model);
        fill(&mut self.response_id, &twin.response_id);
    }

    /// Takes those of the names that it lacks.
    pub(super) fn inherit(&mut self, agent: &str, thread_id: &str, user_id: &str) {
        fill(&mut self.agent, agent);
        fill(&mut self.thread_id, thread_id);
        fill(&mut self.user_id, user_id);
    }
}

pub fn fill(name: &mut String, otherwise: &str) {
    if name.is_empty() {
        otherwise.clone_into(name);
    }
}

pub fn same_id(one: &GenAi, other: &GenAi) -> bool {
    !one.response_id.is_empty() && one.response_id == other.response_id
}
