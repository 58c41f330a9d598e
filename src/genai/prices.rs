//! What one model call cost. The usage query has the same rule as SQL, for sums over many.

use std::sync::Arc;

use super::GenAi;
use crate::config::settings::Price;

#[derive(Clone)]
pub struct Prices(Arc<[Price]>);

impl Prices {
    pub fn new(prices: &[Price]) -> Self {
        Self(prices.into())
    }

    pub fn all(&self) -> &[Price] {
        &self.0
    }

    /// By the first price that fits the model.
    pub fn cost(&self, call: &GenAi) -> Option<f64> {
        let usage = call.usage?;
        let price = self.0.iter().find(|price| {
            let prefix = price.model.strip_suffix('*');
            price.model == call.model || prefix.is_some_and(|start| call.model.starts_with(start))
        })?;
        let [input, read, written, output] = [
            usage.input,
            usage.cache_read,
            usage.cache_write,
            usage.output,
        ]
        .map(f64::from);
        let per_million = price.input * (input - read - written)
            + price.cache_read.unwrap_or(price.input) * read
            + price.cache_write.unwrap_or(price.input) * written
            + price.output * output;
        Some(per_million / 1e6)
    }
}
