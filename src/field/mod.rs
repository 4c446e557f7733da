//! Fields over the ranks of a group, or of an ensemble's item.

mod box_tree;
mod decomposition;

pub use decomposition::{Decomposition, Placement};
