//! What was said to a model and by it, from whichever shape a library gave it.
//!
//! Each reader takes what it understands out of the JSON, and what is left becomes a part too. So
//! nothing is dropped but the words that only tell a shape, such as `type`, and repeats.

mod blocks;
mod dialects;
mod dotted;
mod events;
mod kinds;
mod media;
mod members;
mod message;
mod picture;
mod reader;
mod record;
mod shapes;
mod slots;
mod tagged;

pub use message::{Message, Part, Role};
pub use picture::Picture;
pub use reader::of_contents;
pub use record::{Event, Record};
