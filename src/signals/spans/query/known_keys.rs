//! Drops a predicate's tests of places in which no stored span has the key. What is left is shorter,
//! and mostly one test that the index of attributes serves.

use std::collections::HashSet;

use super::error::Result;
use super::predicate::{Owner, Predicate, Test};
use super::source;
use crate::signals::attributes::nested_keys::{COMPLETE, Nest};
use crate::signals::spans::reader::SpanReader;

#[derive(Default)]
pub(super) struct KnownKeys {
    /// The rows that were asked for and do not exist.
    missing: HashSet<String>,
}

/// The row of `nested_keys` that must exist for the test to pass.
fn nested_row(owner: Owner, key: &str, test: &Test) -> Option<String> {
    let nest = match (owner, test) {
        (Owner::Event, _) => Nest::Event,
        (Owner::Link, _) => Nest::Link,
        (Owner::Scope, _) => Nest::Scope,
        (_, Test::SomeElement(_) | Test::EveryElement(_)) => Nest::Array,
        _ => return None,
    };
    Some(format!("{}{key}", nest.prefix()))
}

fn resource_row(key: &str) -> String {
    format!("resource:{key}")
}

impl SpanReader {
    /// The caller has waited for the backlog.
    pub(super) async fn known_keys(&self, predicates: &[&Predicate]) -> Result<KnownKeys> {
        let (mut nested, mut of_resources) = (Vec::new(), Vec::new());
        let mut unvisited = predicates.to_vec();
        while let Some(predicate) = unvisited.pop() {
            unvisited.extend(predicate.parts());
            if let Predicate::Attribute(owner, key, test) = predicate {
                nested.extend(nested_row(*owner, key, test));
                of_resources.extend((*owner == Owner::Resource).then(|| key.clone()));
            }
        }
        if nested.is_empty() && of_resources.is_empty() {
            return Ok(KnownKeys::default());
        }
        nested.push(COMPLETE.to_owned());
        let query = self
            .clickhouse
            .select(source::known_keys(&nested, &of_resources));
        let found: Vec<String> = self.clickhouse.fetch(query.for_few_granules()).await?;
        if !found.iter().any(|row| row == COMPLETE) {
            nested.clear();
        }
        let asked = of_resources
            .iter()
            .map(|key| resource_row(key))
            .chain(nested);
        let missing = asked.filter(|row| !found.contains(row)).collect();
        Ok(KnownKeys { missing })
    }
}

impl KnownKeys {
    pub fn prune(&self, predicate: Predicate) -> Predicate {
        let pruned = |parts: Vec<Predicate>| parts.into_iter().map(|part| self.prune(part));
        match predicate {
            Predicate::All(parts) => Predicate::simplest_all(pruned(parts)),
            Predicate::Any(parts) => Predicate::simplest_any(pruned(parts)),
            Predicate::Not(inner) => match self.prune(*inner) {
                inner if inner.is_false() => Predicate::TRUE,
                inner => inner.is(false),
            },
            Predicate::SomeSpan(inner) => self.prune(*inner).for_some_span(),
            Predicate::SomeCopies(least, inner) => {
                Predicate::SomeCopies(least, Box::new(self.prune(*inner)))
            }
            Predicate::Attribute(owner, key, test) if self.lacks(owner, &key, &test) => {
                Predicate::FALSE
            }
            other => other,
        }
    }

    fn lacks(&self, owner: Owner, key: &str, test: &Test) -> bool {
        let of_resource = (owner == Owner::Resource).then(|| resource_row(key));
        let mut rows = of_resource.into_iter().chain(nested_row(owner, key, test));
        rows.any(|row| self.missing.contains(&row))
    }
}
