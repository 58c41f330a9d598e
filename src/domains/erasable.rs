//! How a domain tells an erasure which of its records belong to a user, a thread or a trace.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};

use crate::clickhouse::{Bind, Sql, sql};
use crate::signals::spans::TraceId;
use crate::state::{Record, Request, Result, Select, Store, Table, Transaction};

/// Other writes wait for each transaction.
const RECORDS_PER_TRANSACTION: u64 = 1000;

/// What is erased. This is stored data, as JSON.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Subject {
    /// At most one. Mastra's memory calls a user a resource.
    pub users: Vec<String>,
    pub threads: Vec<String>,
    pub traces: Vec<TraceId>,
}

/// Spares ClickHouse reading `text` where there are no ids.
pub fn is_one_of<T: Bind>(text: impl Bind, ids: &[T]) -> Sql {
    match ids {
        [] => sql!("0"),
        _ => sql!("ifNull({text}, '') IN {ids}", text, ids),
    }
}

/// Whether JSON text has, at any depth, a member of one of these names whose value is one of `ids`.
pub fn mentions<T: Bind>(json: impl Bind, names: &[&str], ids: &[T]) -> Sql {
    if ids.is_empty() {
        return sql!("0");
    }
    sql!(
        "arrayExists(it -> JSONExtractString(it) IN {ids}, extractAll(ifNull({json}, ''), {pattern}))",
        ids,
        json,
        pattern = format!(r#""(?:{})"\s*:\s*("(?:[^"\\]|\\.)*")"#, names.join("|")),
    )
}

impl Subject {
    pub fn is_user(&self, text: impl Bind) -> Sql {
        is_one_of(text, &self.users)
    }

    pub fn is_thread(&self, text: impl Bind) -> Sql {
        is_one_of(text, &self.threads)
    }

    /// Of an id as Mastra spelled it, which the tables of spans have hashed unless it is hex.
    pub fn is_trace(&self, text: impl Bind) -> Sql {
        let text = sql!("ifNull({text}, '')", text);
        let digits = sql!("lower(replaceAll({text}, '-', ''))", text);
        let spellings = [
            sql!(
                "concat(if(length({digits}) = 16, repeat('0', 16), ''), {digits})",
                digits
            ),
            sql!("lower(hex(substring(SHA256({text}), 1, 16)))", text),
        ];
        Sql::any(spellings.map(|id| is_one_of(id, &self.traces)))
    }

    /// Every id, as text.
    pub fn ids(&self) -> Vec<String> {
        let traces = self.traces.iter().map(TraceId::to_string);
        let names = self.users.iter().chain(&self.threads).cloned();
        names.chain(traces).collect()
    }
}

/// A record that an erasure may delete.
pub trait Personal: Record {
    /// The tables of the records that go with it.
    const DEPENDANTS: &[&Table] = &[];

    /// It lacks its heavy fields.
    fn delete_dependants(&self, _: &mut Transaction) {}
}

/// Some records of one table.
#[derive(Clone, Copy)]
pub struct Erasable {
    /// What an erasure counts them as, if at all.
    pub kind: Option<&'static str>,
    table: &'static Table,
    dependants: &'static [&'static Table],
    condition: fn(&Subject) -> Sql,
    count: fn(&Store, Sql) -> BoxFuture<'_, Result<u64>>,
    delete: fn(&Holder, Sql) -> BoxFuture<'_, Result<()>>,
}

impl Erasable {
    pub const fn of<R: Personal>(kind: &'static str, condition: fn(&Subject) -> Sql) -> Self {
        Self {
            kind: Some(kind),
            table: R::TABLE,
            dependants: R::DEPENDANTS,
            condition,
            count: |store, condition| Box::pin(count::<R>(store, condition)),
            delete: |holder, condition| Box::pin(delete::<R>(holder, condition)),
        }
    }

    pub const fn uncounted(mut self) -> Self {
        self.kind = None;
        self
    }
}

/// The erasable records of a domain that is on.
pub struct Holder {
    pub store: Store,
    pub erasable: Vec<Erasable>,
    pub drop_caches: Arc<dyn Fn() + Send + Sync>,
}

impl Holder {
    pub fn tables(&self) -> Vec<&'static Table> {
        let mut tables = Vec::new();
        for erasable in &self.erasable {
            tables.push(erasable.table);
            tables.extend(erasable.dependants);
        }
        tables
    }

    pub async fn count(&self, subject: &Subject) -> Result<Vec<(&'static str, u64)>> {
        let mut counts = Vec::new();
        for erasable in &self.erasable {
            if let Some(kind) = erasable.kind {
                let condition = (erasable.condition)(subject);
                counts.push((kind, (erasable.count)(&self.store, condition).await?));
            }
        }
        Ok(counts)
    }

    pub async fn delete(&self, subject: &Subject) -> Result<()> {
        for erasable in &self.erasable {
            (erasable.delete)(self, (erasable.condition)(subject)).await?;
        }
        Ok(())
    }
}

async fn count<R: Record>(store: &Store, condition: Sql) -> Result<u64> {
    let select = Select::<R>::all().filter(condition);
    let counts = store.aggregate(&select, sql!("count()"), Sql::default());
    Ok(counts.await?.pop().unwrap_or(0))
}

async fn delete<R: Personal>(holder: &Holder, condition: Sql) -> Result<()> {
    let select = Select::<R>::all().filter(condition).light();
    let (store, select) = (&holder.store, select.limit(0, RECORDS_PER_TRANSACTION));
    loop {
        let keys = Vec::from_iter(store.select(&select).await?.iter().map(|it| it.key()));
        if keys.is_empty() {
            return Ok(());
        }
        let is_last = (keys.len() as u64) < RECORDS_PER_TRANSACTION;
        // Alone, so that it need not know by which locks each domain guards its records.
        let mut transaction = store.begin_alone(&Request::default()).await?;
        for record in store.get_many_light::<R>(keys).await?.into_iter().flatten() {
            record.delete_dependants(&mut transaction);
            transaction.delete(&*record);
        }
        let drop_caches = holder.drop_caches.clone();
        transaction.on_commit(move || drop_caches());
        transaction.commit(()).await?;
        if is_last {
            return Ok(());
        }
    }
}
