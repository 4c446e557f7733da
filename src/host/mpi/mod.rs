//! Serves the MPI calls of programs, so that each puppet has an MPI of its own.
//!
//! The build defines MPI's functions in the executable, under both their `MPI_` and their `PMPI_`
//! names. Calls from bindings for other languages, from shared libraries and from profiling layers
//! all reach those, and each passes its arguments here. A call goes on to the next definition of
//! the same name, which is a preloaded profiler's or else the library's.

mod callbacks;
mod calling;
mod invocation;
mod libraries;
mod messages;
mod sessions;
mod signature;

pub(super) use calling::instance;

use super::handles::HandleKind;
use super::hooks::henson_mpi_abort;
use super::puppet::Puppet;
use super::resources::OwnedResource;
use crate::comm::activity::Dependency;
use crate::comm::instance::attributes::{self, Holder};
use crate::comm::instance::{buffer, deferred_free, handlers};
use crate::comm::library::{self, Handle, constant};
use crate::comm::{self, Instance, activity, stand_in};
use crate::diagnostics::status;
use crate::fatal;
use crate::stall::{self, Meeting};
use invocation::{Arguments, Invocation};
use mpi::ffi::{self, MPI_Count};
use mpi::traits::{AsRaw, Communicator};
use signature::{CallKind, Signature};
use std::ffi::{CStr, c_char, c_int};
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};

/// One symbol that the build has wrapped. `mpi_wrappers.h` has the same in C.
#[repr(C)]
struct Wrapper {
    symbol: *const c_char,
    /// The name and the parameters of the C function that it is, or stands for.
    name: *const c_char,
    parameters: *const c_char,
    /// The next definition of the symbol. In a dynamic executable it is 0 until the first call.
    next: AtomicUsize,
    signature: AtomicPtr<Signature>,
    is_fortran: bool,
}

impl Wrapper {
    #[inline(always)]
    fn next(&self) -> usize {
        match self.next.load(Ordering::Relaxed) {
            0 => self.find_next(),
            next => next,
        }
    }

    #[cold]
    fn find_next(&self) -> usize {
        // SAFETY: the names are C strings, and a library that is already loaded runs no code as it is opened.
        let next = unsafe {
            match libc::dlsym(libc::RTLD_NEXT, self.symbol) as usize {
                // A Python extension brings Open MPI's Fortran bindings without making them global.
                0 => {
                    let mode = libc::RTLD_LAZY | libc::RTLD_NOLOAD;
                    let bindings = libc::dlopen(c"libmpi_mpifh.so.40".as_ptr(), mode);
                    if bindings.is_null() { 0 } else { libc::dlsym(bindings, self.symbol) as usize }
                }
                next => next,
            }
        };
        if next == 0 {
            // SAFETY: the name is a C string.
            let symbol = unsafe { CStr::from_ptr(self.symbol) }.to_string_lossy();
            fatal::die(format_args!("it calls `{symbol}`, which this MPI does not define"));
        }
        self.next.store(next, Ordering::Relaxed);
        next
    }

    #[inline(always)]
    fn signature(&self) -> &'static Signature {
        // SAFETY: the pointer is null, or its target was leaked by `read_signature`.
        unsafe { self.signature.load(Ordering::Acquire).as_ref() }
            .unwrap_or_else(|| self.read_signature())
    }

    #[cold]
    fn read_signature(&self) -> &'static Signature {
        // SAFETY: the generated wrapper has a C string literal in each field.
        let [name, parameters] =
            [self.name, self.parameters].map(|text| unsafe { CStr::from_ptr(text) });
        let signature = Signature::new(name, &parameters.to_string_lossy(), self.is_fortran);
        let signature = &*Box::leak(Box::new(signature));
        self.signature.store(std::ptr::from_ref(signature).cast_mut(), Ordering::Release);
        signature
    }
}

#[unsafe(no_mangle)]
extern "C" fn henson_mpi_call(wrapper: &Wrapper, arguments: &mut Arguments) -> c_int {
    let mut call = Invocation { next: wrapper.next(), arguments, fortran_error: None };
    if library::is_unwrapped() || !comm::IS_SPLIT.load(Ordering::Relaxed) {
        return call.forward();
    }
    let signature = wrapper.signature();
    if let CallKind::Abort = signature.kind {
        henson_mpi_abort(call.int(1));
    }
    call.fortran_error = signature.fortran_error;
    library::unwrapped(|| serve(&mut call, signature, instance()))
}

#[inline(always)]
fn serve(call: &mut Invocation, signature: &Signature, instance: &'static Instance) -> c_int {
    // The Fortran routines that are wrapped take one communicator at most.
    let mut in_fortran = 0;
    for &place in &signature.communicators {
        let given = call.communicator(place);
        let meant = instance.translate(given);
        if meant != given {
            call.set_communicator(place, meant, &mut in_fortran);
        }
    }
    for &(place, convention) in &signature.callbacks {
        call.arguments[place] = callbacks::wrap(call.arguments[place], convention);
    }
    // Open MPI 5 gives a wrong graph if it reorders the ranks of a part of the job.
    if let Some(place) = signature.reorder.filter(|_| !Handle::ARE_INTEGERS && is_part_of_job()) {
        call.arguments[place] = 0;
    }
    let error = match signature.kind {
        CallKind::Other => call.forward(),
        CallKind::Collective { synchronises } => {
            let communicator = call.communicator(signature.communicators[0]);
            if synchronises {
                instance.note_synchronising(communicator);
            }
            activity::collective_on(signature.name, communicator, || call.forward())
        }
        CallKind::PointToPoint(message) => {
            messages::send_or_receive(call, signature, message, instance)
        }
        CallKind::Complete { has_count, waits_for_all } => {
            let error = messages::complete(call, signature.name, has_count, waits_for_all);
            // A failed `MPI_Comm_idup` leaves a handle that must not be freed.
            if let Some(puppet) = (error != 0).then(Puppet::calling).flatten() {
                puppet.resources.mark_escaped();
            }
            error
        }
        kind => serve_rare(call, kind, instance),
    };
    if let Some((kind, place)) = signature.makes.filter(|_| error == 0) {
        note_made(call, kind, place, signature, instance);
    }
    error
}

fn is_part_of_job() -> bool {
    comm::team().private.size() < comm::split_groups().job.size()
}

fn serve_rare(call: &mut Invocation, kind: CallKind, instance: &'static Instance) -> c_int {
    let on_success = |call: &Invocation, note: &dyn Fn()| {
        let error = call.forward();
        if error == 0 {
            note();
        }
        error
    };
    match kind {
        CallKind::Init => {
            instance.initialise(constant!(RSMPI_THREAD_SINGLE));
            0
        }
        CallKind::InitThread => call.answer(3, instance.initialise(call.int(2))),
        CallKind::Initialized => call.answer(0, c_int::from(instance.is_initialised())),
        CallKind::QueryThread => call.answer(0, instance.thread_level()),
        CallKind::Finalize => finalise(instance),
        CallKind::Finalized => call.answer(0, c_int::from(instance.is_finalised())),
        CallKind::Cancel => messages::cancel(call),
        CallKind::FreeRequest => messages::free_request(call),
        CallKind::Free { kind, may_defer } => free(call, kind, may_defer, instance),
        CallKind::CreateKey => on_success(call, &|| {
            callbacks::note_key(call.read(2).unwrap_or(0), call.arguments[1]);
        }),
        CallKind::GetAttribute => get_attribute(call),
        CallKind::SetAttribute { is_of_type } => on_success(call, &|| {
            let key = call.int(1);
            instance.note_attribute(holder(call, is_of_type), key, callbacks::is_shared_key(key));
        }),
        CallKind::DeleteAttribute { is_of_type } => {
            // The callback may free the key, which Fortran passes by reference.
            let key = call.int(1);
            on_success(call, &|| attributes::note_deleted(holder(call, is_of_type), key))
        }
        CallKind::GetHandler => on_success(call, &|| {
            if let Some(handler) = call.read(1) {
                call.answer(1, handlers::shown(handler));
            }
        }),
        CallKind::SetName => on_success(call, &|| instance.note_setting()),
        CallKind::SetHints => {
            instance.save_hints(call.communicator(0));
            call.forward()
        }
        CallKind::SetHandler => {
            on_success(call, &|| instance.note_handler(Some(call.communicator(0))))
        }
        CallKind::SetFileHandler if call.arguments[0] == constant!(RSMPI_FILE_NULL) as usize => {
            on_success(call, &|| instance.note_handler(None))
        }
        CallKind::AttachBuffer { is_large } => {
            let size = if is_large { call.arguments[1] } else { call.int(1) as usize };
            instance.note_setting();
            buffer::attach(instance.id(), (call.arguments[0], size), |(address, size)| {
                call.arguments[..2].copy_from_slice(&[address, size]);
                call.forward()
            })
        }
        CallKind::DetachBuffer { is_large } if call.arguments[0] != 0 && call.arguments[1] != 0 => {
            let (address, size) = buffer::detach(instance.id(), true).unwrap_or_default();
            call.answer(0, address);
            match is_large {
                true => call.answer(1, size as MPI_Count),
                false => {
                    call.answer(1, c_int::try_from(size).unwrap_or(constant!(RSMPI_UNDEFINED)))
                }
            }
        }
        CallKind::StartSession => {
            instance.note_session();
            call.forward()
        }
        CallKind::GroupOfSet => sessions::group_of_set(call),
        CallKind::CreateThread => calling::create_thread(call, instance),
        CallKind::DescribeSet => sessions::describe_set(call),
        _ => call.forward(),
    }
}

fn finalise(instance: &Instance) -> c_int {
    let error = instance.finalise();
    // Old programs read each other's files after this call.
    if let Some(world) = instance.join_last_barrier() {
        activity::waiting(c"MPI_Finalize", Dependency::Unknown, || {
            stall::await_meeting(Meeting::Finalize, || world.has_passed_barriers())
        });
    }
    error
}

fn holder(call: &Invocation, is_of_type: bool) -> Holder {
    match call.fortran_error {
        _ if !is_of_type => Holder::Communicator(call.communicator(0)),
        // SAFETY: MPI has just accepted the handle.
        Some(_) => Holder::Datatype(Handle::of(unsafe { ffi::RSMPI_Type_f2c(call.int(0)) })),
        None => Holder::Datatype(Handle::in_word(call.arguments[0])),
    }
}

fn get_attribute(call: &mut Invocation) -> c_int {
    let error = call.forward();
    let is_missing = error == 0 && call.read::<c_int>(3) == Some(0);
    if !is_missing || !stand_in::lacks_world_attributes(call.communicator(0).raw()) {
        return error;
    }
    let mut in_fortran = 0;
    call.set_communicator(0, Handle::of(constant!(RSMPI_COMM_WORLD)), &mut in_fortran);
    call.forward()
}

fn note_made(
    call: &Invocation,
    kind: HandleKind,
    place: usize,
    signature: &Signature,
    instance: &Instance,
) {
    let handle = match kind {
        _ if call.arguments[place] == 0 || !instance.is_live() => return,
        HandleKind::Handler if call.fortran_error.is_some() => {
            // SAFETY: MPI has just made the handler.
            Handle::of(unsafe { ffi::RSMPI_Errhandler_f2c(call.int(place)) })
        }
        // SAFETY: MPI has just put the handle there.
        _ => unsafe { kind.read(call.arguments[place]) },
    };
    if kind.is_predefined(handle) {
        return;
    }
    // The communicator of a nonblocking call cannot be looked at yet.
    if kind == HandleKind::Communicator && matches!(signature.kind, CallKind::Collective { .. }) {
        activity::note_made(handle);
    }
    if let Some(puppet) = Puppet::current().filter(|_| instance.owns_handles()) {
        puppet.resources.track(OwnedResource::Handle(kind, handle));
    }
}

fn free(call: &Invocation, kind: HandleKind, may_defer: bool, instance: &Instance) -> c_int {
    if call.arguments[0] == 0 {
        return call.forward();
    }
    // SAFETY: the program passes the place of a handle of this kind.
    let handle = unsafe { kind.read(call.arguments[0]) };
    OwnedResource::Handle(kind, handle).untrack();
    if kind != HandleKind::Communicator || kind.is_predefined(handle) {
        return call.forward();
    }
    // A puppet only borrows what `henson_get_world`, `henson_get_intercomm` and `henson_get_intracomm` give it.
    let is_pair = comm::split_groups()
        .pairs
        .iter()
        .any(|(_, between, merged)| [between.as_raw(), merged.as_raw()].contains(&handle.raw()));
    if is_pair
        || instance.translate_back(handle) != handle
        || comm::instance::is_steps_world(handle)
    {
        return call.answer(0, constant!(RSMPI_COMM_NULL));
    }
    if deferred_free::holds(handle) {
        // It is freed twice, which MPI reports for the null handle.
        call.answer(0, constant!(RSMPI_COMM_NULL));
        return call.forward();
    }
    activity::note_freeing(handle);
    match instance.may_leave_messages() {
        Some(_) if deferred_free::is_error_to_free(handle, instance.thread_level()) => {
            return free_with_messages(call, handle);
        }
        Some(true) if may_defer => {
            deferred_free::enqueue(handle);
            return call.answer(0, constant!(RSMPI_COMM_NULL));
        }
        Some(_) if may_defer => deferred_free::discard_messages(handle),
        _ => {}
    }
    call.forward()
}

/// Frees a communicator that holds unreceived messages, and gives the error that the program would get alone.
fn free_with_messages(call: &Invocation, communicator: Handle) -> c_int {
    if !comm::has_threads() {
        return call.forward();
    }
    // The job has a higher thread level than the program, so MPI itself would not look for them.
    status::warn(format_args!("`MPI_Comm_free` got a communicator with unreceived messages"));
    let error = ffi::MPI_ERR_OTHER as c_int;
    // SAFETY: the communicator is live until the call below frees it.
    unsafe { ffi::PMPI_Comm_call_errhandler(communicator.raw(), error) };
    deferred_free::discard_messages(communicator);
    call.forward();
    error
}
