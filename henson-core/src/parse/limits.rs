//! Bounds on a workflow, which keep the compiler within its stack and its memory.

/// The most bytes in a workflow's file.
pub const MAX_BYTES: usize = 16 << 20;
/// The deepest that blocks, or brackets in one statement, may be nested.
pub const MAX_NESTING: usize = 32;
/// The most `else if`s that may follow each other.
pub const MAX_CHAIN: usize = 128;
/// The most operators in one statement, which bounds the depth of its tree.
pub const MAX_OPERATORS: usize = 256;
