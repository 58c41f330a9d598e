//! The line that tells a trace's tokens and cost.

use std::io::Write;

use anyhow::Result;
use reqwest::Method;
use serde::Deserialize;

use super::client::Client;
use super::terminal;
use crate::signals::spans::TraceId;
use crate::support::money;

#[derive(Deserialize)]
struct Usage {
    total: Total,
    currency: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Total {
    call_count: u64,
    input_tokens: u64,
    output_tokens: u64,
    cost: Option<f64>,
    unpriced_call_count: u64,
}

/// Prints nothing for a trace without model calls.
pub async fn print(out: &mut impl Write, client: &Client, trace_id: TraceId) -> Result<()> {
    let request = client.request(Method::GET, &format!("/usage?traceId={trace_id}"));
    let Usage { total, currency } = client.send(request).await?.json().await?;
    if total.call_count == 0 {
        return Ok(());
    }
    let cost = money::total(total.cost, &currency, total.unpriced_call_count);
    writeln!(
        out,
        "\n{} model call(s), {} tokens in, {} out, {}",
        total.call_count,
        total.input_tokens,
        total.output_tokens,
        terminal::printable(&cost)
    )?;
    Ok(())
}
