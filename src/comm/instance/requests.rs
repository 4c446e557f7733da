//! The point-to-point requests that programs have started and not yet completed.

use crate::comm::activity::{self, Dependency};
use crate::comm::call_lock::{CallGuard, CallLock};
use crate::comm::library::{Handle, Pending, constant};
use foldhash::HashMap;
use mpi::ffi::{self, MPI_Request};
use std::sync::LazyLock;

#[derive(Clone, Copy)]
pub(crate) struct TrackedRequest {
    /// The address of the instance that started it.
    pub owner: usize,
    pub communicator: Handle,
    /// The request only receives, so it can be cancelled.
    pub is_receive: bool,
    pub is_persistent: bool,
    /// The stall watcher's domain, if the request is with a peer and has not been cancelled.
    pub domain: Option<usize>,
}

#[derive(Default)]
struct RequestTable {
    /// Each request has a serial number, which tells it from a later one with the same handle.
    live: HashMap<Handle, (u64, TrackedRequest)>,
    serial: u64,
    /// The requests that their programs have freed before they were complete.
    orphans: Vec<(Handle, TrackedRequest)>,
    /// How many orphans there may be before the complete ones are dropped.
    orphan_limit: usize,
}

#[inline(always)]
fn table() -> CallGuard<'static, RequestTable> {
    static TABLE: LazyLock<CallLock<RequestTable>> = LazyLock::new(CallLock::default);
    // SAFETY: only code that may call MPI comes here, and none holds a guard while it takes another.
    unsafe { TABLE.lock() }
}

pub(crate) fn note_started(handle: Handle, request: TrackedRequest) {
    let mut table = table();
    table.serial += 1;
    let serial = table.serial;
    table.live.insert(handle, (serial, request));
}

pub(crate) fn note_cancelled(handle: Handle) {
    if let Some((_, request)) = table().live.get_mut(&handle) {
        request.domain = None;
    }
}

/// Forgets a request that its program is about to free. If it is incomplete, keeps it as an orphan
/// and returns true.
pub(crate) fn adopt(handle: Handle) -> bool {
    let Some((_, request)) = table().live.remove(&handle) else { return false };
    if is_complete(handle) {
        return false;
    }
    let mut table = table();
    table.orphans.push((handle, request));
    if table.orphans.len() > table.orphan_limit {
        table.orphans.retain(|&(handle, _)| !free_if_complete(handle));
        table.orphan_limit = 2 * table.orphans.len() + 16;
    }
    true
}

/// The requests that a call may complete, as they were before it.
pub(crate) struct RequestSnapshot {
    /// A few handles are stored here. More are rare enough to allocate, and are in `many`.
    few: [Handle; 16],
    many: Vec<Handle>,
    count: usize,
    serial: u64,
}

impl RequestSnapshot {
    #[inline]
    pub fn new(requests: &[MPI_Request]) -> Self {
        let mut snapshot = Self {
            few: [Handle(0); _],
            many: Vec::new(),
            count: requests.len(),
            serial: table().serial,
        };
        let handles = requests.iter().map(|&request| Handle::of(request));
        match snapshot.few.get_mut(..requests.len()) {
            Some(few) => few.iter_mut().zip(handles).for_each(|(place, handle)| *place = handle),
            None => snapshot.many.extend(handles),
        }
        snapshot
    }

    fn handles(&self) -> &[Handle] {
        self.few.get(..self.count).unwrap_or(&self.many)
    }

    /// What a wait for all of them needs.
    pub fn need(&self) -> Dependency {
        let table = table();
        let with_peers = self.handles().iter().filter_map(|handle| {
            let (_, request) = table.live.get(handle)?;
            Some((request.domain?, request.is_receive))
        });
        let mut need = Dependency::Unknown;
        for (domain, is_receive) in with_peers {
            match &mut need {
                Dependency::Unknown if is_receive => {
                    need = Dependency::Messages { domain, count: 1, is_all: self.count == 1 }
                }
                Dependency::Unknown if self.count == 1 => need = Dependency::Receiver(domain),
                Dependency::Messages { domain: first, count, .. }
                    if is_receive && *first == domain =>
                {
                    *count += 1
                }
                _ => {}
            }
        }
        need
    }

    /// Forgets the requests that the call has completed, which are null in `requests` now.
    pub fn finish(&self, requests: &[MPI_Request], has_succeeded: bool) {
        let pairs = self.handles().iter().zip(requests);
        let mut completed = pairs.filter(|&(&was, &is)| was != Handle::of(is)).peekable();
        if completed.peek().is_none() {
            return;
        }
        let mut table = table();
        for (&handle, _) in completed {
            match table.live.remove(&handle) {
                // Another thread has already been given this handle for a new request.
                Some(newer) if newer.0 > self.serial => _ = table.live.insert(handle, newer),
                Some((_, TrackedRequest { is_receive: true, domain: Some(domain), .. }))
                    if has_succeeded =>
                {
                    activity::note_received(domain)
                }
                _ => {}
            }
        }
    }
}

/// Whether any request is on `communicator`.
pub(super) fn are_on(communicator: Handle) -> bool {
    let table = table();
    let live = table.live.values().map(|(_, request)| request);
    live.chain(table.orphans.iter().map(|(_, request)| request))
        .any(|request| request.communicator == communicator)
}

/// Whether a send is still under way, which another rank may be in the middle of receiving.
pub(crate) fn are_sending() -> bool {
    let table = table();
    let live = table.live.iter().map(|(&handle, &(_, request))| (handle, request));
    live.chain(table.orphans.iter().copied())
        .any(|(handle, request)| !request.is_receive && !is_complete(handle))
}

/// The sends that a program has left incomplete as its MPI ends.
pub(super) struct IncompleteSends(Vec<(Handle, TrackedRequest)>);

impl IncompleteSends {
    /// Cancels the receives of `owner`, and frees its complete requests. A shared library may
    /// start its persistent requests again, so with `keeps_persistent` those are only made inactive.
    pub fn collect(owner: usize, keeps_persistent: bool) -> Self {
        let mut own: Vec<_> = {
            let mut table = table();
            let RequestTable { live, orphans, .. } = &mut *table;
            let live = live.extract_if(|_, (_, request)| request.owner == owner);
            live.map(|(handle, (_, request))| (handle, request))
                .chain(orphans.extract_if(.., |(_, request)| request.owner == owner))
                .collect()
        };
        for &(handle, request) in &own {
            if request.is_receive && !is_complete(handle) {
                // SAFETY: the table had the request, so it is live.
                unsafe { ffi::PMPI_Cancel(&mut handle.raw()) };
                while !is_complete(handle) {}
            }
        }
        for (handle, request) in own.extract_if(.., |own| keeps_persistent && own.1.is_persistent) {
            Pending(handle.raw()).is_done();
            note_started(handle, TrackedRequest { owner: 0, ..request });
        }
        own.retain(|&(handle, _)| !free_if_complete(handle));
        Self(own)
    }

    /// Whether all have been completed by now.
    pub fn is_empty(&mut self) -> bool {
        self.0.retain(|&(handle, _)| !free_if_complete(handle));
        self.0.is_empty()
    }

    /// Keeps the sends as orphans, to be completed later.
    pub fn abandon(self) {
        let ownerless = self
            .0
            .into_iter()
            .map(|(handle, request)| (handle, TrackedRequest { owner: 0, ..request }));
        table().orphans.extend(ownerless);
    }
}

/// Whether a request is complete or inactive. It stays live.
fn is_complete(handle: Handle) -> bool {
    let mut is_complete = 0;
    // SAFETY: the request is live, and the answer has a valid place.
    unsafe {
        ffi::PMPI_Request_get_status(handle.raw(), &mut is_complete, ffi::RSMPI_STATUS_IGNORE)
    };
    is_complete != 0
}

fn free_if_complete(handle: Handle) -> bool {
    let mut request = Pending(handle.raw());
    let is_done = request.is_done();
    if is_done && request.0 != constant!(RSMPI_REQUEST_NULL) {
        // SAFETY: the request is persistent and inactive, and its program has no more use for it.
        unsafe { ffi::PMPI_Request_free(&mut request.0) };
    }
    is_done
}
