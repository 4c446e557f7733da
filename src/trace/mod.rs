//! `--trace`: what each thread of each rank did and when, as Chrome's trace events.
//!
//! A thread only notes the time in a ring of its own. One more thread turns the rings into text,
//! several times a second, so a rank that is killed has already written nearly all.

mod clock;
mod events;
mod file;
mod label;
mod ring;
mod span;
mod words;
mod writer;

// The model of `words` puts loom's atomics here.
use std::sync::atomic;

pub(crate) use label::*;
pub use span::*;
pub(crate) use {file::TraceFile, writer::*};
