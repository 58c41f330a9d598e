//! What takes the disk.

use axum::Json;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::problem::Problem;
use super::routing::{Route, get};
use super::{App, dead_letters};
use crate::signals::storage::{self, ServiceSize, Size, Sizes};

const MAX_SERVICES: usize = 100;

pub fn routes() -> Vec<Route> {
    vec![get("/storage", "Get what takes the disk", get_storage).named("get_storage")]
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Storage {
    pub project: String,
    /// The sum of the next six.
    pub bytes: u64,
    pub spans: SignalStorage,
    pub logs: SignalStorage,
    pub metrics: PlainStorage,
    /// In every backend.
    pub state: PlainStorage,
    /// In this server's data folder.
    pub journals: PlainStorage,
    /// The batches that are set aside, in this server's data folder.
    pub dead_letters: PlainStorage,
    /// The hundred largest, the largest first. Estimated from a sample, which may miss a small one.
    pub services: Vec<ServiceStorage>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SignalStorage {
    /// Compressed, with indexes, on all shards and replicas.
    pub bytes: u64,
    /// The part of them that is past its retention, and that a rule keeps.
    pub kept_bytes: u64,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PlainStorage {
    pub bytes: u64,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ServiceStorage {
    pub service: String,
    /// The sum of the next three.
    pub estimated_bytes: u64,
    pub estimated_span_bytes: u64,
    pub estimated_log_bytes: u64,
    pub estimated_metric_bytes: u64,
}

impl From<Size> for SignalStorage {
    fn from(Size { bytes, kept_bytes }: Size) -> Self {
        Self { bytes, kept_bytes }
    }
}

impl From<ServiceSize> for ServiceStorage {
    fn from(size: ServiceSize) -> Self {
        Self {
            estimated_bytes: size.bytes(),
            service: size.service,
            estimated_span_bytes: size.span_bytes,
            estimated_log_bytes: size.log_bytes,
            estimated_metric_bytes: size.metric_bytes,
        }
    }
}

async fn get_storage(app: &App) -> Result<Json<Storage>, Problem> {
    // It does not wait for the journals, since a full disk is when people ask.
    let sizes = Sizes::of(app.spans.clickhouse()).await?;
    let services = storage::by_service(app.spans.clickhouse(), &sizes).await?;
    let (mut state, mut journals) = (0, 0);
    for store in app.domains.stores() {
        state += Sizes::of(&store.clickhouse).await?.other_bytes();
        journals += store.journal.usage().disk_bytes;
    }
    for pipeline in app.pipelines.iter() {
        journals += pipeline.journal().usage().disk_bytes;
    }
    let letters = dead_letters::of_all_signals(app).await?;
    let letters: u64 = letters.iter().map(|(_, letter)| letter.bytes).sum();
    let (spans, logs, metrics) = (sizes.spans(), sizes.logs(), sizes.metrics().bytes);
    let services = services.into_iter().take(MAX_SERVICES);
    Ok(Json(Storage {
        project: app.access.project.to_owned(),
        bytes: spans.bytes + logs.bytes + metrics + state + journals + letters,
        spans: spans.into(),
        logs: logs.into(),
        metrics: PlainStorage { bytes: metrics },
        state: PlainStorage { bytes: state },
        journals: PlainStorage { bytes: journals },
        dead_letters: PlainStorage { bytes: letters },
        services: services.map(Into::into).collect(),
    }))
}
