//! The spans of a search by time and duration.

use askama::Template;

use super::filters;
use super::selection::{Apart, Rectangle, exactly, unselected};
use crate::api::problem::Problem;
use crate::signals::spans::query::DurationCell;
use crate::ui::address::Address;
use crate::ui::chart::Axis;
use crate::ui::format::{self, Moment};
use crate::ui::page::Notice;
use crate::ui::visit::Visit;

const MAX_MARKS: usize = 7;

#[derive(Template)]
#[template(path = "heat_map.html")]
pub struct HeatMap {
    /// Without a selection.
    address: Address,
    named: String,
    columns: usize,
    /// Of each row from the top, where its band begins. Only some are named.
    marks: Vec<String>,
    ends: [Moment; 2],
    cells: Vec<Cell>,
    apart: Result<Option<Apart>, Notice>,
}

impl askama::filters::HtmlSafe for HeatMap {}

struct Cell {
    column: usize,
    row: usize,
    opacity: String,
    is_failing: bool,
    is_selected: bool,
    /// Its start, and what it holds.
    label: String,
    link: Address,
}

/// From a microsecond to about fourteen hours, in steps of 1, 2 and 5.
fn bands() -> Vec<u64> {
    let round = (3..14).flat_map(|power| [1, 2, 5].map(|digit| digit * 10u64.pow(power)));
    [0].into_iter().chain(round).collect()
}

pub async fn draw(visit: &Visit) -> Result<HeatMap, Problem> {
    let (filter, period) = filters::closed(visit).await?;
    let (axis, bands) = (Axis::new(period), bands());
    let rectangle = Rectangle::read(visit)?;
    let found = visit.spans()?.durations(&filter, axis.step, &bands).await?;
    let band = |cell: &DurationCell| bands.partition_point(|least| *least < cell.least_nanos);
    let lowest = found.iter().map(band).min().unwrap_or(0);
    let highest = found.iter().map(band).max().unwrap_or(0);
    let fullest = found.iter().map(|cell| cell.spans).max().unwrap_or(1) as f64;
    let address = unselected(&visit.address);
    let pinned = period.pin(&address);
    let cells = found.iter().filter_map(|cell| {
        let column = axis.column(cell.time_seconds)?;
        let [since, until] = [column, column + 1].map(|column| axis.start(column));
        let (least, below) = (cell.least_nanos, bands.get(band(cell) + 1));
        let link = pinned
            .with("since", since.rfc3339())
            .with("until", until.rfc3339());
        let link = link
            .with("least", exactly(least))
            .with("below", below.copied().map(exactly).unwrap_or_default());
        Some(Cell {
            column,
            row: highest - band(cell),
            opacity: format!(
                "{:.2}",
                0.2 + 0.8 * (cell.spans as f64).ln_1p() / fullest.ln_1p()
            ),
            is_failing: 2 * cell.errors >= cell.spans,
            is_selected: rectangle
                .as_ref()
                .is_some_and(|it| it.holds(since.nanos(), least)),
            label: format!(
                "{} from {}: {}, {}",
                since.rfc3339(),
                format::duration(least),
                format::counted(cell.spans, "span"),
                format::counted(cell.errors, "error"),
            ),
            link,
        })
    });
    let stride = (highest - lowest + 1).div_ceil(MAX_MARKS);
    let marks = (lowest..=highest)
        .rev()
        .map(|band| match (band - lowest) % stride {
            0 if band == 0 => "0".to_owned(),
            0 => format::duration(bands[band]),
            _ => String::new(),
        });
    Ok(HeatMap {
        named: visit.address.get("select").to_owned(),
        columns: axis.columns,
        marks: marks.collect(),
        ends: [0, axis.columns].map(|column| axis.start(column)),
        cells: cells.collect(),
        apart: Apart::find(visit, &filter, rectangle, &pinned.without("view"))
            .await
            .map_err(|why| Notice::new("No comparison", why)),
        address,
    })
}
