//! An exchange as the pages show it. `genai::exchange` reads it.

mod markdown;
mod piece;

use askama::Template;

use super::address::Address;
use super::format;
use crate::genai::exchange::{self, Part, Role};
use piece::Piece;

const PARTS_PER_PAGE: usize = 2000;
/// Longer system text starts folded.
const SHORT_BYTES: usize = 400;

#[derive(Default, Template)]
#[template(path = "exchange.html")]
pub struct Exchange {
    earlier: Option<Elsewhere>,
    messages: Vec<Message>,
    later: Option<Elsewhere>,
}

impl askama::filters::HtmlSafe for Exchange {}

/// What is not on this page.
struct Elsewhere {
    amount: String,
    link: Option<Address>,
}

struct Message {
    role: String,
    /// One of a few words, whatever the sender wrote.
    voice: &'static str,
    pieces: Vec<Piece>,
}

/// A part, and the index of its message. A message that has no parts still takes one line.
type Line<'a> = (usize, Option<&'a Part>);

impl Exchange {
    /// The last page, with no link to the others.
    pub fn end_of(said: &[exchange::Message]) -> Self {
        Self::page(said, 0, None)
    }

    /// Pages are counted from the end, where the answer is. `address` is that of the last.
    pub fn page(said: &[exchange::Message], page: usize, address: Option<&Address>) -> Self {
        let lines = lines(said);
        let page = page.min(lines.len().saturating_sub(1) / PARTS_PER_PAGE);
        let (lines, later) = lines.split_at(lines.len() - page * PARTS_PER_PAGE);
        let (earlier, shown) = lines.split_at(lines.len().saturating_sub(PARTS_PER_PAGE));
        let link = |page: usize| address.map(|address| address.with("earlier", page));
        let messages = shown.chunk_by(|a, b| a.0 == b.0).map(|lines| {
            let parts = lines.iter().filter_map(|(_, part)| *part);
            Message::new(&said[lines[0].0].role, parts)
        });
        Self {
            earlier: Elsewhere::new(earlier, shown.first(), "earlier", link(page + 1)),
            messages: messages.collect(),
            later: Elsewhere::new(later, shown.last(), "later", link(page.saturating_sub(1))),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.messages.is_empty()
    }
}

fn lines(said: &[exchange::Message]) -> Vec<Line<'_>> {
    let mut lines = Vec::new();
    for (index, message) in said.iter().enumerate() {
        if message.parts.is_empty() {
            lines.push((index, None));
        }
        add_lines(&mut lines, index, &message.parts);
    }
    lines
}

fn add_lines<'a>(lines: &mut Vec<Line<'a>>, index: usize, parts: &'a [Part]) {
    for part in parts {
        lines.push((index, Some(part)));
        if let Part::Result { parts, .. } = part {
            add_lines(lines, index, parts);
        }
    }
}

impl Elsewhere {
    /// `edge` is the nearest line that is shown, whose message may go on in `lines`.
    fn new(lines: &[Line], edge: Option<&Line>, side: &str, link: Option<Address>) -> Option<Self> {
        let (edge, _) = edge.filter(|_| !lines.is_empty())?;
        let messages = lines.chunk_by(|a, b| a.0 == b.0);
        let messages = messages.filter(|lines| lines[0].0 != *edge).count();
        let parts = lines.iter().filter(|(index, _)| index == edge).count();
        let mut amounts = Vec::new();
        if messages > 0 {
            amounts.push(format::counted(messages as u64, &format!("{side} message")));
        }
        if parts > 0 {
            let parts = format::counted(parts as u64, &format!("{side} part"));
            amounts.push(format!("{parts} of this message"));
        }
        let amount = amounts.join(" and ");
        Some(Self { amount, link })
    }
}

impl Message {
    fn new<'a>(role: &Role, parts: impl Iterator<Item = &'a Part>) -> Self {
        Self {
            role: format::cut(role.word(), 40),
            voice: match role {
                Role::System => "system",
                Role::User => "user",
                Role::Assistant => "assistant",
                _ => "other",
            },
            pieces: Vec::from_iter(
                parts.map(|part| Piece::new(part, matches!(role, Role::User | Role::Assistant))),
            ),
        }
    }

    fn is_folded(&self) -> bool {
        let bytes: usize = self.pieces.iter().map(|piece| piece.text.len()).sum();
        self.voice == "system" && bytes > SHORT_BYTES
    }
}
