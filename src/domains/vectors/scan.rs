//! Reading vectors from ClickHouse a row at a time, to load a scope or to search one.

use std::sync::Arc;

use parking_lot::Mutex;

use super::loaded::{Loaded, weight};
use super::records::{Scope, Vector, VectorIndex};
use super::search::{Best, Search};
use super::values::{Embedding, Owner};
use crate::clickhouse::{Lane, Query, Sql, sql};
use crate::state::{Raw, Result, Select, Store};

/// Each term is a pass over the column. Longer lists are checked only here.
const MAX_TERMS_IN_SQL: usize = 200;

#[derive(clickhouse::Row, serde::Deserialize)]
struct Scanned {
    resource_id: String,
    thread_id: String,
    id: String,
    numbers: Vec<f32>,
    metadata: String,
    metadata_terms: String,
    score: f64,
}

#[derive(clickhouse::Row, serde::Deserialize, Default)]
pub struct Size {
    pub count: u64,
    /// About what they take once loaded.
    pub bytes: u64,
}

pub struct Scan {
    pub store: Store,
    pub index: Arc<VectorIndex>,
    pub scope: Scope,
}

impl Scan {
    pub async fn size(&self) -> Result<Size> {
        let blank = Vector {
            index_name: self.index.name.clone(),
            embedding: Embedding(vec![0.0; self.index.dimension as usize]),
            ..Vector::default()
        };
        let columns = sql!(
            "count() AS count, toUInt64(sum({each} + 2 * length(id) + length(resource_id)
                + length(thread_id) + length(metadata) + length(metadata_terms))) AS bytes",
            each = weight(&blank)
        );
        let select = self.scope.select(&self.index);
        let Some(query) = self.query(&select, columns, Sql::default()).await? else {
            return Ok(Size::default());
        };
        Ok(self
            .store
            .clickhouse
            .fetch(query)
            .await?
            .pop()
            .unwrap_or_default())
    }

    pub async fn load(&self, count: u64) -> Result<Loaded> {
        let loaded = Mutex::new(Loaded::with_capacity(self.index.clone(), count as usize));
        if count > 0 {
            let (select, put) = (self.scope.select(&self.index), |_, it| {
                loaded.lock().put(Arc::new(it))
            });
            self.each(&select, columns(true, None), Sql::default(), put)
                .await?;
        }
        Ok(loaded.into_inner())
    }

    /// ClickHouse scores the vectors that may match, and the filter is applied here.
    pub async fn search(&self, search: &Search, best: &mut Best<'_>) -> Result<()> {
        let mut select = self.scope.select(&self.index);
        let filter = search.filter.as_ref().filter(|it| !it.is_empty());
        for terms in filter.iter().flat_map(|it| &it.needed_terms) {
            if terms.len() <= MAX_TERMS_IN_SQL {
                let terms = Vec::from_iter(terms.iter().cloned());
                select = select.any_term(Vector::METADATA_TERMS, &terms);
            }
        }
        let rest = match filter {
            Some(_) => Sql::default(),
            None => sql!(
                "ORDER BY score DESC, id LIMIT {count}",
                count = search.top_k
            ),
        };
        let score = search
            .embedding
            .as_ref()
            .map(|it| self.index.metric.sql(it));
        let best = Mutex::new(best);
        let offer = |score, vector| {
            let mut best = best.lock();
            if best.may_take(score) && search.allows(&vector) {
                best.offer(score, Arc::new(vector));
            }
        };
        self.each(
            &select,
            columns(search.include_embedding, score),
            rest,
            offer,
        )
        .await
    }

    async fn each(
        &self,
        select: &Select<Vector>,
        columns: Sql,
        rest: Sql,
        each: impl Fn(f64, Vector),
    ) -> Result<()> {
        let Some(query) = self.query(select, columns, rest).await? else {
            return Ok(());
        };
        let each = |mut row: Scanned| {
            row.numbers.shrink_to_fit();
            let vector = Vector {
                index_name: self.index.name.clone(),
                resource_id: Owner(row.resource_id),
                thread_id: Owner(row.thread_id),
                id: row.id.as_str().into(),
                embedding: Embedding(row.numbers),
                metadata: Raw(row.metadata.into()),
                metadata_terms: row.metadata_terms,
                ..Vector::default()
            };
            each(row.score, vector);
        };
        Ok(self.store.clickhouse.fetch_each(query, each).await?)
    }

    async fn query(
        &self,
        select: &Select<Vector>,
        columns: Sql,
        rest: Sql,
    ) -> Result<Option<Query>> {
        let Some(query) = self.store.query_over(select, columns, rest).await? else {
            return Ok(None);
        };
        // A block of the usual 65,000 rows would take hundreds of megabytes.
        let query = query.with_setting("max_block_size", "1024");
        Ok(Some(match self.scope {
            Scope::Whole => query.in_lane(Lane::StateList),
            _ => query.for_few_granules(),
        }))
    }
}

/// Those of [`Scanned`].
fn columns(with_embedding: bool, score: Option<Sql>) -> Sql {
    let numbers = match with_embedding {
        true => sql!("embedding"),
        false => sql!("emptyArrayFloat32()"),
    };
    sql!(
        "resource_id, thread_id, id, {numbers} AS numbers, metadata, metadata_terms,
            toFloat64({score}) AS score",
        numbers,
        score = score.unwrap_or_else(|| sql!("0"))
    )
}
