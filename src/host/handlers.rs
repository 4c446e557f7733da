//! Each puppet's own signal handlers and interval timers.
//!
//! One handler stands for all. It gives a fault to the puppet that made it, and a signal from
//! outside to every puppet that handles it: at once to the running one, and to the others when they
//! are next resumed. The job's own handler still hears of SIGTERM and SIGUSR1.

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

/// What one puppet has set. It is made at its first call, and lives for ever.
pub(super) struct Handlers {
    puppet: &'static str,
    /// Makes the next switch to the puppet look for pending signals.
    careful: &'static Cell<bool>,
    actions: [Cell<Option<sigaction>>; SIGNALS],
    /// A bit for each signal that has come while it was suspended.
    pending: AtomicU64,
    next: Option<&'static Handlers>,
}

// SAFETY: the puppet changes an action only while that signal is blocked on its thread, and signals
// from outside are handled on the main thread.
unsafe impl Sync for Handlers {}

/// Gives the handlers of the puppet that this thread works for.
pub(super) static CALLING: OnceLock<fn() -> Option<&'static Handlers>> = OnceLock::new();
static FIRST: AtomicPtr<Handlers> = AtomicPtr::new(null_mut());
/// What the job had for each signal before any puppet set it.
static JOB: [OnceLock<sigaction>; SIGNALS] = [const { OnceLock::new() }; SIGNALS];
/// The puppet that has last set each timer.
static TIMER_OWNERS: [AtomicPtr<Handlers>; 3] = [const { AtomicPtr::new(null_mut()) }; 3];

fn all() -> impl Iterator<Item = &'static Handlers> {
    // SAFETY: null, or a list that lives for ever.
    std::iter::successors(unsafe { FIRST.load(Acquire).as_ref() }, |handlers| handlers.next)
}

/// Whether a puppet handles or ignores `signal`.
pub(super) fn is_handled(signal: c_int) -> bool {
    all().any(|handlers| handlers.action(signal).is_some())
}

extern "C" fn dispatch(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes valid information, and the main thread never ends.
    let is_own_doing = unsafe {
        let is_from_here = (*info).si_code == libc::SI_TKILL && (*info).si_pid() == libc::getpid();
        let main = signals::threads().next().filter(|main| *main != libc::pthread_self());
        if let Some(main) = main.filter(|_| !is_from_here && !FAULTS.contains(&signal)) {
            let value = libc::sigval { sival_ptr: null_mut() };
            libc::pthread_sigqueue(main, signal, value);
            return;
        }
        is_from_here || FAULTS.contains(&signal)
    };
    let timer = TIMERS.iter().position(|known| *known == signal).filter(|_| !is_own_doing);
    let owner = timer.map(|timer| TIMER_OWNERS[timer].load(Relaxed)).filter(|own| !own.is_null());
    let calling = CALLING.get().and_then(|calling| calling());
    let is_calling = |handlers: &Handlers| calling.is_some_and(|own| ptr::eq(own, handlers));
    let takers = || {
        all().filter(|handlers| {
            handlers.action(signal).is_some()
                && (!is_own_doing || is_calling(handlers))
                && owner.is_none_or(|owner| ptr::eq(owner, *handlers))
        })
    };
    let job = JOB[signal as usize - 1].get().expect("kept before this handler is installed");
    if takers().next().is_none() || (!is_own_doing && job.sa_sigaction != SIG_DFL) {
        call(job, signal, info, context);
    }
    for handlers in takers().filter(|handlers| !is_calling(handlers)) {
        handlers.pending.fetch_or(1 << (signal - 1), Relaxed);
        handlers.careful.set(true);
    }
    // It comes last, since its handler may never return.
    if let Some(handlers) = takers().find(|handlers| is_calling(handlers)) {
        handlers.deliver(signal, info, context);
    }
}

fn call(action: &sigaction, signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    type Handler = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);
    // SAFETY: a handler of one argument ignores the others. A default action that does not end the
    // process leaves all as it was.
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

impl Handlers {
    pub fn new(puppet: &'static str, careful: &'static Cell<bool>) -> &'static Self {
        let actions = [const { Cell::new(None) }; SIGNALS];
        let new =
            Box::leak(Box::new(Self { puppet, careful, actions, pending: 0.into(), next: None }));
        let _ = FIRST.fetch_update(Release, Acquire, |first| {
            // SAFETY: null, or a list that lives for ever.
            new.next = unsafe { first.as_ref() };
            Some(new)
        });
        new
    }

    /// `sigaction` for the puppet: sets a `new` action, and gives the one before. None for a signal
    /// that no puppet can have to itself, such as SIGCHLD, on whose action the kernel itself acts.
    pub fn exchange(&self, signal: c_int, new: Option<sigaction>) -> Option<sigaction> {
        // SAFETY: an all-zero action is a valid place for the answer.
        let now = unsafe {
            let mut now: sigaction = std::mem::zeroed();
            (libc::sigaction(signal, ptr::null(), &mut now) == 0).then_some(now)
        };
        let now =
            now.filter(|_| ![libc::SIGKILL, libc::SIGSTOP, libc::SIGCHLD].contains(&signal))?;
        let job = *JOB[signal as usize - 1].get_or_init(|| now);
        let old = self.action(signal).unwrap_or(job);
        if let Some(new) = new {
            let before = mask(libc::SIG_BLOCK, signal);
            let is_own = ![SIG_DFL, job.sa_sigaction].contains(&new.sa_sigaction);
            self.set(signal, is_own.then_some(new));
            // SAFETY: the mask that this thread had.
            unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &before, null_mut()) };
        }
        Some(old)
    }

    /// The puppet is about to set the interval timer with this number.
    pub fn claim_timer(&'static self, timer: c_int) -> Outcome {
        let Some(owner) = TIMER_OWNERS.get(timer as usize) else { return Ok(()) };
        // SAFETY: null or handlers that live for ever; and a valid place for the timer's plain numbers.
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
        if let Some(action) = shared.as_ref().or(JOB[signal as usize - 1].get()) {
            // SAFETY: a valid action, whose handler has the form that its flags name.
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

    /// On the puppet's stack: handles the signals that have come while it was suspended.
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

    /// At the end of a run: stops its timers, and takes its handlers away.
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
            // It was also blocked if the run has ended inside its handler.
            mask(libc::SIG_UNBLOCK, signal);
        }
        self.pending.store(0, Relaxed);
    }
}
