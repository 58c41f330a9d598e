//! What can be told of the pages without a browser. `tests/outside/pages.test.mjs` has the rest, and
//! the adapter's `pages.test.mjs` what a real Mastra app leaves.

mod conversations;
mod demo;
mod figures;
mod problems;
mod rights;
mod traces;

use reqwest::{Method, RequestBuilder};

use crate::harness::Server;
use crate::harness::otlp::{Any, START, Span, attribute, span, text};

pub use demo::check_the_demo;

const MILLISECOND: u64 = 1_000_000;
const MINUTE: u64 = 60_000 * MILLISECOND;

async fn answer(request: RequestBuilder) -> (u16, String) {
    let response = request.header("accept", "text/html").send().await.unwrap();
    (response.status().as_u16(), response.text().await.unwrap())
}

async fn expect(server: &Server, path: &str, status: u16, words: &str) -> String {
    let (answered, html) = answer(server.request(Method::GET, path)).await;
    assert!(
        answered == status && html.contains(words),
        "{path}: {answered} {html}"
    );
    html
}

async fn write(server: &Server, method: Method, path: &str, body: String) {
    let request = server.request(method, &format!("/api/v1{path}"));
    let (status, why) = answer(request.body(body)).await;
    assert_eq!(status, 200, "{why}");
}

/// What a reader sees: without tags, and with one space between words.
fn words(html: &str) -> String {
    let texts = html
        .split('<')
        .map(|it| it.split_once('>').map_or(it, |(_, text)| text));
    Vec::from_iter(texts.flat_map(str::split_whitespace)).join(" ")
}

/// Of a page or a part that must be found.
async fn read(server: &Server, path: &str) -> String {
    words(&expect(server, path, 200, "").await)
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in: {text}");
}

/// Where the first link with these words leads.
#[track_caller]
fn link(html: &str, label: &str) -> String {
    let mut links = html
        .split("<a ")
        .skip(1)
        .filter_map(|it| it.split_once("</a>"));
    let found = links.find(|(link, _)| words(link) == label);
    let (found, _) = found.unwrap_or_else(|| panic!("no link says {label:?}: {html}"));
    let (_, address) = found.split_once("href=\"").unwrap();
    address.split('"').next().unwrap().replace("&#38;", "&")
}

/// It begins so many nanoseconds after [`START`].
fn timed(trace: u128, id: u64, start: u64, nanos: u64) -> Span {
    Span {
        start_time_unix_nano: START + start,
        end_time_unix_nano: START + start + nanos,
        ..span(trace, id)
    }
}

/// `name` is the attribute that tells whose it is, with its value.
fn model_call(trace: u128, model: &str, tokens: i64, (key, name): (&str, &str)) -> Span {
    Span {
        attributes: vec![
            text("gen_ai.request.model", model),
            attribute("gen_ai.usage.input_tokens", Any::IntValue(tokens)),
            text(key, name),
        ],
        ..span(trace, 1)
    }
}

/// For a million tokens of input.
const PRICES: &str = "
    [[prices]]\nmodel = 'cheap'\ninput = 1\noutput = 1\ncache_read = 0.1
    [[prices]]\nmodel = 'dear'\ninput = 1000\noutput = 1000
";
