//! The experiments, each with its average scores.

use std::sync::Arc;

use askama::Template;
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::api::problem::Problem;
use crate::domains::experiments::{Experiment, Experiments};
use crate::domains::scores::Scores;
use crate::state::{Choice, Paging};
use crate::ui::address::Address;
use crate::ui::format::{self, Moment};
use crate::ui::page::{Notice, Page};
use crate::ui::pager::Pager;
use crate::ui::status::Status;
use crate::ui::visit::Visit;

const EXPERIMENTS_PER_PAGE: u64 = 25;
const QUERIES_AT_ONCE: usize = 4;

#[derive(Template)]
#[template(path = "experiments.html")]
struct List {
    lines: Vec<Line>,
    notice: Option<Notice>,
    pager: Pager,
}

struct Line {
    experiment: Arc<Experiment>,
    link: Address,
    /// With the experiment before it on the same dataset.
    comparison: Option<Address>,
    averages: Vec<(String, String)>,
}

pub fn label(experiment: &Experiment) -> String {
    format::label(experiment.name.as_deref(), &experiment.id)
}

pub async fn list(visit: Visit) -> Result<Page, Problem> {
    let experiments = visit.domain::<Experiments>()?;
    let paging = Paging::new(visit.page_number()?, EXPERIMENTS_PER_PAGE);
    let found = experiments.list(visit.arguments(&["datasetId"])?.read()?, paging);
    let found = found.await?;
    let ids = Vec::from_iter(found.items.iter().map(|it| it.id.clone()));
    let averages = async {
        visit.domain::<Scores>()?;
        let each = stream::iter(ids).map(|id| experiments.average_scores(id));
        each.buffered(QUERIES_AT_ONCE).try_collect::<Vec<_>>().await
    };
    let (averages, notice) = match averages.await {
        Ok(averages) => (averages, None),
        Err(why) => (Vec::new(), Some(Notice::new("No scores", why))),
    };
    let mut lines = Vec::<Line>::new();
    for (place, experiment) in found.items.into_iter().enumerate() {
        let same_dataset = |line: &&mut Line| {
            experiment.dataset_id.is_some() && line.experiment.dataset_id == experiment.dataset_id
        };
        if let Some(newer) = lines.iter_mut().rfind(same_dataset) {
            newer.comparison = Some(newer.link.with("against", &experiment.id));
        }
        let averages = averages.get(place).into_iter().flatten();
        let shown =
            |(scorer, score): &(String, f64)| (format::name(scorer), format::digits(*score));
        lines.push(Line {
            link: Address::new(&["experiments", &experiment.id]),
            comparison: None,
            averages: averages.map(shown).collect(),
            experiment,
        });
    }
    let pager = Pager::new(&visit.address, found.position.page, found.position.has_more);
    Page::new(
        "Experiments",
        &List {
            lines,
            notice,
            pager,
        },
    )
}
