//! `demo`: an hour in the life of a small shop and its support agent.

mod agent;
mod experiments;
mod meter;
mod names;
mod recorder;
mod records;
mod refunds;
mod shop;

use std::io::{self, Write};

use anyhow::Result;
use clap::Args;

use super::client::{Client, ServerArgs};
use super::common::Common;
use super::upload::Uploader;
use crate::support::clock::{self, NANOS_PER_SECOND};
use crate::wire::Traces;
use crate::wire::logs::Logs;
use crate::wire::metrics::Metrics;
use meter::Meter;
use recorder::Recorder;
use records::Records;

const PERIOD: u64 = 3600 * NANOS_PER_SECOND;
/// No trace takes longer, so none ends in the future.
const LONGEST_TRACE: u64 = 30 * NANOS_PER_SECOND;

#[derive(Args)]
pub struct DemoArgs {
    /// How many traces to send
    #[arg(long, default_value_t = 600, value_parser = clap::value_parser!(u64).range(10..=1_000_000))]
    traces: u64,
    #[command(flatten)]
    server: ServerArgs,
}

pub async fn run(common: &Common, args: DemoArgs) -> Result<()> {
    let mut uploader = Uploader::new(Client::connect(common, args.server)?);
    let first_start = clock::now_micros() * 1000 - PERIOD - LONGEST_TRACE;
    let (mut spans, mut logs, mut last_checkout, mut last_turn) = (0, 0, None, None);
    let (mut records, run) = (Records::default(), format!("{:04x}", fastrand::u16(..)));
    let first_saved_turn = (args.traces / 10).saturating_sub(agent::SAVED_TURNS) / 3 * 3;
    let mut meter = Meter::new(first_start);
    for number in 0..args.traces {
        let gap = PERIOD / args.traces;
        let mut trace = Recorder::new(first_start + number * gap + fastrand::u64(..gap));
        let progress = number as f64 / args.traces as f64;
        match number % 10 {
            0..=5 => shop::browse(&mut trace),
            6..=8 => {
                // The payment provider has a bad ten minutes, so that there is something to find.
                shop::checkout(&mut trace, (0.6..0.77).contains(&progress));
                last_checkout = Some(trace.trace_id);
            }
            _ => {
                if number / 10 <= first_saved_turn {
                    records = Records::default();
                }
                agent::turn(&mut trace, &mut records, &run, number / 10);
                last_turn = Some(trace.trace_id);
            }
        }
        meter.measure(&trace);
        spans += trace.len();
        logs += trace.log_count();
        let (of_spans, of_logs) = trace.into_requests();
        uploader.add::<Traces>(&of_spans).await?;
        uploader.add::<Logs>(&of_logs).await?;
    }
    let (of_metrics, points) = meter.into_request();
    uploader.add::<Metrics>(&of_metrics).await?;
    uploader.flush().await?;
    experiments::add(&mut records, &run);
    let client = uploader.into_client();
    let state = match records.save(&client).await? {
        0 => "",
        _ => ", and the agent's state",
    };
    writeln!(
        io::stdout(),
        "Sent {} traces with {spans} spans, {logs} log records and {points} data points, dated over the last hour{state}.",
        args.traces
    )?;
    writeln!(
        io::stdout(),
        "Open {} in a browser, or try:\n",
        client.url("/")
    )?;
    for trace_id in last_checkout.into_iter().chain(last_turn) {
        writeln!(io::stdout(), "  spanhouse trace {trace_id}")?;
    }
    writeln!(
        io::stdout(),
        "  spanhouse search --service payment --status error"
    )?;
    writeln!(
        io::stdout(),
        "  spanhouse search --name 'POST /api/checkout' --min-duration 1s"
    )?;
    writeln!(io::stdout(), "  spanhouse logs --min-severity error")?;
    writeln!(
        io::stdout(),
        "  spanhouse sql 'SELECT model, sum(input_tokens) FROM model_usage GROUP BY model'"
    )?;
    Ok(())
}
