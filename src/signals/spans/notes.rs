//! The table `usage_notes`: small values by name, which all servers of a database share.

use crate::clickhouse::native::{Block, put_string};
use crate::clickhouse::{ClickHouse, Error, sql};
use crate::genai::Prices;

const TABLE: &str = "usage_notes";

/// Empty if there is no such note.
pub async fn read(clickhouse: &ClickHouse, name: &str) -> Result<String, Error> {
    let query = sql!(
        "SELECT argMax(value, written_at) FROM usage_notes WHERE name = {name}",
        name
    );
    let found = clickhouse.fetch::<String>(clickhouse.select_for_insert(query));
    Ok(found.await?.pop().unwrap_or_default())
}

pub async fn write(clickhouse: &ClickHouse, name: &str, value: &str) -> Result<(), Error> {
    let mut block = Block::new(1);
    for (column, text) in [("name", name), ("value", value)] {
        let mut data = Vec::new();
        put_string(&mut data, text.as_bytes());
        block.plain(column, "String", data);
    }
    let token = uuid::Uuid::new_v4().to_string();
    clickhouse.insert(&block.into_insert(TABLE, token)).await
}

/// Gives the view `model_usage` the prices that this server's answers use.
pub async fn publish_prices(clickhouse: &ClickHouse, prices: &Prices) -> Result<(), Error> {
    let json = prices.to_json();
    match read(clickhouse, "prices").await? == json {
        true => Ok(()),
        false => write(clickhouse, "prices", &json).await,
    }
}
