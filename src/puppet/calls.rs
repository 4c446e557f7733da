//! What keeps the calls of a Rust puppet safe.

use std::ffi::c_int;
use std::marker::PhantomData;

unsafe extern "C" {
    safe fn henson_active() -> c_int;
    safe fn henson_release(address: usize, bytes: usize);
    safe fn henson_guard(changes_arrays: bool, views: c_int);
}

/// Whether this program runs inside a workflow.
#[inline]
pub fn active() -> bool {
    henson_active() != 0
}

/// Must come before each call. It fails on another thread, or if the call `changes_arrays` while one is viewed.
#[inline]
pub(super) fn guard(changes_arrays: bool) {
    henson_guard(changes_arrays, 0);
}

/// Runs `read` while the runtime refuses every call that could change or free an array.
#[inline]
pub(super) fn viewing<T>(read: impl FnOnce() -> T) -> T {
    struct View;
    impl Drop for View {
        #[inline]
        fn drop(&mut self) {
            henson_guard(false, -1);
        }
    }
    henson_guard(false, 1);
    let _view = View;
    read()
}

/// Borrows a slice. When it is dropped, the arrays that were saved in the slice count as freed.
pub(super) struct Loan<'a> {
    pub address: usize,
    bytes: usize,
    items: PhantomData<&'a mut ()>,
}

impl<'a> Loan<'a> {
    #[inline]
    pub fn of<T>(items: &'a mut [T]) -> Self {
        Self { address: items.as_mut_ptr() as usize, bytes: size_of_val(items), items: PhantomData }
    }
}

impl Drop for Loan<'_> {
    #[inline]
    fn drop(&mut self) {
        henson_release(self.address, self.bytes);
    }
}
