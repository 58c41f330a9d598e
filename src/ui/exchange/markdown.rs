//! Markdown as HTML in which the writer's own markup is text, and that loads nothing from elsewhere.

use std::fmt;

use pulldown_cmark::{
    Alignment, CodeBlockKind, Event, HeadingLevel, LinkType, Options, Parser, Tag, TagEnd, html,
};

use crate::genai::exchange::Picture;
use crate::ui::format::{self, MAX_TEXT_BYTES};

/// Of a text that has pictures in it.
const MAX_BYTES_WITH_PICTURES: usize = 10 << 20;
const MAX_DEPTH: usize = 24;
const SCHEMES: [&str; 3] = ["https://", "http://", "mailto:"];

pub struct Markdown(String);

impl fmt::Display for Markdown {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl askama::filters::HtmlSafe for Markdown {}

impl Markdown {
    /// `None` for a text that is plain, too long or nested too deeply. That is shown as it is.
    pub fn new(text: &str) -> Option<Self> {
        let has_pictures = text.len() <= MAX_BYTES_WITH_PICTURES && text.contains("](data:image/");
        if text.len() > MAX_TEXT_BYTES && !has_pictures {
            return None;
        }
        let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH;
        let (mut events, mut is_plain) = (Vec::new(), true);
        let mut ends: Vec<Option<Event>> = Vec::new();
        for (event, range) in Parser::new_ext(text, options).into_offset_iter() {
            let source = &text[range];
            match event {
                Event::Start(tag) => {
                    is_plain &= matches!(tag, Tag::Paragraph | Tag::HtmlBlock);
                    let is_in_link = ends
                        .iter()
                        .flatten()
                        .any(|it| *it == Event::End(TagEnd::Link));
                    let (start, end) = safe(tag, is_in_link);
                    events.extend(start);
                    ends.push(end);
                }
                Event::End(_) => events.extend(ends.pop().flatten()),
                // An entity stays as it was typed.
                Event::Text(_) if source.starts_with('&') => {
                    events.push(Event::Text(source.into()))
                }
                Event::Html(markup) | Event::InlineHtml(markup) => events.push(Event::Text(markup)),
                Event::SoftBreak => events.push(Event::HardBreak),
                other => {
                    is_plain &= matches!(other, Event::Text(_) | Event::HardBreak);
                    events.push(other);
                }
            }
            if ends.len() > MAX_DEPTH || events.len() > MAX_TEXT_BYTES {
                return None;
            }
        }
        let mut markup = String::new();
        html::push_html(&mut markup, events.into_iter());
        (!is_plain).then_some(Self(markup))
    }
}

/// What opens and closes an element in its place.
fn safe(tag: Tag<'_>, is_in_link: bool) -> (Option<Event<'_>>, Option<Event<'_>>) {
    let tag = match tag {
        Tag::HtmlBlock => {
            let [start, end] =
                [r#"<p class="typed">"#, "</p>"].map(|it| Some(Event::Html(it.into())));
            return (start, end);
        }
        // Below the page's own headings.
        Tag::Heading { level, .. } => Tag::Heading {
            level: if level <= HeadingLevel::H2 {
                HeadingLevel::H4
            } else {
                HeadingLevel::H5
            },
            id: None,
            classes: Vec::new(),
            attrs: Vec::new(),
        },
        // The pages' policy allows no `style`.
        Tag::Table(columns) => Tag::Table(vec![Alignment::None; columns.len()]),
        Tag::CodeBlock(_) => Tag::CodeBlock(CodeBlockKind::Indented),
        Tag::Image {
            link_type,
            dest_url,
            title,
            id,
        } => match Picture::read(&dest_url) {
            Some(picture) if dest_url.starts_with("data:") => Tag::Image {
                link_type,
                dest_url: picture.url.into(),
                title,
                id,
            },
            _ => {
                let link = Tag::Link {
                    link_type,
                    dest_url,
                    title: "An image, which is not loaded".into(),
                    id,
                };
                return safe(link, is_in_link);
            }
        },
        Tag::Link {
            link_type,
            ref dest_url,
            ..
        } => {
            let url = dest_url.to_lowercase();
            let is_safe =
                link_type == LinkType::Email || SCHEMES.iter().any(|it| url.starts_with(it));
            if is_in_link || !is_safe {
                return (
                    None,
                    Some(Event::Text(
                        format!(" ({})", format::cut(dest_url, 80)).into(),
                    )),
                );
            }
            tag
        }
        other => other,
    };
    let end = Event::End(tag.to_end());
    (Some(Event::Start(tag)), Some(end))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn html(text: &str) -> String {
        Markdown::new(text).unwrap().0
    }

    #[test]
    fn markup_stays_text_and_nothing_is_loaded_or_run() {
        let written =
            html("**a** <img src=x> &lt; [b](javascript:c) [d](//e) ![f](http://g/h.png)");
        assert_eq!(
            written,
            "<p><strong>a</strong> &lt;img src=x&gt; &amp;lt; b (javascript:c) d (//e) \
             <a href=\"http://g/h.png\" title=\"An image, which is not loaded\">f</a></p>\n"
        );
        assert!(
            html("# a\n\n<script>\nb\n</script>").contains("&lt;script&gt;\nb\n&lt;/script&gt;")
        );
        assert!(!html("![a](data:image/svg+xml;base64,PHN2Zz4=)").contains("<img"));
        assert!(
            html("![a](data:image/gif;base64,R0lGODlh)").contains("<img src=\"data:image/gif;")
        );
        assert!(!html("|a|\n|-:|\n|b|").contains("style"));
        assert!(
            Markdown::new("a < b\n\n<c>").is_none() && Markdown::new(&">".repeat(99)).is_none()
        );
    }
}
