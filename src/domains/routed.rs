//! The six state domains, each on the backend that the configuration gives it, or off.

use serde_json::json;

use super::datasets::{self, Datasets};
use super::experiments::{self, Experiments};
use super::memory::{self, Memory};
use super::scores::{self, Scores};
use super::workflow_definitions::{self, WorkflowDefinitions};
use super::workflows::{self, Workflows};
use crate::config::routing::{DEFAULT_BACKEND, DOMAINS, Routing};
use crate::state::json::to_json;
use crate::state::{Error, Object, Outcome, Request, Result, Store, Table, json};

pub struct StateDomains {
    backends: Vec<Store>,
    routing: Routing,
    memory: Option<Memory>,
    workflows: Option<Workflows>,
    workflow_definitions: Option<WorkflowDefinitions>,
    scores: Option<Scores>,
    datasets: Option<Datasets>,
    experiments: Option<Experiments>,
}

pub fn tables() -> Vec<&'static Table> {
    let tables = [
        memory::tables(),
        workflows::tables(),
        workflow_definitions::tables(),
        scores::tables(),
        datasets::tables(),
        experiments::tables(),
        vec![&experiments::PURGES],
    ];
    tables.concat()
}

impl StateDomains {
    pub fn new(backends: Vec<Store>, routing: Routing) -> Self {
        let store = |domain: &str| {
            let backend = routing.backend(domain)?;
            backends
                .iter()
                .find(|store| store.options.backend == backend)
                .cloned()
        };
        let experiments = store("experiments").map(Experiments::new);
        Self {
            memory: store("memory").map(Memory::new),
            workflows: store("workflows").map(Workflows::new),
            workflow_definitions: store("workflowDefinitions").map(WorkflowDefinitions::new),
            scores: store("scores").map(Scores::new),
            datasets: store("datasets").map(|store| Datasets::new(store, experiments.clone())),
            experiments,
            backends,
            routing,
        }
    }

    pub fn backends(&self) -> &[Store] {
        &self.backends
    }

    pub fn memory(&self) -> Result<&Memory> {
        self.memory.as_ref().ok_or(Error::DomainOff("memory"))
    }

    pub fn workflows(&self) -> Result<&Workflows> {
        self.workflows.as_ref().ok_or(Error::DomainOff("workflows"))
    }

    pub fn workflow_definitions(&self) -> Result<&WorkflowDefinitions> {
        let definitions = self.workflow_definitions.as_ref();
        definitions.ok_or(Error::DomainOff("workflowDefinitions"))
    }

    pub fn scores(&self) -> Result<&Scores> {
        self.scores.as_ref().ok_or(Error::DomainOff("scores"))
    }

    pub fn datasets(&self) -> Result<&Datasets> {
        self.datasets.as_ref().ok_or(Error::DomainOff("datasets"))
    }

    pub fn experiments(&self) -> Result<&Experiments> {
        self.experiments
            .as_ref()
            .ok_or(Error::DomainOff("experiments"))
    }

    /// Deletes every record of one domain.
    pub async fn clear(&self, request: &Request, domain: &str) -> Result<Outcome> {
        let (store, tables) = match domain {
            "memory" => return self.memory()?.clear(request).await,
            "workflows" => (&self.workflows()?.store, workflows::tables()),
            "workflowDefinitions" => (
                &self.workflow_definitions()?.store,
                workflow_definitions::tables(),
            ),
            "scores" => (&self.scores()?.store, scores::tables()),
            "datasets" => (&self.datasets()?.store, datasets::tables()),
            "experiments" => (&self.experiments()?.store, experiments::tables()),
            _ => return Err(Error::NotFound("state domain")),
        };
        store.clear(request, &tables, || ()).await
    }

    /// Where each domain goes, and who writes each backend.
    pub async fn describe(&self) -> Result<Outcome> {
        let mut backends = serde_json::Map::new();
        for store in &self.backends {
            let backend = json!({
                "writer": store.describe_writer().await?,
                "unstoredWrites": store.journal.usage().pending_records,
            });
            backends.insert(store.options.backend.clone(), backend);
        }
        let routes = DOMAINS.map(|name| (name.to_owned(), json!(self.routing.backend(name))));
        let domains = serde_json::Map::from_iter(routes);
        Ok(to_json(json!({"domains": domains, "backends": backends})).into())
    }

    pub async fn take_over(&self, mut body: Object) -> Result<Outcome> {
        const WRITER: &str = "loseUnstoredWritesOf";
        let mut text = |name| body.take(name).and_then(|json| json::string(&json));
        let backend = text("backend").unwrap_or_else(|| DEFAULT_BACKEND.to_owned());
        let reason = "must be the id of the present writer, whose unstored writes will be lost";
        let writer = text(WRITER).ok_or_else(|| Error::invalid(WRITER, reason))?;
        body.refuse_rest()?;
        let store = self
            .backends
            .iter()
            .find(|store| store.options.backend == backend);
        let store =
            store.ok_or_else(|| Error::invalid("backend", "is not in the configuration"))?;
        store.take_over(&writer).await?;
        self.describe().await
    }
}
