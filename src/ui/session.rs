//! Signing in and out. The token travels in a form's body, and is traded for a cookie that no script reads.

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, HeaderValue, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::post;
use serde::Deserialize;

use super::frame;
use super::site::Site;
use crate::access::{COOKIE, Denied, SIGN_IN_LIFETIME};
use crate::api::problem::Problem;

const MAX_FORM_BYTES: usize = 64 << 10;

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
    let form: Form = match site.read_form(body, MAX_FORM_BYTES).await {
        Ok(form) => form,
        Err(problem) => return problem.into_response(),
    };
    let (token, next) = (form.token.trim(), local(&form.next));
    let gate = &site.app.access.gate;
    if !gate.needs_token() {
        return Redirect::to(next).into_response();
    }
    match gate.sign_in(token) {
        Ok(Some(cookie)) => with_cookie(&site, &cookie, SIGN_IN_LIFETIME.as_secs(), next),
        Ok(None) => {
            Denied::UnknownToken.count();
            frame::ask_to_sign_in(next, true)
        }
        Err(error) => unsaved(&error),
    }
}

async fn sign_out(State(site): State<Arc<Site>>, headers: HeaderMap) -> Response {
    match site.app.access.gate.sign_out(&headers) {
        Ok(()) => with_cookie(&site, "", 0, "/"),
        Err(error) => unsaved(&error),
    }
}

fn unsaved(error: &std::io::Error) -> Response {
    Problem::unavailable(format!("cannot save the list of sign-ins: {error}")).into_response()
}

/// `Lax`, so that a link from a chat or an alert opens without another sign-in.
fn with_cookie(site: &Site, value: &str, seconds: u64, next: &str) -> Response {
    let secure = if site.has_tls { "; Secure" } else { "" };
    let cookie =
        format!("{COOKIE}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}");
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
