//! Thread-local flags that hold for the length of a call.

use std::cell::Cell;
use std::thread::LocalKey;

/// Calls `run` with `flag` set to `value`, and then restores the flag.
#[inline(always)]
pub(crate) fn with_flag<T>(
    flag: &'static LocalKey<Cell<bool>>,
    value: bool,
    run: impl FnOnce() -> T,
) -> T {
    let outer = flag.replace(value);
    let result = run();
    flag.set(outer);
    result
}
