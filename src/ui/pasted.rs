//! Finds the id of a trace, and of one of its spans, in whatever was pasted.

use crate::signals::spans::{SpanId, TraceId};

const MIN_DIGITS_IN_A_LINE: usize = 12;
const NO_ID: &str = "a trace id is 32 hex digits, not all zero, and this text has none";
const SEVERAL_IDS: &str = "this text has several ids, and names none as the trace's: paste one";

pub struct Ids {
    pub trace: TraceId,
    pub span: Option<SpanId>,
}

/// Takes an id alone, or within a header, a URL, JSON or a line of a log.
pub fn ids(text: &str) -> Result<Ids, &'static str> {
    let text = text.to_lowercase();
    let is_break = |letter: char| !letter.is_ascii_alphanumeric() && letter != '-';
    let words = Vec::from_iter(text.split(is_break).filter(|word| !word.is_empty()));
    if let Some(ids) = words.iter().find_map(|word| traceparent(word)) {
        return Ok(ids);
    }
    let span = labelled(&words, &["span", "spanid"]).find_map(|word| padded(word, 16));
    let span = span.and_then(|digits| hex::decode_to_array(digits).ok());
    let named = labelled(&words, &["trace", "traces", "traceid", "root"]);
    // In a line of a log, "trace" may as well come before a word such as "added".
    let mut named = named.filter(|word| word.len() >= MIN_DIGITS_IN_A_LINE || words.len() <= 3);
    let named = named.find_map(trace_id);
    let trace = match (named, &words[..]) {
        (Some(id), _) => id,
        (None, [only]) => trace_id(only).ok_or(NO_ID)?,
        (None, _) => unlabelled(&words)?,
    };
    Ok(Ids { trace, span })
}

fn traceparent(word: &str) -> Option<Ids> {
    let [version, _, span, _] = Vec::from_iter(word.split('-'))[..] else {
        return None;
    };
    let trace = word.parse().ok().filter(|_| version.len() == 2)?;
    let span = hex::decode_to_array(span).ok();
    Some(Ids { trace, span })
}

/// The words after a label such as `trace`, `trace_id`, `traceId`, `otelTraceID` or `x-trace-id`.
fn labelled<'a>(words: &[&'a str], labels: &[&str]) -> impl Iterator<Item = &'a str> {
    (0..words.len()).filter_map(move |at| {
        let word = words[at].replace('-', "");
        let fits = |label: &&str| word == *label || label.ends_with("id") && word.ends_with(label);
        let mut after = words[at + 1..].iter().copied().take(2);
        after
            .find(|word| *word != "id")
            .filter(|_| labels.iter().any(fits))
    })
}

/// Only a whole id stands out from the other words. A UUID is more often something else.
fn unlabelled(words: &[&str]) -> Result<TraceId, &'static str> {
    let whole = words
        .iter()
        .filter(|it| it.trim_start_matches("0x").len() == 32);
    let mut ids = whole.filter_map(|word| trace_id(word));
    let first = ids.next().ok_or(NO_ID)?;
    ids.all(|id| id == first)
        .then_some(first)
        .ok_or(SEVERAL_IDS)
}

/// Also as a UUID, and as AWS X-Ray writes it.
fn trace_id(word: &str) -> Option<TraceId> {
    let word = match word.strip_prefix("1-").filter(|rest| rest.len() == 33) {
        Some(rest) => rest.replace('-', ""),
        None => word.to_owned(),
    };
    padded(&word, 32).unwrap_or(word).parse().ok()
}

/// With the zeros that a number loses at its start.
fn padded(word: &str, digits: usize) -> Option<String> {
    let word = word.strip_prefix("0x").unwrap_or(word);
    let is_hex = word.bytes().all(|byte| byte.is_ascii_hexdigit());
    (is_hex && (1..=digits).contains(&word.len())).then(|| format!("{word:0>digits$}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: &str = "00f92f3577b34da6a3ce929d0e0e4736";
    const SPAN: &str = "00f067aa0ba902b7";
    const OTHER: &str = "d41d8cd98f00b204e9800998ecf8427e";

    fn read(pattern: &str) -> Result<(String, Option<String>), &'static str> {
        let text = pattern.replace("$ID", ID).replace("$SPAN", SPAN);
        let found = ids(&text.replace("$OTHER", OTHER))?;
        Ok((found.trace.to_string(), found.span.map(hex::encode)))
    }

    #[test]
    fn an_id_is_found_however_it_was_copied() {
        for text in [
            " $ID\n",
            "\"$ID\",",
            "“$ID”",
            "0x$ID",
            "trace_id=$ID",
            "F92F3577B34DA6A3CE929D0E0E4736",
            "trace.id: '0xf92f3577b34da6a3ce929d0e0e4736'",
            "00f92f35-77b3-4da6-a3ce-929d0e0e4736",
            "Root=1-00f92f35-77b34da6a3ce929d0e0e4736;Sampled=1",
            "2026-01-31 09:00:01 ERROR [shop] bad face 500 $ID",
            "etag=$OTHER X-B3-TraceId: $ID",
        ] {
            assert_eq!(read(text), Ok((ID.into(), None)), "{text}");
        }
        for text in [
            "traceparent: 00-$ID-$SPAN-01",
            r#"{"md5":"$OTHER","traceId":"$ID","spanId":"$SPAN"}"#,
            "INFO [trace_id=$ID span_id=f067aa0ba902b7 trace_sampled=True] - paid",
            "http://localhost:4319/traces/$ID?span=$SPAN",
        ] {
            assert_eq!(read(text), Ok((ID.into(), Some(SPAN.into()))), "{text}");
        }
        assert_eq!(read("$ID then $OTHER"), Err(SEVERAL_IDS));
        for text in ["", "0", "xyz", "a bad face", "$ID0"] {
            assert_eq!(read(text), Err(NO_ID), "{text}");
        }
    }
}
