//! Items as they are, as they were in some version, and their history.

use std::sync::Arc;

use bytes::Bytes;

use super::{Datasets, ITEMS, NO_ITEM, VERSIONS};
use crate::state::{
    Criteria, Listing, Object, Outcome, Result, Row, Select, TENANCY, json, literal,
};

pub const ITEM_LIST: Listing = Listing {
    filters: TENANCY,
    others: &["version", "search"],
    orders: &["createdAt", "updatedAt"],
    descending: true,
    per_page: Some(100),
};

pub const VERSION_LIST: Listing = Listing {
    filters: &[],
    others: &[],
    orders: &["version"],
    descending: true,
    per_page: Some(100),
};

pub(super) fn current_items() -> Select {
    Select::all(&ITEMS).filter("valid_to IS NULL AND NOT is_deleted")
}

fn items_in_version(criteria: &Criteria) -> Result<Select> {
    let Some(version) = criteria.count("version")? else {
        return ITEM_LIST.filter(current_items(), criteria);
    };
    let valid =
        format!("dataset_version <= {version} AND (valid_to IS NULL OR valid_to > {version})");
    ITEM_LIST.filter(
        Select::all(&ITEMS).filter(&valid).filter("NOT is_deleted"),
        criteria,
    )
}

pub(super) fn items_json(items: &[Arc<Row>]) -> Bytes {
    let records = json::array(items.iter().map(|item| item.to_json()));
    Object::default().with("items", records).to_json()
}

fn in_dataset(select: Select, dataset: Option<&str>) -> Select {
    match dataset {
        Some(dataset) => select.equal("datasetId", dataset),
        None => select,
    }
}

impl Datasets {
    pub async fn list_items(&self, dataset: &str, criteria: &Criteria) -> Result<Outcome> {
        let paging = ITEM_LIST.paging(criteria)?;
        let mut select = items_in_version(criteria)?.equal("datasetId", dataset);
        if let Some(search) = criteria.text("search") {
            let search = literal(&search.to_lowercase());
            select = select.filter(&format!("position(search_text, {search}) > 0"));
        }
        let column = &ITEMS.field(paging.order).column;
        let direction = if paging.descending { "DESC" } else { "ASC" };
        let select = select.order_sql(&format!("{column} {direction}, id"));
        Ok(self
            .store
            .page(select, paging, true)
            .await?
            .nested("items")
            .into())
    }

    pub async fn item(
        &self,
        dataset: Option<&str>,
        id: &str,
        criteria: &Criteria,
    ) -> Result<Outcome> {
        let select = in_dataset(items_in_version(criteria)?, dataset).equal("id", id);
        Ok(Outcome::from(
            &*self.store.select_one(select).await?.ok_or(NO_ITEM)?,
        ))
    }

    /// Newest first, with deletions.
    pub(super) async fn history(&self, dataset: Option<&str>, id: &str) -> Result<Vec<Arc<Row>>> {
        let select = in_dataset(Select::all(&ITEMS), dataset).equal("id", id);
        self.store
            .select(&select.order("datasetVersion", true))
            .await
    }

    pub async fn item_history(&self, id: &str) -> Result<Outcome> {
        Ok(items_json(&self.history(None, id).await?).into())
    }

    pub async fn list_versions(&self, dataset: &str, criteria: &Criteria) -> Result<Outcome> {
        let select = Select::all(&VERSIONS).equal("datasetId", dataset);
        let page = self.store.list(select, &VERSION_LIST, criteria).await?;
        Ok(page.nested("versions").into())
    }
}
