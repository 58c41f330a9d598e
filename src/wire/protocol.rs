//! What the readers and writers of OTLP need to know of one signal's messages.

use super::schema::Message;
use super::shape::Shape;

pub trait Protocol: 'static {
    type Ids: Ids;

    /// The export request.
    const REQUEST: &'static Message;
    /// Tells this signal's requests from those that were sent to the wrong path.
    const SHAPE: Shape;
    /// What is counted, stored or rejected one by one, such as a span.
    const ITEM: &'static Message;
    const ITEM_NAME: u32;
    const ITEM_ATTRIBUTES: u32;
    /// What messages to the sender call an item.
    const NOUN: &'static str;

    const HTTP_PATH: &'static str;
    const GRPC_PATH: &'static str;
    /// The name that JSON gives the count in a partial success.
    const REJECTED_KEY: &'static str;

    /// How many [`Self::NOUN`]s a checked item is. A metric counts as its data points.
    #[inline]
    fn count(_item: &[u8]) -> u64 {
        1
    }
}

/// Validates an item's ids, which the check passes to it as it reaches them.
pub trait Ids: Default {
    fn note(&mut self, number: u32, id: &[u8]);

    /// The id of the item's trace, or why the item cannot be stored.
    fn trace_id(&self) -> Result<[u8; 16], &'static str>;
}
