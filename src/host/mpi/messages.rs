//! Point-to-point calls, and the calls that complete their requests.

use super::invocation::Invocation;
use super::signature::{PointToPoint, Signature};
use crate::comm::Instance;
use crate::comm::activity::{self, Dependency};
use crate::comm::instance::requests::{self, RequestSnapshot, TrackedRequest};
use crate::comm::library::{Handle, constant};
use mpi::ffi::MPI_Request;
use std::ffi::{CStr, c_int};

#[inline]
pub(super) fn send_or_receive(
    call: &Invocation,
    signature: &Signature,
    message: PointToPoint,
    instance: &Instance,
) -> c_int {
    let communicator = call.communicator(signature.communicators[0]);
    let source = message.source.map(|place| call.int(place));
    let destination = message.destination.map(|place| call.int(place));
    instance.before_message(signature.name, communicator, destination);

    let mut from = None;
    let mut to = None;
    if message.is_counted {
        to = destination.and_then(|rank| activity::note_send(communicator, rank));
        from = source.and_then(|rank| activity::domain_of_receive(communicator, rank));
    } else if destination.is_some() {
        activity::note_uncounted_send();
    }
    let need = match (from, to) {
        _ if !message.is_blocking => Dependency::Unknown,
        (Some(domain), _) => {
            Dependency::Messages { domain, count: 1, is_all: destination.is_none() }
        }
        (_, Some(domain)) if source.is_none() => Dependency::Receiver(domain),
        _ => Dependency::Unknown,
    };
    let error = activity::waiting(signature.name, need, || call.forward());
    if error != 0 {
        return error;
    }

    if let Some(handle) = message.request.and_then(|place| call.read::<MPI_Request>(place)) {
        let request = TrackedRequest {
            owner: instance.id(),
            communicator,
            is_receive: destination.is_none(),
            is_persistent: message.is_persistent,
            domain: if destination.is_none() { from } else { to.filter(|_| source.is_none()) },
        };
        instance.note_request();
        requests::note_started(Handle::of(handle), request);
    } else if let Some(domain) = from.filter(|_| message.is_blocking && !message.is_probe) {
        activity::note_received(domain);
    }
    0
}

#[inline]
pub(super) fn complete(
    call: &Invocation,
    name: &'static CStr,
    has_count: bool,
    waits_for_all: bool,
) -> c_int {
    let count = if has_count { call.int(0) } else { 1 };
    let first = call.arguments[usize::from(has_count)] as *const MPI_Request;
    if first.is_null() || count <= 0 {
        return call.forward();
    }
    // SAFETY: the program passes that many requests, and no slice is held across the call.
    let requests = || unsafe { std::slice::from_raw_parts(first, count as usize) };
    let snapshot = RequestSnapshot::new(requests());
    let need = if waits_for_all { snapshot.need() } else { Dependency::Unknown };
    let error = activity::waiting(name, need, || call.forward());
    snapshot.finish(requests(), error == 0);
    error
}

pub(super) fn cancel(call: &Invocation) -> c_int {
    if let Some(request) = call.read::<MPI_Request>(0) {
        requests::note_cancelled(Handle::of(request));
    }
    call.forward()
}

/// `MPI_Finalize` must still wait for a request that is freed while it is under way.
pub(super) fn free_request(call: &Invocation) -> c_int {
    match call.read::<MPI_Request>(0) {
        Some(request) if requests::adopt(Handle::of(request)) => {
            call.answer(0, constant!(RSMPI_REQUEST_NULL))
        }
        _ => call.forward(),
    }
}
