//! What is particular to one family of compilers.

pub mod gimple;
