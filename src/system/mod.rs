//! What the runtime needs from the operating system: environment variables, signals, stacks and locks.

pub mod environment;
pub mod errno;
pub mod flag;
pub mod host;
pub mod signals;
pub mod stack;
pub mod sync;
pub mod words;
