use super::lowering::Lowering;
use super::planner::Plan;
use crate::clickhouse::sql;
use crate::signals::spans::query::filter::{Filter, TimeRange};
use crate::signals::spans::query::predicate::{Column, Operator, Predicate};
use crate::signals::spans::query::source::condition;

fn plan(filter: &Filter) -> Plan {
    let lowering = Lowering {
        horizon: TimeRange::default(),
        calls: &sql!("calls"),
        scores: &[],
        is_thorough: true,
    };
    Plan::new(filter, lowering)
}

fn plan_of(query: &str) -> Plan {
    plan(
        &Filter::during(TimeRange::default())
            .and_query(query)
            .unwrap(),
    )
}

#[test]
fn a_simple_query_is_the_same_sql_as_the_search_parameters() {
    let card = Predicate::some_attribute("card", Operator::Equal, "visa".into());
    let slow = Column::DurationNanos.at_least(400_000_000_u64);
    let failed = Column::Status.equals(2_u64);
    for (query, parameters) in [
        (
            r#"{ resource.service.name = "pay" }"#,
            Column::Service.equals("pay"),
        ),
        (
            r#"{ name = "get" && kind = server }"#,
            Column::Name.equals("get").and(Column::Kind.equals(2_u64)),
        ),
        (
            "{ status = error } | { 400ms <= duration }",
            failed.and(slow),
        ),
        (r#"{ span:model = "large" }"#, Column::Model.equals("large")),
        (
            r#"{ trace:user = "u" }"#,
            Column::UserId.equals("u").for_some_span(),
        ),
        (
            r#"{ trace:conversation = "c" }"#,
            Column::ThreadId.equals("c").for_some_span(),
        ),
        (
            r#"{ span.card = "visa" || resource.card = "visa" || event.card = "visa" }"#,
            card,
        ),
    ] {
        let (ours, theirs) = (
            plan_of(query),
            plan(&Filter::during(TimeRange::default()).and(parameters)),
        );
        let sql = |plan: &Plan| Vec::from_iter(plan.quick.conjuncts().into_iter().map(condition));
        assert_eq!(sql(&ours), sql(&theirs), "{query}");
        assert!(ours.is_exact && ours.program.query.is_none(), "{query}");
    }
}

#[test]
fn only_what_depends_on_other_spans_is_left_for_trees() {
    for (query, is_exact, is_exact_if_thorough) in [
        (
            "{ nestedSetParent < 0 && .a / .b > 2 } || { trace:cost > 1 }",
            true,
            true,
        ),
        (
            r#"{ trace:duration > 1s && rootName =~ "a.*" }"#,
            false,
            true,
        ),
        ("{ span:childCount > 1 }", false, false),
        ("{ .a } > { .b }", false, false),
    ] {
        let plan = plan_of(query);
        let found = (plan.is_exact, plan.is_exact_if_thorough);
        assert_eq!(found, (is_exact, is_exact_if_thorough), "{query}");
    }
}
