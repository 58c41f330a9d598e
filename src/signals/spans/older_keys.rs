//! Fills `nested_keys` for the spans that were stored before that table existed. Until that is done,
//! searches assume that any key may be nested, which is right but slow.

use super::query::{Stretch, outer_codes};
use crate::clickhouse::{ClickHouse, Error, Sql, sql};
use crate::signals::attributes::key_table::KeyTable;
use crate::signals::attributes::nested_keys::{COMPLETE, Nest};

const COPIES_PER_STRETCH: u64 = 200_000;

pub async fn note(clickhouse: &ClickHouse, table: &KeyTable) -> Result<(), Error> {
    let fetch = async |sql| {
        let query = clickhouse.select_for_insert(sql);
        let query = query.with_setting("max_threads", "1");
        let query = query.with_setting("max_block_size", "8192");
        clickhouse.fetch::<String>(query).await
    };
    let store = async |rows: Vec<String>| {
        let rows = rows.into_iter().map(String::into_bytes).collect();
        table.store(clickhouse, rows).await
    };
    let done = sql!(
        "SELECT key FROM nested_keys WHERE key = {it}",
        it = COMPLETE
    );
    if !fetch(done).await?.is_empty() {
        return Ok(());
    }
    let mut end = None;
    loop {
        let stretch = Stretch::below(clickhouse, end, COPIES_PER_STRETCH).await?;
        for query in queries(&stretch) {
            store(fetch(query).await?).await?;
        }
        end = stretch.first;
        if end.is_none() {
            return store(vec![COMPLETE.to_owned()]).await;
        }
    }
}

fn queries(stretch: &Stretch) -> [Sql; 5] {
    let rows = |nest: Nest, keys: Sql, source: Sql| {
        sql!(
            "SELECT DISTINCT concat({prefix}, CAST(arrayJoin({keys}), 'String')) FROM {source}",
            prefix = nest.prefix(),
            keys,
            source,
        )
    };
    let arrays = |map: Sql, codes: Sql| {
        sql!(
            "arrayFilter((key, text, place) -> startsWith(text, '[') AND substring({codes}, place, 1) = 'a',
                mapKeys({map}), mapValues({map}), arrayEnumerate(mapKeys({map})))",
            codes = sql!("CAST({it}, 'String')", it = outer_codes(&codes)),
            map,
        )
    };
    let distinct = |column: Sql| {
        sql!(
            "(SELECT CAST(it, 'String') AS document FROM (SELECT DISTINCT {column} AS it FROM {all}))",
            column,
            all = stretch.copies(&sql!("1")),
        )
    };
    let of_list = |nest, column: Sql| {
        let keys = sql!(
            "arrayFlatten(arrayMap(item -> JSONExtractKeys(item, 'attributes'), JSONExtractArrayRaw({column})))",
            column
        );
        rows(
            nest,
            keys,
            stretch.copies(&sql!("notEmpty({column})", column)),
        )
    };
    let with_arrays = stretch.copies(&sql!("position(attribute_types, '[') > 0"));
    let of_resource = sql!("JSONExtract(document, 'attributes', 'Map(String, String)')");
    let of_scope = sql!("JSONExtractKeys(document, 'attributes')");
    [
        rows(
            Nest::Array,
            arrays(sql!("attributes"), sql!("attribute_types")),
            with_arrays,
        ),
        rows(
            Nest::Array,
            arrays(of_resource, sql!("JSONExtractString(document, 'types')")),
            distinct(sql!("resource")),
        ),
        rows(Nest::Scope, of_scope, distinct(sql!("scope"))),
        of_list(Nest::Event, sql!("events")),
        of_list(Nest::Link, sql!("links")),
    ]
}
