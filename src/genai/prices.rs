//! The user's own prices, in the form in which the view `priced_model_calls` reads them.

use serde::Serialize;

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

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }
}
