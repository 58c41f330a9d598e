//! The domain, and its reads and writes of single scores and evals.

use std::sync::Arc;

use super::records::{Eval, Score};
use crate::domains::erasable::Erasable;
use crate::domains::prune::{Deleted, Pruning};
use crate::domains::{Domain, Opening, Tenancy};
use crate::state::{
    Draft, Equals, Field, Id, Level, Object, OwnedTable, Page, Paging, Patch, Record, Request,
    Result, Select, Store, Time, params,
};

params! {
    pub struct ScoreFilter {
        equals: Equals<Score>,
        from: Option<Time>,
        to: Option<Time>,
    }
}

params! {
    pub struct EvalFilter {
        equals: Equals<Eval>,
        from: Option<Time>,
        to: Option<Time>,
    }
}

impl ScoreFilter {
    pub(super) fn select(&self) -> Select<Score> {
        let select = Select::all().matching(&self.equals);
        select.between(Score::CREATED_AT, self.from, self.to)
    }
}

pub struct Scores {
    pub(super) store: Store,
}

impl Domain for Scores {
    const NAME: &str = "scores";
    const TABLES: &[OwnedTable] = &[OwnedTable::of::<Score>(), OwnedTable::of::<Eval>()];
    const ERASABLE: &[Erasable] = super::erasable::ALL;

    fn open(store: Store, _: &mut Opening) -> Self {
        Self { store }
    }
}

impl Scores {
    pub async fn score(&self, id: Id, tenancy: Tenancy) -> Result<Arc<Score>> {
        let score = self.store.get::<Score>(&[&id]).await?;
        let score = score.filter(|it| tenancy.admits(&it.organization_id, &it.project_id));
        score.ok_or(Score::NOT_FOUND)
    }

    pub async fn list(
        &self,
        filter: ScoreFilter,
        paging: Paging<Score>,
    ) -> Result<Page<Arc<Score>>> {
        self.store.list(filter.select(), &paging).await
    }

    pub async fn save(&self, request: Request, id: Id, fields: Patch<Score>) -> Result<Arc<Score>> {
        let score = Draft::<Score>::new()
            .with(Score::ID, id.clone())
            .apply(fields)?
            .or_now([Score::CREATED_AT, Score::UPDATED_AT])
            .finish()?;
        self.replace(&request, &id, score, Score::CREATED_AT).await
    }

    pub async fn delete(&self, request: Request, id: Id) -> Result<()> {
        self.store.delete::<Score>(&request, &id).await
    }

    pub async fn prune(&self, request: Request, old: Pruning) -> Result<Deleted> {
        let locks = [(Level::Record, Score::ID)];
        let batch = old.lock(&self.store, &request, Score::CREATED_AT, &locks);
        batch.await?.delete().await
    }

    pub async fn eval(&self, id: Id) -> Result<Arc<Eval>> {
        self.store.find(&id).await
    }

    pub async fn list_evals(
        &self,
        filter: EvalFilter,
        paging: Paging<Eval>,
    ) -> Result<Page<Arc<Eval>>> {
        let select = Select::all().matching(&filter.equals);
        let select = select.between(Eval::CREATED_AT, filter.from, filter.to);
        self.store.list(select, &paging).await
    }

    pub async fn save_eval(
        &self,
        request: Request,
        id: Id,
        fields: Patch<Eval>,
    ) -> Result<Arc<Eval>> {
        let eval = Draft::<Eval>::new()
            .with(Eval::ID, id.clone())
            // Mastra documents this table by its column names.
            .apply(fields.with_column_names())?
            .or(Eval::TEST_INFO, Object::default().into())
            .or_now([Eval::CREATED_AT])
            .finish()?;
        self.replace(&request, &id, eval, Eval::CREATED_AT).await
    }

    pub async fn delete_eval(&self, request: Request, id: Id) -> Result<()> {
        self.store.delete::<Eval>(&request, &id).await
    }

    async fn replace<R: Record>(
        &self,
        request: &Request,
        id: &str,
        mut record: R,
        created_at: Field<R, Time>,
    ) -> Result<Arc<R>> {
        let mut transaction = self.store.begin(request).await?;
        let old = transaction.lock_record(id).await?;
        record.take_place_of(old.as_deref(), created_at);
        transaction.commit_record(record).await
    }
}
