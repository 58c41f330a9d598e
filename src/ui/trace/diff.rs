//! `/diff`: how a second trace differs from a first.

use askama::Template;
use serde_json::Value;

use crate::api::diff::{self, DiffedSpans, SpanChange, TraceDiff};
use crate::api::problem::Problem;
use crate::support::clock;
use crate::ui::address::Address;
use crate::ui::format::{self, Service};
use crate::ui::page::Page;
use crate::ui::pager::Pager;
use crate::ui::pasted;
use crate::ui::visit::Visit;

const CHANGES_PER_PAGE: u32 = 200;

#[derive(Template)]
#[template(path = "diff.html")]
struct Diff<'a> {
    typed: [&'a str; 2],
    /// `None` until both are given.
    outcome: Result<Option<(TraceDiff, Pager)>, Problem>,
}

pub async fn show(visit: Visit) -> Result<Page, Problem> {
    visit.spans()?;
    let typed = visit.address.all("id");
    let page = Diff {
        outcome: find(&visit, &typed).await,
        typed: [0, 1].map(|side| typed.get(side).copied().unwrap_or_default()),
    };
    Page::telling(page.outcome.as_ref().err(), "Two traces", &page)
}

async fn find(visit: &Visit, typed: &[&str]) -> Result<Option<(TraceDiff, Pager)>, Problem> {
    let (first, second) = match typed {
        [] | [_] => return Ok(None),
        [first, second] => (first, second),
        _ => return Err(Problem::invalid("id", "takes two traces, and no more")),
    };
    let read = |text| pasted::ids(text).map_err(|why| Problem::invalid("id", why));
    let paging = visit.paging(CHANGES_PER_PAGE)?;
    let (first, second) = (read(first)?.trace, read(second)?.trace);
    let found = diff::between(&visit.site.app, first, second, paging).await?;
    let pager = Pager::new(&visit.address, paging.page.into(), found.has_more);
    Ok(Some((found, pager)))
}

fn either(change: &SpanChange) -> Option<&DiffedSpans> {
    change.after.as_ref().or(change.before.as_ref())
}

/// The class that colours it, and its text.
fn growth(before: f64, after: f64) -> (&'static str, String) {
    match after / before {
        ratio if !ratio.is_normal() || (0.995..1.005).contains(&ratio) => ("", String::new()),
        ratio if ratio > 1.0 => ("down", format!("{}× as long", format::digits(ratio))),
        ratio => (
            "up",
            format!("{}% shorter", format::digits(100.0 - 100.0 * ratio)),
        ),
    }
}

fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
