//! The declaration of a route, and the router and the OpenAPI document that follow from a list.

use std::sync::Arc;

use anyhow::ensure;
use axum::Router;
use axum::extract::{Request, State};
use axum::http::Method;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, on};
use futures_util::future::BoxFuture;
use utoipa::openapi::path::ParameterIn;
use utoipa::openapi::{ObjectBuilder, OpenApi};

use super::call::Call;
use super::description::{Description, object_of};
use super::handler::{Handler, Input, Output, Target};
use crate::access::in_flight::BodyLimits;
use crate::api::app::App;
use crate::api::problem::Problem;
use crate::config::routing::OBSERVABILITY;

const WRITE_HEADERS: [&str; 4] = ["Idempotency-Key", "If-Match", "If-None-Match", "Prefer"];

type Answer = Result<Response, Problem>;
type Run = dyn for<'a> Fn(&'a App, Call) -> BoxFuture<'a, Answer> + Send + Sync;

pub struct Route {
    method: Method,
    path: String,
    description: Description,
    run: Box<Run>,
    /// The query parameters that it takes.
    parameters: Vec<String>,
    ignores_body: bool,
    ignores_unknown: bool,
    needs_spans: bool,
    max_body: Option<usize>,
    arguments_in_body: bool,
    id_in_body: bool,
    path_filter: Option<&'static str>,
    reword: fn(Response) -> Response,
}

macro_rules! constructors {
    ($($name:ident: $method:ident),+) => {$(
        pub fn $name<T: Target, I: Input, O: Output>(
            path: &str,
            summary: &str,
            handler: impl for<'a> Handler<'a, T, I, O>,
        ) -> Route {
            Route::new(Method::$method, path, summary, erase(handler))
                .describe(I::describe)
                .describe(O::describe)
        }
    )+};
}
constructors!(get: GET, put: PUT, post: POST, patch: PATCH, delete: DELETE);

fn erase<T: Target, I: Input, O: Output>(handler: impl for<'a> Handler<'a, T, I, O>) -> Box<Run> {
    Box::new(move |app, mut call| {
        Box::pin(async move {
            let (target, inputs) = (T::of(app)?, I::read(&mut call)?);
            call.body.refuse_rest()?;
            Ok(handler.handle(target, inputs).await.respond(&call))
        })
    })
}

impl Route {
    fn new(method: Method, path: &str, summary: &str, run: Box<Run>) -> Self {
        let mut description = Description::default();
        description.operation.summary = Some(summary.to_owned());
        let segments = path.split('/');
        for name in segments.filter_map(|part| part.strip_prefix('{')?.strip_suffix('}')) {
            description.text_parameter(name, ParameterIn::Path);
        }
        let route = Self {
            method,
            path: path.to_owned(),
            description,
            run,
            parameters: Vec::new(),
            ignores_body: false,
            ignores_unknown: false,
            needs_spans: false,
            max_body: None,
            arguments_in_body: false,
            id_in_body: false,
            path_filter: None,
            reword: |response| response,
        };
        route.named(&summary.to_lowercase().replace(' ', "_"))
    }

    pub fn under(mut self, prefix: &str) -> Self {
        self.path.insert_str(0, prefix);
        self
    }

    /// Its `operationId`, which is otherwise its summary in snake case.
    pub fn named(mut self, id: &str) -> Self {
        self.description.operation.operation_id = Some(id.to_owned());
        self
    }

    /// The first tag that a route is given stays.
    pub fn tag(mut self, tag: &str) -> Self {
        let tags = &mut self.description.operation.tags;
        tags.get_or_insert_with(|| vec![tag.to_owned()]);
        self
    }

    /// Sets the route's longer description in `/openapi.json`.
    pub fn note(mut self, text: &str) -> Self {
        self.description.operation.description = Some(text.to_owned());
        self
    }

    /// Adds what the handler's types cannot say.
    pub fn describe(mut self, add: fn(&mut Description)) -> Self {
        add(&mut self.description);
        self
    }

    /// Ignores any body, and the headers of a conditional write.
    pub fn ignores_body(mut self) -> Self {
        self.ignores_body = true;
        self
    }

    /// For another product's API, whose clients send what its own server ignores. The handler must
    /// read parameters with `Query`.
    pub fn ignores_unknown_parameters(mut self) -> Self {
        self.ignores_unknown = true;
        self
    }

    /// Answers 501 if the observability domain is off.
    pub fn needs_spans(mut self) -> Self {
        self.needs_spans = true;
        self
    }

    /// Sets a limit on the body that replaces `max_request_size`.
    pub fn max_body(mut self, bytes: usize) -> Self {
        self.max_body = Some(bytes);
        self
    }

    /// Also takes its parameters as members of the body, for lists that are too long for a URL.
    pub fn arguments_in_body(mut self) -> Self {
        self.arguments_in_body = true;
        let names = self.description.query_names();
        let body = object_of(ObjectBuilder::new(), names.iter().map(String::as_str));
        self.description.takes(body);
        self
    }

    /// The handler's `Id` is the body's `id`, or a random one.
    pub fn id_in_body(mut self) -> Self {
        self.id_in_body = true;
        self
    }

    /// The path's parameter is the value of the filter `name`.
    pub fn path_is_filter(mut self, name: &'static str) -> Self {
        self.path_filter = Some(name);
        self
    }

    /// Passes every answer through `reword`, for clients that expect errors in another shape.
    pub fn reworded(mut self, reword: fn(Response) -> Response) -> Self {
        self.reword = reword;
        self
    }

    async fn answer(&self, app: &App, request: Request, mut limits: BodyLimits) -> Answer {
        if self.needs_spans {
            app.domains.check_on(OBSERVABILITY)?;
        }
        let (head, body) = request.into_parts();
        let mut call = Call::new(head).await?;
        if !self.ignores_body {
            limits.bytes = self.max_body.unwrap_or(limits.bytes);
            call.read_body(body, limits).await?;
        }
        if !self.ignores_unknown {
            call.read_query()?;
        }
        if self.arguments_in_body {
            call.arguments.add_object(&std::mem::take(&mut call.body))?;
        }
        call.arguments.allow_only(&self.parameters)?;
        if self.id_in_body {
            call.id_from_body()?;
        }
        if let Some(name) = self.path_filter {
            call.filter_by_path(name)?;
        }
        (self.run)(app, call).await
    }

    fn add_to(&mut self, document: &mut OpenApi) -> anyhow::Result<()> {
        let mut description = std::mem::take(&mut self.description);
        if !self.ignores_body && !self.method.is_safe() {
            for name in WRITE_HEADERS {
                description.text_parameter(name, ParameterIn::Header);
            }
            if !description
                .operation
                .responses
                .responses
                .contains_key("204")
            {
                let minimal =
                    "Done, and there is nothing to show or `Prefer: return=minimal` was sent";
                description.means("204", minimal);
            }
        }
        let components = &mut document.components.get_or_insert_default().schemas;
        for (name, schema) in description.schemas {
            let other = components.insert(name.clone(), schema.clone());
            ensure!(
                other.is_none_or(|other| other == schema),
                "two schemas are called {name}"
            );
        }
        let method = serde_json::from_value(self.method.as_str().to_lowercase().into())?;
        let paths = &mut document.paths;
        paths.add_path_operation(&self.path, vec![method], description.operation);
        Ok(())
    }
}

/// Serves the routes, and adds them to `document`.
pub fn router(
    routes: Vec<Route>,
    limits: BodyLimits,
    document: &mut OpenApi,
) -> anyhow::Result<Router<App>> {
    let mut router = Router::new();
    for mut route in routes {
        route.parameters = route.description.query_names();
        route.add_to(document)?;
        let (path, method) = (
            route.path.clone(),
            MethodFilter::try_from(route.method.clone())?,
        );
        let route = Arc::new(route);
        let serve = move |State(app): State<App>, request: Request| async move {
            (route.reword)(route.answer(&app, request, limits).await.into_response())
        };
        router = router.route(&path, on(method, serve));
    }
    Ok(router)
}
