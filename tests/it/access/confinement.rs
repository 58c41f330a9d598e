use crate::harness::otlp::{export, span};
use crate::harness::{Engine, Setup};

#[tokio::test]
async fn the_embedded_clickhouse_reads_and_writes_only_its_own_folder() {
    let server = Setup::embedded().start().await;
    let log = server.process.log();
    assert!(!log.contains("Landlock"), "this test needs Landlock: {log}");
    let data = server.setup.data_dir();
    let read = async |path: &str| {
        let path = data.join(path);
        let query = format!("SELECT length(file('{}')) > 0", path.display());
        server.try_sql(&query).await
    };
    assert_eq!(read("clickhouse/config.xml").await.unwrap(), "1");
    std::os::unix::fs::symlink("../passwords.json", data.join("clickhouse/link")).unwrap();
    let parents_variables = format!("/proc/{}/environ", server.process.pid());
    for path in [
        "passwords.json",
        "endpoints.json",
        "clickhouse/link",
        "../data.log",
        &parents_variables,
    ] {
        let refused = read(path).await.unwrap_err();
        assert!(refused.contains("Permission denied"), "{path}: {refused}");
    }

    let passwords = std::fs::read(data.join("passwords.json")).unwrap();
    let passwords: serde_json::Value = serde_json::from_slice(&passwords).unwrap();
    let mut admin: url::Url = server.endpoints["clickhouse"]["url"]
        .as_str()
        .unwrap()
        .parse()
        .unwrap();
    admin.set_username("admin").unwrap();
    admin.set_password(passwords["admin"].as_str()).unwrap();
    admin.set_path("spanhouse");
    let outside = data.join("written.csv");
    let write = format!(
        "INSERT INTO FUNCTION file('{}') SELECT 1",
        outside.display()
    );
    assert!(Engine::sql(&admin, &write).await.is_err() && !outside.exists());

    // Links and moves between its own folders still work.
    server.send(&export([span(1, 1)])).await;
    server.spans_stored().await;
    for change in ["FREEZE", "DETACH PARTITION ALL", "ATTACH PARTITION ALL"] {
        let alter = format!("ALTER TABLE span_rows {change}");
        Engine::sql(&admin, &alter).await.unwrap();
    }
    assert_eq!(server.sql("SELECT count() FROM spans").await, "1");
}
