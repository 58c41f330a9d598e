//! A request for a page, and what it may read.

use std::fmt::Display;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::address::Address;
use super::attributes;
use super::site::Site;
use crate::api::problem::{Problem, Query};
use crate::api::{params, unescape_id};
use crate::config::routing::OBSERVABILITY;
use crate::domains::Domain;
use crate::signals::logs::LogReader;
use crate::signals::spans::SpanReader;
use crate::signals::spans::query::Paging;
use crate::state::{Arguments, Error, Param};

/// A request for a page, by someone who may read.
pub struct Visit {
    pub site: Arc<Site>,
    pub address: Address,
    pub may_write: bool,
    /// The path's parameters.
    pub ids: Vec<String>,
}

impl Visit {
    /// The path's parameter at `index`.
    pub fn id(&self, index: usize) -> &str {
        self.ids.get(index).map_or("", |id| unescape_id(id))
    }

    /// Parameters as the API reads them.
    pub fn query<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        Query::parse(&attributes::tidied(&self.address).query()).map(|query| query.0)
    }

    /// Reads an optional parameter, and names it if that fails.
    pub fn read<T, Why: Display>(
        &self,
        name: &str,
        parse: impl FnOnce(&str) -> Result<T, Why>,
    ) -> Result<Option<T>, Problem> {
        params::read(name, &Some(self.address.get(name).into()), parse)
    }

    /// The entry of `known` that a parameter names, by default the first.
    pub fn choice<T: Copy>(
        &self,
        name: &str,
        known: &[(&'static str, T)],
    ) -> Result<(&'static str, T), Problem> {
        let names = Vec::from_iter(known.iter().map(|(name, _)| *name));
        let place = self.read(name, |text| params::one_of(&names, text))?;
        Ok(known[usize::from(place.unwrap_or(0))])
    }

    /// From 0.
    pub fn page_number(&self) -> Result<u64, Problem> {
        Ok(<Option<u64>>::read(&self.arguments(&["page"])?, "page")?.unwrap_or(0))
    }

    /// The page of the address, for a query of signals.
    pub fn paging(&self, per_page: u32) -> Result<Paging, Problem> {
        Ok(Paging {
            page: u32::try_from(self.page_number()?).unwrap_or(u32::MAX),
            ..Paging::first(per_page)
        })
    }

    /// Those parameters of the address that are `taken`.
    pub fn arguments(&self, taken: &[&str]) -> Result<Arguments, Error> {
        let mut arguments = Arguments::default();
        for (name, value) in self.address.pairs() {
            if taken.contains(&name) {
                arguments.add(name, value)?;
            }
        }
        Ok(arguments)
    }

    pub fn spans(&self) -> Result<&SpanReader, Error> {
        let spans = self.site.has_spans.then_some(&self.site.app.reader);
        spans.ok_or(Error::DomainOff(OBSERVABILITY))
    }

    pub fn logs(&self) -> &LogReader {
        &self.site.app.logs
    }

    pub fn domain<D: Domain>(&self) -> Result<&D, Error> {
        self.site.app.domains.get()
    }
}
