//! What both transports do with a signal's request: admit it, decode it, and hand it to its pipeline.

use std::sync::Arc;

use axum::http::request::Parts;
use metrics::Counter;
// Every signal's reply has the same fields, so in protobuf this one serves for all.
use opentelemetry_proto::tonic::collector::trace::v1::ExportTracePartialSuccess as PartialSuccess;
pub use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceResponse as Reply;

use super::intake::{Intake, Upload};
use super::langfuse;
use super::refusal::Refusal;
use crate::access::in_flight::Budget;
use crate::access::{Access, Right};
use crate::config::routing::OBSERVABILITY;
use crate::config::settings::Settings;
use crate::ingest::{self, Pipeline, Signal};

/// Whether the caller may send.
pub fn admit(access: &Access, head: &Parts) -> Result<(), Refusal> {
    let site = access.gate.sites.check_sender(head);
    let checked = site.and_then(|()| match head.uri.path().starts_with(langfuse::API) {
        true => access.check_secret_key(&head.headers),
        false => access.check(&head.headers, Right::Ingest),
    });
    Ok(checked.map(drop).inspect_err(|denied| denied.count())?)
}

pub struct Receiver<S> {
    pipeline: Arc<Pipeline<S>>,
    access: Arc<Access>,
    pub intake: Intake,
    is_off: bool,
    accepted: Counter,
    rejected: Counter,
}

impl<S: Signal> Receiver<S> {
    pub fn new(
        pipeline: Arc<Pipeline<S>>,
        access: Arc<Access>,
        budget: Budget,
        settings: &Settings,
    ) -> Self {
        let counter = |stage| {
            pipeline
                .clickhouse()
                .counter(format!("spanhouse_{}_{stage}_total", S::NAME))
        };
        Self {
            access,
            intake: Intake::new(budget, settings),
            is_off: settings.domains.backend(OBSERVABILITY).is_none(),
            accepted: counter("accepted"),
            rejected: counter("rejected"),
            pipeline,
        }
    }

    /// Called before the body is read, so that a sender without a token takes none of the budget.
    /// It is not a layer, whose allocations show when requests are small.
    pub fn admit(&self, head: &Parts) -> Result<(), Refusal> {
        admit(&self.access, head)?;
        self.pipeline
            .check_rate()
            .map_err(|error| self.count_if_limited(error))
    }

    fn count_if_limited(&self, error: ingest::Error) -> Refusal {
        if let ingest::Error::OverLimit(_) = error {
            let clickhouse = self.pipeline.clickhouse();
            clickhouse
                .counter("spanhouse_requests_limited_total")
                .increment(1);
        }
        error.into()
    }

    pub async fn export(&self, upload: Upload) -> Result<Reply, Refusal> {
        let (request, _memory) = self.intake.decode(upload, &self.pipeline).await?;
        if self.is_off {
            return Err(Refusal::DomainOff);
        }
        let accepted = self.pipeline.accept(&request).await;
        accepted.map_err(|error| self.count_if_limited(error))?;

        let found = &request.findings;
        self.accepted.increment(request.items);
        let error_message = found.message::<S::Protocol>();
        if error_message.is_empty() {
            return Ok(Reply::default());
        }
        self.rejected.increment(found.rejected_items);
        self.pipeline
            .clickhouse()
            .counter("spanhouse_texts_repaired_total")
            .increment(found.replaced_texts);
        Ok(Reply {
            partial_success: Some(PartialSuccess {
                rejected_spans: found.rejected_items as i64,
                error_message,
            }),
        })
    }
}
