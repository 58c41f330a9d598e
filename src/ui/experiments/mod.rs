//! `/experiments`: their scores, and one or two of them item by item.

mod comparison;
mod list;

pub use comparison::show;
pub use list::list;
