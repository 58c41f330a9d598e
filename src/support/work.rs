//! Keeping heavy work from holding up the async threads.

use std::sync::mpsc;
use std::{io, thread};

use tokio::sync::oneshot;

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

/// One thread that runs jobs in turn. The allocator keeps freed memory for each thread that used
/// it, so work with large buffers takes far less memory here than on a pool of threads.
pub struct Worker(mpsc::Sender<Box<dyn FnOnce() + Send>>);

impl Worker {
    pub fn spawn(name: &str) -> io::Result<Self> {
        let (jobs, queue) = mpsc::channel::<Box<dyn FnOnce() + Send>>();
        let work = move || queue.into_iter().for_each(|job| job());
        thread::Builder::new().name(name.into()).spawn(work)?;
        Ok(Self(jobs))
    }

    /// If `work` panics, so does this.
    pub async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        let (done, result) = oneshot::channel();
        self.0.send(Box::new(|| drop(done.send(work())))).ok();
        result.await.expect("a worker's job panicked")
    }
}
