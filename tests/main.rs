//! One test program, so that all tests share the machine's cores.

mod ahead;
mod api;
mod builds;
mod cluster;
mod commands;
mod constructs;
mod dependences;
mod element_types;
mod examples;
mod expressions;
mod failures;
mod fields;
mod manual;
mod mpi;
mod original;
mod pipes;
mod property;
mod puppets;
mod rust;
mod schema;
mod snapshots;
mod standalone;
mod steps;
mod sweeps;
mod transfers;
mod user_text;
mod workflows;

/// What most test puppets in C start with.
const PRELUDE: &str = "#include <henson/context.h>\n#include <henson/data.h>\n#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n#include <unistd.h>\n";

/// A C source with [`PRELUDE`].
fn c(text: &str) -> String {
    format!("{PRELUDE}{text}\n")
}
