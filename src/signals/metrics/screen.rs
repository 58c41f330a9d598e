//! Rejects the data points that cannot be stored, one by one, and keeps the rest of their metrics.

use crate::signals::attributes::screen::{copy_list, header_fits, too_large};
use crate::signals::attributes::stored_size;
use crate::wire::groups::{MEMBERS, RESOURCES};
use crate::wire::metrics::{Data, METRIC, Metrics, metric, number_point, sum};
use crate::wire::schema::{RESOURCE, SCOPE};
use crate::wire::{Fields, Request, Value, close_field, open_field, put_field};

#[derive(Clone, Copy)]
enum Fault {
    NoName,
    NoTime,
    TooLarge,
}

/// `limit` is the most that a point may take once it is encoded.
pub fn reject_faulty(request: &mut Request, limit: usize) {
    let is_sound = |metric| {
        metric_fault(metric, limit).is_none()
            && Data::of(metric).is_none_or(|data| {
                let mut points = data.points();
                points.all(|point| point_fault(data, point, limit).is_none())
            })
    };
    let all_sound = Fields(&request.bytes).each(RESOURCES).all(|scopes| {
        header_fits(&RESOURCE, scopes, limit)
            && Fields(scopes).each(MEMBERS).all(|metrics| {
                header_fits(&SCOPE, metrics, limit) && Fields(metrics).each(MEMBERS).all(is_sound)
            })
    });
    if all_sound {
        return;
    }
    let (bytes, mut out) = (request.bytes.clone(), Vec::new());
    for scopes in Fields(&bytes).each(RESOURCES) {
        let resource_fits = header_fits(&RESOURCE, scopes, limit);
        copy_list(&mut out, RESOURCES, scopes, |out, metrics| {
            let fits = resource_fits && header_fits(&SCOPE, metrics, limit);
            copy_list(out, MEMBERS, metrics, |out, metric| {
                let of_all = metric_fault(metric, limit).or((!fits).then_some(Fault::TooLarge));
                copy_metric(out, metric, of_all, limit, request);
            });
        });
    }
    request.bytes = out.into();
}

/// `of_all` is a fault that every point has.
fn copy_metric(
    out: &mut Vec<u8>,
    metric: &[u8],
    of_all: Option<Fault>,
    limit: usize,
    request: &mut Request,
) {
    let Some(data) = Data::of(metric) else { return };
    let (too_large, start) = (too_large(limit), open_field(out, MEMBERS));
    copy_header(out, metric, data);
    let points = open_field(out, data.number);
    for (number, value) in Fields(data.fields) {
        let fault = || of_all.or_else(|| point_fault(data, value.bytes(), limit));
        let why = match (number == sum::POINTS).then(fault).flatten() {
            Some(Fault::NoName) => "needs a metric with a name",
            Some(Fault::NoTime) => "needs a timeUnixNano",
            Some(Fault::TooLarge) => &too_large,
            None => {
                put_field(out, number, value);
                continue;
            }
        };
        request.items -= 1;
        request.findings.reject::<Metrics>(metric, None, why);
    }
    close_field(out, points);
    close_field(out, start);
}

/// Copies a metric without its points.
fn copy_header(out: &mut Vec<u8>, metric: &[u8], data: Data) {
    for (number, value) in Fields(metric).filter(|(number, _)| *number != data.number) {
        put_field(out, number, value);
    }
}

fn metric_fault(metric: &[u8], limit: usize) -> Option<Fault> {
    let data = Data::of(metric)?;
    if Fields(metric).get(metric::NAME).is_empty() {
        return Some(Fault::NoName);
    }
    let (room, mut header) = (limit / 3, Vec::new());
    if metric.len() - data.fields.len() <= room / stored_size::MAX_GROWTH {
        return None;
    }
    copy_header(&mut header, metric, data);
    (!stored_size::document_fits(&METRIC, &header, room)).then_some(Fault::TooLarge)
}

fn point_fault(data: Data, point: &[u8], limit: usize) -> Option<Fault> {
    let is_time = |field| matches!(field, (number_point::TIME, Value::Fixed64(1..)));
    if !Fields(point).any(is_time) {
        return Some(Fault::NoTime);
    }
    // The encoder holds its attributes twice, as protobuf and as a document.
    let fits = stored_size::document_fits(data.point_table(), point, limit / 2);
    (!fits).then_some(Fault::TooLarge)
}
