//! Exchanges that are very long, very deep, or full of markup.

use serde_json::{Value, json};

use super::{chat, conversation, html, pages, transcript, unescape};
use crate::harness::Server;
use crate::harness::otlp::Span;

fn asked(messages: impl Into<Value>) -> Span {
    chat(json!({"gen_ai.input.messages": messages.into()}))
}

/// The address and the words of the link to the `prev` or the `next` messages.
fn link(html: &str, relation: &str) -> Option<(String, String)> {
    let (_, rest) = html.split_once(&format!(r#"class="more" rel="{relation}" href=""#))?;
    let (address, rest) = rest.split_once("\">")?;
    Some((unescape(address), rest.split_once('<')?.0.to_owned()))
}

#[tokio::test]
async fn every_message_of_a_long_exchange_is_on_the_page_or_behind_a_link() {
    let server = Server::start().await;
    let message = |n| json!({"role": "user", "content": format!("No. {n}")});
    let lines = |count| Vec::from_iter((0..count).map(|n| format!("user: No. {n}")));
    let spans = [601, 4100].map(|count| asked(Vec::from_iter((0..count).map(message))));
    let mut pages = pages(&server, spans).await;
    assert_eq!(transcript(&pages[0]), lines(601));
    assert_eq!(link(&pages[0], "prev"), None);

    let mut page = pages.remove(1);
    let (mut shown, mut offers) = (transcript(&page), Vec::new());
    while let Some((address, words)) = link(&page, "prev") {
        page = html(&server, &address).await;
        shown.splice(0..0, transcript(&page));
        offers.push(words);
    }
    assert_eq!(shown, lines(4100));
    assert_eq!(
        offers,
        ["Show 2,100 earlier messages", "Show 100 earlier messages"]
    );
    let (address, words) = link(&page, "next").unwrap();
    assert_eq!(words, "Show 4,000 later messages");
    let beyond = html(&server, &format!("{address}&earlier={}", u64::MAX)).await;
    assert_eq!(transcript(&beyond), lines(100));
    assert_eq!(
        server.get(&format!("{address}&earlier=x")).await.status(),
        400
    );
}

#[tokio::test]
async fn the_parts_of_a_long_message_are_counted_where_they_are_left_out() {
    let server = Server::start().await;
    let parts = vec![json!({"type": "text", "text": "a"}); 2005];
    let messages =
        json!([{"role": "system", "content": "Be brief"}, {"role": "user", "parts": parts}]);
    let page = pages(&server, [asked(messages)]).await.remove(0);
    let (address, words) = link(&page, "prev").unwrap();
    assert_eq!(
        words,
        "Show 1 earlier message and 5 earlier parts of this message"
    );
    let earlier = transcript(&html(&server, &address).await);
    assert_eq!(earlier, ["system: Be brief", "user: a | a | a | a | a"]);

    let page = conversation(&server, "user", json!({"format": 2, "parts": parts})).await;
    assert!(page.contains("Not shown here: 5 earlier parts of this message."));
}

#[tokio::test]
async fn huge_and_deep_values_give_a_small_page_that_shows_their_start() {
    let server = Server::start().await;
    let nested = |open: &str, close: &str, depth| {
        format!(r#"{}"core"{}"#, open.repeat(depth), close.repeat(depth))
    };
    let result = r#"[{"type":"tool_result","content":"#;
    let values = [
        nested(r#"["core","#, "]", 100_000),
        nested(r#"{"messages":"#, "}", 100),
        nested(result, "}]", 60),
        nested(r#"{"role":"user","content":"#, "}", 500),
        json!(vec!["core"; 300_000]).to_string(),
        json!([{"role": "user", "content": "core".repeat(500_000)}]).to_string(),
    ];
    let mut spans = Vec::from(values.map(asked));
    let key = format!("gen_ai.prompt{}", ".18446744073709551615".repeat(200));
    spans.push(chat(json!({key: "core"})));
    for (case, page) in pages(&server, spans).await.iter().enumerate() {
        assert!(transcript(page).concat().contains("core"), "{case}");
        assert!(page.len() < 1_000_000, "{case}: {}", page.len());
    }
}

#[tokio::test]
async fn markup_stays_text_in_every_kind_of_part() {
    let server = Server::start().await;
    let mark = "\"'><x>&lt;";
    let parts = json!([
        {"type": "text", "text": mark},
        {"type": "thinking", "thinking": mark},
        {"type": "refusal", "refusal": mark},
        {"type": "tool_use", "id": mark, "name": mark, "input": mark},
        {"type": "image", "url": mark},
        {"type": mark},
        {"type": "text", "text": "a", mark: "b".repeat(50)},
    ]);
    let page = pages(&server, [asked(json!([{"role": mark, "parts": parts}]))])
        .await
        .remove(0);
    assert!(!page.contains("<x>"));
    let shown = transcript(&page).concat();
    assert_eq!(shown.matches("'><x>&lt;").count(), 11, "{shown}");
}
