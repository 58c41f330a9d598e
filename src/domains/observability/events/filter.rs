//! Which events a read is about.

use super::kind::Kind;
use super::metrics;
use crate::clickhouse::{Sql, sql};
use crate::domains::observability::fields;
use crate::domains::observability::to_otlp::NANOS_PER_MILLI;
use crate::signals::spans::query::timestamp;
use crate::signals::spans::{MAX_START_NANOS, TraceId};
use crate::state::json;
use crate::state::{Arguments, Error, Object, Param, Parameter, Result, Time, params};

params! {
    pub struct EventFilter {
        fields: FieldValues,
        /// Both ends are inclusive.
        from: Option<Time>,
        to: Option<Time>,
        tag: Vec<String>,
        labels: Option<Object>,
        metadata: Option<Object>,
    }
}

/// For each field that was named, the values of which it must have one.
#[derive(Clone, Default)]
pub struct FieldValues(pub(super) Vec<(&'static str, Vec<String>)>);

impl Param for FieldValues {
    fn read(arguments: &Arguments, _: &str) -> Result<Self> {
        let values = |name| (name, Vec::from_iter(arguments.all(name).map(str::to_owned)));
        let named = Kind::all_fields().map(values);
        Ok(Self(
            named.filter(|(_, values)| !values.is_empty()).collect(),
        ))
    }

    fn list(_: &'static str, parameters: &mut Vec<Parameter>) {
        Kind::all_fields().for_each(|name| <Vec<String>>::list(name, parameters));
    }
}

impl EventFilter {
    pub(super) fn only_trace(&self) -> Option<TraceId> {
        let (_, ids) = self.fields.0.iter().find(|(name, _)| *name == "traceId")?;
        (ids.len() == 1).then(|| fields::trace_id(&ids[0]))
    }

    pub(super) fn condition(&self, kind: Kind) -> Result<Sql> {
        let mut all = Vec::new();
        for (name, values) in &self.fields.0 {
            all.push(one_of(kind, name, values)?);
        }
        all.extend(self.from.map(|from| since(kind, from)));
        all.extend(self.to.map(|to| before(kind, Time(to.0 + 1))));
        if !self.tag.is_empty() {
            all.push(sql!(
                "hasAll({tags}, {wanted})",
                tags = kind.tags(),
                wanted = self.tag
            ));
        }
        if let Some(labels) = &self.labels {
            all.push(has_labels(kind, labels)?);
        }
        if let Some(metadata) = &self.metadata {
            if !kind.is_state() {
                return Err(Error::invalid(
                    "metadata",
                    "filters only scores and feedback",
                ));
            }
            let has = |term| sql!("position(metadata_terms, {term}) > 0", term);
            all.extend(metadata.terms().into_iter().map(has));
        }
        Ok(Sql::all(all))
    }
}

fn one_of(kind: Kind, name: &str, values: &[String]) -> Result<Sql> {
    let field = kind.field(name, name)?;
    // The bare columns, which have an index.
    let field = match name {
        "traceId" => {
            let ids = Vec::from_iter(values.iter().map(|id| fields::trace_id(id)));
            return Ok(sql!("{trace} IN {ids}", trace = kind.trace(), ids));
        }
        "name" => sql!("name"),
        "scoreId" => sql!("score_id"),
        "feedbackId" => sql!("feedback_id"),
        _ => return Ok(sql!("ifNull({field} IN {values}, 0)", field, values)),
    };
    Ok(sql!("{field} IN {values}", field, values))
}

fn has_labels(kind: Kind, labels: &Object) -> Result<Sql> {
    if kind != Kind::Metrics {
        return Err(Error::invalid("labels", "filters only metrics"));
    }
    let mut all = Vec::new();
    for (key, value) in labels.members() {
        let value = json::string(value);
        let value = value.ok_or_else(|| Error::invalid("labels", "must have strings as values"))?;
        let label = metrics::label(&String::from_utf8_lossy(key));
        all.push(sql!("ifNull({label} = {value}, 0)", label, value));
    }
    Ok(Sql::all(all))
}

fn since(kind: Kind, time: Time) -> Sql {
    sql!(
        "{column} >= {time}",
        column = kind.time(),
        time = literal(kind, time)
    )
}

pub(super) fn before(kind: Kind, time: Time) -> Sql {
    sql!(
        "{column} < {time}",
        column = kind.time(),
        time = literal(kind, time)
    )
}

/// Nanoseconds cover fewer years than a filter can name.
fn literal(kind: Kind, time: Time) -> Sql {
    if kind.is_state() {
        return sql!("{time}", time);
    }
    let millis = u64::try_from(time.0).unwrap_or(0);
    timestamp((millis * NANOS_PER_MILLI).min(MAX_START_NANOS + 1))
}
