//! The declaration of one route.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::Method;
use axum::response::IntoResponse;
use axum::routing::{MethodFilter, MethodRouter, on};
use futures_util::future::BoxFuture;

use super::call::Call;
use super::reply;
use crate::access::in_flight::BodyLimits;
use crate::api::App;
use crate::state::{Listing, Object, Outcome, Result, Table};

type Handler = dyn Fn(Call, Object) -> BoxFuture<'static, Result<Outcome>> + Send + Sync;

/// What a body looks like.
#[derive(Clone, Copy)]
pub enum Shape {
    Nothing,
    Record(&'static Table),
    /// Some of a record's fields, and these further members.
    Fields(&'static Table, &'static [&'static str]),
    /// Records under this name.
    List(&'static str, &'static Table),
    Members(&'static [&'static str]),
    /// The route's parameters, for lists of them that are too long for a URL.
    Arguments,
}

pub struct Route {
    pub method: Method,
    pub path: &'static str,
    pub summary: &'static str,
    pub arguments: Vec<&'static str>,
    pub takes: Shape,
    pub gives: Shape,
    pub has_snapshot: bool,
    handler: Box<Handler>,
}

impl Route {
    pub fn new<Done>(
        method: Method,
        path: &'static str,
        summary: &'static str,
        handler: impl Fn(Call, Object) -> Done + Send + Sync + 'static,
    ) -> Self
    where
        Done: Future<Output = Result<Outcome>> + Send + 'static,
    {
        Self {
            method,
            path,
            summary,
            arguments: Vec::new(),
            takes: Shape::Nothing,
            gives: Shape::Nothing,
            has_snapshot: false,
            handler: Box::new(move |call, body| Box::pin(handler(call, body))),
        }
    }

    pub fn arguments(mut self, names: &[&'static str]) -> Self {
        self.arguments.extend(names);
        self
    }

    pub fn takes(mut self, shape: Shape) -> Self {
        self.takes = shape;
        self
    }

    pub fn gives(mut self, shape: Shape) -> Self {
        self.gives = shape;
        self
    }

    pub fn reads(self, table: &'static Table) -> Self {
        self.gives(Shape::Record(table))
    }

    pub fn writes(self, table: &'static Table) -> Self {
        self.takes(Shape::Fields(table, &[])).reads(table)
    }

    pub fn lists(self, name: &'static str, table: &'static Table, listing: &Listing) -> Self {
        self.arguments(&listing.arguments())
            .gives(Shape::List(name, table))
    }

    /// Raises the limit on the body to that of a snapshot.
    pub fn with_snapshot(mut self) -> Self {
        self.has_snapshot = true;
        self
    }

    pub fn into_handler(self, limits: BodyLimits) -> anyhow::Result<MethodRouter<App>> {
        let filter = MethodFilter::try_from(self.method.clone())?;
        let route = Arc::new(self);
        Ok(on(
            filter,
            move |State(app): State<App>, request: Request| async move {
                match Call::read(app, &route, limits, request).await {
                    Ok((call, body)) => reply::respond((route.handler)(call, body).await),
                    Err(problem) => problem.into_response(),
                }
            },
        ))
    }
}
