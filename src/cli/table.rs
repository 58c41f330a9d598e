//! Rows of senders' text, in columns that are as wide as they need to be.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use super::terminal;

const MAX_COLUMN_WIDTH: usize = 60;
const MIN_LAST_WIDTH: usize = 40;

/// The first `figures` columns are aligned to the right. The last takes the rest of the line.
pub fn print(header: &[&str], figures: usize, rows: Vec<Vec<String>>) -> io::Result<()> {
    let header = Vec::from_iter(header.iter().map(|&name| name.to_owned()));
    let rows = Vec::from_iter(std::iter::once(header).chain(rows));
    let width_of = |column: usize| {
        let cells = rows.iter().map(|row| terminal::printable(&row[column]));
        let widest = cells.map(|cell| cell.width()).max();
        widest.unwrap_or(0).min(MAX_COLUMN_WIDTH)
    };
    let widths = Vec::from_iter((0..rows[0].len()).map(width_of));
    let mut out = io::BufWriter::new(io::stdout());
    for row in &rows {
        let mut line = String::new();
        for (column, (cell, &width)) in row.iter().zip(&widths).enumerate() {
            let room = terminal::width().saturating_sub(line.width());
            line += &match column {
                _ if column < figures => format!("{:>width$}", terminal::printable(cell)),
                _ if column + 1 == row.len() => terminal::cut(cell, room.max(MIN_LAST_WIDTH)),
                _ => terminal::fit(cell, width),
            };
            line += "  ";
        }
        writeln!(out, "{}", line.trim_end())?;
    }
    out.flush()
}
