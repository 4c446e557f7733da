//! The runtime of the Henson workflow compiler.
//!
//! Programs written in Rust use [`puppet`]. Steps written in Rust print with [`println!`].
//! Everything else here is for generated code.

mod abi;
mod comm;
mod exec;
mod failure;
mod host;
mod job;
mod launcher;
mod log;
mod ops;
pub mod puppet;
mod stack;
mod status;
mod store;
#[cfg(feature = "mpi")]
mod transfer;

pub use abi::{Ptr, Scalar};
#[cfg(feature = "mpi")]
pub use mpi;

/// Like `std::print!`, but text from steps that run side by side appears in the workflow's order.
#[macro_export]
macro_rules! print {
    ($($format:tt)*) => { $crate::runtime::print(::std::format_args!($($format)*)) };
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

/// A new static [`runtime::Site`].
#[doc(hidden)]
#[macro_export]
macro_rules! site {
    ($recursive:literal) => {{
        static SITE: $crate::runtime::Site = $crate::runtime::Site::new($recursive);
        &SITE
    }};
}

/// What generated code calls. It changes with the compiler, and is no stable interface.
#[doc(hidden)]
pub mod runtime {
    pub use crate::abi::{Kind, Ptr};
    pub use crate::comm::Combine;
    pub use crate::comm::collective::*;
    pub use crate::exec::attempt::{Undo, attempt};
    pub use crate::exec::claims::Claims;
    pub use crate::exec::each::each;
    pub use crate::exec::estimate::Site;
    pub use crate::exec::graph::{Node, Runner, graph};
    pub use crate::exec::pipe::{Stage, Verdict, pipe};
    pub use crate::exec::var::{Passed, Var};
    pub use crate::failure::{At, Failure, Outcome};
    pub use crate::host::builtin::*;
    pub use crate::host::control::{agree_on_lost_arrays, end_loop};
    pub use crate::host::program::Program;
    pub use crate::host::puppet::{Body, Puppet};
    pub use crate::host::pure::PurePuppet;
    pub use crate::job::main as run_workflow;
    pub use crate::job::params::{Param, param};
    pub use crate::job::times::{begin_pass, end_pass};
    pub use crate::job::workflow::{Group, Workflow};
    pub use crate::log::print;
    pub use crate::ops::array::*;
    pub use crate::ops::command::command;
    pub use crate::ops::number::{Integer, Number, truncate};
    pub use crate::ops::step::*;
    pub use crate::ops::words::{Spaced, Start};
    pub use crate::site;
    pub use crate::status::{Running, rank, size};
    pub use crate::store::Slot;
    #[cfg(feature = "mpi")]
    pub use crate::transfer::{Channel, Parcel};
}
