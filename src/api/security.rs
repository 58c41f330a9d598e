//! What `/openapi.json` says of tokens.

use axum::http::Method;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Content, OpenApi, Ref, ResponseBuilder};

use super::guard;
use super::problem::PROBLEM_JSON;
use crate::access::Right;

const SCHEME: &str = "token";

/// Says which routes need which token.
pub fn describe(document: &mut OpenApi) {
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    let components = document.components.get_or_insert_default();
    components.add_security_scheme(SCHEME, bearer);
    for (path, item) in &mut document.paths.paths {
        for (method, operation) in [
            (Method::GET, &mut item.get),
            (Method::PUT, &mut item.put),
            (Method::POST, &mut item.post),
            (Method::PATCH, &mut item.patch),
            (Method::DELETE, &mut item.delete),
        ] {
            let Some((operation, right)) = operation.as_mut().zip(guard::right_for(&method, path))
            else {
                continue;
            };
            let bearer = SecurityRequirement::new(SCHEME, [""; 0]);
            operation.security = Some(vec![bearer, SecurityRequirement::default()]);
            let needed = match right {
                Right::Read => {
                    "Where tokens are set, this needs the read token, the API token or a key that may read"
                }
                _ => "Where tokens are set, this needs the API token or a key that may write",
            };
            let forbidden =
                "The token may not do this, or the project, host or origin is not allowed";
            for (status, meaning) in [("401", needed), ("403", forbidden)] {
                let problem = Content::new(Some(Ref::from_schema_name("Problem")));
                let response = ResponseBuilder::new().description(meaning);
                let response = response.content(PROBLEM_JSON, problem).build();
                let responses = &mut operation.responses.responses;
                responses.insert(status.to_owned(), response.into());
            }
        }
    }
}
