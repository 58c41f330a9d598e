//! What docs/traceql.md says, worked out in the plainest way.

use std::collections::BTreeSet;

use super::random_traces::{Attributes, Datum, MILLI, Span, Trace};

pub const KINDS: [&str; 4] = ["unspecified", "internal", "server", "client"];
pub const STATUSES: [&str; 3] = ["unset", "ok", "error"];

pub type Matcher = fn(&str) -> bool;

/// Patterns, with the texts that they match.
pub const PATTERNS: [(&str, Matcher); 6] = [
    ("x", |it| it == "x"),
    ("x.*|2", |it| it.starts_with('x') || it == "2"),
    ("(?i)x", |it| it == "x" || it == "X"),
    (".+", |it| !it.is_empty()),
    ("get {id}|cart", |it| it == "get {id}" || it == "cart"),
    (r"\w*t\w*", |it| {
        it.contains('t') && it.chars().all(char::is_alphanumeric)
    }),
];

/// Span ids.
pub type Set = BTreeSet<u64>;

/// A trace as a query sees it.
pub struct View<'a> {
    pub whole: &'a Trace,
    /// Those within an hour of the range, by start.
    pub spans: Vec<&'a Span>,
}

pub fn number(datum: &Datum) -> Option<f64> {
    match datum {
        Datum::Int(whole) => Some(*whole as f64),
        Datum::Float(number) => Some(*number),
        _ => None,
    }
}

pub fn compare(left: &Datum, operator: &str, right: &Datum) -> bool {
    let order = match (left, right) {
        (Datum::Text(text), Datum::Text(pattern)) if operator.ends_with('~') => {
            let (_, matches) = PATTERNS.iter().find(|it| it.0 == pattern).unwrap();
            return matches(text) == (operator == "=~");
        }
        (Datum::Text(a), Datum::Text(b)) => a.cmp(b),
        (Datum::Bool(a), Datum::Bool(b)) if matches!(operator, "=" | "!=") => a.cmp(b),
        (Datum::Word(a), Datum::Word(b)) => a.cmp(b),
        _ => match (number(left), number(right)) {
            (Some(a), Some(b)) => a.partial_cmp(&b).unwrap(),
            _ => return false,
        },
    };
    match operator {
        "=" => order.is_eq(),
        "!=" => order.is_ne(),
        "<" => order.is_lt(),
        "<=" => order.is_le(),
        ">" => order.is_gt(),
        _ => order.is_ge(),
    }
}

/// Of the values that a field has in a span's events, or the one that any other field has.
pub fn test(values: &[Datum], operator: &str, literal: &Datum) -> bool {
    if *literal == Datum::Nil {
        return values.is_empty() == (operator == "=");
    }
    let passes = |value| compare(value, operator, literal);
    values.iter().any(|value| match value {
        Datum::List(items) if operator.starts_with('!') => items.iter().all(passes),
        Datum::List(items) => items.iter().any(passes),
        _ => passes(value),
    })
}

pub fn compute(left: &Datum, operator: char, right: &Datum) -> Datum {
    let (Some(a), Some(b)) = (number(left), number(right)) else {
        return Datum::Nil;
    };
    let result = match operator {
        '+' => a + b,
        '-' => a - b,
        '*' => a * b,
        _ if b == 0.0 => return Datum::Nil,
        '/' => a / b,
        _ => a % b,
    };
    match (left, right) {
        (Datum::Int(_), Datum::Int(_)) => Datum::Int(result as i64),
        _ => Datum::Float(result),
    }
}

fn cost(span: &Span) -> Option<f64> {
    let (_, input, output) = span.call.filter(|call| call.0 == "paid")?;
    Some((input + 2 * output) as f64 / 1000.0)
}

fn tokens(span: &Span) -> Option<i64> {
    span.call.map(|(_, input, output)| input + output)
}

impl View<'_> {
    pub fn span(&self, id: u64) -> &Span {
        self.spans.iter().find(|span| span.id == id).unwrap()
    }

    fn parent(&self, span: &Span) -> Option<&Span> {
        self.spans.iter().find(|it| it.id == span.parent).copied()
    }

    fn is_below(&self, span: &Span, above: &Span) -> bool {
        self.parent(span)
            .is_some_and(|it| it.id == above.id || self.is_below(it, above))
    }

    pub fn relates(&self, left: u64, relation: &str, right: u64) -> bool {
        let (left, right) = (self.span(left), self.span(right));
        match relation {
            ">" => right.parent == left.id,
            "<" => left.parent == right.id,
            ">>" => self.is_below(right, left),
            "<<" => self.is_below(left, right),
            _ => left.parent == right.parent && left.id != right.id,
        }
    }

    /// A span's id as it is entered, and again as it is left.
    fn walk(&self, parent: u64, steps: &mut Vec<u64>) {
        for span in self.spans.iter().filter(|span| span.parent == parent) {
            steps.push(span.id);
            self.walk(span.id, steps);
            steps.push(span.id);
        }
    }

    fn nested_set(&self, id: u64) -> [i64; 2] {
        let mut steps = Vec::new();
        self.walk(0, &mut steps);
        let places = [
            steps.iter().position(|it| *it == id),
            steps.iter().rposition(|it| *it == id),
        ];
        places.map(|place| place.map_or(0, |at| at as i64 + 1))
    }

    pub fn duration(&self) -> u64 {
        let end = self
            .spans
            .iter()
            .map(|span| span.start + span.duration)
            .max();
        end.unwrap() - self.spans[0].start
    }

    pub fn cost(&self) -> Option<f64> {
        self.spans
            .iter()
            .filter_map(|span| cost(span))
            .reduce(|a, b| a + b)
    }

    pub fn tokens(&self) -> Option<i64> {
        self.spans
            .iter()
            .filter_map(|span| tokens(span))
            .reduce(|a, b| a + b)
    }

    fn score(&self, scorer: &str) -> Option<Datum> {
        let scores = self
            .whole
            .scores
            .iter()
            .filter(|it| scorer.is_empty() || it.0 == scorer);
        let (count, sum) = (scores.clone().count(), scores.map(|it| it.1).sum::<f64>());
        (count > 0).then(|| Datum::Float(sum / count as f64))
    }

    /// Durations are floats, since they are not divided as integers.
    pub fn values(&self, span: &Span, field: &str) -> Vec<Datum> {
        let text = |text: &str| Datum::Text(text.into());
        let roots = self.spans.iter().filter(|span| span.parent == 0);
        let one = match field {
            "name" | "instrumentation:name" => Some(text(span.name)),
            "resource.service.name" | ".service.name" => Some(text(span.service)),
            "status" => Some(Datum::Word(STATUSES[span.status])),
            "kind" => Some(Datum::Word(KINDS[span.kind])),
            "duration" => Some(Datum::Float(span.duration as f64)),
            "span:id" => Some(text(&format!("{:016x}", span.id))),
            "span:parentID" => (span.parent != 0).then(|| text(&format!("{:016x}", span.parent))),
            "link:spanID" => span
                .link
                .as_ref()
                .map(|_| text(&format!("{:016x}", span.parent))),
            "span:childCount" => Some(Datum::Int(
                self.spans.iter().filter(|it| it.parent == span.id).count() as i64,
            )),
            "nestedSetLeft" => Some(Datum::Int(self.nested_set(span.id)[0])),
            "nestedSetRight" => Some(Datum::Int(self.nested_set(span.id)[1])),
            "nestedSetParent" if span.parent == 0 => Some(Datum::Int(-1)),
            "nestedSetParent" => Some(Datum::Int(self.nested_set(span.parent)[0])),
            "trace:duration" => Some(Datum::Float(self.duration() as f64)),
            "span:model" => span.call.map(|call| text(call.0)),
            "span:tokens" => tokens(span).map(Datum::Int),
            "span:cost" => cost(span).map(Datum::Float),
            "trace:tokens" => self.tokens().map(Datum::Int),
            "trace:cost" => self.cost().map(Datum::Float),
            "trace:score" => self.score(""),
            "score.tone" => self.score("tone"),
            "rootName" => return roots.map(|root| text(root.name)).collect(),
            "trace:rootService" => return roots.map(|root| text(root.service)).collect(),
            "trace:user" => {
                return self
                    .whole
                    .spans
                    .iter()
                    .filter_map(|it| it.user)
                    .map(text)
                    .collect();
            }
            "event:name" => return span.events.iter().map(|it| text(it.0)).collect(),
            "event:timeSinceStart" => {
                let numbers = 1..=span.events.len() as u64;
                return numbers
                    .map(|it| Datum::Float((it * MILLI) as f64))
                    .collect();
            }
            _ => return attribute(span, field),
        };
        Vec::from_iter(one)
    }

    pub fn value(&self, span: &Span, field: &str) -> Datum {
        self.values(span, field)
            .into_iter()
            .next()
            .unwrap_or(Datum::Nil)
    }
}

fn attribute(span: &Span, field: &str) -> Vec<Datum> {
    let (scope, key) = field.split_once('.').unwrap();
    let key = key.trim_matches('"');
    let places: Vec<&Attributes> = match scope {
        "" if span.own.contains_key(key) => vec![&span.own],
        "span" => vec![&span.own],
        "" | "resource" => vec![&span.resource],
        "instrumentation" => vec![&span.scope],
        "event" => span.events.iter().map(|event| &event.1).collect(),
        _ => span.link.iter().collect(),
    };
    places
        .iter()
        .filter_map(|it| it.get(key).cloned())
        .collect()
}
