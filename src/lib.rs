//! The Henson workflow compiler inside Rust, and the runtime of every workflow.
//!
//! [`macro@workflow`] compiles a module, and [`include_workflow!`] a TOML or HWL file. Programs that
//! run as coroutines use [`puppet`]. Steps print with [`println!`].
//!
//! The feature `mpi` lets a workflow run on several ranks. Without it, nothing is needed but Rust.

#![warn(missing_docs)]

mod comm;
mod diagnostics;
mod exec;
mod farm;
mod fatal;
mod field;
mod files;
mod host;
mod job;
mod journal;
mod launcher;
mod ops;
mod ordered_output;
mod output;
mod params;
mod process;
mod progress;
pub mod puppet;
#[cfg(feature = "mpi")]
mod stall;
mod store;
mod system;
mod trace;
#[cfg(feature = "mpi")]
mod transfer;
mod value;

#[cfg(feature = "mpi")]
pub use mpi;
pub use value::{Array, Element, FlatMut, Ptr, Scalar, View, ViewMut};
pub use value::{c32, c64};

/// Compiles a module as a workflow, and adds to it `fn main() -> ExitCode` and `const SCHEDULE: &str`.
///
/// `#[pure]`, `#[local]` and `#[global]` mark steps, and `#[puppet]` coroutines. The statements of
/// `#[main]`, `#[flow]` and `#[group]` functions run side by side wherever that gives the result of
/// running them in order. The manual's page `docs/rust.md` has the rules.
///
/// ```
/// #[henson::workflow]
/// mod squares {
///     #[pure]
///     fn square(x: u64) -> u64 {
///         x * x
///     }
///
///     #[main]
///     fn run(#[param(default = 100)] count: u64) {
///         let mut total = 0;
///         for x in 0..count {
///             total += square(x);
///         }
///         assert!(total == 328_350);
///     }
/// }
///
/// fn main() -> std::process::ExitCode {
///     assert!(squares::SCHEDULE.contains("items in parallel"));
///     squares::main()
/// }
/// ```
#[cfg(feature = "macros")]
pub use henson_macros::workflow;

/// Compiles a TOML or HWL file as a module with the workflow's name, which holds `main` and `SCHEDULE`.
///
/// The path starts at the package's folder, or at that of the file with the macro.
///
/// ```
/// henson::include_workflow!("examples/primes/primes.hwl");
///
/// fn main() -> std::process::ExitCode {
///     primes::main()
/// }
/// ```
#[cfg(feature = "macros")]
pub use henson_macros::include_workflow;

/// Like `std::print!`, but text from steps that run side by side appears in the workflow's order.
///
/// ```
/// henson::print!("{} ", 1);
/// ```
#[macro_export]
macro_rules! print {
    ($($format:tt)*) => { $crate::__private::print(::std::format_args!($($format)*)) };
}

/// Like `std::println!`, but lines from steps that run side by side appear in the workflow's order.
///
/// ```
/// henson::println!("energy {:.3}", 1.5);
/// ```
#[macro_export]
macro_rules! println {
    () => { $crate::print!("\n") };
    ($($format:tt)*) => { $crate::print!("{}\n", ::std::format_args!($($format)*)) };
}

/// As [`print!`], to standard error.
///
/// ```
/// henson::eprint!("{} ", 1);
/// ```
#[macro_export]
macro_rules! eprint {
    ($($format:tt)*) => { $crate::__private::eprint(::std::format_args!($($format)*)) };
}

/// As [`println!`], to standard error.
///
/// ```
/// henson::eprintln!("no convergence after {} steps", 100);
/// ```
#[macro_export]
macro_rules! eprintln {
    () => { $crate::eprint!("\n") };
    ($($format:tt)*) => { $crate::eprint!("{}\n", ::std::format_args!($($format)*)) };
}

/// Makes a static [`__private::CostEstimate`], and gives a reference to it.
#[doc(hidden)]
#[macro_export]
macro_rules! cost_estimate {
    ($recursive:literal, $moves:literal $(, $explicit:literal)?) => {{
        static ESTIMATE: $crate::__private::CostEstimate = $crate::__private::CostEstimate::new($recursive, $moves)$(.explicit($explicit))?;
        &ESTIMATE
    }};
}

/// What generated code calls. It changes with the compiler, and is no stable interface.
#[doc(hidden)]
pub mod __private {
    pub use crate::comm::Combine;
    pub use crate::comm::collective::*;
    pub use crate::comm::meeting::Apart;
    pub use crate::cost_estimate;
    pub use crate::diagnostics::failure::{At, Failure, Outcome, fail};
    pub use crate::diagnostics::nodes::{NO_ITEM, NodeInfo, UNTRACED};
    pub use crate::diagnostics::status::{Callee, rank, size};
    pub use crate::exec::attempt::{Undo, attempt, repeatable};
    pub use crate::exec::cells::PassedShaped;
    pub use crate::exec::claims::Claims;
    pub use crate::exec::dependent::{DependentLoop, Interval, Items, Site, Tasks};
    pub use crate::exec::each::{each, each_apart};
    pub use crate::exec::elements::Passed;
    pub use crate::exec::estimate::CostEstimate;
    pub use crate::exec::graph::{Graph, Node, Runner};
    pub use crate::exec::pipe::{Pipeline, Stage, Verdict, pipe};
    pub use crate::exec::var::Var;
    pub use crate::farm::capture::{Capture, CaptureMode, Outline};
    pub use crate::farm::ensemble::{ensemble, on_first_rank, share_items, share_value};
    pub use crate::farm::failed::FailedItems;
    pub use crate::farm::isolated::attempts::recoverable;
    pub use crate::farm::items::{items_stay_here, run_items, unrecorded};
    pub use crate::farm::outside::{command, executable};
    pub use crate::farm::placement::{DeclaredCost, Machine};
    #[cfg(feature = "mpi")]
    pub use crate::farm::remote::{COMMAND, placed, placed_command};
    pub use crate::farm::set_up::setting_up;
    pub use crate::farm::{Isolation, Members, Task, TaskKind, TaskOp};
    pub use crate::field::{Decomposition, Placement, Step, builtins as field, write, write_alone};
    pub use crate::function_program;
    pub use crate::host::builtin::*;
    pub use crate::host::control::{agree_on_lost_arrays, end_loop};
    pub use crate::host::function::{argument, run_function};
    pub use crate::host::program::Program;
    pub use crate::host::puppet::{Body, Puppet};
    pub use crate::host::pure::PurePuppet;
    #[cfg(feature = "python")]
    pub use crate::host::python::steps::{PythonArgument, python_step};
    pub use crate::job::main as run_workflow;
    pub use crate::job::times::{begin_pass, end_pass};
    pub use crate::job::workflow::{Group, Workflow};
    pub use crate::ops::array::*;
    pub use crate::ops::log_number::number;
    pub use crate::ops::needs::expect_needs;
    pub use crate::ops::number::{Integer, Number, fitted, is_nan, linspace, truncate};
    pub use crate::ops::parse::FromText;
    pub use crate::ops::record::record;
    pub use crate::ops::shaped::*;
    pub use crate::ops::start::{Spaced, Start, WrittenFile};
    pub use crate::ops::step::*;
    pub use crate::ops::table::{RowId, read_table};
    pub use crate::ops::text::{glob, lines, read, split};
    pub use crate::ordered_output::{eprint, print};
    pub use crate::params::{Param, param, table};
    pub use crate::store::Slot;
    pub use crate::trace::{loop_span, span};
    #[cfg(feature = "mpi")]
    pub use crate::transfer::{Channel, Parcel};
    pub use crate::value::{
        Block, ElementType, FieldLayout, FieldRef, Grid, Index, Pick, Ptr, Region, Shaped, View,
        ViewMut,
    };
    pub use crate::{c32, c64};
}
