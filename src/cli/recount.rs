//! `recount`: has the server count the stored spans' model calls again, and shows its progress.

use std::io::{self, Write};
use std::time::Duration;

use anyhow::{Result, bail};
use reqwest::Method;

use super::client::{Client, ServerArgs};
use super::common::Common;
use crate::api::recount::RecountProgress;
use crate::support::progress;

const POLL: Duration = Duration::from_millis(250);

pub async fn run(common: &Common, args: ServerArgs) -> Result<()> {
    let client = Client::connect(common, args)?;
    let bar = progress::items("Recounting".into(), "spans");
    let mut method = Method::POST;
    loop {
        let answer = client.send(client.request(method, "/recount")).await?;
        let recount: RecountProgress = answer.json().await?;
        bar.set_length(recount.span_count);
        bar.set_position(recount.done_span_count);
        if let Some(error) = recount.error {
            bail!("the recount is held up, and the server keeps trying: {error}");
        }
        if !recount.is_running {
            bar.finish_and_clear();
            let spans = recount.span_count;
            return Ok(writeln!(
                io::stdout(),
                "Recounted the model calls of {spans} stored span(s)."
            )?);
        }
        method = Method::GET;
        tokio::time::sleep(POLL).await;
    }
}
