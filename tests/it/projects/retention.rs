use prost::Message;
use serde_json::Value;

use super::{RELOADED, project};
use crate::faults::clock::Clock;
use crate::harness::otlp::{PROTOBUF, Span, export, failure, span, trace_id};
use crate::harness::{Server, Setup, eventually};

const FAILED: u128 = 1;
const PLAIN: u128 = 2;

async fn has(server: &Server, project: &str, trace: u128) -> bool {
    let lookup = server.call(&format!("GET /traces/{}", trace_id(trace)), &Value::Null);
    let response = lookup.header("x-scope-orgid", project).send().await;
    let status = response.unwrap().status().as_u16();
    assert!([200, 404].contains(&status), "{status}");
    status == 200
}

#[tokio::test]
async fn a_reload_gives_one_project_a_rule_and_the_disk_is_shown_for_each() {
    let (clock, setup) = Clock::install(Setup::shared().await);
    let projects = project(&setup, "unused") + &project(&setup, "shop");
    let server = setup.config(&projects).start().await;
    clock.set(&server, -200).await;
    let failed = Span {
        status: Some(failure("no")),
        ..span(FAILED, 1)
    };
    for project in ["default", "shop"] {
        let body = export([failed.clone(), span(PLAIN, 1)]).encode_to_vec();
        let request = server.otlp_post(PROTOBUF).header("x-scope-orgid", project);
        assert_eq!(request.body(body).send().await.unwrap().status(), 200);
        assert!(has(&server, project, PLAIN).await);
    }
    clock.set(&server, 0).await;

    let keeping = |query: &str| {
        let rule = format!("[[projects.shop.keep]]\nquery = '{query}'\ndays = 400\n");
        format!("span_retention_days = 10\n{projects}{rule}")
    };
    let complaint = "[[projects.shop.keep]] number 1 has a bad query";
    server
        .reconfigure(&keeping("{ status = }"), complaint)
        .await;
    server
        .reconfigure(&keeping("{ status = error }"), RELOADED)
        .await;
    eventually("the days to be dropped", async || {
        !has(&server, "default", PLAIN).await && !has(&server, "shop", PLAIN).await
    })
    .await;
    assert!(has(&server, "shop", FAILED).await);
    assert!(!has(&server, "default", FAILED).await);

    let printed = server.cli(&["storage", "--json"]).await;
    let kept = printed.lines().map(|line| {
        let storage: Value = serde_json::from_str(line).unwrap();
        let keeps = storage["spans"]["keptBytes"] != 0;
        format!("{} {keeps}", storage["project"].as_str().unwrap())
    });
    assert_eq!(Vec::from_iter(kept), ["default false", "shop true"]);
}
