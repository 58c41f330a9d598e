//! Answers in Prometheus's text format, so that its rules can watch them.

use std::fmt::Write;

use axum::Json;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::problem::Problem;
use super::routing::{Call, Description, Output};

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct FormatParams {
    /// `prometheus` gives gauges in its text format, with the keys of `groupBy` as labels.
    #[param(inline)]
    format: Option<Format>,
}

#[derive(Deserialize, ToSchema, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Format {
    Json,
    Prometheus,
}

impl FormatParams {
    pub fn is_scrape(&self) -> bool {
        self.format == Some(Format::Prometheus)
    }
}

pub fn grouped_by_time() -> Problem {
    let why = "takes no time with format=prometheus, because each scrape is one point in time";
    Problem::invalid("groupBy", why)
}

pub enum Figures<T> {
    Json(T),
    Scrape(Gauges),
}

impl<T: Serialize + ToSchema + 'static> Output for Figures<T> {
    fn respond(self, _: &Call) -> Response {
        match self {
            Self::Json(figures) => Json(figures).into_response(),
            Self::Scrape(gauges) => {
                ([(header::CONTENT_TYPE, CONTENT_TYPE)], gauges.text).into_response()
            }
        }
    }

    fn describe(description: &mut Description) {
        Json::<T>::describe(description);
        description.gives_text();
    }
}

/// Names and values.
pub type Labels = Vec<(String, String)>;

pub struct Gauges {
    prefix: &'static str,
    text: String,
}

impl Gauges {
    /// A scrape cannot turn pages, so a gauge says whether groups were left out.
    pub fn new(prefix: &'static str, has_more: bool) -> Self {
        let text = String::new();
        let mut gauges = Self { prefix, text };
        let help = "1 if there are more groups than perPage, and the rest are left out";
        gauges.add("truncated", help, [(Labels::new(), f64::from(has_more))]);
        gauges
    }

    pub fn add(&mut self, name: &str, help: &str, series: impl IntoIterator<Item = (Labels, f64)>) {
        let (name, out) = (format!("{}_{name}", self.prefix), &mut self.text);
        writeln!(out, "# HELP {name} {help}\n# TYPE {name} gauge").ok();
        for (labels, value) in series {
            let labels = labels.iter().map(|(name, value)| {
                let value = value.replace('\\', r"\\").replace('"', "\\\"");
                format!("{name}=\"{}\"", value.replace('\n', r"\n"))
            });
            match Vec::from_iter(labels).join(",").as_str() {
                "" => writeln!(out, "{name} {value}"),
                labels => writeln!(out, "{name}{{{labels}}} {value}"),
            }
            .ok();
        }
    }
}

/// The labels that have a value.
pub fn labels<const N: usize>(all: [(&str, &Option<String>); N]) -> Labels {
    let given = |(name, value): (&str, &Option<String>)| Some((name.to_owned(), value.clone()?));
    all.into_iter().filter_map(given).collect()
}

/// The prefix keeps it apart from our other labels, and from those that Prometheus reserves.
pub fn attribute_label(key: &str) -> String {
    let name = key.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    format!("attr_{name}")
}
