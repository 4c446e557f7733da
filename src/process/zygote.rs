//! The process that forks a rank's children, reports how they end, and ends those that are left.
//!
//! A request is a datagram with the child's [`Kind`] and its descriptors. The first of those is a
//! control socket, on which the zygote sends the child's wait status. Closing it kills the child.
//! The rank also holds a socket on which it passes on signals, and whose end is the job's end.

use super::{GRACE, Kind, forked, socket, tree};
use libc::pid_t;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, IntoRawFd, OwnedFd, RawFd};
use std::os::unix::net::{UnixDatagram, UnixStream};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// How long children have after the job's end, unless SIGTERM has given them longer.
const CLEAN_UP: Duration = Duration::from_secs(1);

/// Members inherit it, so their own children come from the same zygote.
static REQUESTS: OnceLock<io::Result<UnixDatagram>> = OnceLock::new();
/// The rank's end of the socket for signals. Negative in every other process.
static SIGNALS: AtomicI32 = AtomicI32::new(-1);

/// Forks the zygote, which closes `private` and runs `member` in each child of that kind.
pub(crate) fn start(private: Option<RawFd>, member: &dyn Fn(forked::Forked)) {
    let made = UnixDatagram::pair().and_then(|pair| Ok((pair, UnixStream::pair()?)));
    let ((sender, requests), (own, rank)) = match made {
        Ok(sockets) => sockets,
        Err(error) => return drop(REQUESTS.set(Err(error))),
    };
    let _ = REQUESTS.set(Ok(sender));
    // SAFETY: the C library's handlers make `fork` safe for the allocator and for streams, whose
    // text must not be written twice. It forks twice, so that a puppet which waits for all of its
    // children never waits for the zygote. If a fork fails, so does the first request.
    unsafe {
        libc::fflush(std::ptr::null_mut());
        match libc::fork() {
            0 if libc::fork() == 0 => {
                drop(own);
                private.into_iter().for_each(|descriptor| _ = libc::close(descriptor));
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
    let (zygote, mut byte) = (SIGNALS.load(Relaxed), 0_u8);
    // SAFETY: room for one byte. Both calls fail at once on a negative descriptor.
    unsafe {
        libc::shutdown(zygote, libc::SHUT_WR);
        drop(socket::uninterrupted(|| libc::read(zygote, (&raw mut byte).cast(), 1)));
    }
}

struct Zygote {
    requests: UnixDatagram,
    rank: UnixStream,
    /// Becomes readable when a child ends.
    endings: std::fs::File,
    /// The rank's process group, which children join so that a terminal's signals reach them.
    group: pid_t,
    /// The rank's signal mask, which children get.
    mask: libc::sigset_t,
    running: Vec<Running>,
    /// When SIGTERM came.
    terminated: Option<Instant>,
}

struct Running {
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

    fn serve(mut self, member: &dyn Fn(forked::Forked)) -> ! {
        loop {
            let own = [self.endings.as_raw_fd(), self.rank.as_raw_fd(), self.requests.as_raw_fd()];
            let watched = |child: &Running| (!child.is_killed).then_some(child.control.as_raw_fd());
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
                && let Some((kind, descriptors)) = self.fork()
            {
                let (mask, group) =
                    (self.mask, if kind == Kind::Launcher { 0 } else { self.group });
                drop(self);
                forked::begin(kind, descriptors, group, &mask, member);
            }
        }
    }

    /// Serves a request. Returns it in the child, and none in the zygote.
    fn fork(&mut self) -> Option<(Kind, Vec<OwnedFd>)> {
        let (kind, mut descriptors) = socket::take(&self.requests).ok()?;
        let kind = [Kind::Member, Kind::Command, Kind::Launcher][usize::from(kind)];
        let control = (!descriptors.is_empty()).then(|| descriptors.remove(0))?;
        // SAFETY: this process has one thread.
        match unsafe { libc::fork() } {
            0 => return Some((kind, descriptors)),
            -1 => report(&control, -io::Error::last_os_error().raw_os_error().unwrap_or(1)),
            process => {
                if self.terminated.is_some() && kind != Kind::Launcher {
                    tree::signal(process, libc::SIGTERM);
                }
                self.running.push(Running { process, kind, control, is_killed: false });
            }
        }
        None
    }

    fn forward(&mut self, signal: i32) {
        if signal == libc::SIGTERM {
            self.terminated.get_or_insert_with(Instant::now);
        }
        for Running { process, kind, .. } in &self.running {
            match (signal, kind) {
                (_, Kind::Member) => tree::signal(*process, signal),
                (libc::SIGTERM, Kind::Command) => tree::signal_all(*process, signal),
                _ => {}
            }
        }
    }

    /// Reports the children that have ended. False if none is left.
    fn reap(&mut self) -> bool {
        let _ = self.endings.read(&mut [0; size_of::<libc::signalfd_siginfo>()]);
        loop {
            let mut status = 0;
            // SAFETY: a valid place for the status.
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
        let (mut has_killed, endings) = (false, self.endings.as_raw_fd());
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
        // SAFETY: ends a process that has nothing to flush.
        unsafe { libc::_exit(0) }
    }
}

/// Sends a wait status, or an error number with its sign changed.
fn report(control: &OwnedFd, status: i32) {
    let _ = socket::send(control.as_raw_fd(), &status.to_le_bytes());
}
