//! Fields over the ranks of a group, or of an ensemble's item.

mod box_tree;
mod decomposition;
mod write;

pub use decomposition::{Decomposition, Placement};
pub use write::{Step, write, write_alone};
