//! The stored response to a write, so that a retry with its idempotency key gets the same one.

use bytes::Bytes;

#[derive(Debug, Clone, Default)]
pub struct Receipt {
    /// The version of the record, if the request is about one.
    pub version: Option<u64>,
    /// The answer as the caller got it, or nothing.
    pub body: Bytes,
}

/// The result of a write. Its receipt is journaled with its rows, so it is needed at the commit.
/// The API, which knows what callers are shown, implements this for the domains' result types.
pub trait Outcome {
    fn version(&self) -> Option<u64> {
        None
    }

    fn body(&self) -> Bytes;

    fn receipt(&self, with_body: bool) -> Receipt {
        Receipt {
            version: self.version(),
            body: if with_body { self.body() } else { Bytes::new() },
        }
    }
}

impl Outcome for () {
    fn body(&self) -> Bytes {
        Bytes::new()
    }
}

impl Outcome for Receipt {
    fn version(&self) -> Option<u64> {
        self.version
    }

    fn body(&self) -> Bytes {
        self.body.clone()
    }
}
