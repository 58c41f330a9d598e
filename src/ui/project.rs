//! Which project a browser asks for. A page's address names it, so that a link can be shared and each
//! tab has its own. Links and requests that name none take that of the page they come from.

use axum::extract::Request;
use axum::http::{HeaderMap, HeaderValue, Method, Uri, header};

use super::address::Address;
use super::page::Page;
use crate::access::OWN_PROJECT_HEADER;
use crate::api::problem::Problem;

const PARAMETER: &str = "project";

/// Puts the project in the header by which the request is routed and checked.
pub fn name_project(request: &mut Request) {
    let path = request.uri().path();
    let is_of_pages = match path.split('/').nth(1) {
        // A trace's page links to its JSON.
        Some("api") => request.method() == Method::GET && path.starts_with("/api/v1/traces/"),
        Some("traces") => true,
        Some("jaeger" | "tempo" | "mcp" | "metrics" | "assets") => false,
        _ => request.method() == Method::GET,
    };
    if !is_of_pages {
        return;
    }
    let address = Address::of(request.uri());
    let own = address.given(PARAMETER).map(str::to_owned);
    if let Some(name) = own.or_else(|| inherited(&address, request.headers())) {
        // What cannot be in a header is no project's name either.
        let name = HeaderValue::try_from(name).unwrap_or(HeaderValue::from_static("?"));
        request.headers_mut().insert(OWN_PROJECT_HEADER, name);
    }
}

/// That of the page from which the request comes, unless `address` has its own.
pub fn inherited(address: &Address, headers: &HeaderMap) -> Option<String> {
    let is_foreign = headers
        .get("sec-fetch-site")
        .is_some_and(|site| site != "same-origin");
    if is_foreign || address.has(PARAMETER) {
        return None;
    }
    let page = Uri::try_from(headers.get(header::REFERER)?.as_bytes()).ok()?;
    Address::of(&page).given(PARAMETER).map(str::to_owned)
}

/// A redirect stays in the project of `from`.
pub fn kept(page: Result<Page, Problem>, from: &Address) -> Result<Page, Problem> {
    Ok(match (page?, from.given(PARAMETER)) {
        (Page::Elsewhere(to), Some(name)) => Page::Elsewhere(to.with(PARAMETER, name)),
        (page, _) => page,
    })
}
