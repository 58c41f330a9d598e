//! Observational memory: the generations of what an agent has noted about a thread or a resource.
//!
//! The server keeps one current generation for each owner, and replaces it atomically. Mastra
//! decides what goes into a generation, with optimistic concurrency (`If-Match`).

use std::cmp::Reverse;
use std::sync::Arc;

use super::domain::Memory;
use super::records::{Generation, Head, Origin};
use crate::clickhouse::{Sql, sql};
use crate::domains::erasable::Personal;
use crate::domains::fence::Fenced;
use crate::state::{
    Choice, Direction, Draft, Error, Id, Level, Patch, Record, Request, Result, Select, Table,
    Time, Transaction, choice, params,
};

const DEFAULT_LIMIT: u64 = 10;

params! {
    /// Whose memory is meant: a thread's, or without one a resource's.
    pub struct OwnerIds {
        thread_id: Option<Id>,
        resource_id: Option<Id>,
    }
}

params! {
    pub struct GenerationQuery {
        owner: OwnerIds,
        id: Option<Id>,
        /// Of an `<observation-group>` in the observations or their buffered chunks.
        group_id: Option<String>,
        from: Option<Time>,
        to: Option<Time>,
        before_generation: Option<i64>,
        after_generation: Option<i64>,
        direction: Option<Direction>,
        offset: Option<u64>,
        limit: Option<u64>,
    }
}

pub struct GenerationUpdate {
    pub fields: Patch<Generation>,
    /// The generation that supersedes it, in the same transaction.
    pub successor: Option<Patch<Generation>>,
}

choice!(
    enum OwnerField {
        Thread = "threadId",
        Resource = "resourceId",
    }
);

#[derive(PartialEq)]
struct Owner {
    field: OwnerField,
    id: Id,
}

impl Owner {
    fn new(thread: Option<&Id>, resource: Option<&Id>) -> Result<Self> {
        let (field, id) = match (thread, resource) {
            (Some(id), _) if !id.is_empty() => (OwnerField::Thread, id.clone()),
            (_, Some(id)) if !id.is_empty() => (OwnerField::Resource, id.clone()),
            _ => return Err(Error::invalid("resourceId", "or threadId is required")),
        };
        Ok(Self { field, id })
    }

    fn named(ids: &OwnerIds) -> Result<Self> {
        Self::new(ids.thread_id.as_ref(), ids.resource_id.as_ref())
    }

    fn of(generation: &Generation) -> Result<Self> {
        Self::new(generation.thread_id.as_ref(), Some(&generation.resource_id))
    }

    fn head(&self, current: &Generation) -> Head {
        Head {
            owner_id: self.id.clone(),
            owner_field: self.field.word().into(),
            id: current.id.clone(),
            ..Head::default()
        }
    }

    fn generations(&self) -> Select<Generation> {
        match self.field {
            OwnerField::Thread => Select::by(Generation::THREAD_ID, &self.id),
            OwnerField::Resource => Select::by(Generation::RESOURCE_ID, &self.id)
                .filter(sql!("ifNull(thread_id, '') = ''")),
        }
    }
}

impl Personal for Generation {
    const DEPENDANTS: &[&Table] = &[Head::TABLE];

    fn delete_dependants(&self, transaction: &mut Transaction) {
        if let Ok(owner) = Owner::of(self) {
            transaction.delete(&owner.head(self));
        }
    }
}

fn finish(generation: Draft<Generation>, fields: Patch<Generation>) -> Result<Generation> {
    generation
        .apply(fields)?
        .or(Generation::ID, Id::random())
        .or(Generation::ORIGIN_TYPE, Origin::Initial)
        .or(Generation::GENERATION_COUNT, 0)
        .or(Generation::ACTIVE_OBSERVATIONS, String::new())
        .or_now([Generation::CREATED_AT, Generation::UPDATED_AT])
        .finish()
}

/// Mastra's sort key for generations. The smallest is the current one.
fn rank(generation: &Generation) -> (Reverse<u64>, Time, &str) {
    let count = Reverse(generation.generation_count);
    (count, generation.created_at, &generation.id)
}

fn taken(field: &str) -> Error {
    let message = format!("{field} is that of another generation");
    Error::conflict("already-exists", message)
}

async fn lock(transaction: &mut Transaction, owner: &Owner, ids: &[&str]) {
    transaction.lock(Level::Member, ids).await;
    transaction.lock(Level::Record, &[&owner.id]).await;
}

impl Memory {
    async fn current(&self, owner: &Owner) -> Result<Option<Arc<Generation>>> {
        let key = [&owner.id, owner.field.word()];
        match self.store.get::<Head>(&key).await? {
            Some(head) => self.store.get(&[&head.id]).await,
            None => Ok(None),
        }
    }

    pub async fn current_generation(&self, owner: OwnerIds) -> Result<Arc<Generation>> {
        let owner = Owner::named(&owner)?;
        // Without the lock, a successor could supersede the generation between reading the head and
        // reading the generation.
        let _hold = self.store.hold(Level::Record, &[&owner.id]).await;
        self.current(&owner).await?.ok_or(Head::NOT_FOUND)
    }

    pub async fn generation(&self, id: Id) -> Result<Arc<Generation>> {
        self.store.find(&id).await
    }

    async fn has_generation(&self, id: &str) -> Result<bool> {
        Ok(self.store.get_light::<Generation>(&[id]).await?.is_some())
    }

    /// Saves a first generation unless its owner has one, and gives the current one.
    pub async fn start_observing(
        &self,
        request: Request,
        fields: Patch<Generation>,
    ) -> Result<Arc<Generation>> {
        let first = finish(Draft::new(), fields)?;
        let owner = Owner::of(&first)?;
        let mut transaction = self.store.begin(&request).await?;
        lock(&mut transaction, &owner, &[&first.id]).await;
        if let Some(current) = self.current(&owner).await? {
            return transaction.commit(current).await;
        }
        if self.has_generation(&first.id).await? {
            return Err(taken("id"));
        }
        transaction.put(owner.head(&first))?;
        transaction.commit_record(first).await
    }

    pub async fn save_generation(
        &self,
        write: Fenced,
        id: Id,
        update: GenerationUpdate,
    ) -> Result<Arc<Generation>> {
        let mut generation = finish(
            Draft::<Generation>::new().with(Generation::ID, id.clone()),
            update.fields,
        )?;
        let owner = Owner::of(&generation)?;
        let successor = update.successor.map(|it| successor_of(&generation, it));
        let successor = successor.transpose().map_err(|e| e.within("successor"))?;

        let mut ids = vec![&*id];
        ids.extend(successor.as_ref().map(|successor| &*successor.id));
        let mut transaction = self.begin(&write).await?;
        lock(&mut transaction, &owner, &ids).await;
        let old = self.store.get_light(&[&id]).await?;
        transaction.require(old.as_deref())?;
        if let Some(old) = &old {
            check_place_is_kept(old, &generation)?;
        }
        if let Some(successor) = &successor {
            if successor.id == id || self.has_generation(&successor.id).await? {
                return Err(taken("successor.id"));
            }
            generation.superseded_by = Some(successor.id.clone());
        }

        let current = self.current(&owner).await?;
        generation.take_place_of(old.as_deref(), Generation::CREATED_AT);
        let generation = transaction.put(generation)?;
        let newest = match successor {
            Some(successor) => transaction.put(successor)?,
            None => generation.clone(),
        };
        if current.is_none_or(|current| rank(&newest) < rank(&current)) {
            transaction.put(owner.head(&newest))?;
        }
        transaction.commit(generation).await
    }

    pub async fn delete_generations(&self, request: Request, owner: OwnerIds) -> Result<()> {
        let owner = Owner::named(&owner)?;
        let mut transaction = self.store.begin(&request).await?;
        lock(&mut transaction, &owner, &[]).await;
        if let Some(current) = self.current(&owner).await? {
            transaction.delete_all(owner.generations()).await?;
            transaction.delete(&owner.head(&current));
        }
        transaction.commit(()).await
    }

    pub async fn list_generations(&self, query: GenerationQuery) -> Result<Vec<Arc<Generation>>> {
        let conditions = [
            query
                .before_generation
                .map(|n| sql!("generation_count < {n}", n)),
            query
                .after_generation
                .map(|n| sql!("generation_count > {n}", n)),
            query.group_id.as_deref().map(has_group),
        ];
        let direction = query.direction.unwrap_or(Direction::Descending);
        let (offset, limit) = (query.offset, query.limit);
        let select = Owner::named(&query.owner)?
            .generations()
            .between(Generation::CREATED_AT, query.from, query.to)
            .equal(Generation::ID, query.id.as_deref())
            .filter(Sql::all(conditions.into_iter().flatten()))
            .order_by(sql!(
                "generation_count {direction}, created_at, id",
                direction
            ))
            .limit(offset.unwrap_or(0), limit.unwrap_or(DEFAULT_LIMIT));
        self.store.select(&select).await
    }
}

fn successor_of(generation: &Generation, fields: Patch<Generation>) -> Result<Generation> {
    let successor = finish(Draft::new(), fields)?;
    check_owner_is_kept(generation, &successor)?;
    if successor.generation_count <= generation.generation_count {
        let reason = "must be above that of the generation that it supersedes";
        return Err(Error::invalid("generationCount", reason));
    }
    Ok(successor)
}

fn check_owner_is_kept(old: &Generation, new: &Generation) -> Result<()> {
    let owner = Owner::of(new)?;
    if Owner::of(old)? != owner {
        return Err(Error::invalid(owner.field.word(), "cannot be changed"));
    }
    Ok(())
}

/// The head stays correct only if an update cannot change a generation's [`rank`].
fn check_place_is_kept(old: &Generation, new: &Generation) -> Result<()> {
    if old.generation_count != new.generation_count {
        return Err(Error::invalid("generationCount", "cannot be changed"));
    }
    check_owner_is_kept(old, new)
}

/// Chunks are searched as JSON text, since ClickHouse cannot parse every one that we keep.
fn has_group(group: &str) -> Sql {
    let tag = format!("<observation-group id=\"{group}\"");
    let quoted = serde_json::Value::from(tag.as_str()).to_string();
    sql!(
        "position(active_observations, {tag}) > 0
         OR position(ifNull(buffered_observation_chunks, ''), {escaped}) > 0",
        tag,
        escaped = quoted[1..quoted.len() - 1]
    )
}
