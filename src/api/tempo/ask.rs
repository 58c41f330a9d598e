//! The parameters that Tempo's routes share.

use serde::Deserialize;
use utoipa::IntoParams;

use crate::api::params::{self, read};
use crate::api::problem::Problem;
use crate::signals::spans::query::{Filter, TimeRange};
use crate::support::clock::NANOS_PER_SECOND;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Ask {
    /// TraceQL.
    q: Option<String>,
    /// Unix time in any unit, or RFC 3339.
    start: Option<String>,
    end: Option<String>,
}

impl Ask {
    pub fn query(&self) -> Option<&str> {
        self.q.as_deref().filter(|text| !text.trim().is_empty())
    }

    /// A bound of zero is none.
    pub fn range(&self) -> Result<TimeRange, Problem> {
        let bound =
            |name, text| Ok::<_, Problem>(read(name, text, params::time)?.filter(|it| *it > 0));
        let (from, to) = (bound("start", &self.start)?, bound("end", &self.end)?);
        if from.zip(to).is_some_and(|(from, to)| from > to) {
            return Err(Problem::invalid("start", "is later than end"));
        }
        Ok(TimeRange { from, to })
    }

    /// With the whole of its last second, since clients round the present down to one.
    pub fn inclusive_range(&self) -> Result<TimeRange, Problem> {
        let TimeRange { from, to } = self.range()?;
        let to = to.map(|to| (to - to % NANOS_PER_SECOND).saturating_add(NANOS_PER_SECOND));
        Ok(TimeRange { from, to })
    }

    pub fn filter(&self, range: TimeRange) -> Result<Filter, Problem> {
        let all = Filter::during(range);
        match self.query() {
            Some(text) => all
                .and_query(text)
                .map_err(|error| Problem::bad_query("q", &error)),
            None => Ok(all),
        }
    }
}
