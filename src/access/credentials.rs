//! What a request's headers say of its caller.

use std::borrow::Cow;

use axum::http::{HeaderMap, HeaderName, header};
use base64::prelude::{BASE64_STANDARD, Engine};

/// Holds the sign-in of a browser, or a token.
pub const COOKIE: &str = "spanhouse_token";
/// Grafana and the Collector may send it for other reasons, so a server without projects ignores it.
pub const PROJECT_HEADER: HeaderName = HeaderName::from_static("x-scope-orgid");
/// The command line's, which is never ignored: a command must not act on another project than it names.
pub const OWN_PROJECT_HEADER: HeaderName = HeaderName::from_static("spanhouse-project");

#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    Bearer,
    Basic,
    Cookie,
}

pub struct Credential<'a> {
    pub way: Way,
    pub secret: Cow<'a, [u8]>,
}

impl<'a> Credential<'a> {
    pub fn of(headers: &'a HeaderMap) -> Option<Self> {
        let by = |way, secret| Some(Self { way, secret });
        if let Some(token) = authorization(headers, "Bearer") {
            return by(Way::Bearer, token.into());
        }
        match basic_password(headers) {
            Some(password) => by(Way::Basic, password.into()),
            None => by(Way::Cookie, cookie(headers)?.into()),
        }
    }
}

fn authorization<'a>(headers: &'a HeaderMap, scheme: &str) -> Option<&'a [u8]> {
    let value = headers.get(header::AUTHORIZATION)?.to_str().ok()?;
    let (given, rest) = value.split_once(' ')?;
    let credentials = rest.trim().as_bytes();
    given.eq_ignore_ascii_case(scheme).then_some(credentials)
}

fn basic_password(headers: &HeaderMap) -> Option<Vec<u8>> {
    let login = BASE64_STANDARD.decode(authorization(headers, "Basic")?);
    let mut login = login.ok()?;
    Some(login.split_off(memchr::memchr(b':', &login)? + 1))
}

pub fn cookie(headers: &HeaderMap) -> Option<&[u8]> {
    let lines = headers.get_all(header::COOKIE).into_iter();
    let mut pairs = lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
    pairs.find_map(|pair| {
        let rest = pair.trim_ascii().strip_prefix(COOKIE.as_bytes())?;
        rest.strip_prefix(b"=")
    })
}
