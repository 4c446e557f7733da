//! `--trace`: what each thread of each rank did and when, as Chrome's trace events.
//!
//! A thread only records timestamps in a ring buffer of its own. A writer thread turns the rings
//! into text several times a second, so a rank that is killed has already written nearly
//! everything.

mod clock;
mod events;
mod file;
mod label;
mod ring;
mod span;
mod word_ring;
mod writer;

// The loom model of `word_ring` replaces this with loom's atomics.
use std::sync::atomic;

pub(crate) use label::*;
pub use span::*;
pub(crate) use {file::TraceFile, writer::*};
