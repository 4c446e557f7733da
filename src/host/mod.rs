//! Runs whole programs as coroutines, and serves the calls that they make.

mod access;
mod api;
mod arguments;
pub(crate) mod builtin;
#[cfg(feature = "mpi")]
mod communicators;
pub(crate) mod control;
pub(crate) mod crash;
mod fields;
mod file_streams;
pub(crate) mod floating;
mod fortran;
pub(crate) mod function;
mod getopt;
pub(crate) mod gpus;
mod handlers;
#[cfg(feature = "mpi")]
mod handles;
mod hooks;
mod image;
mod libraries;
#[cfg(feature = "mpi")]
mod mpi;
mod openmp;
pub(crate) mod program;
pub(crate) mod puppet;
pub(crate) mod pure;
#[cfg(feature = "python")]
pub(crate) mod python;
pub(crate) mod redirect;
mod resource_hooks;
mod resources;
mod status_signal;
mod termination;
mod threads;
mod yielding;
