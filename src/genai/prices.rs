//! The user's own prices, in the form in which the view `priced_model_calls` reads them.

use serde::Serialize;

use super::price_list::list_price;
use crate::config::settings::Settings;

#[derive(Clone, Serialize)]
pub struct Prices {
    pub currency: String,
    models: Vec<String>,
    /// Of each model, for a million tokens: input, read from the cache, written to it, and output.
    rates: Vec<[f64; 4]>,
}

impl Prices {
    pub fn new(settings: &Settings) -> Self {
        let (mut models, mut rates) = (Vec::new(), Vec::new());
        for price in &settings.prices {
            let [read, write] = [price.cache_read, price.cache_write];
            let cached = |rate: Option<f64>| rate.unwrap_or(price.input);
            models.push(price.model.clone());
            rates.push([price.input, cached(read), cached(write), price.output]);
        }
        Self {
            currency: settings.currency.clone(),
            models,
            rates,
        }
    }

    /// Whether a call costs what its sender or the list says, with nothing to look up.
    pub fn are_the_defaults(&self) -> bool {
        self.models.is_empty() && self.currency == "USD"
    }

    /// What a call would have cost more without the cache, whose writes may cost extra. The tokens are
    /// the whole input, and the cache's reads and writes within that. `None` if no price is known.
    pub fn saved_by_cache(
        &self,
        (provider, model): (&str, &str),
        [input, read, written]: [f64; 3],
        at_nanos: u64,
    ) -> Option<f64> {
        let fits = |priced: &String| match priced.strip_suffix('*') {
            Some(start) => model.starts_with(start),
            None => priced == model,
        };
        if let Some(place) = self.models.iter().position(fits) {
            let [usual, to_read, to_write, _] = self.rates[place];
            return Some((read * (usual - to_read) + written * (usual - to_write)) / 1e6);
        }
        let listed = |tokens| list_price((provider, model), tokens, at_nanos);
        let saved = listed([input, 0.0, 0.0, 0.0])? - listed([input, read, written, 0.0])?;
        (self.currency == "USD").then_some(saved)
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }
}
