//! What an import tells of one file: its progress, and what was left out.

use std::path::Path;

use indicatif::ProgressBar;
use serde::Serialize;

use super::record::Place;
use crate::cli::terminal;
use crate::support::progress;

const STRAYS_SHOWN: usize = 10;
const FORMATS: &str = "import reads OTLP, the JSON of Tempo, Grafana, Jaeger, Zipkin and \
    spanhouse, and the Python SDK's console output";

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Counts {
    pub imported_spans: u64,
    pub rejected_spans: u64,
    pub bad_records: u64,
    /// Only if the files have logs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub imported_log_records: Option<u64>,
    /// Only if the files have metrics.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub imported_data_points: Option<u64>,
}

pub struct Report<'a> {
    pub counts: &'a mut Counts,
    pub bar: ProgressBar,
    name: String,
    /// Records that are no traces in any format. Whether they are faults shows only at the end.
    strays: u64,
    first_strays: Vec<(Place, String)>,
    /// A program's own output is expected among the spans that it printed.
    pub is_console_output: bool,
}

impl<'a> Report<'a> {
    pub fn new(path: &Path, len: Option<u64>, counts: &'a mut Counts) -> Self {
        let name = match path.as_os_str() == "-" {
            true => "standard input".into(),
            false => path.display().to_string(),
        };
        Self {
            counts,
            bar: progress::bytes(format!("Importing {}", terminal::printable(&name)), len),
            name,
            strays: 0,
            first_strays: Vec::new(),
            is_console_output: false,
        }
    }

    pub fn say(&self, place: Option<Place>, message: &str) {
        if message.is_empty() {
            return;
        }
        let place = place.map(|place| place.to_string()).unwrap_or_default();
        let line = format!("{}{place}: {message}", self.name);
        self.bar
            .suspend(|| eprintln!("{}", terminal::printable(&line)));
    }

    pub fn bad_record(&mut self, place: Place, why: &str) {
        self.counts.bad_records += 1;
        self.say(Some(place), why);
    }

    pub fn rejected_span(&mut self, place: Option<Place>, why: &str) {
        self.counts.rejected_spans += 1;
        self.say(place, why);
    }

    pub fn stray(&mut self, place: Place, why: String) {
        self.strays += 1;
        if self.first_strays.len() < STRAYS_SHOWN {
            self.first_strays.push((place, why));
        }
    }

    pub fn finish(self) {
        self.bar.finish_and_clear();
        let (count, Some((first, _))) = (self.strays, self.first_strays.first()) else {
            return;
        };
        if self.is_console_output {
            let note =
                format!("skipped {count} line(s) or object(s) of other output, the first here");
            return self.say(Some(*first), &note);
        }
        for (place, why) in &self.first_strays {
            self.say(Some(*place), why);
        }
        self.say(
            None,
            &format!("{count} record(s) are not traces in a known format: {FORMATS}"),
        );
        self.counts.bad_records += count;
    }
}
