//! Signing in and out. The token travels in a form's body, and then in a cookie that no script reads.

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderValue, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::post;
use serde::Deserialize;

use super::page;
use super::site::Site;
use crate::access::in_flight::{self, BodyLimits};
use crate::access::{COOKIE, Denied};
use crate::api::problem::Problem;

const MAX_FORM_BYTES: usize = 64 << 10;
const COOKIE_SECONDS: u32 = 30 * 86_400;

pub fn routes() -> Router<Arc<Site>> {
    let home = async || Redirect::to("/");
    Router::new()
        .route("/sign-in", post(sign_in).get(home))
        .route("/sign-out", post(sign_out).get(home))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Form {
    token: String,
    next: String,
}

async fn sign_in(State(site): State<Arc<Site>>, body: Body) -> Response {
    let limits = BodyLimits {
        bytes: MAX_FORM_BYTES,
        patience: site.client_timeout,
    };
    let body = match limits.read(body, in_flight::reserve, |_| None).await {
        Ok(body) => body,
        Err(error) => return Problem::of_body(error, limits).into_response(),
    };
    let form: Form = serde_html_form::from_bytes(&body).unwrap_or_default();
    let (token, next) = (form.token.trim(), local(&form.next));
    if !site.app.access.needs_token() {
        return Redirect::to(next).into_response();
    }
    if !site.app.access.may_read(token) {
        Denied::UnknownToken.count();
        return page::ask_to_sign_in(next, true);
    }
    with_cookie(&site, token, COOKIE_SECONDS, next)
}

async fn sign_out(State(site): State<Arc<Site>>) -> Response {
    with_cookie(&site, "", 0, "/")
}

/// `Lax`, so that a link from a chat or an alert opens without another sign-in.
fn with_cookie(site: &Site, token: &str, seconds: u32, next: &str) -> Response {
    let secure = if site.has_tls { "; Secure" } else { "" };
    let cookie =
        format!("{COOKIE}={token}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}");
    let mut response = Redirect::to(next).into_response();
    if let Ok(mut cookie) = HeaderValue::try_from(cookie) {
        cookie.set_sensitive(true);
        response.headers_mut().insert(header::SET_COOKIE, cookie);
    }
    response
}

/// Browsers take `//host` and `/\host` for another site, and drop tabs and line ends first.
fn local(next: &str) -> &str {
    let is_plain = next
        .bytes()
        .all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    match is_plain && next.starts_with('/') && !next.starts_with("//") {
        true => next,
        false => "/",
    }
}
