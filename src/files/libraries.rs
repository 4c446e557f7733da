//! Shared libraries, which the loader opens by calls that nothing can wrap.

use super::paths;
use super::uses::{Access, Stamp, Use};
use super::watches;
use crate::system::sync::lock;
use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Mutex;

/// The libraries to watch, as of the loader's last change.
#[derive(Default)]
struct Loaded {
    /// How many libraries the loader had added and removed by then.
    changes: u64,
    /// Each with the stamp that it had when it was first seen, which is what this process runs.
    libraries: Vec<(PathBuf, Option<Stamp>)>,
}

/// Notes all that are loaded as read, but for the system's and those that are installed with MPI.
pub(super) fn note_loaded() {
    static KNOWN: Mutex<Option<Loaded>> = Mutex::new(None);
    let mut changes = 0;
    visit_loaded(&mut |library| {
        changes = library.dlpi_adds + library.dlpi_subs;
        false
    });
    let mut known = lock(&KNOWN);
    let known = known.get_or_insert_default();
    if known.changes != changes {
        let stamp = |path: PathBuf| {
            let earlier = known.libraries.iter().find(|library| library.0 == path);
            let stamp = earlier.map_or_else(|| Stamp::of(&path), |library| library.1);
            (path, stamp)
        };
        *known = Loaded { changes, libraries: watched().into_iter().map(stamp).collect() };
    }
    for (path, before) in known.libraries.iter().cloned() {
        watches::add(watches::current_owner(), path, Use { access: Access::Read, before });
    }
}

fn watched() -> Vec<PathBuf> {
    let mut all = Vec::<PathBuf>::new();
    visit_loaded(&mut |library| {
        // SAFETY: the loader's name of a library is a C string.
        let name = unsafe { CStr::from_ptr(library.dlpi_name) }.to_bytes();
        all.extend(name.contains(&b'/').then(|| OsStr::from_bytes(name).into()));
        true
    });
    let is_mpi = |name: &OsStr| name.as_bytes().starts_with(b"libmpi");
    let mpi = all.iter().find(|path| path.file_name().is_some_and(is_mpi));
    let mpi = mpi.and_then(|path| path.parent());
    let others = all.iter().filter(|path| mpi.is_none_or(|folder| !path.starts_with(folder)));
    others.filter_map(|path| Some(paths::watched(path, Access::Read)?.0)).collect()
}

type Visitor<'a> = &'a mut dyn FnMut(&libc::dl_phdr_info) -> bool;

/// Calls `visit` with the executable and then each library, as long as it returns true.
fn visit_loaded(mut visit: Visitor) {
    unsafe extern "C" fn call(
        info: *mut libc::dl_phdr_info,
        _: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a valid entry, and the pointer to the visitor that it was given.
        unsafe { c_int::from(!(*visit.cast::<Visitor>())(&*info)) }
    }
    // SAFETY: `call` expects a pointer to a `Visitor`, which outlives the iteration.
    unsafe { libc::dl_iterate_phdr(Some(call), (&raw mut visit).cast()) };
}
