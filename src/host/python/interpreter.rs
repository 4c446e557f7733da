//! The one interpreter, and a thread state in it for each running puppet.
//!
//! All puppets are on one thread of the system, but their frames interleave, so to Python each
//! must be a thread. None holds the GIL while it is suspended.

use crate::diagnostics::failure::{Failure, Outcome};
use crate::host::puppet::Puppet;
use crate::system::stack;
use pyo3::ffi::{self, PyInterpreterState, PyThreadState};
use pyo3::prelude::*;
use std::cell::{Cell, OnceCell};
use std::ffi::{CStr, c_int, c_void};
use std::mem::ManuallyDrop;
use std::ptr::null_mut;

/// The module that `puppets.py` becomes.
pub const PUPPETS: &str = "henson_puppets";

/// `PyUnstable_ThreadState_SetStackProtection`.
type SetStack = unsafe extern "C" fn(*mut PyThreadState, usize, usize) -> c_int;

struct Interpreter {
    state: *mut PyInterpreterState,
    /// The thread state that started it.
    first: *mut PyThreadState,
    /// Where Python keeps "the" state of a thread, for code that takes the GIL by itself.
    key: Option<libc::pthread_key_t>,
    set_stack: Option<SetStack>,
    /// The process that started it.
    process: u32,
}

thread_local! {
    // It is needed at exit, when this thread's destructors have run.
    static INTERPRETER: ManuallyDrop<OnceCell<Outcome<Interpreter>>> = const { ManuallyDrop::new(OnceCell::new()) };
    /// The scripts that have started and not ended.
    static RUNNING: Cell<usize> = const { Cell::new(0) };
}

impl Interpreter {
    /// Starts it as `program` would start, with that one's packages.
    fn start(program: &CStr, prepare: fn(Python) -> PyResult<()>) -> Outcome<Self> {
        const KEYS: libc::pthread_key_t = 1024;
        if std::fs::metadata(&*program.to_string_lossy()).is_err() {
            return Err(Failure::new(format_args!(
                "the Python that it was built with, {program:?}, is not on this machine"
            )));
        }
        // SAFETY: the documented order of calls, once. The name is never freed.
        let this = unsafe {
            ffi::Py_SetProgramName(ffi::Py_DecodeLocale(program.as_ptr(), null_mut()));
            ffi::Py_InitializeEx(0);
            libc::atexit(finish);
            let (state, first) = (ffi::PyInterpreterState_Get(), ffi::PyEval_SaveThread());
            let key = (0..KEYS).find(|key| libc::pthread_getspecific(*key) == first.cast());
            let name = c"PyUnstable_ThreadState_SetStackProtection";
            let set_stack = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
            let set_stack = std::mem::transmute::<*mut c_void, Option<SetStack>>(set_stack);
            let this = Self { state, first, key, set_stack, process: std::process::id() };
            this.move_here(first);
            this
        };
        if this.set_stack.is_none() && Python::attach(|py| py.version_info() >= (3, 14)) {
            return Err(Failure::new(
                "this release of Python 3.14 cannot run on a puppet's stack; build with a later one",
            ));
        }
        let prepared = Python::attach(|py| prepare(py).map_err(|error| error.to_string()));
        prepared
            .map(|()| this)
            .map_err(|error| Failure::new(format_args!("cannot start Python: {error}")))
    }

    /// Tells Python that `thread` runs on the caller's stack. From 3.14 on it would measure its depth
    /// against the system thread's, and so put off freeing objects for ever, or never stop a recursion.
    unsafe fn move_here(&self, thread: *mut PyThreadState) {
        if let (Some(set_stack), Some(stack)) = (self.set_stack, stack::current()) {
            // SAFETY: the caller's live state. Only a stack of a few pages would be refused.
            unsafe { set_stack(thread, stack.start, stack.len()) };
        }
    }

    /// Makes `thread` the state that `PyGILState_Ensure` takes. No thread state may be attached.
    unsafe fn bind(&self, thread: *mut PyThreadState) {
        // SAFETY: the caller's live state. From 3.12 on, attaching binds it; before, nothing does.
        unsafe {
            ffi::PyEval_RestoreThread(thread);
            if let Some(key) = self.key.filter(|_| ffi::PyGILState_GetThisThreadState() != thread) {
                libc::pthread_setspecific(key, thread.cast());
            }
            ffi::PyEval_SaveThread();
        }
    }
}

fn with_interpreter(work: impl FnOnce(&Interpreter)) {
    INTERPRETER.with(|cell| cell.get().and_then(|started| started.as_ref().ok()).map(work));
}

/// At `exit`: runs `atexit` handlers and closes files. With scripts under way, it only flushes theirs.
extern "C" fn finish() {
    with_interpreter(|interpreter| {
        // A script may hold the GIL; and a forked child would write its parent's buffers again.
        if Puppet::current().is_some() || interpreter.process != std::process::id() {
            return;
        }
        // SAFETY: no script is running, and none will.
        unsafe {
            interpreter.move_here(interpreter.first);
            interpreter.bind(interpreter.first);
            if RUNNING.get() > 0 {
                return Python::attach(|py| {
                    _ = py.import(PUPPETS).and_then(|all| all.call_method0("flush"))
                });
            }
            ffi::PyEval_RestoreThread(interpreter.first);
            ffi::Py_FinalizeEx();
        }
    });
}

/// The thread state of one run of a script.
pub struct Thread(*mut PyThreadState);

impl Thread {
    /// The first call starts the interpreter of `program`, and lets `prepare` load modules.
    pub fn new(program: &CStr, prepare: fn(Python) -> PyResult<()>) -> Outcome<Self> {
        INTERPRETER.with(|cell| {
            let started = cell.get_or_init(|| Interpreter::start(program, prepare));
            let interpreter = started.as_ref().map_err(Clone::clone)?;
            RUNNING.set(RUNNING.get() + 1);
            // SAFETY: a live interpreter.
            unsafe {
                let thread = ffi::PyThreadState_New(interpreter.state);
                interpreter.move_here(thread);
                Ok(Self(thread))
            }
        })
    }

    pub fn attach<T>(&self, work: impl FnOnce(Python) -> T) -> T {
        // SAFETY: our own state, and no script is running.
        with_interpreter(|interpreter| unsafe { interpreter.bind(self.0) });
        Python::attach(work)
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        // SAFETY: it is still bound, has no frames left, and is detached when it is deleted.
        with_interpreter(|interpreter| unsafe {
            ffi::PyEval_RestoreThread(self.0);
            ffi::PyThreadState_Clear(self.0);
            ffi::PyEval_SaveThread();
            interpreter.bind(interpreter.first);
            ffi::PyThreadState_Delete(self.0);
        });
        RUNNING.set(RUNNING.get() - 1);
    }
}

/// Calls `pause`, during which other puppets may run, without the GIL.
pub fn away<T: Send>(py: Python, pause: impl FnOnce() -> T + Send) -> T {
    py.detach(|| {
        // SAFETY: the calling script's state, which lives until it ends. No other is attached
        // when this puppet is resumed.
        unsafe {
            let own = ffi::PyGILState_GetThisThreadState();
            let result = pause();
            if ffi::PyGILState_GetThisThreadState() != own {
                with_interpreter(|interpreter| interpreter.bind(own));
            }
            result
        }
    })
}
