//! The flags that choose spans and traces, and the requests that they make.

use std::time::Instant;

use anyhow::Result;
use clap::Args;
use reqwest::{Method, RequestBuilder};

use super::client::Client;
use crate::api::filter::FilterParams;
use crate::api::search::{MAX_LIMIT, TraceList};

/// The server reads these, so they mean the same as in the API.
#[derive(Args)]
#[command(next_help_heading = "Filters, all of which one span must meet")]
pub struct Filters {
    #[command(flatten)]
    of_span: FilterParams,
    /// RFC 3339, a date, Unix time, or an age such as 15m
    #[arg(long, value_name = "TIME")]
    from: Option<String>,
    /// Written like --from
    #[arg(long, value_name = "TIME")]
    to: Option<String>,
}

impl Filters {
    pub fn get(&self, client: &Client, path: &str) -> Result<RequestBuilder> {
        let filters = serde_html_form::to_string(&self.of_span)?;
        let request = client.request(Method::GET, &format!("{path}?{filters}"));
        Ok(request.query(&[("from", &self.from), ("to", &self.to)]))
    }

    /// Whether they ask for more than a range of time.
    pub fn is_selective(&self) -> bool {
        serde_html_form::to_string(&self.of_span).is_ok_and(|query| !query.is_empty())
    }
}

#[derive(Args)]
pub struct Traces {
    /// The greatest first [default: start]. The duration is that of the longest matching span
    #[arg(long, value_name = "KEY", value_parser = ["start", "duration", "tokens", "cost"])]
    pub order_by: Option<String>,
    #[command(flatten)]
    pub filters: Filters,
}

impl Traces {
    /// A plain search keeps its columns, which scripts may read by position.
    pub fn wants_match(&self) -> bool {
        self.order_by.is_some() || self.filters.of_span.has_query()
    }

    pub fn request(
        &self,
        client: &Client,
        path: &str,
        limit: u32,
        cursor: &Option<String>,
    ) -> Result<RequestBuilder> {
        let request = self.filters.get(client, path)?.query(&[("limit", limit)]);
        Ok(request.query(&[("cursor", cursor), ("orderBy", &self.order_by)]))
    }

    /// As many pages as `limit` takes.
    pub async fn search(
        &self,
        client: &Client,
        limit: u32,
        cursor: Option<String>,
        received_from: Option<Instant>,
    ) -> Result<TraceList> {
        let mut all = TraceList {
            traces: Vec::new(),
            next_cursor: cursor,
        };
        loop {
            let wanted = MAX_LIMIT.min(limit - all.traces.len() as u32);
            // As an age, so that the two machines' clocks need not agree.
            let age = received_from.map(|from| format!("{}us", from.elapsed().as_micros()));
            let request = self.request(client, "/traces", wanted, &all.next_cursor)?;
            let request = request.query(&[("receivedFrom", age)]);
            let page: TraceList = client.send(request).await?.json().await?;
            all.traces.extend(page.traces);
            all.next_cursor = page.next_cursor;
            if all.next_cursor.is_none() || all.traces.len() as u32 >= limit {
                return Ok(all);
            }
        }
    }
}
