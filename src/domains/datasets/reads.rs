//! Items as they are, as they were in some version, and their history.

use std::sync::Arc;

use super::domain::Datasets;
use super::records::{Item, Version};
use crate::clickhouse::sql;
use crate::state::{Direction, Equals, Id, Page, Paging, Record, Result, Select, params};

params! {
    pub struct ItemQuery {
        equals: Equals<Item>,
        /// The dataset's version, by default the current one.
        version: Option<u64>,
        /// A part of the input or the ground truth, in any case.
        search: Option<String>,
        paging: Paging<Item>,
    }
}

params! {
    pub struct ItemVersion {
        /// The dataset's version, by default the current one.
        version: Option<u64>,
        equals: Equals<Item>,
    }
}

/// The items that a dataset had in `version`, or has now.
pub(super) fn items_in(version: Option<u64>) -> Select<Item> {
    let valid = match version {
        None => sql!("valid_to IS NULL"),
        Some(version) => sql!(
            "dataset_version <= {version} AND (valid_to IS NULL OR valid_to > {version})",
            version
        ),
    };
    Select::all().filter(valid).filter(sql!("NOT is_deleted"))
}

/// Newest first, with deletions.
pub(super) fn history_of(item: &str) -> Select<Item> {
    Select::by(Item::ID, item).order(Item::DATASET_VERSION, Direction::Descending)
}

impl Datasets {
    pub async fn list_items(&self, dataset: Id, query: ItemQuery) -> Result<Page<Arc<Item>>> {
        let (column, direction) = (query.paging.order, query.paging.direction);
        let mut select = items_in(query.version)
            .equal(Item::DATASET_ID, Some(&dataset))
            .matching(&query.equals)
            .order_by(sql!("{column} {direction}, id", column, direction));
        if let Some(search) = query.search.map(|search| search.to_lowercase()) {
            select = select.filter(sql!("position(search_text, {search}) > 0", search));
        }
        self.store.page(select, &query.paging, true).await
    }

    pub async fn item(&self, dataset: Id, id: Id, at: ItemVersion) -> Result<Arc<Item>> {
        self.find_item(Some(&dataset), &id, at).await
    }

    pub async fn item_of_any_dataset(&self, id: Id, at: ItemVersion) -> Result<Arc<Item>> {
        self.find_item(None, &id, at).await
    }

    async fn find_item(
        &self,
        dataset: Option<&str>,
        id: &str,
        at: ItemVersion,
    ) -> Result<Arc<Item>> {
        let select = items_in(at.version)
            .equal(Item::DATASET_ID, dataset)
            .equal(Item::ID, Some(id))
            .matching(&at.equals);
        self.store.select_one(select).await?.ok_or(Item::NOT_FOUND)
    }

    pub async fn item_history(&self, id: Id) -> Result<Vec<Arc<Item>>> {
        self.store.select(&history_of(&id)).await
    }

    pub async fn list_versions(
        &self,
        dataset: Id,
        paging: Paging<Version>,
    ) -> Result<Page<Arc<Version>>> {
        let select = Select::by(Version::DATASET_ID, &dataset);
        self.store.list(select, &paging).await
    }
}
