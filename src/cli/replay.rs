//! `replay`: sends the batches that were set aside to ClickHouse again.

use std::io::{self, Write};

use anyhow::{Result, bail};
use reqwest::Method;
use serde_json::Value;

use super::client::{Client, ServerArgs};
use super::common::Common;

pub async fn run(common: &Common, args: ServerArgs) -> Result<()> {
    let client = Client::connect(common, args)?;
    let request = client.request(Method::POST, "/set-aside/replay");
    let answer: Value = client.send(request).await?.json().await?;
    let remaining = &answer["remaining"];
    if let Some(reason) = remaining["batches"][0]["reason"].as_str() {
        bail!(
            "{} batch(es) are still set aside. {reason}",
            remaining["total"]
        );
    }
    writeln!(
        io::stdout(),
        "Replayed {} batch(es); none is set aside now.",
        answer["replayed"]
    )?;
    Ok(())
}
