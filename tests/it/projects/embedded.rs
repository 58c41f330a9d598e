use std::path::Path;

use super::{BLOG, SHOP, two_projects};
use crate::harness::otlp::{Span, export, span, text};
use crate::harness::{Engine, Setup, command, eventually, login_url, run};
use crate::state::erasure::{admin, files_with};

/// What it complains of, if anything.
async fn restore(file: &Path, setup: &Setup) -> String {
    let mut restore = command(&setup.data_dir());
    restore.arg("restore").arg(file);
    let output = run(restore).await;
    match output.status.success() {
        true => String::new(),
        false => String::from_utf8(output.stderr).unwrap(),
    }
}

#[tokio::test]
async fn each_project_has_its_own_reader_and_its_own_backup() {
    let toml = two_projects(&Setup::embedded()) + "[projects.unused]";
    let setup = Setup::embedded().config(&toml);
    let mut server = setup.start().await;
    let settings = setup.data_dir().with_file_name("settings.toml");
    let prompt = String::from_iter((0..2000).map(|number| format!("{number} ")));
    let mut backups = Vec::new();
    for (project, token) in [("shop", SHOP), ("blog", BLOG)] {
        let (name, attributes) = (project.to_owned(), vec![text("prompt", &prompt)]);
        server
            .present(token)
            .send(&export([Span {
                name,
                attributes,
                ..span(1, 1)
            }]))
            .await;
        let file = setup.data_dir().with_file_name(project);
        let own = ["--project", project, "--config", settings.to_str().unwrap()];
        server
            .cli(&[&["backup", file.to_str().unwrap()], &own[..]].concat())
            .await;
        let query = "SELECT name, length(attributes['prompt']), (SELECT count() > 0 FROM text_rows) FROM spans";
        let found = server.cli(&[&["sql", query], &own[..]].concat()).await;
        assert_eq!(found, format!("{project}\t{}\t1\n", prompt.len()));
        backups.push(file);
    }
    assert_eq!(server.sql("SELECT count() FROM spans").await, "0");
    assert!(!setup.data_dir().join("projects/unused").exists());
    let of_blog = login_url(&server.endpoints["projects"]["blog"], "spanhouse_blog");
    let refused = Engine::sql(&of_blog, "SELECT * FROM spanhouse_shop.spans").await;
    assert!(refused.unwrap_err().contains("ACCESS_DENIED"));
    // A reader can read this file, so the login in it must be no better than its own.
    let definition = "SELECT file('metadata/spanhouse_blog/text_by_id.sql')";
    assert!(
        Engine::sql(&of_blog, definition)
            .await
            .unwrap()
            .contains(r"USER \'texts\'")
    );
    drop(server);

    let restored = Setup::embedded().config(&toml);
    assert_eq!(restore(&backups[0], &restored).await, "");
    let databases = std::fs::read_dir(restored.data_dir().join("clickhouse/metadata")).unwrap();
    assert_eq!(
        Vec::from_iter(databases.map(|it| it.unwrap().file_name())),
        ["spanhouse_shop.sql"]
    );
    assert!(
        restore(&backups[0], &restored)
            .await
            .contains("has this backup's database")
    );
    assert_eq!(restore(&backups[1], &restored).await, "");
    let mut server = restored.start().await;
    for (project, token) in [("shop", SHOP), ("blog", BLOG)] {
        assert_eq!(server.present(token).spans(1).await[0].name, project);
    }
}

#[tokio::test]
async fn an_erasure_stays_in_its_project() {
    let setup = Setup::embedded().config(&two_projects(&Setup::embedded()));
    let mut server = setup.start().await;
    let marker = |project: &str| format!("only-in-{project}-5c1f09");
    for (project, token) in [("shop", SHOP), ("blog", BLOG)] {
        let of_ada = Span {
            name: marker(project),
            attributes: vec![text("user.id", "ada")],
            ..span(1, 1)
        };
        server.present(token).send(&export([of_ada])).await;
    }
    let holders = |project| files_with(&setup.data_dir(), &marker(project)).len();
    assert_ne!(holders("shop"), 0);

    let settings = setup.data_dir().with_file_name("settings.toml");
    let own = ["--project", "shop", "--config", settings.to_str().unwrap()];
    server
        .cli(&[&["erase", "--user", "ada"], &own[..]].concat())
        .await;
    assert_eq!(holders("shop"), 0);
    server.send(&export([span(1, 2)])).await;
    assert_eq!(server.spans(1).await.len(), 2);
    let log = server.process.log();
    let is_audit = |line: &str| line.contains("shop-ci") && line.contains("/erasures");
    assert!(log.lines().any(is_audit), "{log}");
}

#[tokio::test]
async fn projects_leave_the_engine_its_memory() {
    let toml = String::from_iter((0..4).map(|number| format!("[projects.p{number}]\n")));
    let setup = Setup::embedded().set("engine_memory", "512 MiB");
    let server = setup.config(&toml).start().await;
    let room = async || {
        let query = "SELECT toInt64(value) - (SELECT value FROM system.metrics WHERE metric = 'MemoryTracking')
            FROM system.server_settings WHERE name = 'max_server_memory_usage'";
        let bytes = Engine::sql(&admin(&server), query).await.unwrap();
        bytes.trim().parse::<i64>().unwrap() >> 20
    };
    for number in 0..4 {
        let project = format!("p{number}");
        server.cli(&["storage", "--project", &project]).await;
    }
    eventually("most of the memory to be free", async || room().await > 350).await;
}
