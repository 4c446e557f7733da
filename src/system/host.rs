//! This host's name, and the cores that this process may use on it.

use std::ffi::CStr;

pub(crate) fn name() -> String {
    let mut name = [0_u8; 256];
    // SAFETY: `name` is longer than the length given, so its last byte stays 0.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
    CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned()
}

/// The calling thread's affinity mask.
pub(crate) fn cores() -> Vec<u8> {
    let mut mask = vec![0; size_of::<libc::cpu_set_t>()];
    // SAFETY: the kernel writes at most the length that it is given.
    unsafe { libc::syscall(libc::SYS_sched_getaffinity, 0, mask.len(), mask.as_mut_ptr()) };
    mask
}

/// Sets the calling thread's affinity mask, unless `mask` is empty. It takes no memory.
pub(crate) fn use_cores(mask: &[u8]) {
    if !mask.is_empty() {
        // SAFETY: the kernel reads at most the length that it is given.
        unsafe { libc::syscall(libc::SYS_sched_setaffinity, 0, mask.len(), mask.as_ptr()) };
    }
}
