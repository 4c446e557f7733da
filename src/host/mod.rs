//! Runs whole programs as coroutines, and serves the calls that they make.

mod api;
mod arguments;
mod asked;
pub(crate) mod builtin;
#[cfg(feature = "mpi")]
mod communicators;
pub(crate) mod control;
pub(crate) mod crash;
mod floating;
mod fortran;
pub(crate) mod function;
#[cfg(feature = "mpi")]
mod handles;
mod hooks;
mod image;
mod leftovers;
#[cfg(feature = "mpi")]
mod mpi;
mod options;
pub(crate) mod program;
pub(crate) mod puppet;
pub(crate) mod pure;
#[cfg(feature = "python")]
mod python;
mod redirect;
mod takings;
mod yielding;
