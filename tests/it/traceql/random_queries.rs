//! Random queries, each as its text and as a function that `naive` makes of the same parts.

use fastrand::Rng;

use super::naive::{self, KINDS, PATTERNS, STATUSES, Set, View};
use super::random_traces::{Datum, MILLI, NAMES, SERVICES, Span, pick, scalar};

type Of<Result> = (String, Box<dyn Fn(&View, &Span) -> Result>);
pub type Stage = (String, Box<dyn Fn(&View, &Set) -> Vec<Set>>);

const ORDERS: [&str; 8] = ["=", "=", "=", "!=", "<", "<=", ">", ">="];
const SCOPES: [&str; 8] = [
    "",
    "",
    "span",
    "span",
    "resource",
    "event",
    "link",
    "instrumentation",
];
const COUNTS: [&str; 4] = [
    "span:childCount",
    "nestedSetLeft",
    "nestedSetRight",
    "nestedSetParent",
];
const AMOUNTS: [&str; 4] = ["span:cost", "trace:cost", "trace:score", "score.tone"];

fn attribute(rng: &mut Rng) -> String {
    format!(
        "{}.{}",
        pick(rng, &SCOPES),
        pick(rng, &["a", "a", "b", "\"c d\""])
    )
}

fn written(literal: &Datum) -> String {
    match literal {
        Datum::Text(text) => format!("{text:?}"),
        Datum::Int(whole) => whole.to_string(),
        Datum::Float(nanos) if *nanos >= MILLI as f64 => format!("{}ms", nanos / MILLI as f64),
        Datum::Float(number) => format!("{number:?}"),
        Datum::Bool(flag) => flag.to_string(),
        Datum::Word(word) => (*word).into(),
        _ => "nil".into(),
    }
}

fn field_and_literal(rng: &mut Rng) -> (String, Datum) {
    let text = |rng: &mut Rng, texts: &[&str]| Datum::Text(pick(rng, texts).into());
    let millis = |count: u64| Datum::Float((count * MILLI) as f64);
    let (fields, literal): (&[&str], _) = match rng.u8(..24) {
        0 | 1 => (
            &["name", "rootName", "event:name", "instrumentation:name"],
            text(rng, &NAMES),
        ),
        2 => (
            &[
                "resource.service.name",
                ".service.name",
                "trace:rootService",
            ],
            text(rng, &SERVICES),
        ),
        3 => (&["status"], Datum::Word(pick(rng, &STATUSES))),
        4 => (&["kind"], Datum::Word(pick(rng, &KINDS[1..]))),
        5 | 6 => (&["duration", "trace:duration"], millis(rng.u64(1..30) * 10)),
        7 => (&["event:timeSinceStart"], millis(rng.u64(1..3))),
        8 | 9 => (&COUNTS, Datum::Int(rng.i64(-1..4))),
        10 | 11 => (&AMOUNTS, Datum::Float(f64::from(rng.u8(1..5)) / 4.0)),
        12 => (
            &["span:tokens", "trace:tokens"],
            Datum::Int(rng.i64(2..9) * 125),
        ),
        13 => (
            &["span:model", "trace:user"],
            text(rng, &["paid", "x", "xy"]),
        ),
        14 => (
            &["span:id", "span:parentID", "link:spanID"],
            Datum::Text(format!("{:016x}", rng.u8(1..4))),
        ),
        _ => return (attribute(rng), scalar(rng)),
    };
    (pick(rng, fields).into(), literal)
}

fn against_literal(rng: &mut Rng) -> Of<bool> {
    let (field, mut literal) = field_and_literal(rng);
    let mut operator = pick(rng, &ORDERS);
    if rng.u8(..10) == 0 {
        literal = Datum::Nil;
    }
    match literal {
        Datum::Nil | Datum::Bool(_) | Datum::Word(_) => operator = pick(rng, &["=", "!="]),
        Datum::Text(_) if rng.u8(..3) == 0 => {
            (operator, literal) = (
                pick(rng, &["=~", "!~"]),
                Datum::Text(pick(rng, &PATTERNS).0.into()),
            );
        }
        _ => {}
    }
    let text = match rng.u8(..5) {
        0 if !operator.ends_with('~') => {
            let flipped = operator
                .replace('<', "_")
                .replace('>', "<")
                .replace('_', ">");
            format!("{} {flipped} {field}", written(&literal))
        }
        _ => format!("{field} {operator} {}", written(&literal)),
    };
    (
        text,
        Box::new(move |view, span| naive::test(&view.values(span, &field), operator, &literal)),
    )
}

fn field(name: String) -> Of<Datum> {
    (
        name.clone(),
        Box::new(move |view, span| view.value(span, &name)),
    )
}

/// It has a field in it.
fn amount(rng: &mut Rng, depth: u8) -> Of<Datum> {
    match rng.u8(..if depth == 0 { 6 } else { 12 }) {
        0 => field(pick(rng, &COUNTS).into()),
        1 => field(pick(rng, &AMOUNTS).into()),
        2..6 => field(attribute(rng)),
        6 => {
            let (text, of) = amount(rng, depth - 1);
            (
                format!("-({text})"),
                Box::new(move |view, span| naive::compute(&Datum::Int(0), '-', &of(view, span))),
            )
        }
        _ => {
            let ((a, left), operator) = (
                amount(rng, depth - 1),
                pick(rng, &['+', '-', '*', '/', '%']),
            );
            let (b, right) = if rng.bool() {
                amount(rng, depth - 1)
            } else {
                constant(rng)
            };
            let of = move |view: &View, span: &Span| {
                naive::compute(&left(view, span), operator, &right(view, span))
            };
            (format!("({a} {operator} {b})"), Box::new(of))
        }
    }
}

fn constant(rng: &mut Rng) -> Of<Datum> {
    let value = pick(rng, &[Datum::Int(1), Datum::Int(2), Datum::Float(0.5)]);
    (written(&value), Box::new(move |_, _| value.clone()))
}

fn condition(rng: &mut Rng, depth: u8) -> Of<bool> {
    match rng.u8(..if depth == 0 { 11 } else { 18 }) {
        0..8 => against_literal(rng),
        8 | 9 => {
            let ((a, left), (b, right)) = (amount(rng, 2), amount(rng, 0));
            let operator = pick(rng, &ORDERS);
            let of = move |view: &View, span: &Span| {
                naive::compare(&left(view, span), operator, &right(view, span))
            };
            (format!("{a} {operator} {b}"), Box::new(of))
        }
        10 => {
            let (name, wanted) = (attribute(rng), rng.bool());
            let text = format!("{}{name}", if wanted { "" } else { "!" });
            (
                text,
                Box::new(move |view, span| {
                    naive::test(&view.values(span, &name), "=", &Datum::Bool(wanted))
                }),
            )
        }
        11 => {
            let (text, of) = against_literal(rng);
            (
                format!("!({text})"),
                Box::new(move |view, span| !of(view, span)),
            )
        }
        _ => {
            let ((a, left), (b, right)) = (condition(rng, depth - 1), condition(rng, depth - 1));
            match rng.u8(..3) {
                0 => (
                    format!("{a} && ({b})"),
                    Box::new(move |view, span| left(view, span) && right(view, span)),
                ),
                _ => (
                    format!("{a} || ({b})"),
                    Box::new(move |view, span| left(view, span) || right(view, span)),
                ),
            }
        }
    }
}

fn unless_empty(set: Set) -> Vec<Set> {
    Vec::from_iter(Some(set).filter(|set| !set.is_empty()))
}

fn filter(rng: &mut Rng, depth: u8) -> Stage {
    let (text, holds): Of<bool> = match rng.u8(..8) {
        0 => (String::new(), Box::new(|_, _| true)),
        _ => condition(rng, depth),
    };
    let of = move |view: &View, input: &Set| {
        unless_empty(
            input
                .iter()
                .copied()
                .filter(|id| holds(view, view.span(*id)))
                .collect(),
        )
    };
    (format!("{{ {text} }}"), Box::new(of))
}

fn sets(rng: &mut Rng, depth: u8) -> Stage {
    if depth == 0 || rng.u8(..3) == 0 {
        return filter(rng, 1);
    }
    let mut side = || match rng.u8(..5) {
        0 => pipeline(rng, depth - 1),
        _ => sets(rng, depth - 1),
    };
    let ((a, left), (b, right)) = (side(), side());
    let relation = pick(rng, &["&&", "||", ">", ">>", "<", "<<", "~"]);
    let prefix = if matches!(relation, "&&" | "||") {
        ""
    } else {
        pick(rng, &["", "&", "!"])
    };
    let of = move |view: &View, input: &Set| {
        let [left, right] =
            [&left, &right].map(|it| Set::from_iter(it(view, input).into_iter().flatten()));
        let on_right = |b: &&u64| left.iter().any(|a| view.relates(*a, relation, **b));
        let on_left = |a: &&u64| right.iter().any(|b| view.relates(**a, relation, *b));
        unless_empty(match (prefix, relation) {
            (_, "&&") if left.is_empty() || right.is_empty() => Set::new(),
            (_, "&&" | "||") => &left | &right,
            ("", _) => right.iter().filter(on_right).copied().collect(),
            ("!", _) => right.iter().filter(|b| !on_right(b)).copied().collect(),
            _ => right
                .iter()
                .filter(on_right)
                .chain(left.iter().filter(on_left))
                .copied()
                .collect(),
        })
    };
    (format!("({a}) {prefix}{relation} ({b})"), Box::new(of))
}

fn having(rng: &mut Rng) -> Stage {
    let (function, operator) = (
        pick(rng, &["count", "count", "min", "max", "sum", "avg"]),
        pick(rng, &ORDERS[2..]),
    );
    let (argument, of) = match function {
        "count" => (String::new(), constant(rng).1),
        _ => amount(rng, 0),
    };
    let bound = Datum::Int(rng.i64(1..4));
    let text = format!("{function}({argument}) {operator} {}", written(&bound));
    let keeps = move |view: &View, input: &Set| {
        let numbers = input
            .iter()
            .filter_map(|id| naive::number(&of(view, view.span(*id))));
        let numbers = Vec::from_iter(numbers);
        let (count, numbers) = (numbers.len() as f64, numbers.into_iter());
        let result = match function {
            "count" => Some(count),
            "min" => numbers.reduce(f64::min),
            "max" => numbers.reduce(f64::max),
            "sum" => numbers.reduce(|a, b| a + b),
            _ => numbers.reduce(|a, b| a + b).map(|sum| sum / count),
        };
        let holds = result.is_some_and(|it| naive::compare(&Datum::Float(it), operator, &bound));
        Vec::from_iter(holds.then(|| input.clone()))
    };
    (text, Box::new(keeps))
}

fn by(rng: &mut Rng) -> Stage {
    let (text, key): Of<Datum> = match rng.u8(..4) {
        0 => {
            let (text, holds) = against_literal(rng);
            (
                text,
                Box::new(move |view, span| Datum::Bool(holds(view, span))),
            )
        }
        _ => field(
            pick(
                rng,
                &[
                    "name",
                    "status",
                    "span:model",
                    "span:childCount",
                    "event:name",
                    "rootName",
                ],
            )
            .into(),
        ),
    };
    let groups = move |view: &View, input: &Set| {
        let key = |id: &u64| key(view, view.span(*id));
        let groups = input.iter().map(|id| {
            input
                .iter()
                .filter(|it| key(it) == key(id))
                .copied()
                .collect()
        });
        Vec::from_iter(std::collections::BTreeSet::<Set>::from_iter(groups))
    };
    (format!("by({text})"), Box::new(groups))
}

pub fn pipeline(rng: &mut Rng, depth: u8) -> Stage {
    let (mut text, mut run) = if rng.u8(..3) == 0 {
        filter(rng, 2)
    } else {
        sets(rng, depth)
    };
    for _ in 0..pick(rng, &[0, 0, 0, 1, 1, 2, 3]) {
        let next = match rng.u8(..7) {
            0..2 => Some(having(rng)),
            2..4 => Some(by(rng)),
            4..6 => Some(sets(rng, depth.min(1))),
            _ => None,
        };
        text = format!(
            "{text} | {}",
            next.as_ref().map_or("coalesce()", |it| &it.0)
        );
        run = Box::new(move |view, input| {
            let sets = run(view, input).into_iter();
            match &next {
                Some((_, next)) => sets.flat_map(|set| next(view, &set)).collect(),
                None => unless_empty(sets.flatten().collect()),
            }
        });
    }
    (text, run)
}
