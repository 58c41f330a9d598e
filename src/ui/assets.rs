//! The style sheet, the script and the icon, which are inside the binary.

use std::sync::LazyLock;

use axum::http::header;
use axum::response::IntoResponse;

use crate::api::problem::{Path, Problem};

#[rustfmt::skip]
const FILES: [(&str, &str, &str); 3] = [
    ("pages.css", "text/css; charset=utf-8", include_str!("assets/pages.css")),
    ("pages.js", "text/javascript; charset=utf-8", include_str!("assets/pages.js")),
    ("icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
];

/// Part of the assets' URLs, so that browsers may cache them indefinitely.
pub static VERSION: LazyLock<String> = LazyLock::new(|| {
    let contents = FILES.map(|(.., content)| content).concat();
    format!("{:08x}", crc32fast::hash(contents.as_bytes()))
});

pub async fn serve(Path(name): Path<String>) -> Result<impl IntoResponse, Problem> {
    let file = FILES.into_iter().find(|(known, ..)| *known == name);
    let (_, content_type, content) = file.ok_or_else(|| Problem::not_found("no such file"))?;
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CACHE_CONTROL, "max-age=31536000, immutable"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    Ok((headers, content))
}
