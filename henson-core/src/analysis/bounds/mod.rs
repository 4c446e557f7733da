//! Bounds on indices, to prove that sections of an array do not overlap.

mod axis;
mod section;

pub use axis::Bounds;
pub use section::{Section, are_disjoint_along, keep_items_apart};
