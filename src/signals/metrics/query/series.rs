//! One metric over time. ClickHouse finds a page of groups, whose points are then read a few series
//! at a time and added up here.

use clickhouse::Row;
use serde::Deserialize;

use super::reader::{Filter, MetricReader, ReadError, Result, attribute};
use super::reading::{COLUMNS, Reading};
use super::steps::{Figures, Nature, Steps, Window};
use crate::clickhouse::{Sql, sql};
use crate::signals::spans::query::{Page, Paging, TimeRange};
use crate::support::clock::NANOS_PER_SECOND;
use crate::support::work::blocking;

const MAX_STEPS: u64 = 1500;
/// The first of these seconds that gives at most `USUAL_STEPS`, or else whole days.
const STEP_CHOICES: [u64; 6] = [60, 300, 900, 3600, 6 * 3600, DAY];
const USUAL_STEPS: u64 = 300;
const DAY: u64 = 86_400;
/// How far before the range a cumulative series' previous point is looked for.
const LOOK_BACK_NANOS: u64 = 3600 * NANOS_PER_SECOND;
/// Points are weighed in 8-byte numbers: so many for each, and one for each in its lists.
const POINT_WEIGHT: u64 = 24;
const WEIGHT_PER_READ: u64 = 2_000_000;
const MAX_WEIGHT: u64 = 100_000_000;

pub struct Question {
    pub filter: Filter,
    pub grouping: Grouping,
    pub step_seconds: Option<u64>,
    pub paging: Paging,
}

pub struct Grouping {
    pub by_service: bool,
    /// Of the point or its resource. `None` for all those of the point.
    pub keys: Option<Vec<String>>,
}

pub struct Answer {
    pub step_seconds: u64,
    pub groups: Page<(Group, Vec<Figures>)>,
}

#[derive(Row, Deserialize)]
pub struct Group {
    pub kind_name: String,
    pub unit_name: String,
    is_level: u8,
    pub service_name: String,
    pub pairs: Vec<(String, String)>,
    /// Each series, with its weight.
    members: Vec<(u64, u64)>,
}

impl MetricReader {
    pub async fn series(&self, mut question: Question) -> Result<Answer> {
        self.catch_up().await?;
        let extent = self.extent(&question.filter).await?;
        let (first, last) = extent.unwrap_or_default();
        let range = &mut question.filter.range;
        let usual = question.step_seconds.unwrap_or(DAY);
        let usual = usual.saturating_mul(MAX_STEPS - 1).min(DAY) * NANOS_PER_SECOND;
        let from = range.from.unwrap_or(last.saturating_sub(usual));
        let step_seconds = step(question.step_seconds, last - first.max(from).min(last))?;
        let window = Window {
            read_from: from.saturating_sub(LOOK_BACK_NANOS),
            from,
            step: step_seconds * NANOS_PER_SECOND,
        };
        // Points that arrive from now on could fall outside the steps that were counted.
        *range = TimeRange {
            from: Some(window.read_from),
            to: Some(extent.map_or(0, |_| last + 1)),
        };
        let Page { items, has_more } = self.groups(&question, from).await?;
        let figures = self.figures(&question.filter, &items, window).await?;
        let items = items.into_iter().zip(figures).collect();
        Ok(Answer {
            step_seconds,
            groups: Page { items, has_more },
        })
    }

    /// The times of the first and the last point.
    async fn extent(&self, filter: &Filter) -> Result<Option<(u64, u64)>> {
        let extent = sql!(
            "SELECT toUInt64(toUnixTimestamp64Nano(min(time))), toUInt64(toUnixTimestamp64Nano(max(time)))
             FROM metric_rows WHERE {filter} HAVING count() > 0",
            filter = filter.sql()
        );
        if let Some(extent) = self.fetch(extent).await?.pop() {
            return Ok(Some(extent));
        }
        let name = filter.name.as_deref().unwrap_or_default();
        let any = sql!(
            "SELECT 1 FROM metric_rows WHERE name = {name} LIMIT 1",
            name
        );
        let is_known = !self.fetch::<u8>(any).await?.is_empty();
        is_known.then_some(None).ok_or(ReadError::UnknownName)
    }

    /// Of the series that have a point since `from`.
    async fn groups(&self, question: &Question, from: u64) -> Result<Page<Group>> {
        let keys = sql!("service_name, pairs, kind_name, unit_name, is_level");
        let query = sql!(
            "SELECT kind_name, unit_name, is_level, {service} AS service_name, {pairs} AS pairs,
                 arraySort(groupArray((series, weight))) AS members
             FROM (
                 SELECT series, toString(any(kind)) AS kind_name, any(unit) AS unit_name,
                     toUInt8(any(kind = 'sum' AND NOT is_monotonic AND temporality != 1)) AS is_level,
                     any(service) AS its_service, any(labels) AS its_labels, {resource} AS its_resource,
                     sum({point} + length(bounds) + length(bucket_counts) + length(negative_counts)) AS weight
                 FROM metric_rows WHERE {filter}
                 GROUP BY series HAVING toUnixTimestamp64Nano(max(time)) >= {from})
             GROUP BY {keys} {page}",
            service = Sql::trusted(if question.grouping.by_service { "its_service" } else { "''" }),
            pairs = question.grouping.pairs(),
            resource = Sql::trusted(if question.grouping.keys.is_some() { "any(resource)" } else { "''" }),
            point = POINT_WEIGHT,
            filter = question.filter.sql(),
            from,
            keys,
            page = question.paging.sql(&keys),
        );
        Ok(question.paging.cut(self.fetch(query).await?))
    }

    async fn figures(
        &self,
        filter: &Filter,
        groups: &[Group],
        window: Window,
    ) -> Result<Vec<Vec<Figures>>> {
        let members = groups.iter().flat_map(|group| &group.members);
        if members.map(|(_, weight)| weight).sum::<u64>() > MAX_WEIGHT {
            return Err(ReadError::TooManyPoints);
        }
        let (mut done, mut open) = (Vec::new(), None);
        for members in reads(groups) {
            let points = self.readings(filter, &members).await?;
            let add = move || {
                for member in members {
                    let steps = open.get_or_insert_with(|| Steps::new(member.nature, window));
                    let start = points.partition_point(|it| it.series < member.series);
                    let end = points.partition_point(|it| it.series <= member.series);
                    steps.add_series(&points[start..end]);
                    done.extend(open.take_if(|_| member.ends_group).map(Steps::finish));
                }
                Ok((done, open))
            };
            (done, open) = blocking(add).await?;
        }
        Ok(done)
    }

    async fn readings(&self, filter: &Filter, members: &[Member]) -> Result<Vec<Reading>> {
        let filter = Filter {
            service: None,
            attributes: Vec::new(),
            ..filter.clone()
        };
        // The first flag marks a point that has no value.
        self.fetch(sql!(
            "SELECT {columns} FROM metric_rows FINAL
             WHERE {filter} AND series IN {wanted} AND NOT bitTest(flags, 0)
             ORDER BY series, time, start_nanos, twin, observations, int_value, double_value",
            columns = Sql::trusted(COLUMNS),
            filter = filter.sql(),
            wanted = Sql::number_set(members.iter().map(|member| member.series)),
        ))
        .await
    }
}

struct Member {
    series: u64,
    nature: Nature,
    ends_group: bool,
}

/// The groups' series in their order, cut into as many as are read at once.
fn reads(groups: &[Group]) -> Vec<Vec<Member>> {
    let (mut reads, mut read, mut read_weight) = (Vec::new(), Vec::new(), 0);
    for group in groups {
        for (at, &(series, weight)) in group.members.iter().enumerate() {
            if !read.is_empty() && read_weight + weight > WEIGHT_PER_READ {
                reads.push(std::mem::take(&mut read));
                read_weight = 0;
            }
            read_weight += weight;
            read.push(Member {
                series,
                nature: group.nature(),
                ends_group: at + 1 == group.members.len(),
            });
        }
    }
    reads.extend(Some(read).filter(|read| !read.is_empty()));
    reads
}

/// In seconds, for points that span `nanos`.
fn step(asked: Option<u64>, nanos: u64) -> Result<u64> {
    let seconds = nanos / NANOS_PER_SECOND;
    let mut choices = STEP_CHOICES.into_iter();
    let usual = choices.find(|step| seconds / step <= USUAL_STEPS);
    let step = asked
        .or(usual)
        .unwrap_or(seconds.div_ceil(USUAL_STEPS * DAY) * DAY);
    match seconds / step < MAX_STEPS {
        true => Ok(step),
        false => Err(ReadError::TooManySteps(MAX_STEPS)),
    }
}

impl Grouping {
    /// The attributes that name a group, as a list of keys and texts.
    fn pairs(&self) -> Sql {
        let Some(keys) = &self.keys else {
            return sql!("arraySort(JSONExtractKeysAndValues(its_labels, 'attributes', 'String'))");
        };
        let pairs = keys.iter().map(|key| {
            let (has_own, own) = attribute("its_labels", key);
            let (has_shared, shared) = attribute("its_resource", key);
            sql!(
                "multiIf({has_own}, [({key}, {own})], {has_shared}, [({key}, {shared})], [])",
                has_own,
                own,
                has_shared,
                shared,
                key
            )
        });
        let none = sql!("CAST([], 'Array(Tuple(String, String))')");
        let lists = Sql::join(", ", std::iter::once(none).chain(pairs));
        sql!("arrayConcat({lists})", lists)
    }
}

impl Group {
    fn nature(&self) -> Nature {
        match self.kind_name.as_str() {
            "gauge" => Nature::Gauge,
            "sum" if self.is_level != 0 => Nature::Level,
            "sum" => Nature::Counter,
            "histogram" => Nature::Histogram,
            "exponential_histogram" => Nature::Exponential,
            _ => Nature::Summary,
        }
    }
}
