//! A checked request without some of its spans, log records or data points.

use std::borrow::Cow;

use super::attributes::attribute;
use super::fields::{Fields, Value, close_field, open_field, put_field};
use super::groups::{HEADER, MEMBERS, RESOURCES};
use super::logs::log_record;
use super::metrics::{Data, exemplar, sum};
use super::protocol::Protocol;
use super::schema::{Message, any_value, resource, span};
use super::shape::Shape;

/// A span, a log record or a data point.
pub struct Item<'a> {
    /// For a data point, that of its first exemplar.
    pub trace_id: Option<[u8; 16]>,
    /// Messages, each with the number of its field of attributes.
    holders: [(&'a [u8], u32); 3],
}

impl<'a> Item<'a> {
    pub fn without_trace(&self) -> Self {
        Self {
            trace_id: None,
            ..*self
        }
    }

    /// The attributes that are text or whole numbers: its own, its resource's and its exemplar's.
    pub fn attributes(&self) -> impl Iterator<Item = (Cow<'a, str>, Cow<'a, str>)> {
        let lists = self.holders.into_iter();
        let pairs = lists.flat_map(|(message, number)| Fields(message).each(number));
        pairs.map(attribute).filter_map(|(key, value)| {
            let text = match Fields(value).next()? {
                (any_value::STRING, text) => String::from_utf8_lossy(text.bytes()),
                (any_value::INT, int) => int.number().cast_signed().to_string().into(),
                _ => return None,
            };
            Some((String::from_utf8_lossy(key), text))
        })
    }
}

pub struct Sifted {
    pub request: Vec<u8>,
    /// The places that its spans, records or metrics had in the whole request.
    pub places: Vec<u32>,
}

/// `None` if `keeps` wants every item. A resource or a scope goes with the last of its items.
pub fn sift<P: Protocol>(request: &[u8], keeps: &mut dyn FnMut(&Item) -> bool) -> Option<Sifted> {
    let (mut out, mut places, mut place, mut is_whole) = (Vec::new(), Vec::new(), 0, true);
    let mut keeps = |item: Item| {
        let is_kept = keeps(&item);
        is_whole &= is_kept;
        is_kept
    };
    for scopes in Fields(request).each(RESOURCES) {
        let resource = (Fields(scopes).get(HEADER), resource::ATTRIBUTES);
        copy_if_any(&mut out, (RESOURCES, scopes), MEMBERS, |out, items| {
            copy_if_any(out, (MEMBERS, items), MEMBERS, |out, item| {
                let is_kept = copy_item::<P>(out, item, resource, &mut keeps);
                places.extend(is_kept.then_some(place));
                place += 1;
                is_kept
            })
        });
    }
    (!is_whole).then_some(Sifted {
        request: out,
        places,
    })
}

fn copy_item<P: Protocol>(
    out: &mut Vec<u8>,
    item: &[u8],
    resource: (&[u8], u32),
    keeps: &mut impl FnMut(Item) -> bool,
) -> bool {
    let trace_id = match P::SHAPE {
        Shape::Metrics => return copy_metric(out, item, resource, keeps),
        Shape::Logs => log_record::TRACE_ID,
        _ => span::TRACE_ID,
    };
    let is_kept = keeps(Item {
        trace_id: Fields(item).get(trace_id).try_into().ok(),
        holders: [(item, P::ITEM_ATTRIBUTES), resource, (&[], 0)],
    });
    copy_if(is_kept, out, MEMBERS, item)
}

fn copy_metric(
    out: &mut Vec<u8>,
    metric: &[u8],
    resource: (&[u8], u32),
    keeps: &mut impl FnMut(Item) -> bool,
) -> bool {
    let Some(data) = Data::of(metric) else {
        return false;
    };
    let attributes = number_of(data.point_table(), "attributes");
    let exemplars = number_of(data.point_table(), "exemplars");
    copy_if_any(out, (MEMBERS, metric), data.number, |out, points| {
        copy_if_any(out, (data.number, points), sum::POINTS, |out, point| {
            let first = Fields(point).each(exemplars).next().unwrap_or_default();
            let is_kept = keeps(Item {
                trace_id: Fields(first).get(exemplar::TRACE_ID).try_into().ok(),
                holders: [(point, attributes), resource, (first, exemplar::ATTRIBUTES)],
            });
            copy_if(is_kept, out, sum::POINTS, point)
        })
    })
}

/// Zero, which no field has, if the message lacks it.
fn number_of(message: &Message, name: &str) -> u32 {
    let field = message.fields.iter().find(|field| field.name == name);
    field.map_or(0, |field| field.number)
}

fn copy_if(is_kept: bool, out: &mut Vec<u8>, number: u32, message: &[u8]) -> bool {
    if is_kept {
        put_field(out, number, Value::Delimited(message));
    }
    is_kept
}

/// Copies a field whose own fields numbered `members` are left to `copy`, unless that copies none.
fn copy_if_any<'a>(
    out: &mut Vec<u8>,
    (number, message): (u32, &'a [u8]),
    members: u32,
    mut copy: impl FnMut(&mut Vec<u8>, &'a [u8]) -> bool,
) -> bool {
    let (before, mut has_any) = (out.len(), false);
    let start = open_field(out, number);
    for (number, value) in Fields(message) {
        match number == members {
            true => has_any |= copy(out, value.bytes()),
            false => put_field(out, number, value),
        }
    }
    match has_any {
        true => close_field(out, start),
        false => out.truncate(before),
    }
    has_any
}
