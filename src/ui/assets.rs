//! The style sheet, the scripts and the icon, which are inside the binary.

use std::sync::LazyLock;

use axum::http::header;
use axum::response::IntoResponse;

use crate::api::problem::{Path, Problem};

const STYLES: &str = concat!(
    include_str!("assets/base.css"),
    include_str!("assets/charts.css"),
    include_str!("assets/explore.css"),
    include_str!("assets/trace.css"),
    include_str!("assets/messages.css"),
    include_str!("assets/narrow.css"),
);
const SCRIPT: &str = "text/javascript; charset=utf-8";

const FILES: [(&str, &str, &str); 8] = [
    ("pages.css", "text/css; charset=utf-8", STYLES),
    ("pages.js", SCRIPT, include_str!("assets/pages.js")),
    ("charts.js", SCRIPT, include_str!("assets/charts.js")),
    ("parts.js", SCRIPT, include_str!("assets/parts.js")),
    ("query.js", SCRIPT, include_str!("assets/query.js")),
    ("times.js", SCRIPT, include_str!("assets/times.js")),
    ("waterfall.js", SCRIPT, include_str!("assets/waterfall.js")),
    ("icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
];

/// The folder in the assets' URLs, so that browsers may cache them indefinitely.
pub static VERSION: LazyLock<String> = LazyLock::new(|| {
    let contents = FILES.map(|(.., content)| content).concat();
    format!("{:08x}", crc32fast::hash(contents.as_bytes()))
});

pub async fn serve(Path(path): Path<String>) -> Result<impl IntoResponse, Problem> {
    let name = path.rsplit('/').next().unwrap_or_default();
    let file = FILES.into_iter().find(|(known, ..)| *known == name);
    let (_, content_type, content) = file.ok_or_else(|| Problem::not_found("no such file"))?;
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CACHE_CONTROL, "max-age=31536000, immutable"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    Ok((headers, content))
}
