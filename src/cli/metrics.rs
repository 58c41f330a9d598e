//! `export-metrics`: data points as OTLP.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use reqwest::{Method, header};

use super::client::{Client, ServerArgs};
use super::common::Common;
use super::output;
use super::pages::Pages;
use crate::api::metrics::MetricParams;
use crate::api::traces::PROTOBUF;
use crate::support::progress;
use crate::wire::{self, Request, metrics::Metrics};

#[derive(Args)]
pub struct ExportMetricsArgs {
    /// Write here, gzipped if the name ends in .gz [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    server: ServerArgs,
    /// Only this metric
    #[arg(long, help_heading = "Filters")]
    name: Option<String>,
    #[command(flatten, next_help_heading = "Filters")]
    filters: MetricParams,
}

pub async fn export(common: &Common, args: ExportMetricsArgs) -> Result<()> {
    let client = Client::connect(common, args.server)?;
    let filters = serde_html_form::to_string(&args.filters)?;
    let request = client.request(Method::GET, &format!("/export/metrics?{filters}"));
    let request = request.query(&[("name", args.name)]);
    let mut pages = Pages::new(request.header(header::ACCEPT, PROTOBUF), u32::MAX);
    output::write(args.output, async |out| {
        let (bar, mut written) = (progress::bytes("Exporting".into(), None), 0);
        while let Some(response) = pages.next(&client).await? {
            let page = response.bytes().await.context("the export broke off")?;
            let page = Request::check::<Metrics>(page)?;
            if page.items > 0 {
                let line = wire::protobuf_to_json::<Metrics>(&page.bytes);
                out.write_all(&line)?;
                out.write_all(b"\n")?;
                bar.inc(line.len() as u64);
                written += page.items;
            }
        }
        bar.finish_and_clear();
        eprintln!("Exported {written} data point(s).");
        Ok(out.flush()?)
    })
    .await
}
