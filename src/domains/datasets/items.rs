//! Changes to items. Each request that changes something makes one version of the dataset.

use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashMap;
use serde_json::json;

use super::reads::{current_items, items_json};
use super::{Datasets, ITEMS, NO_DATASET, NO_ITEM, Scope, VERSIONS};
use crate::domains::experiments::PURGES;
use crate::state::{
    Error, Object, Outcome, Request, Result, Row, Select, TENANCY, Transaction, Value, json,
    new_id, now,
};

/// What an item says, as opposed to where it stands.
pub(super) const CONTENT: [&str; 9] = [
    "input",
    "groundTruth",
    "expectedTrajectory",
    "toolMocks",
    "unmockedToolPolicy",
    "scorerIds",
    "requestContext",
    "metadata",
    "source",
];

/// The first and the last row of the item that has some external id.
struct Known {
    first: Arc<Row>,
    last: Arc<Row>,
}

fn with_search_text(item: Row) -> Row {
    let plain = |json: &Bytes| {
        let respelled = || {
            Some(
                serde_json::from_slice::<serde_json::Value>(json)
                    .ok()?
                    .to_string(),
            )
        };
        let text = json::string(json).or_else(respelled);
        text.unwrap_or_else(|| String::from_utf8_lossy(json).into_owned())
    };
    let payloads = ["input", "groundTruth"]
        .into_iter()
        .filter_map(|name| item.bytes(name));
    let texts = Vec::from_iter(payloads.filter(|json| **json != json::NULL).map(plain));
    item.with("searchText", texts.join("\0").to_lowercase())
}

fn same_content(one: &Row, other: &Row) -> bool {
    let term = |item: &Row, name| json::term(b"", item.bytes(name).unwrap_or(&json::NULL));
    CONTENT
        .into_iter()
        .all(|name| term(one, name) == term(other, name))
}

fn new_item(dataset: &Row, object: Object, now: i64) -> Result<Row> {
    if object.get("id").is_some() {
        return Err(Error::invalid(
            "id",
            "is made by the server: send externalId instead",
        ));
    }
    let mut item = Row::new(&ITEMS)
        .with("datasetId", dataset.text("id"))
        .updated(object)?;
    for name in TENANCY {
        item.set(name, dataset.value(name).clone());
    }
    let item = with_search_text(item)
        .with("id", new_id())
        .with("datasetVersion", dataset.integer("version") + 1)
        .with("isDeleted", 0)
        .with("createdAt", now)
        .with("updatedAt", now);
    item.check().map(|()| item)
}

fn version_row(dataset: &Row, version: i64) -> Row {
    Row::new(&VERSIONS)
        .with("datasetId", dataset.text("id"))
        .with("version", version)
        .with("id", new_id())
        .with("createdAt", now())
}

fn add_version(transaction: &mut Transaction, dataset: &Row) -> Result<i64> {
    let version = dataset.integer("version") + 1;
    transaction.put(dataset.clone().with("version", version))?;
    transaction.put(version_row(dataset, version))?;
    Ok(version)
}

/// Ends `old` at `version`, where `next` takes over.
fn supersede(
    transaction: &mut Transaction,
    old: &Row,
    next: Row,
    version: i64,
) -> Result<Arc<Row>> {
    transaction.put(old.clone().with("validTo", version))?;
    transaction.put(
        next.touched()
            .with("datasetVersion", version)
            .with("validTo", Value::Null),
    )
}

impl Datasets {
    async fn by_external_id(&self, dataset: &str, items: &[Row]) -> Result<HashMap<String, Known>> {
        let ids = Vec::from_iter(
            items
                .iter()
                .filter_map(|item| item.optional_text("externalId")),
        );
        let mut known = HashMap::<String, Known>::default();
        if ids.is_empty() {
            return Ok(known);
        }
        let select = Select::all(&ITEMS)
            .equal("datasetId", dataset)
            .one_of("externalId", &ids);
        for row in self
            .store
            .select(&select.order("datasetVersion", false))
            .await?
        {
            let (first, last) = (row.clone(), row.clone());
            let entry = known.entry(row.text("externalId").to_owned());
            entry.or_insert(Known { first, last }).last = row;
        }
        Ok(known)
    }

    /// An item whose `externalId` is known, with the content that it first had, is not added again.
    pub async fn add_items(
        &self,
        request: &Request,
        scope: Scope<'_>,
        mut body: Object,
    ) -> Result<Outcome> {
        let objects = body.take_objects("items")?;
        body.refuse_rest()?;
        let (mut transaction, dataset) = self.begin(request, scope).await?;
        let (dataset, now) = (dataset.ok_or(NO_DATASET)?, now());
        let mut items = Vec::new();
        for (place, object) in objects {
            items.push(new_item(&dataset, object, now).map_err(|error| error.within(&place))?);
        }
        let mut known = self.by_external_id(scope.id, &items).await?;
        let (mut results, mut conflicts, mut added) = (Vec::new(), Vec::new(), false);
        for (index, item) in items.into_iter().enumerate() {
            let external_id = item.text("externalId").to_owned();
            let Some(Known { first, last }) =
                known.get(&external_id).filter(|_| !external_id.is_empty())
            else {
                let item = transaction.put(item)?;
                let (first, last) = (item.clone(), item.clone());
                known.insert(external_id, Known { first, last });
                results.push(item);
                added = true;
                continue;
            };
            results.push(last.clone());
            let reason = match last.integer("isDeleted") {
                0 if same_content(first, &item) => continue,
                0 => "payload_mismatch",
                _ => "deleted",
            };
            let id = first.text("id");
            conflicts.push(json!({
                "index": index, "externalId": external_id, "existingItemId": id, "reason": reason,
            }));
        }
        if let Some(first) = conflicts.first() {
            return Err(Error::Conflict {
                code: "item-identity-conflict",
                message: format!(
                    "items[{}].externalId is that of an item with other content, or of a deleted one",
                    first["index"]
                ),
                details: json!({"conflicts": conflicts}),
            });
        }
        if added {
            add_version(&mut transaction, &dataset)?;
        }
        transaction.commit(items_json(&results).into()).await
    }

    /// Begins a write whose preconditions are about one item.
    async fn begin_item(
        &self,
        request: &Request,
        scope: Scope<'_>,
        id: &str,
    ) -> Result<(Transaction, Arc<Row>, Option<Arc<Row>>)> {
        let mut transaction = self.store.begin(request).await?;
        let dataset = self
            .lock(&mut transaction, scope)
            .await?
            .ok_or(NO_DATASET)?;
        let select = current_items().equal("datasetId", scope.id).equal("id", id);
        let item = self.store.select_one(select).await?;
        transaction.require(item.as_deref())?;
        Ok((transaction, dataset, item))
    }

    pub async fn patch_item(
        &self,
        request: &Request,
        scope: Scope<'_>,
        id: &str,
        body: Object,
    ) -> Result<Outcome> {
        let (mut transaction, dataset, old) = self.begin_item(request, scope, id).await?;
        let old = old.ok_or(NO_ITEM)?;
        if self.store.get(&PURGES, &[id]).await?.is_some() {
            return Err(Error::conflict(
                "item-purged",
                "a purged item cannot be updated",
            ));
        }
        let next = with_search_text(Row::clone(&old).updated(body)?);
        let version = add_version(&mut transaction, &dataset)?;
        let item = supersede(&mut transaction, &old, next, version)?;
        transaction.commit(Outcome::from(&*item)).await
    }

    pub async fn delete_item(
        &self,
        request: &Request,
        scope: Scope<'_>,
        id: &str,
    ) -> Result<Outcome> {
        let (transaction, dataset, item) = self.begin_item(request, scope, id).await?;
        commit_deletions(transaction, &dataset, item.as_slice()).await
    }

    pub async fn delete_items(
        &self,
        request: &Request,
        scope: Scope<'_>,
        ids: &[&str],
    ) -> Result<Outcome> {
        let (transaction, dataset) = self.begin(request, scope).await?;
        let dataset = dataset.ok_or(NO_DATASET)?;
        let select = current_items()
            .equal("datasetId", scope.id)
            .one_of("id", ids);
        commit_deletions(transaction, &dataset, &self.store.select(&select).await?).await
    }

    /// Writes the row of a version, which item changes otherwise do themselves.
    pub async fn record_version(
        &self,
        request: &Request,
        scope: Scope<'_>,
        body: Object,
    ) -> Result<Outcome> {
        let asked = Row::new(&VERSIONS)
            .with("datasetId", scope.id)
            .updated(body)?;
        if *asked.value("version") == Value::Null {
            return Err(Error::invalid("version", "is required"));
        }
        let (transaction, dataset) = self.begin(request, scope).await?;
        let dataset = dataset.ok_or(NO_DATASET)?;
        match self
            .store
            .get_many(&VERSIONS, vec![asked.key()])
            .await?
            .pop()
            .flatten()
        {
            Some(old) => transaction.commit(Outcome::from(&*old)).await,
            None => {
                transaction
                    .commit_record(version_row(&dataset, asked.integer("version")))
                    .await
            }
        }
    }
}

async fn commit_deletions(
    mut transaction: Transaction,
    dataset: &Row,
    items: &[Arc<Row>],
) -> Result<Outcome> {
    if !items.is_empty() {
        let version = add_version(&mut transaction, dataset)?;
        for item in items {
            supersede(
                &mut transaction,
                item,
                Row::clone(item).with("isDeleted", 1),
                version,
            )?;
        }
    }
    transaction.commit(Outcome::default()).await
}
