//! Calls of the API that do not leave the process.

use axum::Router;
use axum::body::Body;
use axum::http::{HeaderMap, Request, StatusCode, header};
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use serde_json::Value;

use crate::access::{OWN_PROJECT_HEADER, PROJECT_HEADER};
use crate::api::problem::Problem;
use crate::support::work::sized_work;

/// An answer is parsed whole before it is cut to size, which takes several times its length.
const MAX_ANSWER_BYTES: usize = 64 << 20;

pub struct Api {
    router: TowerToHyperService<Router>,
    credentials: HeaderMap,
}

impl Api {
    /// `headers` are those of the caller's request.
    pub fn new(router: Router, headers: &HeaderMap) -> Self {
        let mut credentials = HeaderMap::new();
        for name in [
            header::AUTHORIZATION,
            header::COOKIE,
            PROJECT_HEADER,
            OWN_PROJECT_HEADER,
        ] {
            for value in headers.get_all(&name) {
                credentials.append(&name, value.clone());
            }
        }
        let router = TowerToHyperService::new(router);
        Self {
            router,
            credentials,
        }
    }

    pub async fn get(&self, target: &str) -> Result<Value, Problem> {
        let request = Request::get(target).body(Body::empty());
        let mut request = request.map_err(|error| Problem::invalid("arguments", error))?;
        *request.headers_mut() = self.credentials.clone();
        let Ok(response) = self.router.call(request).await;
        let (mut head, body) = response.into_parts();
        if let Some(problem) = head.extensions.remove::<Problem>() {
            return Err(problem);
        }
        let unfit = |why: String| Problem::new(StatusCode::UNPROCESSABLE_ENTITY, why);
        let body = axum::body::to_bytes(body, MAX_ANSWER_BYTES).await;
        let body =
            body.map_err(|_| unfit("the answer is too large: ask for a smaller page".into()))?;
        let answer = sized_work(body.len(), || serde_json::from_slice(&body));
        answer.map_err(|error| unfit(format!("the answer cannot be shown: {error}")))
    }
}
