//! Turns a plan and its schedule into Rust: compiled control flow, typed values, and direct calls
//! into the runtime. It decides nothing about what runs where.
//!
//! `program` assembles the file. For each group, flow and task, a `BodyWriter` follows the
//! schedule through the blocks. A statement without blocks needs only an `ExprWriter`, which knows
//! the variables of the current Rust function and nothing of the schedule.

mod action;
mod assignment;
mod body;
mod call;
mod capture;
mod csv;
mod dependent;
mod expr;
mod field;
mod inlining;
mod input;
mod launch;
mod loops;
mod module;
mod names;
mod needs;
mod pipe;
mod print;
mod program;
mod puppet;
mod python;
mod reduction;
mod routine;
mod rust;
mod shaped;
mod spans;
mod statics;
mod step;
mod table;
mod task;
mod tokens;
mod undo;
mod uses;
mod variables;

pub use input::Setting;
pub use module::{broken_module_items, module_file, module_items, ordered_printing};
pub use names::{FLUSH_STEPS, PYTHON_SCRIPTS, native_variable, puppet_symbol, step_symbol};
pub use program::program;
