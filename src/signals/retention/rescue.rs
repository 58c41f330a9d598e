//! Judging the traces of a day or a shelf that is due, a slice of their ids at a time.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use super::copy::Move;
use super::tables::{Traced, day_of_receipt};
use crate::clickhouse::{ClickHouse, Sql, sql};
use crate::config::keep::Keep;
use crate::ingest::retention::{self, FIRST_SHELF};
use crate::signals::spans::query::ReadError;
use crate::signals::spans::{SpanReader, note_traces};

/// In rows of the index. A slice that proves too much is tried again at an eighth of its size.
const LARGEST_SLICE: u64 = 50_000;
/// Above every trace id.
const END: &str = "g";

pub struct Rescue<'a> {
    pub clickhouse: &'a ClickHouse,
    pub reader: &'a SpanReader,
    pub traced: Traced,
    /// The `received_day` that is due.
    pub day: u16,
    pub today: u16,
}

struct Rule<'a> {
    /// `None` for every trace.
    query: Option<&'a str>,
    /// For each day of receipt that it still keeps, that day and its shelf.
    shelves: Vec<(u16, u16)>,
}

impl Rescue<'_> {
    /// Once this has succeeded, the day may be dropped.
    pub async fn run(&self, keep: &[Keep], retention_days: u32) -> Result<()> {
        let rules = self.rules(keep, retention_days).await?;
        if !rules.is_empty() {
            let before = self.inserts().await?;
            for shelf in self.copy_matching(&rules).await? {
                self.note_changes(shelf).await?;
            }
            ensure!(
                self.inserts().await? <= before,
                "more rows of an expired day arrived while it was judged"
            );
        }
        // A summary goes with the first day of its spans, which a shelf may not outlast.
        if self.day >= FIRST_SHELF {
            self.note_changes(self.day).await?;
        }
        Ok(())
    }

    /// Those that can still keep some row, the longest first.
    async fn rules<'a>(&self, keep: &'a [Keep], retention_days: u32) -> Result<Vec<Rule<'a>>> {
        let mut all = Vec::from_iter(keep.iter().map(|it| (it.days, Some(it.query.as_str()))));
        all.retain(|(days, _)| *days > retention_days);
        // It may have been raised since the rows were put on their shelf.
        all.push((retention_days, None));
        all.sort_by_key(|(days, _)| Reverse(*days));
        let (received, mut rules) = (self.days_of_receipt().await?, Vec::new());
        for (days, query) in all {
            let mut shelves = Vec::new();
            for &day in &received {
                let last_day = u64::from(day) + u64::from(days);
                if last_day >= self.today.into() {
                    shelves.push((day, retention::shelf(last_day)));
                }
            }
            if !shelves.is_empty() {
                rules.push(Rule { query, shelves });
            }
        }
        Ok(rules)
    }

    async fn days_of_receipt(&self) -> Result<BTreeSet<u16>> {
        if self.day < FIRST_SHELF {
            return Ok([self.day].into());
        }
        let mut days = BTreeSet::new();
        for (table, column) in self.traced.items() {
            let query = sql!(
                "SELECT DISTINCT {received} FROM {rows}",
                received = day_of_receipt(column),
                rows = self.rows_of(table),
            );
            let query = self.clickhouse.select_for_insert(query);
            days.extend(self.clickhouse.fetch::<u16>(query).await?);
        }
        Ok(days)
    }

    /// Returns the shelves that got rows.
    async fn copy_matching(&self, rules: &[Rule<'_>]) -> Result<BTreeSet<u16>> {
        let (mut after, mut size, mut shelves) = (String::new(), LARGEST_SLICE, BTreeSet::new());
        while after != END {
            let last = self.end_of_slice(&after, size).await?;
            let slice = sql!("trace_id > {after} AND trace_id <= {last}", after, last);
            match self.copy_slice(rules, &slice).await {
                Ok(filled) => {
                    shelves.extend(filled);
                    (after, size) = (last, LARGEST_SLICE.min(2 * size));
                }
                Err(error) if error.asks_too_much() && size >= 8 => size /= 8,
                Err(error) => return Err(error.into()),
            }
        }
        Ok(shelves)
    }

    async fn end_of_slice(&self, after: &str, size: u64) -> Result<String> {
        let query = sql!(
            "SELECT trace_id FROM {rows} AND trace_id > {after} ORDER BY trace_id LIMIT 1 OFFSET {skipped}",
            rows = self.rows_of(self.traced.index()),
            after,
            skipped = size - 1,
        );
        let query = self.clickhouse.select_for_insert(query);
        let last = self.clickhouse.fetch::<String>(query).await?.pop();
        Ok(last.unwrap_or_else(|| END.to_owned()))
    }

    async fn copy_slice(&self, rules: &[Rule<'_>], slice: &Sql) -> Result<Vec<u16>, ReadError> {
        let lists = self.traced.lists_of_traces().iter().map(|table| {
            let rows = self.rows_of(table);
            sql!("SELECT trace_id FROM {rows} AND {slice}", rows, slice)
        });
        let listed = Sql::join(" UNION ALL ", lists);
        // On shards, ClickHouse fails to add GLOBAL itself to a subquery of two tables.
        let among = sql!("{slice} AND trace_id GLOBAL IN ({listed})", slice, listed);
        // All are judged first, so that a rule that always fails does not cause copies in each round.
        let (mut taken, mut verdicts) = (BTreeSet::new(), Vec::new());
        for rule in rules {
            let mut traces = match rule.query {
                Some(query) => self.reader.traces_matching(query, &among).await?,
                None => {
                    let rows = sql!("({listed}) WHERE 1", listed);
                    self.reader.traces_in(&rows).await?
                }
            };
            traces.retain(|id| taken.insert(*id));
            if !traces.is_empty() {
                verdicts.push((rule, traces));
            }
        }
        let mut filled = Vec::new();
        for (rule, traces) in &verdicts {
            for &(received, to) in &rule.shelves {
                let step = Move {
                    clickhouse: self.clickhouse,
                    traced: self.traced,
                    traces,
                    received,
                    from: self.day,
                    to,
                };
                step.copy().await?;
                filled.push(to);
            }
        }
        Ok(filled)
    }

    fn rows_of(&self, table: &str) -> Sql {
        sql!(
            "{table} WHERE received_day = toDate({day})",
            table = Sql::trusted(table),
            day = self.day
        )
    }

    async fn inserts(&self) -> Result<i64> {
        let tables = Vec::from_iter(self.traced.items().iter().map(|it| it.0));
        Ok(retention::inserts_into(self.clickhouse, &tables, self.day).await?)
    }

    /// Has the shelf's buckets summarised anew. The notes also last as long as the shelf does.
    async fn note_changes(&self, shelf: u16) -> Result<()> {
        if self.traced == Traced::Spans {
            let traces = sql!("received_day = toDate({shelf})", shelf);
            note_traces(self.clickhouse, &traces).await?;
        }
        Ok(())
    }
}
