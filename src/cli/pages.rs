//! Reads a list that the API gives in pages, each with the cursor of the next in a header.

use anyhow::{Context, Result};
use reqwest::{RequestBuilder, Response, StatusCode};

use super::client::{self, Client};
use crate::api::traces::NEXT_CURSOR_HEADER;

const PAGE: u32 = 2000;

/// The pages of one search.
pub struct Pages {
    request: RequestBuilder,
    pub cursor: Option<String>,
    size: u32,
    /// How many more items are wanted.
    left: u32,
}

impl Pages {
    pub fn new(request: RequestBuilder, limit: u32) -> Self {
        Self {
            request,
            cursor: None,
            size: PAGE,
            left: limit,
        }
    }

    pub async fn next(&mut self, client: &Client) -> Result<Option<Response>> {
        while self.left > 0 {
            let size = self.size.min(self.left);
            let request = self
                .request
                .try_clone()
                .context("the search cannot be repeated")?;
            let request = request
                .query(&[("limit", size)])
                .query(&[("cursor", &self.cursor)]);
            let response = client.try_send(request).await?;
            // A page of this many items is larger than one query may return.
            if response.status() == StatusCode::UNPROCESSABLE_ENTITY && size > 1 {
                self.size = size / 2;
                continue;
            }
            let response = client::succeeded(response).await?;
            self.cursor = header_text(&response, NEXT_CURSOR_HEADER).map(str::to_owned);
            self.left = if self.cursor.is_some() {
                self.left - size
            } else {
                0
            };
            return Ok(Some(response));
        }
        Ok(None)
    }
}

pub fn header_text<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}
