//! The runtime's `exec`, with a pool of one worker in place of rayon's.

#[path = "../../src/exec/mailbox.rs"]
pub mod mailbox;
#[path = "../../src/exec/pipe/mod.rs"]
pub mod pipe;
#[path = "../../src/exec/task_graph/node.rs"]
pub mod task_node;

pub mod sync {
    pub use loom::cell::UnsafeCell;
    pub use loom::sync::atomic::{AtomicU64, Ordering};
    pub use loom::sync::{Mutex, MutexGuard};

    /// The owner polls, as it also does in the runtime. loom's own `unpark` would also wake a thread that
    /// waits for a mutex, as if it had got the lock.
    pub mod thread {
        pub struct Thread(loom::thread::ThreadId);

        pub fn current() -> Thread {
            Thread(loom::thread::current().id())
        }

        impl Thread {
            pub fn id(&self) -> loom::thread::ThreadId {
                self.0
            }

            pub fn unpark(&self) {}
        }
    }

    pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
        mutex.lock().unwrap()
    }

    /// Every stage takes long enough to be worth a helper.
    #[derive(Clone, Copy)]
    pub struct Instant;

    impl Instant {
        pub fn now() -> Self {
            Self
        }

        pub fn elapsed(self) -> std::time::Duration {
            std::time::Duration::from_millis(1)
        }
    }
}

pub mod graph {
    #[derive(Clone, Copy, PartialEq)]
    pub enum Runner {
        Finder,
        Anyone,
        Owner,
    }
}

mod pool {
    pub const WORTH_WAKING: u64 = 10_000;

    pub fn may_spread() -> bool {
        true
    }

    pub fn threads() -> usize {
        2
    }

    pub fn width(_nanos: u64) -> usize {
        2
    }
}

/// The other ranks of a model never communicate, and agree to all that this one proposes.
pub mod team {
    use crate::failure::Failure;
    use std::cell::Cell;

    thread_local! {
        /// loom runs all the threads of a model on that of its test.
        pub static HAS_OTHER_RANKS: Cell<bool> = const { Cell::new(false) };
    }

    pub fn has_other_ranks() -> bool {
        HAS_OTHER_RANKS.get()
    }

    pub fn least(own: u64) -> u64 {
        own
    }

    pub fn unless_left_alone<T>(_: &Failure, stage: impl FnOnce() -> T) -> T {
        stage()
    }
}

mod speculation {
    pub fn may_run_ahead() -> bool {
        true
    }
}

mod unwind {
    pub fn abort_on_panic<T>(task: impl FnOnce() -> T) -> T {
        task()
    }
}

mod task_scope {
    use super::sync::{Mutex, lock};
    use crate::ordered_output::Sequencer;
    use crate::trace::Wait;
    use loom::sync::{Arc, Condvar};
    use loom::thread;

    type Job<'scope> = Box<dyn FnOnce(TaskScope<'_, 'scope>) + Send + 'scope>;

    /// The jobs that nobody has taken, and whether the owner is done.
    #[derive(Default)]
    pub struct Queue<'scope>(Mutex<(Vec<Job<'scope>>, bool)>, Condvar);

    #[derive(Clone, Copy)]
    pub struct TaskScope<'a, 'scope>(Option<&'a Queue<'scope>>);

    impl<'scope> TaskScope<'_, 'scope> {
        pub const ALONE: Self = Self(None);

        pub fn is_alone(self) -> bool {
            self.0.is_none()
        }

        pub fn spawn(self, help: impl FnOnce(TaskScope<'_, 'scope>) + Send + 'scope) {
            let queue = self.0.expect("a model has a worker");
            lock(&queue.0).0.push(Box::new(help));
            queue.1.notify_all();
        }
    }

    impl Queue<'_> {
        fn work(&self) {
            loop {
                let mut held = lock(&self.0);
                while held.0.is_empty() && !held.1 {
                    held = self.1.wait(held).unwrap();
                }
                let Some(job) = held.0.pop() else { return };
                drop(held);
                job(TaskScope(Some(self)));
            }
        }
    }

    pub fn with_task_scope<'scope>(
        _: &'scope Sequencer,
        owner: impl FnOnce(TaskScope<'_, 'scope>),
    ) {
        let queue = Arc::new(Queue::default());
        // SAFETY: the worker is joined while all that the jobs borrow is alive.
        let theirs: Arc<Queue<'static>> = unsafe { std::mem::transmute(queue.clone()) };
        let worker = thread::spawn(move || theirs.work());
        owner(TaskScope(Some(&queue)));
        lock(&queue.0).1 = true;
        queue.1.notify_all();
        queue.work();
        worker.join().unwrap();
    }

    pub fn with_spare(help: impl FnOnce() + Send, owner: impl FnOnce()) -> bool {
        let help: Box<dyn FnOnce() + Send> = Box::new(help);
        // SAFETY: the thread is joined while all that `help` borrows is alive.
        let help: Box<dyn FnOnce() + Send + 'static> = unsafe { std::mem::transmute(help) };
        // A model may start only a few threads, so later calls find the spare taken.
        loom::lazy_static! {
            static ref FIRST: std::sync::Mutex<Option<()>> = Some(()).into();
        }
        if FIRST.lock().unwrap().take().is_none() {
            return false;
        }
        let spare = thread::spawn(help);
        owner();
        spare.join().unwrap();
        true
    }

    /// A condition that never holds is a deadlock to loom.
    pub fn help_until(_: Wait, _: &Sequencer, _: i64, mut condition: impl FnMut() -> bool) {
        while !condition() {
            thread::yield_now();
        }
    }
}
