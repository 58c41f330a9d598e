//! Vectors on shards, on other versions of ClickHouse, and through a server that is not the writer.
//! The adapter's tests cover the rest.

use serde_json::{Value, json};

use super::client::each;
use crate::harness::Setup;
use crate::on_other_versions;

on_other_versions!(both_servers_find_the_same, check_searches);

#[tokio::test]
async fn both_servers_find_the_same_on_two_shards() {
    check_searches(Setup::sharded().await).await;
}

/// The writer searches in memory, and the other server in ClickHouse.
async fn check_searches(setup: Setup) {
    let writer = setup.start().await;
    let best_first = [
        ("cosine", ["near", "long", "zero"]),
        ("euclidean", ["near", "zero", "long"]),
        ("dotproduct", ["long", "near", "zero"]),
    ];
    let vector = |id, embedding: [f32; 2]| {
        let metadata = json!({"resource_id": "ada", "thread_id": "t", "tags": [id]});
        json!({"id": id, "embedding": embedding, "metadata": metadata})
    };
    for (metric, _) in best_first {
        let index = format!("/vector-indexes/{metric}");
        let fields = json!({"dimension": 2, "metric": metric});
        writer.done(&format!("PUT {index}"), fields).await;
        let save = format!("POST {index}/vectors");
        let old = [
            vector("gone", [1.0, 0.0]),
            json!({"id": "near", "embedding": [-1, 0]}),
        ];
        writer.done(&save, json!({"vectors": old})).await;
        writer.read(&index).await;
        let new = [
            vector("near", [1.0, 0.5]),
            vector("long", [8.0, 8.0]),
            vector("zero", [0.0, 0.0]),
        ];
        let replacing = json!({"vectors": new, "deleteFilter": {"tags": ["gone"]}});
        assert_eq!(
            writer.done(&save, replacing).await,
            json!({"saved": 3, "deleted": 1})
        );
    }
    writer.state_stored().await;

    let other = match setup.shards.is_empty() {
        true => Setup::external(setup.clickhouse.unwrap()),
        false => Setup::cluster(setup.shards),
    };
    let other = other.start().await;
    for (metric, ids) in best_first {
        let query = format!("POST /vector-indexes/{metric}/query");
        for filter in [
            Value::Null,
            json!({"resource_id": "ada"}),
            json!({"thread_id": "t"}),
        ] {
            let search = json!({"embedding": [1, 0], "filter": filter, "includeEmbedding": true});
            for server in [&writer, &other] {
                let matches = server.done(&query, search.clone()).await["matches"].take();
                assert_eq!(each(&matches, "id"), ids, "{metric} {filter}");
                assert!(matches[0]["embedding"][1].as_f64().unwrap() > 0.0);
            }
        }
        assert_eq!(
            other.read(&format!("/vector-indexes/{metric}")).await["count"],
            3
        );
    }
}
