//! Observational memory: the generations of what an agent has noted about a thread or a resource.
//!
//! The server keeps one current generation for each owner, and replaces it atomically. What goes
//! into a generation is Mastra's to decide, under `If-Match`.

use std::cmp::Reverse;
use std::sync::{Arc, LazyLock};

use super::Memory;
use crate::state::json::{self, Object};
use crate::state::{
    Criteria, Error, Field, Kind, Level, Outcome, Request, Result, Row, Select, Table, Transaction,
    literal, new_id,
};

pub static GENERATIONS: LazyLock<Table> = LazyLock::new(|| {
    let fields = vec![
        Field::required("id", Kind::Id),
        Field::optional("threadId", Kind::Id),
        Field::required("resourceId", Kind::Id),
        Field::required("scope", Kind::Choice(&["thread", "resource"])),
        Field::required("originType", Kind::Choice(&["initial", "reflection"])),
        Field::required("generationCount", Kind::Count),
        Field::optional("supersededBy", Kind::Id),
        Field::required("activeObservations", Kind::Text).heavy(),
        Field::optional("bufferedObservationChunks", Kind::Array).heavy(),
        Field::optional("lastObservedAt", Kind::Time),
        Field::required("createdAt", Kind::Time),
        Field::required("updatedAt", Kind::Time),
    ];
    Table::open("observation_rows", "observation generation", 1, fields)
});

/// Each owner's current generation, which every step of an agent reads.
pub(super) static HEADS: LazyLock<Table> = LazyLock::new(|| {
    let fields = vec![
        Field::required("ownerId", Kind::Id),
        Field::required("ownerField", Kind::Id),
        Field::required("id", Kind::Id),
    ];
    Table::new("observation_head_rows", "observational memory", 2, fields)
});

pub const OWNER: &[&str] = &["threadId", "resourceId"];
pub const GENERATION_ARGUMENTS: &[&str] = &[
    "id",
    "groupId",
    "from",
    "to",
    "beforeGeneration",
    "afterGeneration",
    "direction",
    "offset",
    "limit",
];
const DEFAULT_LIMIT: u64 = 10;

/// A thread, or a resource if there is no thread.
#[derive(PartialEq)]
struct Owner {
    field: &'static str,
    id: String,
}

impl Owner {
    fn new<'a>(value_of: impl Fn(&str) -> Option<&'a str>) -> Result<Self> {
        let named = |field: &&'static str| {
            let id = value_of(field).filter(|id| !id.is_empty())?.to_owned();
            Some(Self { field, id })
        };
        let missing = || Error::invalid("resourceId", "or threadId is required");
        OWNER.iter().find_map(named).ok_or_else(missing)
    }

    fn of(generation: &Row) -> Result<Self> {
        Self::new(|field| generation.optional_text(field))
    }

    fn head(&self) -> Row {
        let head = Row::new(&HEADS).with("ownerId", self.id.as_str());
        head.with("ownerField", self.field)
    }

    fn generations(&self) -> Select {
        let select = Select::all(&GENERATIONS).equal(self.field, &self.id);
        match self.field {
            "resourceId" => select.filter("ifNull(thread_id, '') = ''"),
            _ => select,
        }
    }
}

fn parse(generation: Row, body: Object) -> Result<Row> {
    let generation = generation.updated(body)?.or("id", new_id());
    let generation = generation
        .or("originType", "initial")
        .or("generationCount", 0);
    let generation = generation.or("activeObservations", "").stamped();
    generation.check().map(|()| generation)
}

/// Mastra's order, whose least is the current generation.
fn rank(generation: &Row) -> (Reverse<i64>, i64, &str) {
    let count = Reverse(generation.integer("generationCount"));
    (
        count,
        generation.integer("createdAt"),
        generation.text("id"),
    )
}

fn taken(field: &str) -> Error {
    let message = format!("{field} is that of another generation");
    Error::conflict("already-exists", message)
}

impl Memory {
    async fn current(&self, owner: &Owner) -> Result<Option<Arc<Row>>> {
        match self.store.get(&HEADS, &[&owner.id, owner.field]).await? {
            Some(head) => self.store.get(&GENERATIONS, &[head.text("id")]).await,
            None => Ok(None),
        }
    }

    pub async fn current_generation(&self, criteria: &Criteria) -> Result<Outcome> {
        let owner = Owner::new(|field| criteria.text(field))?;
        // Between its two reads, a successor could supersede the generation that the head named.
        let _hold = self.store.hold(Level::Record, &[&owner.id]).await;
        let current = self.current(&owner).await?;
        Ok(Outcome::from(&*current.ok_or(Error::NotFound(HEADS.noun))?))
    }

    async fn begin_for(
        &self,
        request: &Request,
        owner: &Owner,
        ids: &[&str],
    ) -> Result<Transaction> {
        let mut transaction = self.store.begin(request).await?;
        transaction.lock(Level::Member, ids).await;
        transaction.lock(Level::Record, &[&owner.id]).await;
        Ok(transaction)
    }

    /// Saves a first generation unless its owner has one, and gives the current one.
    pub async fn start_observing(&self, request: &Request, body: Object) -> Result<Outcome> {
        let first = parse(Row::new(&GENERATIONS), body)?;
        let (owner, id) = (Owner::of(&first)?, first.text("id"));
        let mut transaction = self.begin_for(request, &owner, &[id]).await?;
        if let Some(current) = self.current(&owner).await? {
            return transaction.commit(Outcome::from(&*current)).await;
        }
        if self.store.get_light(&GENERATIONS, &[id]).await?.is_some() {
            return Err(taken("id"));
        }
        transaction.put(owner.head().with("id", id))?;
        transaction.commit_record(first).await
    }

    /// Replaces a generation, and in the same transaction adds its `successor` if there is one.
    pub async fn save_generation(
        &self,
        request: &Request,
        id: &str,
        mut body: Object,
    ) -> Result<Outcome> {
        let successor = body.take_object("successor")?;
        let mut generation = parse(Row::new(&GENERATIONS).with("id", id), body)?;
        let owner = Owner::of(&generation)?;
        let successor = successor.map(|body| successor_of(&generation, body));
        let successor = successor
            .transpose()
            .map_err(|why| why.within("successor"))?;
        let successor_id = successor.as_ref().map(|successor| successor.text("id"));

        let ids = Vec::from_iter(successor_id.into_iter().chain([id]));
        let mut transaction = self.begin_for(request, &owner, &ids).await?;
        let old = self.store.get_light(&GENERATIONS, &[id]).await?;
        transaction.require(old.as_deref())?;
        if let Some(old) = &old {
            check_place_is_kept(old, &generation)?;
        }
        if let Some(successor_id) = successor_id {
            let other = self.store.get_light(&GENERATIONS, &[successor_id]).await?;
            if successor_id == id || other.is_some() {
                return Err(taken("successor.id"));
            }
            generation.set("supersededBy", successor_id);
        }

        let current = self.current(&owner).await?;
        let generation = transaction.put(generation.replacing(old.as_deref()))?;
        let newest = match successor {
            Some(successor) => transaction.put(successor)?,
            None => generation.clone(),
        };
        if current.is_none_or(|current| rank(&newest) < rank(&current)) {
            transaction.put(owner.head().with("id", newest.text("id")))?;
        }
        transaction.commit(Outcome::from(&*generation)).await
    }

    pub async fn delete_generations(
        &self,
        request: &Request,
        criteria: &Criteria,
    ) -> Result<Outcome> {
        let owner = Owner::new(|field| criteria.text(field))?;
        let mut transaction = self.begin_for(request, &owner, &[]).await?;
        if self.current(&owner).await?.is_some() {
            transaction.delete_all(owner.generations()).await?;
            transaction.delete(&owner.head());
        }
        transaction.commit(Outcome::default()).await
    }

    pub async fn list_generations(&self, criteria: &Criteria) -> Result<Outcome> {
        let mut select = Owner::new(|field| criteria.text(field))?
            .generations()
            .time("createdAt", ">=", criteria.time("from")?)
            .time("createdAt", "<=", criteria.time("to")?);
        if let Some(id) = criteria.text("id") {
            select = select.equal("id", id);
        }
        for (name, operator) in [("beforeGeneration", "<"), ("afterGeneration", ">")] {
            if let Some(count) = criteria.text(name) {
                let bad = |_| Error::invalid(name, "must be a whole number");
                let count: i64 = count.parse().map_err(bad)?;
                select = select.filter(&format!("generation_count {operator} {count}"));
            }
        }
        if let Some(group) = criteria.text("groupId") {
            select = select.filter(&has_group(group));
        }
        let direction = criteria.choice("direction", &["ASC", "DESC"])?;
        let direction = direction.unwrap_or("DESC");
        let offset = criteria.count("offset")?.unwrap_or(0);
        let select = select
            .order_sql(&format!("generation_count {direction}, created_at, id"))
            .limit(offset, criteria.count("limit")?.unwrap_or(DEFAULT_LIMIT));
        let generations = self.store.select(&select).await?;
        let generations = json::array(generations.iter().map(|row| row.to_json()));
        let list = Object::default().with("generations", generations);
        Ok(list.to_json().into())
    }
}

fn successor_of(generation: &Row, body: Object) -> Result<Row> {
    let successor = parse(Row::new(&GENERATIONS), body)?;
    check_owner_is_kept(generation, &successor)?;
    if successor.integer("generationCount") <= generation.integer("generationCount") {
        let reason = "must be above that of the generation that it supersedes";
        return Err(Error::invalid("generationCount", reason));
    }
    Ok(successor)
}

fn check_owner_is_kept(old: &Row, new: &Row) -> Result<()> {
    let owner = Owner::of(new)?;
    if Owner::of(old)? != owner {
        return Err(Error::invalid(owner.field, "cannot be changed"));
    }
    Ok(())
}

/// The head stays right only while no generation moves in the order.
fn check_place_is_kept(old: &Row, new: &Row) -> Result<()> {
    if old.integer("generationCount") != new.integer("generationCount") {
        return Err(Error::invalid("generationCount", "cannot be changed"));
    }
    check_owner_is_kept(old, new)
}

/// Chunks are searched as JSON text, since ClickHouse cannot parse every one that we keep.
fn has_group(group: &str) -> String {
    let tag = format!("<observation-group id=\"{group}\"");
    let quoted = serde_json::Value::from(tag.as_str()).to_string();
    let (plain, escaped) = (literal(&tag), literal(&quoted[1..quoted.len() - 1]));
    format!(
        "position(active_observations, {plain}) > 0 \
         OR position(ifNull(buffered_observation_chunks, ''), {escaped}) > 0"
    )
}
