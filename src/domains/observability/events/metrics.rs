//! A Mastra metric as a point of a delta sum, and back. This is a stored format.
//!
//! Labels and the fields that take few values name the point's series. The others, such as ids and
//! the cost, are in its one exemplar, since each would make a series of its own.

use bytes::Bytes;
use clickhouse::Row;
use opentelemetry_proto::tonic::metrics::v1::{
    AggregationTemporality, Exemplar, Metric, MetricsData, NumberDataPoint, ResourceMetrics,
    ScopeMetrics, Sum, exemplar, metric, number_data_point,
};
use prost::Message;
use serde::Deserialize;
use serde_json::{Map, Value as Json};

use super::attributes::{Envelope, Layout, by_service, required_text, time_json};
use crate::clickhouse::{Error as ClickHouseError, Sql, sql};
use crate::signals::attributes::documents::{self, Document};
use crate::state::json::{self, Object};
use crate::state::{Error, Result};

pub const LAYOUT: Layout = Layout {
    prefix: "mastra.metric.",
    id: "metricId",
    own: "labels",
};

const OF_SERIES: &[&str] = &[
    "entityType",
    "entityName",
    "parentEntityType",
    "parentEntityName",
    "rootEntityType",
    "rootEntityName",
    "provider",
    "model",
    "costUnit",
    "environment",
    "serviceName",
    "executionSource",
    "source",
];

pub fn to_otlp(envelope: &Envelope, mut event: Object) -> Result<Metric> {
    let name = required_text(&event, "name")?;
    event.take("name");
    let value = event
        .take("value")
        .and_then(|json| serde_json::from_slice(&json).ok());
    let value = value.ok_or_else(|| Error::invalid("value", "must be a number"))?;
    let mut attributes = LAYOUT.take_own(&mut event);
    attributes.extend(LAYOUT.attributes(&event.only(OF_SERIES)));
    for name in OF_SERIES {
        event.take(name);
    }
    let exemplar = Exemplar {
        filtered_attributes: LAYOUT.attributes(&event),
        time_unix_nano: envelope.nanos,
        trace_id: envelope.trace_id.clone(),
        span_id: envelope.span_id.clone(),
        value: Some(exemplar::Value::AsDouble(value)),
    };
    let point = NumberDataPoint {
        attributes,
        start_time_unix_nano: envelope.nanos,
        time_unix_nano: envelope.nanos,
        exemplars: vec![exemplar],
        value: Some(number_data_point::Value::AsDouble(value)),
        flags: 0,
    };
    let sum = Sum {
        data_points: vec![point],
        aggregation_temporality: AggregationTemporality::Delta.into(),
        is_monotonic: false,
    };
    Ok(Metric {
        name,
        data: Some(metric::Data::Sum(sum)),
        ..Metric::default()
    })
}

/// Each metric is beside its service.
pub fn request(metrics: Vec<(String, Metric)>) -> Bytes {
    let resource_metrics = by_service(metrics).map(|(resource, scope, metrics)| ResourceMetrics {
        resource: Some(resource),
        scope_metrics: vec![ScopeMetrics {
            scope: Some(scope),
            metrics,
            ..ScopeMetrics::default()
        }],
        ..ResourceMetrics::default()
    });
    let resource_metrics = resource_metrics.collect();
    MetricsData { resource_metrics }.encode_to_vec().into()
}

/// The fields are the columns' names.
#[derive(Row, Deserialize)]
pub struct MetricRow {
    name: String,
    time: i64,
    double_value: f64,
    labels: String,
    exemplars: String,
    pub received_micros: u64,
}

impl MetricRow {
    pub fn to_json(&self) -> Result<Bytes> {
        let malformed = |why| ClickHouseError::Unreadable(format!("a point is malformed: {why}"));
        let mut labels: Document = documents::parse(&self.labels).map_err(malformed)?;
        let mut exemplars: Vec<Document> = documents::parse(&self.exemplars).map_err(malformed)?;
        let exemplar = exemplars.pop().unwrap_or_default().into_exemplar();
        let id = |id: &[u8]| Json::from((!id.is_empty()).then(|| hex::encode(id)));
        let mut event = Map::new();
        let mut set = |name: &str, value: Json| event.insert(name.to_owned(), value);
        set("timestamp", time_json(self.time.cast_unsigned()));
        set("name", self.name.as_str().into());
        set("value", self.double_value.into());
        set("labels", Map::new().into());
        set("traceId", id(&exemplar.trace_id));
        set("spanId", id(&exemplar.span_id));
        let attributes = [labels.take_attributes(), exemplar.filtered_attributes].concat();
        LAYOUT.read(&attributes, &mut event);
        Ok(json::to_json(event))
    }
}

/// What [`MetricRow::to_json`] gives for a field, in SQL, as text.
pub fn field(name: &str) -> Sql {
    let key = LAYOUT.key(name);
    if OF_SERIES.contains(&name) {
        return label(&key);
    }
    let text = sql!(
        "JSONExtract(exemplars, 1, 'filteredAttributes', {key}, 'Nullable(String)')",
        key
    );
    match name {
        "name" => sql!("name"),
        "traceId" | "spanId" => sql!(
            "coalesce({text}, JSONExtract(exemplars, 1, {name}, 'Nullable(String)'))",
            text,
            name
        ),
        _ => text,
    }
}

/// As a `Nullable(String)`.
pub fn label(key: &str) -> Sql {
    sql!(
        "CAST(if(JSONHas(labels, 'attributes', {key}), JSONExtractString(labels, 'attributes', {key}), NULL),
             'Nullable(String)')",
        key
    )
}

/// As an `Array(String)`.
pub fn label_keys() -> Sql {
    sql!(
        "arrayFilter(key -> NOT startsWith(key, {prefix}), JSONExtractKeys(CAST(labels, 'String'), 'attributes'))",
        prefix = LAYOUT.prefix
    )
}
