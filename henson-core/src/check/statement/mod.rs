//! Checks blocks of statements.
//!
//! [`block`] goes through a block, and calls one of the other modules for each loop or `parallel`.
//! It passes them its own function for their inner blocks, so that they need not import it.

mod block;
mod each;
mod items;
mod parallel;
mod pipe;
mod table;
mod while_loop;

pub use block::check_block;
