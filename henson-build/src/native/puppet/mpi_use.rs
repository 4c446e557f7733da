//! What a program may do with MPI, by its imports. The runtime prepares only for that.

use super::thread_level;
use crate::native::Build;
use crate::native::inspect::elf::Symbols;
use crate::native::inspect::imports::is_mpi;
use crate::native::settings::Settings;
use std::path::{Path, PathBuf};

// The runtime's `MpiUse` has the same bits.
pub const CALLS: u32 = 1;
const SENDS: u32 = 2;
const INITIALISES: u32 = 4;
const THREADS: u32 = 8;
const LIBRARIES: u32 = 16;
const RUNS_TO_END: u32 = 32;
const BUFFERS: u32 = 64;
const PARTITIONS: u32 = 128;

/// The bits for the program `object`, which has `symbols` and is linked as `settings` say.
pub fn of(build: &Build, object: &Path, symbols: &Symbols, settings: &Settings) -> u32 {
    let is_static = build.is_static;
    let shared = settings.linked(is_static).filter_map(|library| library.shared.as_ref());
    let libraries: Vec<_> = shared.filter(|_| !is_static).collect();
    let is_python = symbols.imports_any(&["henson_python_main"]);
    // Nothing is known of what a shared library does, and the C++ bindings call MPI from one.
    let has_libraries = !libraries.is_empty() || symbols.imports_any(&["dlopen"]);
    let is_opaque = has_libraries || symbols.imports_prefix(&["_ZN3MPI", "_ZNK3MPI", "_ZTVN3MPI"]);
    let imports = |symbols: &Symbols, parts: &[&str]| {
        symbols.imports(|name| {
            let name = name.to_lowercase();
            (is_mpi(&name) || name.starts_with("pmpix_"))
                && parts.iter().any(|part| name.contains(part))
        })
    };
    let asks_for_world = symbols.imports_prefix(&["henson_find_comm", "henson_get_world"]);
    let library_asks = |library: &&PathBuf| {
        Symbols::read(library).is_ok_and(|symbols| imports(&symbols, &["init_thread"]))
    };
    let yields = is_python || symbols.imports(|name| name.contains("henson_yield"));
    // The threads of a suspended puppet do not take turns with other puppets' calls.
    let most = if yields { thread_level::FUNNELED } else { thread_level::SERIALIZED };
    let may_ask_for_multiple = is_python
        || imports(symbols, &["init_thread"])
            && !thread_level::is_at_most(&build.toolchain.family.binutils, object, most)
        || imports(symbols, &["session_init"])
        || libraries.iter().any(library_asks);
    let initialises = symbols.imports(|name| {
        let name = name.to_lowercase();
        name.contains("mpi_init") && !name.contains("initialized")
    });
    let bits = [
        (CALLS, is_opaque || asks_for_world || imports(symbols, &[""])),
        (SENDS, is_opaque || imports(symbols, &["send", "recv", "probe"])),
        (INITIALISES, is_opaque || initialises || imports(symbols, &["session_init"])),
        (THREADS, may_ask_for_multiple),
        (LIBRARIES, has_libraries),
        (BUFFERS, is_opaque || imports(symbols, &["buffer_attach"])),
        (PARTITIONS, imports(symbols, &["_psend_init", "_precv_init"])),
        (RUNS_TO_END, !yields),
    ];
    bits.into_iter().filter(|bit| bit.1).map(|bit| bit.0).sum()
}
