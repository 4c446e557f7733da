//! Keeps a panic from unwinding a construct, whose stack other threads borrow.

/// Runs a task. A step's panic is a failure by now, but one in a user's `Clone`, `Display` or `Drop`
/// is not, and ends the job in the task's turn.
#[inline(always)]
pub(crate) fn ending_the_job<T>(task: impl FnOnce() -> T) -> T {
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
