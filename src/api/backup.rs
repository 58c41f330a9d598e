//! Sending a backup of the embedded store.

use std::io::{self, Write};
use std::time::Duration;

use axum::body::Body;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use tokio::runtime::Handle;
use tokio::sync::mpsc;

use super::App;
use super::problem::Problem;
use super::routing::{Description, Route, post};
use crate::backup;

const ZSTD: &str = "application/zstd";
const PIECES_IN_FLIGHT: usize = 16;
/// A caller that stops reading must not stand in the way of the next backup.
const STALL_TIMEOUT: Duration = Duration::from_secs(60);

pub fn routes() -> Vec<Route> {
    vec![
        post(
            "/backup",
            "Take a backup of the embedded store, for `spanhouse restore`",
            take_backup,
        )
        .named("take_backup")
        .describe(describe_file),
    ]
}

fn describe_file(description: &mut Description) {
    description.gives("200", ZSTD, None);
    description.means("200", "The backup file");
}

async fn take_backup(app: &App) -> Result<Response, Problem> {
    let Some(backups) = &app.backups else {
        let why = "this server uses an external ClickHouse: back that up with its own tools";
        return Err(Problem::new(StatusCode::CONFLICT, why).with_code("not-embedded"));
    };
    let snapshot = backups.snapshot().await?;
    let (pieces, mut received) = mpsc::channel(PIECES_IN_FLIGHT);
    let writing = tokio::task::spawn_blocking(move || {
        let written = snapshot.write_to(Pieces(pieces));
        written.inspect_err(|error| tracing::warn!(%error, "a backup was not sent whole"))
    });
    let pieces = futures_util::stream::poll_fn(move |context| received.poll_recv(context));
    // An error here aborts the connection, so that no caller mistakes a partial backup for a whole
    // one.
    let end = futures_util::stream::once(async { writing.await?.map(|()| Bytes::new()) });
    let body = Body::from_stream(futures_util::StreamExt::chain(pieces, end));
    Ok(([(header::CONTENT_TYPE, ZSTD)], body).into_response())
}

struct Pieces(mpsc::Sender<io::Result<Bytes>>);

impl Write for Pieces {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let piece = Ok(Bytes::copy_from_slice(bytes));
        let sent = Handle::current().block_on(self.0.send_timeout(piece, STALL_TIMEOUT));
        sent.map_err(|_| io::Error::other("the caller stopped reading"))?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl From<backup::Error> for Problem {
    fn from(error: backup::Error) -> Self {
        match error {
            backup::Error::Busy => Self::new(StatusCode::CONFLICT, error).with_code("busy"),
            backup::Error::Internal(error) => Self::internal(error),
            _ => Self::unavailable(error),
        }
    }
}
