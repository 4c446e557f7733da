//! The state of checking one group, flow or signature.
//!
//! [`scopes`], [`shared`], [`frames`] and [`emitter`] each keep one part of it, and know nothing of
//! each other. A [`BodyBuilder`] holds them, and has the operations that need several.

mod builder;
mod emitter;
mod exit;
mod frames;
mod scopes;
mod shared;
mod snapshots;
mod variables;

pub use builder::{BodyBuilder, BodyKind, CheckBlock, Context};
pub use frames::{Frame, PipeState, Ranks};
pub use snapshots::emit_exchange;
