//! Turns a plan into Rust: compiled control flow, typed values, and direct calls into the runtime.

mod action;
mod assignment;
mod block;
mod call;
mod choice;
mod expr;
mod generator;
mod inlining;
mod loops;
mod module;
mod names;
mod place;
mod print;
mod program;
mod puppet;
mod routine;
mod rust;
mod spans;
mod statement;
mod table;
mod task;
mod tokens;

pub use generator::Setting;
pub use module::{broken_module_items, module_file, module_items, ordered_printing};
pub use names::{FLUSH_STEPS, native_variable, puppet_symbol, step_symbol};
pub use program::program;
