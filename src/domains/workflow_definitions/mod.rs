//! The definitions of dynamic workflows, which an app loads when it starts.

use std::sync::Arc;

use super::{Domain, Opening};
use crate::state::{
    Column, Direction, Draft, Equals, Error, Extra, Id, Json, JsonObject, Listing, OwnedTable,
    Page, Paging, Patch, Request, Result, Select, Store, Time, choice, record,
};

choice!(
    pub enum Status {
        Active = "active",
        Archived = "archived",
    }
);

record! {
    pub struct Definition in "workflow_definition_rows" as "workflow definition" {
        id: Id [key],
        description: Option<String>,
        metadata: Option<JsonObject>,
        input_schema: Json,
        output_schema: Json,
        state_schema: Option<Json>,
        request_context_schema: Option<Json>,
        graph: Json,
        schedule: Option<Json>,
        status: Status,
        source: String [computed],
        author_id: Option<Id>,
        created_at: Time [computed],
        updated_at: Time [computed],
        extra: Extra,
    }
}

impl Listing for Definition {
    const FILTERS: &[Column] = &[Self::STATUS.column, Self::AUTHOR_ID.column];
    const ORDERS: &[Column] = &[Self::CREATED_AT.column, Self::UPDATED_AT.column];
    const DIRECTION: Direction = Direction::Ascending;
    const PER_PAGE: Option<u64> = None;
}

pub struct WorkflowDefinitions {
    store: Store,
}

impl Domain for WorkflowDefinitions {
    const NAME: &str = "workflowDefinitions";
    const TABLES: &[OwnedTable] = &[OwnedTable::of::<Definition>()];

    fn open(store: Store, _: &mut Opening) -> Self {
        Self { store }
    }
}

fn finish(definition: Draft<Definition>) -> Result<Definition> {
    for field in [
        Definition::INPUT_SCHEMA,
        Definition::OUTPUT_SCHEMA,
        Definition::GRAPH,
    ] {
        if *(field.get)(&definition) == Json::NULL {
            return Err(Error::invalid(field.column.member, "must not be null"));
        }
    }
    definition.or(Definition::STATUS, Status::Active).finish()
}

impl WorkflowDefinitions {
    pub async fn get(&self, id: Id) -> Result<Arc<Definition>> {
        self.store.find(&id).await
    }

    pub async fn list(
        &self,
        equals: Equals<Definition>,
        paging: Paging<Definition>,
    ) -> Result<Page<Arc<Definition>>> {
        let select = Select::all().matching(&equals);
        self.store.list(select, &paging).await
    }

    /// Creates the definition, or replaces the fields that are given.
    pub async fn upsert(
        &self,
        request: Request,
        id: Id,
        fields: Patch<Definition>,
    ) -> Result<Arc<Definition>> {
        let mut transaction = self.store.begin(&request).await?;
        let definition = match transaction.lock_record::<Definition>(&id).await? {
            Some(old) => {
                let mut definition = Draft::from(&*old);
                definition.updated_at.advance();
                definition
            }
            None => Draft::<Definition>::new()
                .with(Definition::ID, id)
                .with(Definition::SOURCE, "storage".to_owned())
                .or_now([Definition::CREATED_AT, Definition::UPDATED_AT]),
        };
        let definition = finish(definition.apply(fields)?)?;
        transaction.commit_record(definition).await
    }

    /// Replaces the definition, and keeps the times that it has in another store.
    pub async fn import(&self, request: Request, id: Id, fields: Patch<Definition>) -> Result<()> {
        let mut transaction = self.store.begin(&request).await?;
        transaction.lock_record::<Definition>(&id).await?;
        let definition = Draft::<Definition>::new()
            .with(Definition::ID, id)
            .with(Definition::SOURCE, "storage".to_owned());
        transaction.put(finish(definition.import(fields)?)?)?;
        transaction.commit(()).await
    }

    pub async fn delete(&self, request: Request, id: Id) -> Result<()> {
        self.store.delete::<Definition>(&request, &id).await
    }
}
