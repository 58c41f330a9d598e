//! Lists the tools, and answers their calls.

use std::sync::Arc;

use anyhow::anyhow;
use axum::Router;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use futures_util::future::join_all;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::json;

use super::api::Api;
use super::arguments::{self, Arguments, Object};
use super::catalogue::{Form, INSTRUCTIONS, TOOLS, Tool};
use super::fit;
use super::outline::outline;
use crate::api::problem::Problem;
use crate::support::work::blocking;

#[derive(Clone)]
pub struct Server {
    api: Router,
    /// In the order of [`TOOLS`].
    described: Arc<Vec<rmcp::model::Tool>>,
}

impl Server {
    pub async fn new(api: Router) -> anyhow::Result<Self> {
        let anyone = Api::new(api.clone(), &HeaderMap::new());
        let document = anyone.get("/openapi.json").await;
        let document = document.map_err(|problem| anyhow!(problem.detail))?;
        let mut described = Vec::new();
        for tool in TOOLS {
            let schema = arguments::schema(tool, &document)?;
            let hints = ToolAnnotations::new().read_only(true).open_world(false);
            described.push(rmcp::model::Tool::new(tool.name, tool.about, schema).annotate(hints));
        }
        let described = Arc::new(described);
        Ok(Self { api, described })
    }
}

async fn answer(
    api: &Api,
    tool: &'static Tool,
    schema: &Object,
    given: Object,
) -> Result<String, Problem> {
    let arguments = Arguments::new(tool, schema, given)?;
    let (target, excerpt) = (arguments.target(tool.route), arguments.excerpt()?);
    if let Form::Manual(text) = tool.form {
        return Ok(fit::text(text, excerpt.offset));
    }
    let paths = Vec::from_iter(tool.beside.iter().map(|(_, path)| arguments.path(path)));
    let others = join_all(paths.iter().map(|path| api.get(path)));
    let (main, others) = tokio::join!(api.get(&target), others);
    // A domain that is turned off has nothing to add, and must not hide what the others have.
    let is_off = |problem: &Problem| problem.status_code() == StatusCode::NOT_IMPLEMENTED;
    let mut answer = match main {
        Err(problem) if is_off(&problem) && tool.form == Form::Json && !others.is_empty() => {
            json!({"error": problem.detail})
        }
        main => main?,
    };
    for ((name, _), other) in tool.beside.iter().zip(others) {
        answer[name] = other.unwrap_or_else(|problem| match is_off(&problem) {
            true => json!({}),
            false => json!({"error": problem.detail}),
        });
    }
    let reply = blocking(move || {
        Ok(match tool.form {
            Form::Outline => Ok(fit::text(&outline(&answer)?, excerpt.offset)),
            _ => {
                fit::tidy(&mut answer, tool.hidden, true);
                fit::json(&answer, &excerpt)
            }
        })
    });
    reply.await.map_err(Problem::internal)?
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("spanhouse", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.described.to_vec()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some(place) = TOOLS.iter().position(|tool| tool.name == request.name) else {
            return Err(ErrorData::invalid_params("no tool has this name", None));
        };
        let Some(head) = context.extensions.get::<Parts>() else {
            return Err(ErrorData::internal_error("the call has no headers", None));
        };
        let api = Api::new(self.api.clone(), &head.headers);
        let (schema, given) = (&self.described[place].input_schema, request.arguments);
        let reply = answer(&api, &TOOLS[place], schema, given.unwrap_or_default());
        // A failure is a result, because a client shows a protocol's error to no model.
        let result = match context.ct.run_until_cancelled(reply).await {
            Some(Ok(text)) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Some(Err(problem)) => {
                CallToolResult::error(vec![ContentBlock::text(fit::text(&problem.detail, 0))])
            }
            None => return Err(ErrorData::internal_error("the call was cancelled", None)),
        };
        Ok(result.into())
    }
}
