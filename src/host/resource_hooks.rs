//! The functions by which a puppet's glue reports the resources that it acquires and releases.

use super::file_streams::FinishStream;
use super::puppet::Puppet;
use super::resources::{self, OwnedResource};
use crate::store::lease;
use std::ffi::{c_int, c_void};

fn track(resource: OwnedResource) {
    if let Some(puppet) = Puppet::current() {
        puppet.resources.track(resource);
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn henson_free(block: *mut c_void) {
    // SAFETY: as `free` requires of its caller, `block` is null or a live block from `malloc`.
    unsafe {
        super::fortran::keep_temporary(block as usize);
        match Puppet::current().map(Puppet::process) {
            _ if block.is_null() => {}
            Some(process) if process.exiting && lease::covers(resources::extent(block)) => {
                process.kept_blocks.push(block)
            }
            _ => resources::free(block),
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn henson_realloc(block: *mut c_void, size: usize) -> *mut c_void {
    // SAFETY: as `realloc` requires of its caller, `block` is null or a live block from `malloc`.
    unsafe {
        // The block always counts as freed, so that whether a run fails does not depend on whether
        // the allocator moves it.
        resources::before_free(block);
        henson_allocated(libc::realloc(block, size), size)
    }
}

#[unsafe(no_mangle)]
extern "C" fn henson_allocated(block: *mut c_void, size: usize) -> *mut c_void {
    if let Some(puppet) = Puppet::current() {
        puppet.resources.track_block(block, size);
    }
    block
}

/// The C library is about to keep or reallocate this block, so it is no longer the puppet's.
#[unsafe(no_mangle)]
extern "C" fn henson_handed_over(block: usize) {
    OwnedResource::Block(block).untrack();
}

#[unsafe(no_mangle)]
extern "C" fn henson_stream_opened(stream: usize) -> usize {
    if stream != 0 {
        track(OwnedResource::Stream(stream));
    }
    stream
}

#[unsafe(no_mangle)]
extern "C" fn henson_stream_closing(stream: usize) {
    OwnedResource::Stream(stream).untrack();
}

#[unsafe(no_mangle)]
extern "C" fn henson_descriptor_opened(descriptor: c_int) -> c_int {
    if descriptor > 2 {
        track(OwnedResource::Descriptor(descriptor));
    }
    descriptor
}

#[unsafe(no_mangle)]
extern "C" fn henson_descriptor_closing(descriptor: c_int) {
    OwnedResource::Descriptor(descriptor).untrack();
}

/// The puppet has started a thread, which may outlive its run.
#[unsafe(no_mangle)]
extern "C" fn henson_thread_starting() {
    if let Some(puppet) = Puppet::calling() {
        puppet.resources.mark_escaped();
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn henson_thread_started(thread: libc::pthread_t) {
    // SAFETY: the glue passes a thread that has just been made, or is about to be detached.
    Puppet::calling().inspect(|puppet| unsafe { puppet.threads.add(thread) });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn henson_file_stream_made(buffer: *const usize, finish: FinishStream) {
    // SAFETY: the glue passes an object with virtual functions that it has just constructed.
    let vtable = unsafe { *buffer };
    if let Some(puppet) = Puppet::calling() {
        puppet.file_streams.add(buffer as usize, vtable, finish);
    }
}
