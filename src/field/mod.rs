//! Fields over the ranks of a group, or of an ensemble's item.
//!
//! Each collective here fails on all ranks or on none, since it decides by what all ranks know.

mod batches;
mod blocks;
mod box_tree;
mod decomposition;
mod gather;
mod halo;
mod histogram;
mod reduce;
mod sum;
mod vote;
mod write;

pub use decomposition::{Decomposition, Placement};
pub use write::{Step, write, write_alone};

/// What generated code calls.
pub mod builtins {
    pub use super::blocks::{copy_block, start, whole, write_block};
    pub use super::gather::{gather, gather_flat};
    pub use super::halo::halo;
    pub use super::histogram::histogram;
    pub use super::reduce::{Summed, max, mean, min, sum};
    pub use super::write::typed;
}
