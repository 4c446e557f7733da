//! The C library's `errno`.

/// Calls `run` from inside a program's call, where the program must not see `errno` change.
pub(crate) fn keeping_errno<T>(run: impl FnOnce() -> T) -> T {
    // SAFETY: the address of this thread's own `errno` is valid while the thread lives.
    unsafe {
        let errno = *libc::__errno_location();
        let result = run();
        *libc::__errno_location() = errno;
        result
    }
}
