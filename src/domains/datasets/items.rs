//! Changes to items. Each request that changes something makes one version of the dataset.

use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashMap;
use serde_json::{Value, json};

use super::domain::{Datasets, Scope};
use super::reads::items_in;
use super::records::{Dataset, Item, Version};
use crate::state::{
    Direction, Draft, Error, Id, Patch, Record, Request, Result, Row, Select, Time, Transaction,
    json,
};

/// The first and the latest record of the item with a given external id.
struct Known {
    first: Arc<Item>,
    last: Arc<Item>,
}

impl Known {
    fn new(item: &Arc<Item>) -> Self {
        let (first, last) = (item.clone(), item.clone());
        Self { first, last }
    }

    /// Why inserting `item` is not an idempotent repeat of this item, if it is not.
    fn conflict(&self, item: &Item) -> Option<&'static str> {
        if self.last.is_deleted {
            return Some("deleted");
        }
        let same = self.first.unmocked_tool_policy == item.unmocked_tool_policy
            && payload_terms(&self.first) == payload_terms(item);
        (!same).then_some("payload_mismatch")
    }
}

fn payload_terms(item: &Item) -> [String; 8] {
    let payloads = [
        Some(&*item.input),
        item.ground_truth.as_deref(),
        item.expected_trajectory.as_deref(),
        item.tool_mocks.as_deref(),
        item.scorer_ids.as_deref(),
        item.request_context.as_deref(),
        item.metadata.as_deref(),
        item.source.as_deref(),
    ];
    payloads.map(json::value_term)
}

/// A string's contents, or other JSON without its escapes and spaces.
fn plain_text(json: &Bytes) -> String {
    let respelled = || Some(serde_json::from_slice::<Value>(json).ok()?.to_string());
    let text = json::string(json).or_else(respelled);
    text.unwrap_or_else(|| String::from_utf8_lossy(json).into_owned())
}

pub(super) fn finish(item: Draft<Item>) -> Result<Item> {
    let mut item = item.finish()?;
    let payloads = [Some(&*item.input), item.ground_truth.as_deref()];
    let payloads = payloads
        .into_iter()
        .flatten()
        .filter(|it| **it != json::NULL);
    item.search_text = Vec::from_iter(payloads.map(plain_text))
        .join("\0")
        .to_lowercase();
    Ok(item)
}

fn new_item(dataset: &Dataset, fields: Patch<Item>, now: Time) -> Result<Item> {
    if fields.has_value(Item::ID) {
        let reason = "is made by the server: send externalId instead";
        return Err(Error::invalid("id", reason));
    }
    let item = Draft::<Item>::new()
        .with(Item::DATASET_ID, dataset.id.clone())
        .apply(fields)?
        .with(Item::ID, Id::random())
        .with(Item::DATASET_VERSION, dataset.version + 1)
        .with(Item::IS_DELETED, false)
        .with(Item::ORGANIZATION_ID, dataset.organization_id.clone())
        .with(Item::PROJECT_ID, dataset.project_id.clone())
        .with(Item::CREATED_AT, now)
        .with(Item::UPDATED_AT, now);
    finish(item)
}

fn new_version(dataset: &Dataset, version: u64) -> Version {
    Version {
        dataset_id: dataset.id.clone(),
        version,
        id: Id::random(),
        created_at: Time::now(),
        ..Version::default()
    }
}

fn add_version(transaction: &mut Transaction, dataset: &Dataset) -> Result<u64> {
    let mut next = dataset.clone();
    next.version += 1;
    let version = transaction.put(next)?.version;
    transaction.put(new_version(dataset, version))?;
    Ok(version)
}

/// Ends `old` at `version`, where `next` takes over.
fn supersede(
    transaction: &mut Transaction,
    old: &Item,
    mut next: Item,
    version: u64,
) -> Result<Arc<Item>> {
    let mut ended = old.clone();
    ended.valid_to = Some(version);
    transaction.put(ended)?;
    (next.dataset_version, next.valid_to) = (version, None);
    next.updated_at.advance();
    transaction.put(next)
}

fn identity_conflict(conflicts: Vec<Value>) -> Error {
    Error::Conflict {
        code: "item-identity-conflict",
        message: format!(
            "items[{}].externalId is that of an item with other content, or of a deleted one",
            conflicts[0]["index"]
        ),
        details: json!({"conflicts": conflicts}),
    }
}

impl Datasets {
    async fn by_external_id(&self, dataset: &str, items: &[Item]) -> Result<HashMap<Id, Known>> {
        let ids = Vec::from_iter(items.iter().filter_map(|item| item.external_id.as_deref()));
        let mut known = HashMap::<Id, Known>::default();
        if ids.is_empty() {
            return Ok(known);
        }
        let select = Select::by(Item::DATASET_ID, dataset)
            .one_of(Item::EXTERNAL_ID, &ids)
            .order(Item::DATASET_VERSION, Direction::Ascending);
        for item in self.store.select(&select).await? {
            let entry = known.entry(item.external_id.clone().unwrap_or_default());
            entry.or_insert_with(|| Known::new(&item)).last = item.clone();
        }
        Ok(known)
    }

    /// An item whose `externalId` is known, with the content that it first had, is not added again.
    pub async fn add_items(
        &self,
        request: Request,
        scope: Scope,
        batch: Vec<Patch<Item>>,
    ) -> Result<Vec<Arc<Item>>> {
        let (mut transaction, dataset) = self.begin(&request, &scope).await?;
        let (dataset, now) = (dataset.ok_or(Dataset::NOT_FOUND)?, Time::now());
        let mut items = Vec::new();
        for (index, fields) in batch.into_iter().enumerate() {
            let item = new_item(&dataset, fields, now);
            items.push(item.map_err(|error| error.at("items", index))?);
        }
        let mut known = self.by_external_id(&scope.id, &items).await?;
        let (mut results, mut conflicts, mut added) = (Vec::new(), Vec::new(), false);
        for (index, item) in items.into_iter().enumerate() {
            let external_id = item.external_id.clone().unwrap_or_default();
            let Some(same) = known.get(&external_id).filter(|_| !external_id.is_empty()) else {
                let item = transaction.put(item)?;
                known.insert(external_id, Known::new(&item));
                results.push(item);
                added = true;
                continue;
            };
            results.push(same.last.clone());
            if let Some(reason) = same.conflict(&item) {
                conflicts.push(json!({
                    "index": index, "externalId": external_id,
                    "existingItemId": same.first.id, "reason": reason,
                }));
            }
        }
        if !conflicts.is_empty() {
            return Err(identity_conflict(conflicts));
        }
        if added {
            add_version(&mut transaction, &dataset)?;
        }
        transaction.commit(results).await
    }

    /// Begins a write whose preconditions are about one item.
    async fn begin_item(
        &self,
        request: &Request,
        scope: &Scope,
        id: &str,
    ) -> Result<(Transaction, Arc<Dataset>, Option<Arc<Item>>)> {
        let mut transaction = self.store.begin(request).await?;
        let dataset = self.lock(&mut transaction, scope).await?;
        let dataset = dataset.ok_or(Dataset::NOT_FOUND)?;
        let item = self.store.select_one(current(&dataset, &[id])).await?;
        transaction.require(item.as_deref())?;
        Ok((transaction, dataset, item))
    }

    pub async fn patch_item(
        &self,
        request: Request,
        scope: Scope,
        id: Id,
        fields: Patch<Item>,
    ) -> Result<Arc<Item>> {
        let (mut transaction, dataset, old) = self.begin_item(&request, &scope, &id).await?;
        let old = old.ok_or(Item::NOT_FOUND)?;
        if self.is_purged(&id).await? {
            let message = "a purged item cannot be updated";
            return Err(Error::conflict("item-purged", message));
        }
        let next = finish(Draft::from(&*old).apply(fields)?)?;
        let version = add_version(&mut transaction, &dataset)?;
        let item = supersede(&mut transaction, &old, next, version)?;
        transaction.commit(item).await
    }

    pub async fn delete_item(&self, request: Request, scope: Scope, id: Id) -> Result<()> {
        let (transaction, dataset, item) = self.begin_item(&request, &scope, &id).await?;
        commit_deletions(transaction, &dataset, item.as_slice()).await
    }

    pub async fn delete_items(&self, request: Request, ids: Vec<Id>, scope: Scope) -> Result<()> {
        let (transaction, dataset) = self.begin(&request, &scope).await?;
        let dataset = dataset.ok_or(Dataset::NOT_FOUND)?;
        let items = self.store.select(&current(&dataset, &ids)).await?;
        commit_deletions(transaction, &dataset, &items).await
    }

    /// Writes a version record explicitly. Normally a change to items writes it.
    pub async fn record_version(
        &self,
        request: Request,
        scope: Scope,
        fields: Patch<Version>,
    ) -> Result<Arc<Version>> {
        let asked = Draft::<Version>::new().with(Version::DATASET_ID, scope.id.clone());
        let asked = asked.apply(fields)?;
        if asked.lacks(Version::VERSION) {
            return Err(Error::invalid("version", "is required"));
        }
        let (transaction, dataset) = self.begin(&request, &scope).await?;
        let version = new_version(&*dataset.ok_or(Dataset::NOT_FOUND)?, asked.version);
        match self.store.get_key(version.key()).await? {
            Some(old) => transaction.commit(old).await,
            None => transaction.commit_record(version).await,
        }
    }
}

fn current(dataset: &Dataset, ids: &[impl AsRef<str>]) -> Select<Item> {
    let items = items_in(None).equal(Item::DATASET_ID, Some(&dataset.id));
    items.one_of(Item::ID, ids)
}

async fn commit_deletions(
    mut transaction: Transaction,
    dataset: &Dataset,
    items: &[Arc<Item>],
) -> Result<()> {
    if !items.is_empty() {
        let version = add_version(&mut transaction, dataset)?;
        for item in items {
            let mut deleted = Item::clone(item);
            deleted.is_deleted = true;
            supersede(&mut transaction, item, deleted, version)?;
        }
    }
    transaction.commit(()).await
}
