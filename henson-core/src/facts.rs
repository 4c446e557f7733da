//! What the compiler is told about native code.

use std::collections::BTreeSet;

/// What only a step's object code can tell.
#[derive(Default)]
pub struct Facts {
    /// The steps that may call MPI, and so stay on the main thread.
    pub mpi_steps: BTreeSet<String>,
}
