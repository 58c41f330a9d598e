//! The charts of a search, and the names that its form suggests. The list does not wait for them.

use askama::Template;

use super::filters;
use crate::api::problem::Problem;
use crate::signals::spans::query::{Column, Filter, Paging};
use crate::ui::chart::Chart;
use crate::ui::period::Period;
use crate::ui::visit::Visit;
use crate::ui::{health, page};

const SUGGESTIONS: Paging = Paging::busiest(500);

#[derive(Template)]
#[template(path = "overview.html")]
struct Overview {
    charts: [Chart; 3],
    period: Period,
    services: Vec<String>,
    names: Vec<String>,
}

pub async fn overview(visit: Visit) -> Result<String, Problem> {
    let (spans, (filter, period)) = (visit.spans()?, filters::closed(&visit).await?);
    let search = filters::search_of(&visit);
    let names = async {
        if !visit.address.has("service") {
            return Ok(Vec::new());
        }
        let of_service = Column::Service.equals(visit.address.get("service"));
        let of_service = Filter::during(filter.range).and(of_service);
        let found = spans.operations(&of_service, SUGGESTIONS).await?;
        Ok(Vec::from_iter(
            found.items.into_iter().map(|found| found.name),
        ))
    };
    let (charts, mut services, mut names) = tokio::try_join!(
        health::charts(spans, &filter, period, &search),
        async { Ok(spans.services(filter.range, SUGGESTIONS).await?.items) },
        names,
    )?;
    services.sort();
    names.sort();
    names.dedup();
    page::render(&Overview {
        charts,
        period,
        services,
        names,
    })
}
