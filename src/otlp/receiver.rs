//! What both protocols do with an export request: decode it, accept it, and report on it.

use std::sync::Arc;

use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTracePartialSuccess, ExportTraceServiceResponse,
};

use super::intake::{Intake, Upload};
use super::refusal::Refusal;
use crate::access::Access;
use crate::ingest::Signal;
use crate::signals::spans::SpanPipeline;

pub struct Receiver {
    pub spans: Arc<SpanPipeline>,
    pub access: Arc<Access>,
    pub intake: Intake,
    pub is_off: bool,
}

impl Receiver {
    pub async fn export(&self, upload: Upload) -> Result<ExportTraceServiceResponse, Refusal> {
        let (request, _memory) = self.intake.decode(upload).await?;
        if self.is_off {
            return Err(Refusal::DomainOff);
        }
        let request = self.spans.signal().screen(request);
        self.spans.accept(&request).await?;

        let found = &request.findings;
        metrics::counter!("spanhouse_spans_accepted_total").increment(request.spans);
        let error_message = found.message();
        if error_message.is_empty() {
            return Ok(ExportTraceServiceResponse::default());
        }
        metrics::counter!("spanhouse_spans_rejected_total").increment(found.rejected_spans);
        metrics::counter!("spanhouse_texts_repaired_total").increment(found.replaced_texts);
        Ok(ExportTraceServiceResponse {
            partial_success: Some(ExportTracePartialSuccess {
                rejected_spans: found.rejected_spans as i64,
                error_message,
            }),
        })
    }
}
