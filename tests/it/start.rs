//! Starting and stopping: the embedded ClickHouse, settings, and what is refused.

use std::fs;
use std::net::{Ipv6Addr, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;

use crate::harness::otlp::{export, span, trace_id};
use crate::harness::{Engine, Server, Setup, eventually, is_running, run};

async fn refusal(setup: Setup) -> String {
    setup.try_start().await.err().expect("it started")
}

#[tokio::test]
async fn the_embedded_clickhouse_is_locked_lasts_and_ends_with_its_parent() {
    let mut server = Setup::embedded().start().await;
    let has_announced = async || server.process.log().contains(server.endpoint("otlpHttp"));
    eventually("the server to announce itself", has_announced).await;
    let (login, log) = (server.endpoints["clickhouse"].clone(), server.process.log());
    let password = login["password"].as_str().unwrap();
    assert!(!log.contains(password), "{log}");
    let endpoints = fs::metadata(server.setup.data_dir().join("endpoints.json")).unwrap();
    assert_eq!(endpoints.permissions().mode() & 0o777, 0o600);

    let stranger = login["url"].as_str().unwrap().parse().unwrap();
    assert!(Engine::sql(&stranger, "SELECT 1").await.is_err());
    for change in [
        "TRUNCATE TABLE span_rows",
        "INSERT INTO deleted_traces VALUES ('a', 0)",
        "SET readonly = 0",
    ] {
        assert!(server.try_sql(change).await.is_err(), "{change}");
    }
    assert!(
        refusal(server.setup.clone())
            .await
            .contains("another spanhouse is using")
    );

    server.send(&export([span(1, 1)])).await;
    let child = server.process.clickhouse_pid().unwrap();
    server.process.kill();
    eventually("the orphan to end", async || !is_running(child)).await;
    server = server.setup.start().await;
    assert_eq!(server.endpoints["clickhouse"]["password"], password);

    server.spans_stored().await;
    let printed = server
        .cli(&["sql", "SELECT trace_id, '?' AS mark FROM spans"])
        .await;
    assert_eq!(printed, format!("{}\t?\n", trace_id(1)));
    let printed = server
        .cli(&["sql", "--json", "SELECT name, duration_ns FROM spans"])
        .await;
    assert_eq!(
        printed,
        "{\"name\":\"span 1\",\"duration_ns\":\"1000000\"}\n"
    );
    let failed = run(server.client(&["sql", "SELECT nothing"])).await;
    assert!(
        !failed.status.success() && String::from_utf8_lossy(&failed.stderr).contains("nothing")
    );

    let child = server.process.clickhouse_pid().unwrap();
    assert!(server.process.terminate().await.success());
    assert!(!is_running(child));
}

#[tokio::test]
async fn localhost_works_by_either_protocol_and_a_taken_port_names_its_flag() {
    let server = Server::start().await;
    assert!(server.endpoints.get("clickhouse").is_none());
    let has_ipv6 = TcpListener::bind((Ipv6Addr::LOCALHOST, 0)).is_ok();
    for name in ["otlpGrpc", "otlpHttp", "api"] {
        let port: u16 = server
            .endpoint(name)
            .rsplit(':')
            .next()
            .unwrap()
            .parse()
            .unwrap();
        assert_eq!(
            TcpStream::connect((Ipv6Addr::LOCALHOST, port)).is_ok(),
            has_ipv6
        );
    }
    let taken = Setup::shared()
        .await
        .set("otlp_grpc_addr", server.endpoint("otlpGrpc"));
    assert!(refusal(taken).await.contains("--otlp-grpc-addr"));

    let port = Engine::shared().await.port().to_string();
    let dir = crate::harness::scratch_dir();
    let mut engine = crate::harness::command(dir.path());
    engine.args(["engine", "--sql-native-port", "0", "--sql-http-port", &port]);
    assert!(String::from_utf8_lossy(&run(engine).await.stderr).contains("--sql-http-port"));
}

#[tokio::test]
async fn flags_beat_variables_which_beat_the_file_and_mistakes_are_named() {
    let shared = async || Setup::shared().await;
    // The harness gives the URL as a flag, and the addresses as variables.
    let setup = shared()
        .await
        .config("api_addr = 'nonsense'\nmax_request_size = '1 KiB'");
    let server = setup
        .set("clickhouse_url", "nonsense")
        .set("port", "tcp://x")
        .start()
        .await;
    let large = server.otlp_post("application/json").body(" ".repeat(1025));
    assert_eq!(large.send().await.unwrap().status(), 413);
    assert!(
        server
            .process
            .log()
            .contains("SPANHOUSE_PORT is not a setting")
    );

    for (setup, named) in [
        (
            shared().await.config("jurnal_budget = '1 GiB'"),
            "jurnal_budget",
        ),
        (
            shared().await.config("batch_interval = 'soon'"),
            "batch_interval",
        ),
        (shared().await.set("ack", "maybe"), "ack"),
        (shared().await.set("batch_size", "0"), "batch_size"),
        (
            shared().await.set("cors_origins", "shop.example"),
            "cors_origins",
        ),
        (
            Setup::embedded().set("engine_lib", file!()),
            "not a usable libchdb",
        ),
    ] {
        let log = refusal(setup).await;
        assert!(log.contains(named), "{log}");
    }
    let documented = include_str!("../../config/spanhouse.toml");
    shared().await.config(documented).start().await;
}

#[tokio::test]
async fn a_wrong_password_is_refused_and_not_printed() {
    let mut url = Engine::shared().await.new_database();
    url.set_password(Some("hunter2")).unwrap();
    let log = refusal(Setup::external(url)).await;
    assert!(
        log.contains("Authentication failed") && !log.contains("hunter2"),
        "{log}"
    );
}

#[tokio::test]
async fn migrations_can_run_twice_and_side_by_side_and_a_newer_schema_is_left_alone() {
    let url = Engine::shared().await.url("a db's `name`");
    let (first, second) = (Setup::external(url.clone()), Setup::external(url));
    let (server, _) = tokio::join!(first.start(), second.start());
    server.send(&export([span(1, 1)])).await;
    assert_eq!(server.spans(1).await.len(), 1);

    let admin = Engine::shared().await.url("default");
    let sql = async |query: &str| {
        let query = query.replace("DB", r"`a db's \`name\``");
        Engine::sql(&admin, &query).await.unwrap()
    };
    let applied = "SELECT count() FROM DB.schema_migrations FINAL";
    let all = sql(applied).await;
    sql("TRUNCATE TABLE DB.schema_migrations").await;
    assert_eq!(second.start().await.spans(1).await.len(), 1);
    assert_eq!(sql(applied).await, all);

    sql("INSERT INTO DB.schema_migrations (version, name) VALUES (9999, 'future')").await;
    sql("DROP VIEW DB.spans").await;
    assert!(refusal(second).await.contains("schema version 9999"));
    assert_eq!(sql("EXISTS DB.spans").await, "0");
}

#[tokio::test]
async fn a_newer_journal_is_left_alone() {
    let mut server = Setup::shared()
        .await
        .set("batch_interval", "1h")
        .start()
        .await;
    server.send(&export([span(1, 1)])).await;
    server.process.kill();
    let path = server
        .setup
        .data_dir()
        .join("journal/spans/00000000000000000001.journal");
    let mut bytes = fs::read(&path).unwrap();
    bytes[8] = 2;
    bytes.extend(b"what would be a torn tail today");
    fs::write(&path, &bytes).unwrap();
    assert!(
        refusal(server.setup.clone())
            .await
            .contains("journal format 2")
    );
    assert_eq!(fs::read(&path).unwrap(), bytes);
}
