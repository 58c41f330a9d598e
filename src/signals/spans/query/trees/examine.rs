//! Fetches candidates in bounded batches, and gives each one's results.

use std::collections::HashMap;
use std::sync::Arc;

use super::evaluate::{Set, results};
use super::relations::union;
use super::trace::{Beside, Call, Row, Trace, keep_visible};
use crate::clickhouse::{Lane, Sql, sql};
use crate::signals::spans::ids::TraceId;
use crate::signals::spans::query::error::{ReadError, Result};
use crate::signals::spans::query::lookup::{MAX_ROWS_PER_FETCH, batches, first_try};
use crate::signals::spans::query::matches::{
    MAX_SETS, MAX_SPANS_PER_SET, MatchedSpan, Matches, SpanSet, rank,
};
use crate::signals::spans::query::plan::{Program, measure_of, scorer_of};
use crate::signals::spans::query::predicate::Predicate;
use crate::signals::spans::query::source::{self, Extent, Places};
use crate::signals::spans::reader::SpanReader;
use crate::signals::spans::restore::Columns;
use crate::support::work::blocking;
use crate::traceql::Value;

/// Of one request.
const MAX_EXAMINED_SPANS: usize = 3_000_000;

impl Columns for Row {}

pub struct Outcome {
    pub matches: Matches,
    /// The start of the earliest result.
    pub earliest: u64,
    /// Of every result, for [`Predicate::Keys`], unless the program is about single spans.
    pub keys: Vec<u64>,
}

/// Of the traces that have a result.
pub type Outcomes = HashMap<TraceId, Outcome>;

pub struct Examiner<'a> {
    reader: &'a SpanReader,
    program: Arc<Program>,
    spans_per_set: usize,
    examined: usize,
}

impl<'a> Examiner<'a> {
    pub fn new(reader: &'a SpanReader, program: Program, spans_per_set: usize) -> Self {
        Self {
            reader,
            program: Arc::new(program),
            spans_per_set: spans_per_set.max(1),
            examined: 0,
        }
    }

    pub async fn examine(&mut self, trace_ids: &[TraceId]) -> Result<Outcomes> {
        let (reader, all) = (self.reader, &Predicate::TRUE);
        let places = reader.locate(trace_ids, Lane::Search).await?;
        let most = MAX_ROWS_PER_FETCH as usize;
        if let Some(rows) = self.fetch(&places, first_try(&places).min(most)).await? {
            return self.run(rows, &places).await;
        }
        let sizes = reader.sizes(&places, all).await?;
        let (small, large) =
            sizes.split_at(sizes.partition_point(|it| it.copies <= MAX_ROWS_PER_FETCH));
        let mut found = Outcomes::new();
        for extent in large.iter().filter_map(|size| places.extent(size.trace_id)) {
            found.extend(self.examine_large(&extent, &places).await?);
        }
        for batch in batches(small) {
            let places = places.only(&batch);
            // With room for spans that came meanwhile.
            let rows = self.fetch(&places, 2 * most).await?;
            found.extend(
                self.run(rows.ok_or(ReadError::TooManySpans)?, &places)
                    .await?,
            );
        }
        Ok(found)
    }

    /// Only its longest results are fetched, which does for a program about single spans.
    async fn examine_large(&mut self, extent: &Extent, places: &Places) -> Result<Outcomes> {
        if !self.program.is_about_single_spans() {
            return Err(ReadError::TooLargeToExamine(extent.trace_id));
        }
        let spans = extent.latest_in_buckets(&source::condition(&self.program.tests[0]));
        let longest = sql!(
            "SELECT {columns} FROM {spans} ORDER BY duration_ns DESC, span_id LIMIT {most}",
            columns = self.columns(),
            spans,
            most = MAX_SPANS_PER_SET,
        );
        let count = self
            .reader
            .fetch::<u64>(sql!("SELECT count() FROM {spans}", spans));
        let (rows, count) = tokio::try_join!(self.reader.fetch(longest), count)?;
        let mut found = self.run(rows, places).await?;
        for Outcome { matches, .. } in found.values_mut() {
            matches.count = count.iter().sum();
            matches.sets[0].count = matches.count;
        }
        Ok(found)
    }

    fn columns(&self) -> Sql {
        let test = |test| {
            sql!(
                "toUInt8(ifNull({it}, 0))",
                it = Sql::all([source::truth(test)])
            )
        };
        let fields = self.program.fields.iter();
        let fields = fields.map(|(_, stored)| stored.as_ref().map_or(sql!("''"), source::coded));
        sql!(
            "trace_id, span_id, parent_span_id, start_time, duration_ns, service, name, version,
             {key} AS span_key, CAST({tests}, 'Array(UInt8)') AS passed, CAST({fields}, 'Array(String)') AS coded",
            key = Sql::trusted(source::SPAN_KEY),
            tests = Vec::from_iter(self.program.tests.iter().map(test)),
            fields = Vec::from_iter(fields),
        )
    }

    async fn fetch(&self, places: &Places, most: usize) -> Result<Option<Vec<Row>>> {
        let (columns, all) = (self.columns(), &Predicate::TRUE);
        self.reader
            .select_up_to(&columns, most, places, all, Lane::Search)
            .await
    }

    async fn run(&mut self, mut rows: Vec<Row>, places: &Places) -> Result<Outcomes> {
        self.examined += rows.len();
        if self.examined > MAX_EXAMINED_SPANS && self.program.query.is_some() {
            return Err(ReadError::TooMuchWork(
                MAX_EXAMINED_SPANS,
                "spans to examine",
            ));
        }
        let beside = self.beside(places).await?;
        let (program, spans_per_set) = (self.program.clone(), self.spans_per_set);
        let work = move || {
            keep_visible(&mut rows, &program);
            let mut found = Outcomes::new();
            for rows in rows.chunk_by(|a, b| a.trace_id == b.trace_id) {
                let trace = Trace::new(rows[0].trace_id, rows, &program, &beside);
                let outcome = outcome(&trace, &program, spans_per_set);
                found.extend(outcome.map(|it| (rows[0].trace_id, it)));
            }
            Ok(found)
        };
        Ok(blocking(work).await?)
    }

    async fn beside(&self, places: &Places) -> Result<Beside> {
        let (mut beside, ids) = (Beside::default(), places.trace_ids());
        let fields = Vec::from_iter(self.program.fields.iter().map(|(field, _)| field));
        if ids.is_empty() {
            return Ok(beside);
        }
        if fields.iter().any(|field| measure_of(field).is_some()) {
            let range = places.range().horizon().within(self.program.horizon);
            let query = sql!(
                "SELECT trace_id, span_id, toUInt64(input_tokens) AS input, toUInt64(output_tokens) AS output, cost
                 FROM {calls} AND trace_id IN {ids}",
                calls = source::model_calls(range, &self.reader.prices),
                ids,
            );
            for call in self.reader.fetch::<Call>(query).await? {
                let of_trace = beside.calls.entry(call.trace_id).or_default();
                of_trace.entry(call.span_id.clone()).or_default().push(call);
            }
        }
        for (number, field) in fields.into_iter().enumerate() {
            if let Some(scorer) = scorer_of(field) {
                let means = self
                    .reader
                    .scores()?
                    .means(scorer, Some(&ids), ids.len())
                    .await?;
                let means = means.into_iter().flatten();
                beside
                    .scores
                    .extend(means.map(|(id, mean)| ((number, id), mean)));
            }
        }
        Ok(beside)
    }
}

fn outcome(trace: &Trace, program: &Program, spans_per_set: usize) -> Option<Outcome> {
    let mut sets = results(trace, program);
    let row = |at: usize| trace.spans[at].row;
    let all = union(sets.iter().map(|set| set.spans.clone()));
    let earliest = all.iter().map(|at| row(*at).start_nanos()).min()?;
    let rank_of = |at: &usize| rank(row(*at).duration_ns, row(*at).span_id);
    sets.iter_mut()
        .for_each(|set| set.spans.sort_by_key(rank_of));
    sets.sort_by_key(|set| rank_of(&set.spans[0]));
    let matched = |at: &usize| {
        let fields = program
            .shown
            .iter()
            .map(|field| (field.clone(), trace.value(field, *at)));
        MatchedSpan {
            span_id: row(*at).span_id,
            service: row(*at).service.clone(),
            name: row(*at).name.clone(),
            start_nanos: row(*at).start_nanos(),
            duration_nanos: row(*at).duration_ns,
            fields: fields.filter(|(_, value)| *value != Value::Nil).collect(),
        }
    };
    let cut = |Set { spans, attributes }| SpanSet {
        count: spans.len() as u64,
        spans: spans.iter().take(spans_per_set).map(matched).collect(),
        attributes,
    };
    Some(Outcome {
        matches: Matches {
            count: all.len() as u64,
            sets: sets.into_iter().take(MAX_SETS).map(cut).collect(),
        },
        earliest,
        keys: all.iter().map(|at| row(*at).span_key).collect(),
    })
}
