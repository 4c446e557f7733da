//! The buffer of `MPI_Bsend`. A process has only one, so the runtime attaches its own for all puppets.

use crate::system::sync::lock;
use mpi::ffi;
use std::ffi::c_int;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// The most bytes that `MPI_Buffer_attach` takes. Pages that no message reaches cost nothing.
const LARGEST: usize = (1 << 31) - (1 << 16);

/// A buffer's address and size.
pub(crate) type Buffer = (usize, usize);

struct SharedBuffer {
    mapping: Buffer,
    /// Each instance that has attached a buffer, and that buffer.
    users: Vec<(usize, Buffer)>,
}

static SHARED: Mutex<SharedBuffer> =
    Mutex::new(SharedBuffer { mapping: (0, 0), users: Vec::new() });

/// Whether only one puppet can attach a buffer. MPI is then told the exact size that it asks for.
pub(crate) static HAS_ONE_USER: AtomicBool = AtomicBool::new(false);

/// Attaches the buffer `own` for the instance `owner`. `real` calls `MPI_Buffer_attach` with a given buffer.
pub(crate) fn attach(owner: usize, own: Buffer, real: impl FnOnce(Buffer) -> c_int) -> c_int {
    let mut shared = lock(&SHARED);
    if own.1 > isize::MAX as usize || shared.users.iter().any(|user| user.0 == owner) {
        // MPI reports the error.
        drop(shared);
        return real(own);
    }
    let mut error = 0;
    if shared.users.is_empty() {
        if shared.mapping.1 < own.1.max(1) {
            shared.mapping = map(own.1).unwrap_or(shared.mapping);
        }
        // `MPI_BUFFER_AUTOMATIC` is a small constant in place of an address, and comes with no size.
        let is_exact = HAS_ONE_USER.load(Relaxed) && (4096..isize::MAX as usize).contains(&own.0);
        let size = if is_exact { own.1 } else { shared.mapping.1 };
        error = real(if shared.mapping.1 < own.1 { own } else { (shared.mapping.0, size) });
    }
    if error == 0 {
        shared.users.push((owner, own));
    }
    error
}

/// Maps as much as the address space allows, and at least `size`.
fn map(size: usize) -> Option<Buffer> {
    let sizes = std::iter::successors(Some(LARGEST.max(size)), |larger| Some(larger / 2));
    sizes.take_while(|&tried| tried >= size.max(1)).find_map(|size| {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let kind = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new anonymous mapping disturbs nothing.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), size, access, kind, -1, 0) };
        (start != libc::MAP_FAILED).then_some((start as usize, size))
    })
}

/// Gives back the buffer of `owner`, if it has one. The last user waits for all messages to leave,
/// if it `may_wait`; else the runtime's buffer stays attached.
pub(crate) fn detach(owner: usize, may_wait: bool) -> Option<Buffer> {
    let mut shared = lock(&SHARED);
    let index = shared.users.iter().position(|user| user.0 == owner)?;
    let (_, own) = shared.users.remove(index);
    if shared.users.is_empty() && !may_wait {
        shared.users.push((0, own));
    } else if shared.users.is_empty() {
        // SAFETY: a buffer is attached, and the answers have valid places.
        unsafe { ffi::PMPI_Buffer_detach(std::ptr::from_mut(&mut 0_usize).cast(), &mut 0) };
    }
    Some(own)
}

/// Whether the buffer may hold messages that have not left.
pub(super) fn is_attached() -> bool {
    !lock(&SHARED).users.is_empty()
}
