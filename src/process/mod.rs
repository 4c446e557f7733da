//! The child processes of a rank: members of ensembles, commands and launchers.
//!
//! Each rank forks a *zygote* before MPI and threads start, and the zygote starts every child. So a
//! member starts in a process that nothing has used, without loading the executable again. The
//! zygote also outlives its rank by a moment, in which it ends all that is left.

mod child;
pub(crate) mod devices;
mod forked;
pub(crate) mod parent;
mod search;
pub(crate) mod socket;
mod tail;
pub(crate) mod tree;
pub(crate) mod zygote;

pub(crate) use child::{Child, Setup, describe, open_folder};
pub(crate) use forked::Forked;
pub(crate) use search::find_program;
pub(crate) use tail::{OutputTail, with_tail};

use std::time::Duration;

/// How long programs have to stop after SIGTERM.
pub(crate) const GRACE: Duration = Duration::from_secs(20);

/// What a child runs, which also decides the signals that are passed on to it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    /// An item of an ensemble. It gets SIGTERM and SIGUSR1.
    Member,
    /// An outside program. It gets SIGTERM.
    Command,
    /// A launcher or its daemon. It gets neither, since it would cut short its members' time to stop.
    Launcher,
}
