//! Each puppet's own signal handlers and interval timers.
//!
//! One handler stands for all. It gives a fault to the puppet that made it, and a signal from
//! outside to every puppet that handles it: at once to the running one, and to the others when they
//! are next resumed. The job's own handler still hears of SIGTERM and SIGUSR1.

use super::puppet::{Puppet, fail_puppet};
use crate::failure::Failure;
use crate::signals::{self, mask};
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
    puppet: &'static Puppet,
    actions: [Cell<Option<sigaction>>; SIGNALS],
    /// A bit for each signal that has come while it was suspended.
    pending: AtomicU64,
    next: Option<&'static Handlers>,
}

// SAFETY: the puppet changes an action only while that signal is blocked on its thread, and signals
// from outside are handled on the main thread.
unsafe impl Sync for Handlers {}

static FIRST: AtomicPtr<Handlers> = AtomicPtr::new(null_mut());
/// What the job had for each signal before any puppet set it.
static JOB: [OnceLock<sigaction>; SIGNALS] = [const { OnceLock::new() }; SIGNALS];
/// The puppet that has last set each timer.
static TIMER_OWNERS: [AtomicPtr<Puppet>; 3] = [const { AtomicPtr::new(null_mut()) }; 3];

fn all() -> impl Iterator<Item = &'static Handlers> {
    // SAFETY: null, or a list that lives for ever.
    std::iter::successors(unsafe { FIRST.load(Acquire).as_ref() }, |handlers| handlers.next)
}

fn of(puppet: &'static Puppet) -> &'static Handlers {
    puppet.handlers.get_or_init(|| {
        let actions = [const { Cell::new(None) }; SIGNALS];
        let new = Box::leak(Box::new(Handlers { puppet, actions, pending: 0.into(), next: None }));
        let _ = FIRST.fetch_update(Release, Acquire, |first| {
            // SAFETY: as in `all`.
            new.next = unsafe { first.as_ref() };
            Some(new)
        });
        new
    })
}

/// Whether a puppet handles or ignores `signal`.
pub(super) fn is_handled(signal: c_int) -> bool {
    all().any(|handlers| handlers.action(signal).is_some())
}

/// `sigaction` in a puppet.
#[unsafe(no_mangle)]
unsafe extern "C" fn henson_sigaction(
    signal: c_int,
    new: *const sigaction,
    old: *mut sigaction,
) -> c_int {
    // SAFETY: the contract of `sigaction`. An all-zero action is valid.
    unsafe {
        let (new, mut now): (_, sigaction) = (new.as_ref().copied(), std::mem::zeroed());
        let is_valid = ![libc::SIGKILL, libc::SIGSTOP].contains(&signal)
            && libc::sigaction(signal, ptr::null(), &mut now) == 0;
        // The kernel itself acts on an ignored SIGCHLD.
        let puppet = Puppet::calling().filter(|_| is_valid && signal != libc::SIGCHLD);
        let Some(handlers) = puppet.map(of) else {
            return libc::sigaction(signal, new.as_ref().map_or(ptr::null(), ptr::from_ref), old);
        };
        let job = *JOB[signal as usize - 1].get_or_init(|| now);
        old.as_mut().into_iter().for_each(|old| *old = handlers.action(signal).unwrap_or(job));
        if let Some(new) = new {
            let before = mask(libc::SIG_BLOCK, signal);
            let is_own = ![SIG_DFL, job.sa_sigaction].contains(&new.sa_sigaction);
            handlers.set(signal, is_own.then_some(new));
            libc::pthread_sigmask(libc::SIG_SETMASK, &before, null_mut());
        }
        0
    }
}

/// The puppet is about to set the interval timer with this number.
#[unsafe(no_mangle)]
extern "C" fn henson_will_set_timer(timer: c_int) {
    let (Some(puppet), Some(owner)) = (Puppet::calling(), TIMER_OWNERS.get(timer as usize)) else {
        return;
    };
    of(puppet);
    // SAFETY: null or a static puppet; and a valid place for the timer's plain numbers.
    let (other, left) = unsafe {
        let mut value: libc::itimerval = std::mem::zeroed();
        libc::syscall(libc::SYS_getitimer, timer, &mut value);
        (owner.load(Relaxed).as_ref(), value.it_value.tv_sec + value.it_value.tv_usec)
    };
    if let Some(other) = other.filter(|other| !ptr::eq(*other, puppet) && left > 0) {
        fail_puppet(Failure::new(format_args!(
            "it sets a timer while that of puppet `{}` is running, and a process has only one; put them in different groups",
            other.name()
        )));
    }
    owner.store(ptr::from_ref(puppet).cast_mut(), Relaxed);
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
    let is_calling = |puppet| Puppet::calling().is_some_and(|calling| ptr::eq(calling, puppet));
    let takers = || {
        all().filter(|handlers| {
            handlers.action(signal).is_some()
                && (!is_own_doing || is_calling(handlers.puppet))
                && owner.is_none_or(|owner| ptr::eq(owner, handlers.puppet))
        })
    };
    let job = JOB[signal as usize - 1].get().expect("kept before this handler is installed");
    if takers().next().is_none() || (!is_own_doing && job.sa_sigaction != SIG_DFL) {
        call(job, signal, info, context);
    }
    for handlers in takers().filter(|handlers| !is_calling(handlers.puppet)) {
        handlers.pending.fetch_or(1 << (signal - 1), Relaxed);
        handlers.puppet.switch_with_care();
    }
    // It comes last, since its handler may never return.
    if let Some(handlers) = takers().find(|handlers| is_calling(handlers.puppet)) {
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
            let own = ptr::from_ref(self.puppet).cast_mut();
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
