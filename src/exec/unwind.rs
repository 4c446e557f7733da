//! Keeps a panic from unwinding a construct, whose stack other threads borrow.

/// Runs a task. A panic in a step has already become a failure. One in a user's `Clone`, `Display` or
/// `Drop` gets here, and ends the job once the earlier tasks have succeeded.
#[inline(always)]
pub(crate) fn abort_on_panic<T>(task: impl FnOnce() -> T) -> T {
    struct Guard;
    impl Drop for Guard {
        fn drop(&mut self) {
            crate::fatal::die_with(101, format_args!("Rust code panicked outside any step"))
        }
    }
    let guard = Guard;
    let result = task();
    std::mem::forget(guard);
    result
}
