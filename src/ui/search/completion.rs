//! What could come next in a TraceQL query: a field, or a value of the field before the caret.

use askama::Template;

use crate::api::field_values;
use crate::api::problem::Problem;
use crate::signals::spans::query::{AttributeScope, Completion, Filter, Paging};
use crate::traceql::{self, Field, Intrinsic, Scope};
use crate::ui::page;
use crate::ui::visit::Visit;

const MAX_OPTIONS: usize = 12;
/// An intrinsic's values are narrowed here, and not in ClickHouse.
const VALUES_READ: u32 = 500;
const MAX_VALUE_BYTES: usize = 200;
const SIGNS: [char; 5] = ['=', '!', '~', '<', '>'];
const SCOPES: [(AttributeScope, Scope); 5] = [
    (AttributeScope::Span, Scope::Span),
    (AttributeScope::Resource, Scope::Resource),
    (AttributeScope::Event, Scope::Event),
    (AttributeScope::Link, Scope::Link),
    (AttributeScope::Instrumentation, Scope::Instrumentation),
];

#[derive(Template)]
#[template(
    ext = "html",
    source = r#"{% for text in texts %}<li role="option" id="option-{{ loop.index }}" data-typed="{{ typed }}">{{ text }}</li>{% endfor %}"#
)]
struct Options<'a> {
    /// What an option replaces.
    typed: &'a str,
    texts: Vec<String>,
}

/// The end of a query that is being typed.
#[derive(Debug, PartialEq)]
enum Place<'a> {
    Field { typed: &'a str },
    Value { field: &'a str, typed: &'a str },
    Elsewhere,
}

/// `typed` is the query up to the caret. A space at its end matters, so it comes with a mark after it.
pub async fn complete(visit: Visit) -> Result<String, Problem> {
    let query = visit
        .address
        .get("typed")
        .strip_suffix('$')
        .unwrap_or_default();
    let (typed, mut texts) = match place(query) {
        Place::Field { typed } => (typed, fields(&visit, typed).await?),
        Place::Value { field, typed } => (typed, values(&visit, field, typed).await?),
        Place::Elsewhere => ("", Vec::new()),
    };
    texts.retain(|text| text != typed);
    let start = typed.trim_matches('"').to_lowercase();
    texts.sort_by_cached_key(|text| !text.trim_matches('"').to_lowercase().starts_with(&start));
    texts.truncate(MAX_OPTIONS);
    page::render(&Options { typed, texts })
}

async fn recent(visit: &Visit) -> Result<Filter, Problem> {
    Ok(Filter::during(visit.spans()?.recent_range().await?))
}

async fn fields(visit: &Visit, typed: &str) -> Result<Vec<String>, Problem> {
    let (prefix, key) = typed.split_once('.').unwrap_or(("", typed));
    let named = SCOPES.iter().find(|(scope, _)| scope.name() == prefix);
    let wanted = Completion {
        scopes: named.map_or(Vec::from(AttributeScope::ALL), |(scope, _)| vec![*scope]),
        contains: named
            .map_or(typed.trim_start_matches('.'), |_| key)
            .trim_matches('"')
            .to_owned(),
        paging: Paging::first(MAX_OPTIONS as u32),
    };
    let keys = visit
        .spans()?
        .attribute_keys(&recent(visit).await?, &wanted)
        .await?;
    let attributes = keys.items.into_iter().filter_map(|found| {
        let (_, scope) = SCOPES.iter().find(|(it, _)| it.name() == found.scope)?;
        Some(Field::Attribute(*scope, found.key).to_string())
    });
    let intrinsics = Intrinsic::names().filter(|name| has(name, typed));
    let intrinsics = intrinsics.take(if typed.is_empty() {
        MAX_OPTIONS / 2
    } else {
        MAX_OPTIONS
    });
    Ok(intrinsics.map(str::to_owned).chain(attributes).collect())
}

async fn values(visit: &Visit, field: &str, typed: &str) -> Result<Vec<String>, Problem> {
    let (filter, part) = (recent(visit).await?, typed.trim_matches('"'));
    let found = field_values(&visit.site.app, &filter, field.into(), part, VALUES_READ).await?;
    let fitting = found
        .into_iter()
        .filter(|(_, text)| text.len() <= MAX_VALUE_BYTES && has(text, part));
    Ok(Vec::from_iter(fitting.map(|(kind, text)| match kind {
        "string" => traceql::quoted(&text),
        _ => text,
    })))
}

fn has(text: &str, part: &str) -> bool {
    text.to_lowercase().contains(&part.to_lowercase())
}

fn place(query: &str) -> Place<'_> {
    let (before, typed) = last_word(query);
    let before = before.trim_end();
    let is_in_filter = before.rfind('{') > before.rfind('}');
    if is_in_filter && before.ends_with(SIGNS) {
        let (_, field) = last_word(before.trim_end_matches(SIGNS).trim_end());
        return match field {
            "" => Place::Field { typed },
            _ => Place::Value { field, typed },
        };
    }
    match before.ends_with(['{', '(', ',']) || is_in_filter && before.ends_with(['&', '|']) {
        true => Place::Field { typed },
        false => Place::Elsewhere,
    }
}

/// Splits off the name or the literal that a text ends in. Quotes may be open.
fn last_word(text: &str) -> (&str, &str) {
    let (mut start, mut is_quoted, mut is_escaped) = (0, false, false);
    for (at, letter) in text.char_indices() {
        is_quoted ^= letter == '"' && !is_escaped;
        is_escaped = letter == '\\' && !is_escaped;
        if !is_quoted
            && (letter.is_whitespace() || SIGNS.contains(&letter) || "{}()&|,".contains(letter))
        {
            start = at + letter.len_utf8();
        }
    }
    text.split_at(start)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_end_of_a_query_is_a_field_a_value_or_neither() {
        let value = |field, typed| Place::Value { field, typed };
        for (query, expected) in [
            ("{ ", Place::Field { typed: "" }),
            ("{ a = 1 && span.ht", Place::Field { typed: "span.ht" }),
            ("{} | by(res", Place::Field { typed: "res" }),
            ("{ status != ", value("status", "")),
            (r#"{ ."a b"=~"GET \" /"#, value(r#"."a b""#, r#""GET \" /"#)),
            ("{ name ", Place::Elsewhere),
            ("{ } >> ", Place::Elsewhere),
        ] {
            assert_eq!(place(query), expected, "{query}");
        }
    }
}
