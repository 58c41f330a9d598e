//! Hands each request to its project. A project starts with its first request, so that one which
//! is never used costs nothing, or with the server if it has been used before.

use std::sync::Arc;

use anyhow::{Result, ensure};
use axum::Router;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use foldhash::HashMap;
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use parking_lot::RwLock;
use tokio::sync::OnceCell;

use super::project::{Commons, Journals, Project};
use crate::access::in_flight;
use crate::api::problem::Problem;
use crate::config::projects::{DEFAULT_PROJECT, project_dir};
use crate::config::settings::Settings;
use crate::ui;

pub struct Projects {
    pub commons: Commons,
    /// A project that leaves the settings stays here, out of callers' reach, and drains its journals.
    places: RwLock<HashMap<&'static str, Arc<Place>>>,
}

struct Place {
    name: &'static str,
    database: String,
    /// Those of the server, when they last had this project.
    settings: RwLock<Arc<Settings>>,
    running: OnceCell<Arc<Project>>,
}

impl Place {
    fn own_settings(&self) -> Settings {
        self.settings.read().for_project(self.name)
    }

    async fn start(&self, journals: Option<Journals>, commons: &Commons) -> Result<Arc<Project>> {
        let start = async || {
            let (name, settings) = (self.name, self.own_settings());
            let dir = commons.data_dir.join(project_dir(name));
            let open = || tokio::task::block_in_place(|| Journals::open(&dir, &settings));
            let journals = journals.map_or_else(open, Ok)?;
            let project = Project::start(name, &self.database, journals, settings, commons);
            anyhow::Ok(Arc::new(project.await?))
        };
        let project = self.running.get_or_try_init(start).await?;
        // The settings may have been reloaded meanwhile. The lock keeps a later reload behind this.
        let settings = self.settings.read();
        project.reconfigure(settings.for_project(self.name));
        Ok(project.clone())
    }
}

impl Projects {
    /// Returns once the default project runs. `journals` are its own.
    pub async fn start(
        commons: Commons,
        settings: Arc<Settings>,
        journals: Journals,
    ) -> Result<Arc<Self>> {
        let places = RwLock::default();
        let projects = Arc::new(Self { commons, places });
        let used = projects.add_places(&settings);
        let default = projects.place(DEFAULT_PROJECT);
        default.start(Some(journals), &projects.commons).await?;
        projects.resume(used);
        Ok(projects)
    }

    /// Any name that the gate gives has a place, since places are added before keys are.
    fn place(&self, name: &str) -> Arc<Place> {
        self.places.read()[name].clone()
    }

    /// Gives those of the new places whose project has been used before.
    fn add_places(&self, settings: &Arc<Settings>) -> Vec<Arc<Place>> {
        let (mut places, mut used) = (self.places.write(), Vec::new());
        for name in settings.project_names() {
            let database = settings.database_of(name);
            let known = places.get(name);
            if known.is_some_and(|place| place.database == database) {
                continue;
            }
            // A place lasts as long as the process, and every counter of its project has its name.
            let name = known.map_or_else(|| &*String::from(name).leak(), |place| place.name);
            let place = Arc::new(Place {
                name,
                database,
                settings: RwLock::new(settings.clone()),
                running: OnceCell::new(),
            });
            if name != DEFAULT_PROJECT && self.is_used(name) {
                used.push(place.clone());
            }
            places.insert(name, place);
        }
        used
    }

    fn is_used(&self, name: &str) -> bool {
        self.commons.data_dir.join(project_dir(name)).exists()
    }

    /// Their journals may hold what ClickHouse lacks, and their retention goes on.
    fn resume(self: &Arc<Self>, places: Vec<Arc<Place>>) {
        let projects = self.clone();
        self.commons.tasks.spawn(async move {
            for place in places {
                if !projects.commons.closing.is_cancelled() {
                    projects.running(place).await.ok();
                }
            }
        });
    }

    /// A project that has been used is bound to its database, by its journals and its cache.
    pub fn check(&self, settings: &Settings) -> Result<()> {
        for place in self
            .places
            .read()
            .values()
            .filter(|it| self.is_used(it.name))
        {
            let Place { name, database, .. } = &**place;
            for other in settings.project_names() {
                let is_same = (other == *name) == (settings.database_of(other) == *database);
                ensure!(
                    is_same,
                    "the project {name} runs on the database {database}: changing that takes a restart"
                );
            }
        }
        Ok(())
    }

    /// For settings that have passed [`Self::check`].
    pub fn reconfigure(self: &Arc<Self>, settings: &Arc<Settings>) {
        let used = self.add_places(settings);
        for name in settings.project_names() {
            let place = self.place(name);
            *place.settings.write() = settings.clone();
            if let Some(project) = place.running.get() {
                project.reconfigure(place.own_settings());
            }
        }
        self.resume(used);
    }

    async fn running(self: &Arc<Self>, place: Arc<Place>) -> Result<Arc<Project>> {
        if let Some(project) = place.running.get() {
            return Ok(project.clone());
        }
        // A task of its own, so that a caller who disconnects does not abandon a start.
        let projects = self.clone();
        let started = self.commons.tasks.spawn(async move {
            let started = place.start(None, &projects.commons).await;
            started.inspect_err(|error| {
                tracing::error!(project = place.name, "cannot start: {error:#}")
            })
        });
        started.await?
    }

    /// Answers with the router that `pick` takes of each request's project.
    pub fn router(self: &Arc<Self>, pick: fn(&Project) -> &Router) -> Router {
        let projects = self.clone();
        Router::new().fallback(async move |request| projects.answer(request, pick).await)
    }

    async fn answer(
        self: Arc<Self>,
        mut request: Request,
        pick: fn(&Project) -> &Router,
    ) -> Response {
        ui::name_project(&mut request);
        // The default project has the open routes, and refuses a stranger in the shape of each route.
        let (name, token) = self.commons.gate.route(request.headers()).unzip();
        let place = self.place(name.as_deref().unwrap_or(DEFAULT_PROJECT));
        let Ok(project) = self.running(place).await else {
            in_flight::discard(request.into_body());
            let why = "this project cannot start: the server's log says why";
            return Problem::unavailable(why).into_response();
        };
        if let Some(token) = token.flatten() {
            project.mask(token);
        }
        let Ok(response) = TowerToHyperService::new(pick(&project).clone())
            .call(request)
            .await;
        response
    }
}
