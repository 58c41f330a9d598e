//! Finding the mistakes in `[[keep]]`.

use anyhow::{Context, Result, ensure};

use crate::config::keep::Keep;
use crate::config::settings::Settings;
use crate::traceql;

/// Fails for a rule that is wrong, and warns of each that can have no effect. That is no error, so
/// that a retention can be raised or ended in a hurry.
pub fn check_rules(settings: &Settings) -> Result<()> {
    let projects = Vec::from_iter(settings.project_names().map(|it| settings.for_project(it)));
    check_list("keep", &settings.keep, &projects)?;
    for (name, project) in &settings.projects {
        let list = format!("projects.{name}.keep");
        check_list(&list, &project.keep, &[settings.for_project(name)])?;
    }
    Ok(())
}

fn check_list(list: &str, rules: &[Keep], projects: &[Settings]) -> Result<()> {
    for (at, Keep { query, days }) in rules.iter().enumerate() {
        let place = format!("[[{list}]] number {}", at + 1);
        traceql::parse(query)
            .and_then(traceql::Query::for_spans)
            .with_context(|| format!("{place} has a bad query"))?;
        ensure!(*days > 0, "{place} has days = 0: it must be 1 or more");
        let retentions = |it: &Settings| [it.span_retention_days, it.log_retention_days];
        let mut retentions = projects.iter().flat_map(retentions);
        if !retentions.any(|it| (1..*days).contains(&it)) {
            tracing::warn!(
                "{place} has no effect: span_retention_days and log_retention_days already keep \
                 everything for its {days} days"
            );
        }
    }
    Ok(())
}
