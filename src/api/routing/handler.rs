//! What a handler can take and give.

use axum::Json;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use futures_util::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;
use utoipa::openapi::path::ParameterIn;
use utoipa::{IntoParams, ToSchema};

use super::call::Call;
use super::description::Description;
use crate::api::app::App;
use crate::api::problem::{Path, Problem, Query};
use crate::domains::Domain;

/// What a handler's first argument refers to.
pub trait Target: Sync + 'static {
    fn of(app: &App) -> Result<&Self, Problem>;
}

impl Target for App {
    fn of(app: &App) -> Result<&Self, Problem> {
        Ok(app)
    }
}

impl<D: Domain> Target for D {
    fn of(app: &App) -> Result<&Self, Problem> {
        Ok(app.domains.get()?)
    }
}

/// Any further argument of a handler.
pub trait Input: Sized + Send + 'static {
    fn read(call: &mut Call) -> Result<Self, Problem>;

    fn describe(_: &mut Description) {}
}

/// The result of a handler.
pub trait Output: 'static {
    fn respond(self, call: &Call) -> Response;

    fn describe(_: &mut Description) {}
}

/// An async function of a [`Target`] and the inputs `I`, which are a tuple.
pub trait Handler<'a, T, I, O>: Copy + Send + Sync + 'static {
    fn handle(self, target: &'a T, inputs: I) -> BoxFuture<'a, O>;
}

macro_rules! handlers_of {
    ($($value:ident: $input:ident),*) => {
        impl<$($input: Input),*> Input for ($($input,)*) {
            fn read(_call: &mut Call) -> Result<Self, Problem> {
                Ok(($($input::read(_call)?,)*))
            }

            fn describe(_description: &mut Description) {
                $($input::describe(_description);)*
            }
        }

        impl<'a, F, Done, T: 'a, O, $($input),*> Handler<'a, T, ($($input,)*), O> for F
        where
            F: Fn(&'a T, $($input),*) -> Done + Copy + Send + Sync + 'static,
            Done: Future<Output = O> + Send + 'a,
        {
            fn handle(self, target: &'a T, ($($value,)*): ($($input,)*)) -> BoxFuture<'a, O> {
                Box::pin(self(target, $($value),*))
            }
        }
    };
}
handlers_of!();
handlers_of!(a: A);
handlers_of!(a: A, b: B);
handlers_of!(a: A, b: B, c: C);
handlers_of!(a: A, b: B, c: C, d: D);
handlers_of!(a: A, b: B, c: C, d: D, e: E);
handlers_of!(a: A, b: B, c: C, d: D, e: E, g: G);

/// The path's next parameter.
impl Input for Path<String> {
    fn read(call: &mut Call) -> Result<Self, Problem> {
        Ok(Self(call.segments.pop_front().unwrap_or_default()))
    }
}

impl<T: DeserializeOwned + IntoParams + Send + 'static> Input for Query<T> {
    fn read(call: &mut Call) -> Result<Self, Problem> {
        Self::parse(call.head.uri.query().unwrap_or_default())
    }

    fn describe(description: &mut Description) {
        for parameter in T::into_params(|| Some(ParameterIn::Query)) {
            description.add_parameter(parameter);
        }
    }
}

impl Input for HeaderMap {
    fn read(call: &mut Call) -> Result<Self, Problem> {
        Ok(call.head.headers.clone())
    }
}

impl Input for Parts {
    fn read(call: &mut Call) -> Result<Self, Problem> {
        Ok(call.head.clone())
    }
}

impl<T: Output> Output for Result<T, Problem> {
    fn respond(self, call: &Call) -> Response {
        self.map(|output| output.respond(call)).into_response()
    }

    fn describe(description: &mut Description) {
        T::describe(description);
        description.gives_problem("default");
    }
}

impl<T: Serialize + ToSchema + 'static> Output for Json<T> {
    fn respond(self, _: &Call) -> Response {
        self.into_response()
    }

    fn describe(description: &mut Description) {
        let schema = description.component_of::<T>();
        description.gives_json("200", schema);
    }
}

/// The route documents its content with [`Route::describe`](super::Route::describe).
impl Output for Response {
    fn respond(self, _: &Call) -> Response {
        self
    }
}

/// The route documents its statuses with [`Route::describe`](super::Route::describe).
impl Output for StatusCode {
    fn respond(self, _: &Call) -> Response {
        self.into_response()
    }
}
