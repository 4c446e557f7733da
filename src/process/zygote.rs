//! The process that starts a rank's children, reports how they end, and ends those that are left.
//!
//! A request is a datagram with the child's [`Kind`] and its descriptors. The first of those is a
//! control socket, on which the zygote sends the child's wait status. Closing it kills the child.
//! The rank also holds a socket on which it passes on signals, and whose end is the job's end.

use super::forked::{Forked, Request};
use super::{GRACE, Kind, socket, tree};
use libc::pid_t;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, IntoRawFd, OwnedFd, RawFd};
use std::os::unix::net::{UnixDatagram, UnixStream};
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// How long children have after the job's end, unless SIGTERM has given them longer.
const CLEAN_UP: Duration = Duration::from_secs(1);

/// The socket for requests. Members inherit it, so their own children come from the same zygote.
static REQUESTS: OnceLock<io::Result<UnixDatagram>> = OnceLock::new();
/// The rank's end of the socket for signals. It is negative in every other process.
static SIGNALS: AtomicI32 = AtomicI32::new(-1);
static FIRST_FOLDER: OnceLock<Option<PathBuf>> = OnceLock::new();

/// The folder in which the rank began, if it has a zygote. Its members know it too.
pub(crate) fn first_folder() -> Option<PathBuf> {
    FIRST_FOLDER.get()?.clone()
}

/// Forks the zygote, which closes `private` and runs `member` in each child of that kind.
pub(crate) fn start(private: Option<RawFd>, member: &dyn Fn(Forked)) {
    FIRST_FOLDER.get_or_init(|| std::env::current_dir().ok());
    let made = UnixDatagram::pair().and_then(|pair| Ok((pair, UnixStream::pair()?)));
    let ((sender, requests), (own, rank)) = match made {
        Ok(sockets) => sockets,
        Err(error) => return drop(REQUESTS.set(Err(error))),
    };
    let _ = REQUESTS.set(Ok(sender));
    // It forks twice, so that a puppet which waits for all of its children never waits for the zygote.
    // If a fork fails, so does the first request. Streams are flushed, or their text would be written twice.
    // SAFETY: no other thread has started yet, and nothing else in the zygote owns `private`.
    unsafe {
        libc::fflush(std::ptr::null_mut());
        match libc::fork() {
            0 if libc::fork() == 0 => {
                drop(own);
                if let Some(descriptor) = private {
                    libc::close(descriptor);
                }
                Zygote::new(requests, rank).serve(member)
            }
            0 => libc::_exit(0),
            -1 => {}
            between => drop(socket::uninterrupted(|| {
                libc::waitpid(between, std::ptr::null_mut(), 0) as isize
            })),
        }
    }
    SIGNALS.store(own.into_raw_fd(), Relaxed);
}

pub(super) fn request(kind: Kind, descriptors: &[RawFd]) -> io::Result<()> {
    match REQUESTS.get().expect("a workflow with children starts a zygote") {
        Ok(requests) => socket::pass(requests, kind as u8, descriptors),
        Err(error) => Err(io::Error::other(error.to_string())),
    }
}

/// Passes a signal on to this rank's children. It may be called from a signal handler.
pub(crate) fn forward(signal: i32) {
    let _ = socket::send(SIGNALS.load(Relaxed), &[signal as u8]);
}

/// Ends this rank's children, and waits until they have gone. It may be called from a signal handler.
pub(crate) fn finish() {
    let zygote = SIGNALS.load(Relaxed);
    let mut byte = 0_u8;
    // SAFETY: `byte` has room for the one byte that is read. Both calls fail at once on a negative descriptor.
    unsafe {
        libc::shutdown(zygote, libc::SHUT_WR);
        drop(socket::uninterrupted(|| libc::read(zygote, (&raw mut byte).cast(), 1)));
    }
}

struct Zygote {
    requests: UnixDatagram,
    rank: UnixStream,
    /// It becomes readable when a child ends.
    endings: std::fs::File,
    /// The rank's process group, which children join so that a terminal's signals reach them.
    group: pid_t,
    /// The rank's signal mask, which children get.
    mask: libc::sigset_t,
    running: Vec<RunningChild>,
    /// When SIGTERM came.
    terminated: Option<Instant>,
}

struct RunningChild {
    process: pid_t,
    kind: Kind,
    control: OwnedFd,
    is_killed: bool,
}

impl Zygote {
    fn new(requests: UnixDatagram, rank: UnixStream) -> Self {
        // SAFETY: all zeros is an empty set, each call gets valid sets, and the descriptor is new.
        unsafe {
            let [mut all, mut mask, mut ended]: [libc::sigset_t; 3] = std::mem::zeroed();
            libc::sigfillset(&mut all);
            libc::sigprocmask(libc::SIG_SETMASK, &all, &mut mask);
            // A launcher may have left it ignored, which would throw wait statuses away.
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            libc::sigaddset(&mut ended, libc::SIGCHLD);
            let endings = libc::signalfd(-1, &ended, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK);
            if endings < 0 {
                libc::_exit(1);
            }
            let group = libc::getpgrp();
            // It must survive a SIGKILL to the rank's group, and inherit the orphans of its children.
            libc::setpgid(0, 0);
            libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1);
            let endings = std::os::fd::FromRawFd::from_raw_fd(endings);
            Self { requests, rank, endings, group, mask, running: Vec::new(), terminated: None }
        }
    }

    fn serve(mut self, member: &dyn Fn(Forked)) -> ! {
        loop {
            let own = [self.endings.as_raw_fd(), self.rank.as_raw_fd(), self.requests.as_raw_fd()];
            let watched =
                |child: &RunningChild| (!child.is_killed).then_some(child.control.as_raw_fd());
            let controls = self.running.iter().map(|child| watched(child).unwrap_or(-1));
            let ready = socket::wait_for(own.into_iter().chain(controls), None);
            let mut signal = [0];
            if ready[1] {
                match self.rank.read(&mut signal) {
                    Ok(1) => self.forward(signal[0].into()),
                    _ => self.end(),
                }
            }
            let closed = self.running.iter_mut().zip(&ready[own.len()..]).filter(|pair| *pair.1);
            for (child, _) in closed {
                child.is_killed = true;
                tree::kill_all(child.process);
            }
            if ready[0] {
                self.reap();
            }
            if ready[2]
                && let Some(request) = self.start_child()
            {
                drop(self);
                request.become_member(member);
            }
        }
    }

    /// Serves the next request. Returns it in a forked member, and none in the zygote.
    fn start_child(&mut self) -> Option<Request> {
        let (kind, descriptors) = socket::take(&self.requests).ok()?;
        let kind = [Kind::Member, Kind::Command, Kind::Launcher][usize::from(kind)];
        let mut descriptors = descriptors.into_iter();
        let control = descriptors.next()?;
        let request = Request {
            kind,
            channel: descriptors.next()?.into(),
            folder: descriptors.next()?,
            descriptors: descriptors.collect(),
            group: if kind == Kind::Launcher { 0 } else { self.group },
            signal_mask: self.mask,
        };
        let started = match kind {
            // SAFETY: this process has one thread, so no lock is held in the child.
            Kind::Member => match unsafe { libc::fork() } {
                0 => return Some(request),
                -1 => Err(io::Error::last_os_error()),
                process => Ok(process),
            },
            Kind::Command | Kind::Launcher => request.spawn(),
        };
        match started {
            Ok(process) => {
                if self.terminated.is_some() && kind != Kind::Launcher {
                    tree::signal(process, libc::SIGTERM);
                }
                self.running.push(RunningChild { process, kind, control, is_killed: false });
            }
            Err(error) => report(&control, -error.raw_os_error().unwrap_or(libc::EIO)),
        }
        None
    }

    fn forward(&mut self, signal: i32) {
        if signal == libc::SIGTERM {
            self.terminated.get_or_insert_with(Instant::now);
        }
        for RunningChild { process, kind, .. } in &self.running {
            match (signal, kind) {
                (_, Kind::Member) => tree::signal(*process, signal),
                (libc::SIGTERM, Kind::Command) => tree::signal_all(*process, signal),
                _ => {}
            }
        }
    }

    /// Reports the children that have ended. Returns false if none is left.
    fn reap(&mut self) -> bool {
        let _ = self.endings.read(&mut [0; size_of::<libc::signalfd_siginfo>()]);
        loop {
            let mut status = 0;
            // SAFETY: `status` is valid for the write.
            let process = unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG) };
            if process <= 0 {
                return process == 0;
            } else if let Some(at) = self.running.iter().position(|child| child.process == process)
            {
                report(&self.running.swap_remove(at).control, status);
            }
        }
    }

    /// Asks all that is left to end, and kills what has not done so in time.
    fn end(&mut self) -> ! {
        let own = std::process::id() as pid_t;
        let has_grace = self.terminated.filter(|_| !self.running.is_empty());
        let deadline = has_grace.map_or_else(|| Instant::now() + CLEAN_UP, |since| since + GRACE);
        if self.reap() && has_grace.is_none() {
            tree::signal_descendants(own, libc::SIGTERM);
        }
        let endings = self.endings.as_raw_fd();
        let mut has_killed = false;
        while self.reap() {
            let is_waiting = has_grace.is_none() || !self.running.is_empty();
            let left = deadline.checked_duration_since(Instant::now()).filter(|_| is_waiting);
            if left.is_none() && !std::mem::replace(&mut has_killed, true) {
                self.running.iter().for_each(|child| tree::kill_all(child.process));
                tree::kill_descendants(own);
            }
            // A process that waits for a dead file server cannot be killed, and must not hold up the job.
            if socket::wait_for([endings], left.or(Some(CLEAN_UP))) == [false] && has_killed {
                break;
            }
        }
        // SAFETY: `_exit` runs no code of this process, which has nothing to flush.
        unsafe { libc::_exit(0) }
    }
}

/// Sends a wait status, or an error number with its sign changed.
fn report(control: &OwnedFd, status: i32) {
    let _ = socket::send(control.as_raw_fd(), &status.to_le_bytes());
}
