//! Arbitrary requests, and a form of them in which equal content is equal.

use opentelemetry_proto::tonic::common::v1::{
    AnyValue, ArrayValue, EntityRef, InstrumentationScope, KeyValue, KeyValueList,
};
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::span::{Event, Link};
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans, Status};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use proptest::{num, option};

use crate::harness::otlp::{Any, Export, START, Span};

/// The same requests on every run. `finite` leaves out the doubles that the crate's JSON loses.
pub fn exports(count: usize, finite: bool) -> Vec<Export> {
    let (mut runner, strategy) = (TestRunner::deterministic(), export(finite));
    Vec::from_iter((0..count).map(|_| strategy.new_tree(&mut runner).unwrap().current()))
}

pub fn text() -> BoxedStrategy<String> {
    prop_oneof![
        "[a-c]{0,2}",
        "(?s).{0,12}",
        r#"["\\'\x00\n{}\[\],:1n]{0,8}"#,
        "[a-z ]{120,140}"
    ]
    .boxed()
}

pub fn count() -> impl Strategy<Value = u32> {
    prop_oneof![Just(0), any::<u32>()]
}

pub fn time() -> impl Strategy<Value = u64> {
    prop_oneof![
        Just(0),
        Just(u64::MAX),
        any::<u64>(),
        START..START + 1_000_000_000_000
    ]
}

fn pairs(value: impl Strategy<Value = AnyValue>) -> impl Strategy<Value = Vec<KeyValue>> {
    let pair = (text(), option::weighted(0.9, value));
    vec(
        pair.prop_map(|(key, value)| KeyValue {
            key,
            value,
            ..KeyValue::default()
        }),
        0..5,
    )
}

pub fn attributes(finite: bool) -> BoxedStrategy<Vec<KeyValue>> {
    let doubles = num::f64::ANY.prop_filter_map("not finite", move |double| match double {
        _ if finite && !double.is_finite() => None,
        // Text has only one NaN.
        _ if double.is_nan() => Some(f64::NAN),
        _ => Some(double),
    });
    let scalar = prop_oneof![
        text().prop_map(Any::StringValue),
        any::<bool>().prop_map(Any::BoolValue),
        any::<i64>().prop_map(Any::IntValue),
        doubles.prop_map(Any::DoubleValue),
        any::<i64>().prop_map(|whole| Any::DoubleValue((whole >> (whole & 63)) as f64)),
        vec(any::<u8>(), 0..9).prop_map(Any::BytesValue),
    ];
    let leaf = option::weighted(0.9, scalar).prop_map(|value| AnyValue { value });
    let value = leaf.prop_recursive(3, 12, 3, |inner| {
        let array =
            vec(inner.clone(), 0..4).prop_map(|values| Any::ArrayValue(ArrayValue { values }));
        let map = pairs(inner).prop_map(|values| Any::KvlistValue(KeyValueList { values }));
        prop_oneof![array, map].prop_map(|value| AnyValue { value: Some(value) })
    });
    pairs(value).boxed()
}

fn span(attributes: BoxedStrategy<Vec<KeyValue>>) -> impl Strategy<Value = Span> {
    let event = (time(), text(), attributes.clone(), count()).prop_map(|parts| Event {
        time_unix_nano: parts.0,
        name: parts.1,
        attributes: parts.2,
        dropped_attributes_count: parts.3,
    });
    let link = (
        vec(any::<u8>(), 0..17),
        vec(any::<u8>(), 0..9),
        text(),
        attributes.clone(),
        count(),
        count(),
    );
    let link = link.prop_map(|parts| Link {
        trace_id: parts.0,
        span_id: parts.1,
        trace_state: parts.2,
        attributes: parts.3,
        dropped_attributes_count: parts.4,
        flags: parts.5,
    });
    let code = || prop_oneof![4 => 0..6, 1 => any::<i32>()];
    let status = option::of((text(), code()).prop_map(|(message, code)| Status { message, code }));
    let scalars = (
        1..u64::MAX,
        option::of(1..u64::MAX),
        text(),
        text(),
        code(),
        time(),
        time(),
        count(),
    );
    let lists = (
        attributes,
        vec(event, 0..3),
        vec(link, 0..3),
        [count(), count(), count()],
    );
    (scalars, lists, status).prop_map(|(scalars, lists, status)| Span {
        trace_id: Vec::new(),
        span_id: scalars.0.to_be_bytes().into(),
        parent_span_id: scalars.1.map_or(Vec::new(), |id| id.to_be_bytes().into()),
        trace_state: scalars.2,
        name: scalars.3,
        kind: scalars.4,
        start_time_unix_nano: scalars.5,
        end_time_unix_nano: scalars.6,
        flags: scalars.7,
        attributes: lists.0,
        events: lists.1,
        links: lists.2,
        dropped_attributes_count: lists.3[0],
        dropped_events_count: lists.3[1],
        dropped_links_count: lists.3[2],
        status,
    })
}

pub fn scope(
    attributes: BoxedStrategy<Vec<KeyValue>>,
) -> impl Strategy<Value = InstrumentationScope> {
    (text(), text(), attributes, count()).prop_map(|parts| InstrumentationScope {
        name: parts.0,
        version: parts.1,
        attributes: parts.2,
        dropped_attributes_count: parts.3,
    })
}

pub fn resource(attributes: BoxedStrategy<Vec<KeyValue>>) -> impl Strategy<Value = Resource> {
    let entity =
        (text(), text(), vec(text(), 0..3), vec(text(), 0..3)).prop_map(|parts| EntityRef {
            schema_url: parts.0,
            r#type: parts.1,
            id_keys: parts.2,
            description_keys: parts.3,
        });
    (attributes, count(), vec(entity, 0..2)).prop_map(|parts| Resource {
        attributes: parts.0,
        dropped_attributes_count: parts.1,
        entity_refs: parts.2,
    })
}

/// All its spans are of one trace.
fn export(finite: bool) -> impl Strategy<Value = Export> {
    let attributes = attributes(finite);
    let of_scope = (
        option::of(scope(attributes.clone())),
        vec(span(attributes.clone()), 1..4),
        text(),
    );
    let of_scope = of_scope.prop_map(|(scope, spans, schema_url)| ScopeSpans {
        scope,
        spans,
        schema_url,
    });
    let of_resource = (
        option::of(resource(attributes)),
        vec(of_scope, 1..3),
        text(),
    )
        .prop_map(|parts| ResourceSpans {
            resource: parts.0,
            scope_spans: parts.1,
            schema_url: parts.2,
        });
    (vec(of_resource, 1..3), 1..u128::MAX).prop_map(|(mut resource_spans, trace_id)| {
        let scopes = resource_spans
            .iter_mut()
            .flat_map(|resource| &mut resource.scope_spans);
        for span in scopes.flat_map(|scope| &mut scope.spans) {
            span.trace_id = trace_id.to_be_bytes().into();
        }
        Export { resource_spans }
    })
}

/// A line for each span, sorted, as text so that NaN equals itself and -0 differs from 0. An absent
/// message is an empty one, and of a repeated key the last value counts.
pub fn content(resource_spans: Vec<ResourceSpans>) -> Vec<String> {
    let mut lines = Vec::new();
    for of_resource in resource_spans {
        let mut resource = of_resource.resource.unwrap_or_default();
        settle(&mut resource.attributes);
        for of_scope in of_resource.scope_spans {
            let mut scope = of_scope.scope.unwrap_or_default();
            settle(&mut scope.attributes);
            for mut span in of_scope.spans {
                span.status.get_or_insert_default();
                settle(&mut span.attributes);
                span.events
                    .iter_mut()
                    .for_each(|event| settle(&mut event.attributes));
                span.links
                    .iter_mut()
                    .for_each(|link| settle(&mut link.attributes));
                let urls = (&of_resource.schema_url, &of_scope.schema_url);
                lines.push(format!("{span:?} {resource:?} {scope:?} {urls:?}"));
            }
        }
    }
    lines.sort();
    lines
}

pub fn settle(attributes: &mut Vec<KeyValue>) {
    for mut pair in std::mem::take(attributes) {
        pair.key_strindex = 0;
        settle_value(pair.value.get_or_insert_default());
        match attributes
            .iter_mut()
            .find(|earlier| earlier.key == pair.key)
        {
            Some(earlier) => *earlier = pair,
            None => attributes.push(pair),
        }
    }
}

pub fn settle_value(any: &mut AnyValue) {
    match &mut any.value {
        Some(Any::ArrayValue(array)) => array.values.iter_mut().for_each(settle_value),
        Some(Any::KvlistValue(map)) => settle(&mut map.values),
        Some(Any::StringValueStrindex(_)) => any.value = None,
        _ => {}
    }
}
