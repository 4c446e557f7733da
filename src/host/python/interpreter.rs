//! The one interpreter, and a thread state in it for each running puppet.
//!
//! All puppets run on one system thread, but their frames interleave, so Python must see each as a
//! thread of its own. None holds the GIL while it is suspended.

use crate::diagnostics::failure::{Failure, Outcome};
use crate::host::puppet::Puppet;
use crate::system::stack;
use pyo3::ffi::{self, PyInterpreterState, PyThreadState};
use pyo3::prelude::*;
use std::cell::Cell;
use std::ffi::{CStr, c_int, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;

/// The module that `puppets.py` becomes.
pub const PUPPETS: &str = "henson_puppets";
/// The module that `henson_steps.py` becomes.
pub const STEPS: &str = "henson_steps";

/// `PyUnstable_ThreadState_SetStackProtection`.
type SetStack = unsafe extern "C" fn(*mut PyThreadState, usize, usize) -> c_int;

struct Interpreter {
    state: *mut PyInterpreterState,
    /// The thread state that started the interpreter.
    first: *mut PyThreadState,
    /// The thread-specific key under which `PyGILState_Ensure` finds a system thread's state.
    key: Option<libc::pthread_key_t>,
    set_stack: Option<SetStack>,
    /// The ID of the process that started the interpreter.
    process: u32,
}

// SAFETY: the pointers never change, and Python's own lock guards what they point to.
unsafe impl Send for Interpreter {}
// SAFETY: as for `Send`.
unsafe impl Sync for Interpreter {}

static INTERPRETER: OnceLock<Outcome<Interpreter>> = OnceLock::new();

thread_local! {
    /// Whether this thread has started the interpreter. It is the main one if there are puppets.
    static IS_FIRST: Cell<bool> = const { Cell::new(false) };
    /// The number of scripts that have started and not ended.
    static RUNNING: Cell<usize> = const { Cell::new(0) };
}

impl Interpreter {
    /// Starts the interpreter as the Python at `program` would start, so that it finds the same packages.
    fn start(program: &CStr, prepare: fn(Python) -> PyResult<()>) -> Outcome<Self> {
        const KEYS: libc::pthread_key_t = 1024;
        IS_FIRST.set(true);
        if std::fs::metadata(&*program.to_string_lossy()).is_err() {
            return Err(Failure::new(format_args!(
                "the Python that it was built with, {program:?}, is not on this machine"
            )));
        }
        // SAFETY: this runs once, and sets the name before it initialises Python, as the C API requires.
        // The name is never freed. The symbol, if it exists, has the type `SetStack`.
        let this = unsafe {
            ffi::Py_SetProgramName(ffi::Py_DecodeLocale(program.as_ptr(), null_mut()));
            ffi::Py_InitializeEx(0);
            libc::atexit(finish);
            let state = ffi::PyInterpreterState_Get();
            let first = ffi::PyEval_SaveThread();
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
    ///
    /// # Safety
    /// `thread` is a live thread state.
    unsafe fn move_here(&self, thread: *mut PyThreadState) {
        if let (Some(set_stack), Some(stack)) = (self.set_stack, stack::current()) {
            // SAFETY: the caller guarantees a live state. The call fails only for a stack of a few pages.
            unsafe { set_stack(thread, stack.start, stack.len()) };
        }
    }

    /// Attaches this thread outside any puppet.
    fn attach<T>(&self, work: impl FnOnce(Python) -> T) -> T {
        if IS_FIRST.get() {
            // SAFETY: the first state lives as long as the interpreter, and no puppet is running.
            unsafe { self.bind(self.first) };
        }
        Python::attach(|py| {
            // SAFETY: the state that is attached is alive.
            unsafe { self.move_here(ffi::PyThreadState_Get()) };
            work(py)
        })
    }

    /// Makes `thread` the state that `PyGILState_Ensure` takes.
    ///
    /// # Safety
    /// `thread` is a live thread state, and none is attached.
    unsafe fn bind(&self, thread: *mut PyThreadState) {
        // From Python 3.12 on, attaching a state binds it. Before that, the key must be set by hand.
        // SAFETY: the caller guarantees a live state, and that no other holds the GIL.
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
    if let Some(Ok(interpreter)) = INTERPRETER.get() {
        work(interpreter);
    }
}

/// The first call starts the interpreter of `program`, and lets `prepare` load modules.
fn started(program: &CStr, prepare: fn(Python) -> PyResult<()>) -> Outcome<&'static Interpreter> {
    INTERPRETER.get_or_init(|| Interpreter::start(program, prepare)).as_ref().map_err(Clone::clone)
}

/// Runs a step's `work` on this thread, whichever that is.
pub fn attach_for_step<T>(
    program: &CStr,
    prepare: fn(Python) -> PyResult<()>,
    work: impl FnOnce(Python) -> T,
) -> Outcome<T> {
    started(program, prepare).map(|interpreter| interpreter.attach(work))
}

/// Runs at `exit`. It finalises Python, which runs `atexit` handlers and closes files. If some scripts
/// are still suspended, it only flushes their files.
extern "C" fn finish() {
    with_interpreter(|interpreter| {
        // A running script may hold the GIL, and a forked child would write its parent's buffers again.
        if Puppet::current().is_some() || interpreter.process != std::process::id() {
            return;
        }
        // Only the thread that has started Python can finalise it.
        let can_finalise = RUNNING.get() == 0 && IS_FIRST.get();
        interpreter.attach(|py| {
            _ = py.import(STEPS).and_then(|steps| steps.call_method0("end"));
            if !can_finalise {
                _ = py.import(PUPPETS).and_then(|all| all.call_method0("flush"));
            }
        });
        if can_finalise {
            // SAFETY: the first state is alive and bound, and no script holds the GIL or will run again.
            unsafe {
                ffi::PyEval_RestoreThread(interpreter.first);
                ffi::Py_FinalizeEx();
            }
        }
    });
}

/// The thread state of one run of a script.
pub struct Thread(*mut PyThreadState);

impl Thread {
    /// The arguments are those of [`started`].
    pub fn new(program: &CStr, prepare: fn(Python) -> PyResult<()>) -> Outcome<Self> {
        let interpreter = started(program, prepare)?;
        RUNNING.set(RUNNING.get() + 1);
        // SAFETY: the interpreter has started, and is finalised only at exit.
        unsafe {
            let thread = ffi::PyThreadState_New(interpreter.state);
            interpreter.move_here(thread);
            Ok(Self(thread))
        }
    }

    pub fn attach<T>(&self, work: impl FnOnce(Python) -> T) -> T {
        // SAFETY: the state lives until `self` is dropped, and no other script holds the GIL.
        with_interpreter(|interpreter| unsafe { interpreter.bind(self.0) });
        Python::attach(work)
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        // SAFETY: the state is alive and has no frames left. It is cleared with the GIL and deleted
        // without it, as the C API requires.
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

/// Releases the GIL while it calls `pause`, during which other puppets may run.
pub fn without_gil<T: Send>(py: Python, pause: impl FnOnce() -> T + Send) -> T {
    py.detach(|| {
        // SAFETY: `own` is the calling script's state, which lives until the script ends. No other
        // state is attached when this puppet is resumed.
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
