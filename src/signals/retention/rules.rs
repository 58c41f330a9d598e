//! Finding the mistakes in `[[keep]]`.

use anyhow::{Context, Result, ensure};

use crate::config::settings::{Keep, Settings};
use crate::traceql;

/// Fails for a rule that is wrong, and gives a warning for each that can have no effect. That is no
/// error, so that a retention can be raised or ended in a hurry.
pub fn check_rules(settings: &Settings) -> Result<Vec<String>> {
    let retentions = [settings.span_retention_days, settings.log_retention_days];
    let mut warnings = Vec::new();
    for (at, Keep { query, days }) in settings.keep.iter().enumerate() {
        let place = format!("[[keep]] number {}", at + 1);
        traceql::parse(query)
            .and_then(traceql::Query::for_spans)
            .with_context(|| format!("{place} has a bad query"))?;
        ensure!(*days > 0, "{place} has days = 0: it must be 1 or more");
        if !retentions.iter().any(|it| (1..*days).contains(it)) {
            warnings.push(format!(
                "{place} has no effect: span_retention_days and log_retention_days already keep \
                 everything for its {days} days"
            ));
        }
    }
    Ok(warnings)
}
