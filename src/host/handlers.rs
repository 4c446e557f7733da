//! Each puppet's own signal handlers and interval timers.
//!
//! The process has one real handler for each signal, [`dispatch`]. It gives a fault to the puppet
//! that caused it. It gives a signal from outside to every puppet that handles it: at once to the
//! running one, and to the others when they are next resumed. The job's own handlers of SIGTERM and
//! SIGUSR1 still run.

use crate::diagnostics::failure::{Outcome, bail};
use crate::system::signals::{self, mask};
use libc::{SIG_DFL, SIG_IGN, sigaction, siginfo_t};
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ptr::{self, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering::*};

const SIGNALS: usize = 64;
const TIMERS: [c_int; 3] = [libc::SIGALRM, libc::SIGVTALRM, libc::SIGPROF];
const FAULTS: [c_int; 6] =
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGTRAP, libc::SIGPIPE];

/// The signal actions of one puppet. They are allocated at its first such call, and never freed.
pub(super) struct SignalHandlers {
    puppet: &'static str,
    /// The puppet's flag that makes the next switch to it look for pending signals.
    needs_full_switch: &'static Cell<bool>,
    actions: [Cell<Option<sigaction>>; SIGNALS],
    /// A bit for each signal that has come while it was suspended.
    pending: AtomicU64,
    next: Option<&'static SignalHandlers>,
}

// SAFETY: the puppet changes an action only while that signal is blocked on its thread, and signals
// from outside are handled on the main thread.
unsafe impl Sync for SignalHandlers {}

/// Gives the handlers of the puppet that this thread works for.
pub(super) static CALLING_HANDLERS: OnceLock<fn() -> Option<&'static SignalHandlers>> =
    OnceLock::new();
static FIRST: AtomicPtr<SignalHandlers> = AtomicPtr::new(null_mut());
/// The job's action for each signal, from before any puppet set one.
static JOB_ACTIONS: [OnceLock<sigaction>; SIGNALS] = [const { OnceLock::new() }; SIGNALS];
/// The puppet that has last set each timer.
static TIMER_OWNERS: [AtomicPtr<SignalHandlers>; 3] = [const { AtomicPtr::new(null_mut()) }; 3];

fn all() -> impl Iterator<Item = &'static SignalHandlers> {
    // SAFETY: the pointer is null or points to leaked handlers, which are never freed.
    std::iter::successors(unsafe { FIRST.load(Acquire).as_ref() }, |handlers| handlers.next)
}

/// Whether a puppet handles or ignores `signal`.
pub(super) fn is_handled(signal: c_int) -> bool {
    all().any(|handlers| handlers.action(signal).is_some())
}

extern "C" fn dispatch(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes valid information, and the main thread never ends.
    let is_synchronous = unsafe {
        let is_from_here = (*info).si_code == libc::SI_TKILL && (*info).si_pid() == libc::getpid();
        let main = signals::threads().next().filter(|main| *main != libc::pthread_self());
        if let Some(main) = main.filter(|_| !is_from_here && !FAULTS.contains(&signal)) {
            let value = libc::sigval { sival_ptr: null_mut() };
            libc::pthread_sigqueue(main, signal, value);
            return;
        }
        is_from_here || FAULTS.contains(&signal)
    };
    let timer = TIMERS.iter().position(|known| *known == signal).filter(|_| !is_synchronous);
    let owner = timer.map(|timer| TIMER_OWNERS[timer].load(Relaxed)).filter(|own| !own.is_null());
    let calling = CALLING_HANDLERS.get().and_then(|calling| calling());
    let is_calling = |handlers: &SignalHandlers| calling.is_some_and(|own| ptr::eq(own, handlers));
    let recipients = || {
        all().filter(|handlers| {
            handlers.action(signal).is_some()
                && (!is_synchronous || is_calling(handlers))
                && owner.is_none_or(|owner| ptr::eq(owner, *handlers))
        })
    };
    let job =
        JOB_ACTIONS[signal as usize - 1].get().expect("kept before this handler is installed");
    if recipients().next().is_none() || (!is_synchronous && job.sa_sigaction != SIG_DFL) {
        call(job, signal, info, context);
    }
    for handlers in recipients().filter(|handlers| !is_calling(handlers)) {
        handlers.pending.fetch_or(1 << (signal - 1), Relaxed);
        handlers.needs_full_switch.set(true);
    }
    // The running puppet comes last, since its handler may never return.
    if let Some(handlers) = recipients().find(|handlers| is_calling(handlers)) {
        handlers.deliver(signal, info, context);
    }
}

fn call(action: &sigaction, signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    type Handler = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);
    // SAFETY: the action holds a handler that the job or a puppet has installed, and one that takes
    // a single argument ignores the others. If a default action does not end the process, ours is
    // restored.
    unsafe {
        match action.sa_sigaction {
            SIG_IGN => {}
            SIG_DFL => {
                let mut ours: sigaction = std::mem::zeroed();
                libc::sigaction(signal, action, &mut ours);
                mask(libc::SIG_UNBLOCK, signal);
                libc::raise(signal);
                libc::sigaction(signal, &ours, null_mut());
            }
            handler => std::mem::transmute::<usize, Handler>(handler)(signal, info, context),
        }
    }
}

impl SignalHandlers {
    pub fn new(puppet: &'static str, needs_full_switch: &'static Cell<bool>) -> &'static Self {
        let actions = [const { Cell::new(None) }; SIGNALS];
        let new = Box::leak(Box::new(Self {
            puppet,
            needs_full_switch,
            actions,
            pending: 0.into(),
            next: None,
        }));
        let _ = FIRST.fetch_update(Release, Acquire, |first| {
            // SAFETY: the pointer is null or points to leaked handlers, which are never freed.
            new.next = unsafe { first.as_ref() };
            Some(new)
        });
        new
    }

    /// Does `sigaction` for the puppet: sets the `new` action, and returns the previous one.
    /// Returns `None` for a signal that no puppet can have to itself, such as SIGCHLD, whose action
    /// changes what the kernel does.
    pub fn exchange(&self, signal: c_int, new: Option<sigaction>) -> Option<sigaction> {
        // SAFETY: all zeros is a valid `sigaction`, which the call only writes.
        let now = unsafe {
            let mut now: sigaction = std::mem::zeroed();
            (libc::sigaction(signal, ptr::null(), &mut now) == 0).then_some(now)
        };
        let now =
            now.filter(|_| ![libc::SIGKILL, libc::SIGSTOP, libc::SIGCHLD].contains(&signal))?;
        let job = *JOB_ACTIONS[signal as usize - 1].get_or_init(|| now);
        let old = self.action(signal).unwrap_or(job);
        if let Some(new) = new {
            let before = mask(libc::SIG_BLOCK, signal);
            let is_own = ![SIG_DFL, job.sa_sigaction].contains(&new.sa_sigaction);
            self.set(signal, is_own.then_some(new));
            // SAFETY: `before` is the valid mask that this thread had.
            unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &before, null_mut()) };
        }
        Some(old)
    }

    /// Gives the interval timer with this number to the puppet, which is about to set it. Fails if
    /// another puppet's timer is running.
    pub fn claim_timer(&'static self, timer: c_int) -> Outcome {
        let Some(owner) = TIMER_OWNERS.get(timer as usize) else { return Ok(()) };
        // SAFETY: the owner is null or points to leaked handlers, and `value` is valid for the
        // write.
        let (other, left) = unsafe {
            let mut value: libc::itimerval = std::mem::zeroed();
            libc::syscall(libc::SYS_getitimer, timer, &mut value);
            (owner.load(Relaxed).as_ref(), value.it_value.tv_sec + value.it_value.tv_usec)
        };
        if let Some(other) = other.filter(|other| !ptr::eq(*other, self) && left > 0) {
            bail!(
                "it sets a timer while that of puppet `{}` is running, and a process has only one; put them in different groups",
                other.puppet
            );
        }
        owner.store(ptr::from_ref(self).cast_mut(), Relaxed);
        Ok(())
    }

    fn action(&self, signal: c_int) -> Option<sigaction> {
        self.actions[signal as usize - 1].get()
    }

    fn set(&self, signal: c_int, action: Option<sigaction>) {
        self.actions[signal as usize - 1].set(action);
        let shared =
            action.or_else(|| all().find_map(|other| other.action(signal))).map(|action| {
                let stack = if FAULTS.contains(&signal) { libc::SA_ONSTACK } else { 0 };
                let restarts = if action.sa_sigaction == SIG_IGN { libc::SA_RESTART } else { 0 };
                let sa_flags =
                    action.sa_flags & !libc::SA_RESETHAND | libc::SA_SIGINFO | stack | restarts;
                sigaction { sa_sigaction: dispatch as *const () as usize, sa_flags, ..action }
            });
        if let Some(action) = shared.as_ref().or(JOB_ACTIONS[signal as usize - 1].get()) {
            // SAFETY: the action is the job's own, or names `dispatch` with `SA_SIGINFO`, which
            // matches it.
            unsafe { libc::sigaction(signal, action, null_mut()) };
        }
    }

    fn deliver(&self, signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
        let Some(action) = self.action(signal) else { return };
        if action.sa_flags & libc::SA_RESETHAND != 0 {
            self.set(signal, None);
        }
        call(&action, signal, info, context);
    }

    #[inline]
    pub fn has_pending(&self) -> bool {
        self.pending.load(Relaxed) != 0
    }

    /// Handles the signals that arrived while the puppet was suspended. It runs on the puppet's
    /// stack.
    #[cold]
    pub fn deliver_pending(&self) {
        let pending = self.pending.swap(0, Relaxed);
        for signal in (1..=SIGNALS as c_int).filter(|signal| pending >> (signal - 1) & 1 == 1) {
            // SAFETY: both are plain data, for which all zeros is valid.
            let (mut info, mut context): (siginfo_t, libc::ucontext_t) =
                unsafe { std::mem::zeroed() };
            info.si_signo = signal;
            self.deliver(signal, &mut info, (&raw mut context).cast());
        }
    }

    /// Stops the puppet's timers and removes its handlers, at the end of a run.
    pub fn clear(&self) {
        for (timer, owner) in TIMER_OWNERS.iter().enumerate() {
            let own = ptr::from_ref(self).cast_mut();
            if owner.compare_exchange(own, null_mut(), Relaxed, Relaxed).is_ok() {
                // SAFETY: all zeros is a timer that has stopped.
                unsafe {
                    let stopped: libc::itimerval = std::mem::zeroed();
                    libc::syscall(libc::SYS_setitimer, timer, &stopped, 0);
                }
            }
        }
        for signal in (1..=SIGNALS as c_int).filter(|&signal| self.action(signal).is_some()) {
            mask(libc::SIG_BLOCK, signal);
            self.set(signal, None);
            // The signal is always unblocked, since a run that ends inside its handler leaves it
            // blocked.
            mask(libc::SIG_UNBLOCK, signal);
        }
        self.pending.store(0, Relaxed);
    }
}
