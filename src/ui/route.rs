//! The three kinds of route: a page, a part of one, and a form that writes. Each checks its caller.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, HeaderValue, StatusCode, Uri, header};
use axum::response::{Html, Response};
use axum::routing::{MethodRouter, get, post};
use serde::de::DeserializeOwned;

use super::address::Address;
use super::frame::{HEADERS, Viewer, ask_to_sign_in, framed};
use super::page::Page;
use super::project;
use super::site::Site;
use super::visit::Visit;
use crate::access::{Caller, Denied, Right};
use crate::api::problem::{Path, Problem};

const MAX_FORM_BYTES: usize = 2 << 20;

type Ids = Result<Path<Vec<String>>, Problem>;

fn visit(site: Arc<Site>, uri: &Uri, ids: Ids, caller: &Caller) -> Result<Visit, Problem> {
    let mut keys = caller.key.iter();
    Ok(Visit {
        site,
        address: Address::of(uri),
        may_write: keys.all(|key| key.rights.contains(&Right::Write)),
        ids: ids?.0,
    })
}

/// `next` is the page to come back to after signing in.
fn refuse(site: &Site, next: &Address, denied: &Denied) -> Response {
    if !matches!(denied, Denied::Project) {
        return ask_to_sign_in(&next.to_string(), false);
    }
    let problem = Problem::new(StatusCode::FORBIDDEN, denied);
    let mut response = framed(next, &Viewer::outside(site), Err(problem));
    // Otherwise its links would lead to the same project.
    let policy = HeaderValue::from_static("no-referrer");
    response
        .headers_mut()
        .insert(header::REFERRER_POLICY, policy);
    response
}

pub fn whole<Shown>(show: fn(Visit) -> Shown) -> MethodRouter<Arc<Site>>
where
    Shown: Future<Output = Result<Page, Problem>> + Send + 'static,
{
    get(
        async move |State(site): State<Arc<Site>>, uri: Uri, headers: HeaderMap, ids: Ids| {
            let address = Address::of(&uri);
            let caller = match site.app.access.check(&headers, Right::Read) {
                Ok(caller) => caller,
                Err(denied) => return refuse(&site, &address, &denied),
            };
            let viewer = Viewer::new(&site, &caller);
            let page = match project::inherited(&address, &headers) {
                Some(name) => Ok(Page::Elsewhere(address.with("project", name))),
                None => async { show(visit(site, &uri, ids, &caller)?).await }.await,
            };
            framed(&address, &viewer, project::kept(page, &address))
        },
    )
}

/// The script fetches it.
pub fn part<Shown>(show: fn(Visit) -> Shown) -> MethodRouter<Arc<Site>>
where
    Shown: Future<Output = Result<String, Problem>> + Send + 'static,
{
    get(
        async move |State(site): State<Arc<Site>>, uri: Uri, headers: HeaderMap, ids: Ids| {
            let caller = site.app.access.check(&headers, Right::Read);
            let caller =
                caller.map_err(|_| Problem::new(StatusCode::UNAUTHORIZED, "sign in again"))?;
            let html = show(visit(site, &uri, ids, &caller)?).await?;
            Ok::<_, Problem>((HEADERS, Html(html)))
        },
    )
}

pub fn form<Fields, Shown>(save: fn(Visit, Fields) -> Shown) -> MethodRouter<Arc<Site>>
where
    Fields: DeserializeOwned + Send + 'static,
    Shown: Future<Output = Result<Page, Problem>> + Send + 'static,
{
    post(
        async move |State(site): State<Arc<Site>>,
                    uri: Uri,
                    headers: HeaderMap,
                    ids: Ids,
                    body: Body| {
            let (address, access) = (Address::of(&uri), site.app.access.clone());
            let reader = match access.check(&headers, Right::Read) {
                Ok(caller) => caller,
                Err(denied) => return refuse(&site, &Address::search(), &denied),
            };
            let viewer = Viewer::new(&site, &reader);
            let page = async {
                let writer = access.check_form(&headers).inspect_err(Denied::count);
                let writer =
                    writer.map_err(|denied| Problem::new(StatusCode::FORBIDDEN, denied))?;
                let fields = site.read_form(body, MAX_FORM_BYTES).await?;
                save(visit(site, &uri, ids, &writer)?, fields).await
            };
            framed(&address, &viewer, project::kept(page.await, &address))
        },
    )
}
