//! Keeping heavy work from holding up the async threads.

/// Runs work that is linear in `bytes` without holding up the other requests of this thread.
pub fn sized_work<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    match bytes > 1 << 20 {
        true => tokio::task::block_in_place(work),
        false => work(),
    }
}

/// Runs CPU-heavy or blocking work on another thread. A panic becomes an error.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> anyhow::Result<T> {
    tokio::task::spawn_blocking(work).await?
}
