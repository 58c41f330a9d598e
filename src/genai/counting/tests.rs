use super::call::{EMBEDDINGS, TOOL};
use super::spans::*;
use crate::genai::{GenAi, Usage};

/// A span: its parent's number, from 1, its operation, its input, and its response id.
type Span = (u8, &'static str, Option<u32>, &'static str);

fn genai(&(_, operation, input, response_id): &Span) -> GenAi {
    GenAi {
        operation: operation.into(),
        response_id: response_id.into(),
        usage: input.map(|input| Usage {
            input,
            output: input / 10,
            ..Usage::default()
        }),
        ..GenAi::default()
    }
}

/// The calls that count. The spans overlap in time, unless they run `in_turn`.
fn calls(spans: &[Span], facts: &[GenAi], in_turn: bool) -> Vec<GenAi> {
    let member = |at: usize| Member {
        id: [at as u8 + 1; 8],
        parent: [spans[at].0; 8],
        start: at as u64,
        end: at as u64 + if in_turn { 1 } else { 100 },
        genai: &facts[at],
    };
    let counted = |members: Vec<Member>| {
        let reports = reports(&members).into_iter().filter(|it| it.counts);
        Vec::from_iter(reports.map(|it| it.call))
    };
    let calls = counted((0..spans.len()).map(member).collect());
    assert_eq!(calls, counted((0..spans.len()).rev().map(member).collect()));
    calls
}

fn inputs(spans: &[Span], in_turn: bool) -> Vec<u64> {
    let calls = calls(spans, &Vec::from_iter(spans.iter().map(genai)), in_turn);
    calls.iter().map(|call| call.tokens()[0]).collect()
}

#[test]
#[rustfmt::skip]
fn each_billed_call_counts_once() {
    const AGENT: &str = "invoke_agent";
    let cases: &[(&str, &[Span], &[u64])] = &[
        ("a total above its parts", &[(0, AGENT, Some(130), ""), (1, "", None, ""), (2, "chat", Some(60), ""), (1, "chat", Some(70), "")], &[60, 70]),
        ("a total alone", &[(0, AGENT, Some(130), ""), (1, "chat", None, "")], &[130]),
        ("two libraries, nested", &[(0, "chat", Some(60), "a"), (1, "chat", Some(60), "b")], &[60]),
        ("a call, a tool, a call", &[(0, "chat", Some(60), ""), (1, TOOL, None, ""), (2, "chat", Some(60), "")], &[60, 60]),
        ("an agent that only delegates", &[(0, AGENT, Some(60), ""), (1, TOOL, None, ""), (2, "chat", Some(60), "")], &[60]),
        ("an agent whose own calls sent no spans", &[(0, AGENT, Some(90), ""), (1, TOOL, None, ""), (2, "chat", Some(60), "")], &[90, 60]),
        ("a tool that repeats its call", &[(0, "chat", Some(90), ""), (1, TOOL, Some(60), ""), (2, "chat", Some(60), "")], &[90, 60]),
        ("another response within a call", &[(0, "chat", Some(90), "a"), (1, "chat", Some(60), "b")], &[90, 60]),
        ("retrieval within a call", &[(0, "chat", Some(90), ""), (1, EMBEDDINGS, Some(8), "")], &[90, 8]),
        ("a batch of embeddings", &[(0, EMBEDDINGS, Some(9), ""), (1, EMBEDDINGS, Some(4), ""), (1, EMBEDDINGS, Some(5), "")], &[4, 5]),
        ("an inner span that missed the usage", &[(0, "chat", Some(90), ""), (1, "chat", Some(0), "")], &[90]),
        ("siblings with one id", &[(0, "", None, ""), (1, "chat", Some(60), "a"), (1, "chat", Some(70), "a"), (1, "chat", Some(60), "b")], &[70, 60]),
        ("a twin known by its wrapper's id", &[(0, "chat", Some(60), "a"), (1, "chat", Some(60), ""), (0, "chat", Some(60), "a")], &[60]),
        ("parents in a circle", &[(2, "chat", Some(60), ""), (1, "chat", Some(60), ""), (3, "chat", Some(70), "")], &[60, 70]),
    ];
    for (name, spans, expected) in cases {
        assert_eq!(inputs(spans, false), *expected, "{name}");
    }
}

#[test]
fn a_server_that_repeats_its_ids_loses_no_call() {
    let spans = [60, 70, 70].map(|input| (0, "chat", Some(input), "chatcmpl-7"));
    assert_eq!(inputs(&spans, true), [60, 70]);
}

#[test]
fn a_call_takes_its_cost_from_a_twin_and_its_names_from_the_trace() {
    let spans = [
        (0, "invoke_agent", None, ""),
        (1, "chat", Some(60), ""),
        (2, "chat", Some(60), ""),
        (1, "", None, ""),
    ];
    let mut facts = spans.each_ref().map(genai);
    facts[0].agent = "support".into();
    facts[1].reported_cost = Some(0.5);
    facts[3].user_id = "user-42".into();
    let [call] = &calls(&spans, &facts, false)[..] else {
        panic!("there is one call");
    };
    let learnt = (call.reported_cost, &*call.agent, &*call.user_id);
    assert_eq!(learnt, (Some(0.5), "support", "user-42"));
}

#[test]
fn an_inner_span_that_missed_the_cache_takes_it_from_its_twin() {
    let spans = [(0, "chat", Some(69), ""), (1, "chat", Some(60), "")];
    for (cache_read, input) in [(9, 69), (5, 60)] {
        let mut facts = spans.each_ref().map(genai);
        facts[0].usage.as_mut().unwrap().cache_read = cache_read;
        let tokens = Vec::from_iter(calls(&spans, &facts, false).iter().map(GenAi::tokens));
        assert_eq!(tokens, [[input, 6]]);
    }
}
