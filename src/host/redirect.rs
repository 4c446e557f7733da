//! Gives a puppet its own working directory, standard streams and environment while it runs.

use crate::diagnostics::failure::{Failure, Outcome};
use crate::diagnostics::status;
use crate::ops::start::Start;
use crate::output;
use crate::process::open_folder;
use crate::process::parent::{self, Topic};
use crate::system::environment::Variables;
use std::fs::File;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

/// What a puppet may change for itself. `henson-build/glue/process.h` is the same in C.
#[derive(Clone, Copy)]
#[repr(C)]
pub enum Change {
    Folder,
    Streams,
    Environment,
}

pub struct Redirect {
    folder: Option<OwnedFd>,
    /// Input, output and error.
    streams: [Option<OwnedFd>; 3],
    variables: Variables,
    /// Which of the three it changes itself, so that they are read back after each turn.
    followed: [bool; 3],
    /// While it runs: the folder to go back to, which a step may have changed since the last turn.
    outer: Option<OwnedFd>,
    /// While it runs: the standard input to go back to.
    outer_input: Option<OwnedFd>,
}

/// The job's own streams.
static HOME: OnceLock<[Option<OwnedFd>; 3]> = OnceLock::new();

unsafe extern "C" {
    static stdin: *mut libc::FILE;
}

fn copy_of(number: i32) -> Option<OwnedFd> {
    // SAFETY: a standard descriptor; if it is closed, the copy fails.
    unsafe { BorrowedFd::borrow_raw(number) }.try_clone_to_owned().ok()
}

/// Gives back to its file what C's stream has read ahead, and forgets its end.
fn release_input() {
    // SAFETY: the C library's own stream.
    unsafe {
        libc::fflush(stdin);
        libc::clearerr(stdin);
    }
}

/// Runs `run` with an empty standard input.
pub(crate) fn without_input<T>(run: impl FnOnce() -> T) -> T {
    let outer = copy_of(0);
    install(&File::open("/dev/null").ok().map(OwnedFd::from), 0);
    let result = run();
    install(&outer, 0);
    result
}

fn standard_streams() -> [Option<OwnedFd>; 3] {
    [0, 1, 2].map(copy_of)
}

fn install(stream: &Option<OwnedFd>, number: usize) {
    if let Some(file) = stream {
        // SAFETY: an open descriptor, onto a standard one.
        unsafe { libc::dup2(file.as_raw_fd(), number as i32) };
    }
}

fn enter_folder(folder: &Option<OwnedFd>) {
    if let Some(folder) = folder {
        // SAFETY: an open descriptor.
        unsafe { libc::fchdir(folder.as_raw_fd()) };
    }
}

impl Redirect {
    pub fn new(start: &Start) -> Outcome<Self> {
        let [.., stderr] = HOME.get_or_init(standard_streams);
        stderr.iter().for_each(|stderr| status::STDERR.store(stderr.as_raw_fd(), Relaxed));
        let opened = start.open()?;
        if let Some(path) = start.stderr.as_ref().filter(|_| parent::exists()) {
            let path = std::path::absolute(opened.folder.clone().unwrap_or_default().join(path));
            parent::tell(Topic::ErrorFile, path.unwrap_or_default().as_os_str().as_encoded_bytes());
        }
        let folder = opened.folder.map(|path| {
            open_folder(&path).map_err(|error| {
                Failure::new(format_args!("cannot open `{}`: {error}", path.display()))
            })
        });
        Ok(Self {
            folder: folder.transpose()?,
            streams: opened.streams.map(|file| file.map(OwnedFd::from)),
            variables: Variables::NONE,
            followed: [false; 3],
            outer: None,
            outer_input: None,
        })
    }

    pub fn follows(&self, change: Change) -> bool {
        self.followed[change as usize]
    }

    pub fn follow(&mut self, change: Change) {
        self.followed[change as usize] = true;
    }

    fn has_stdout(&self) -> bool {
        self.streams[1].is_some() || self.follows(Change::Streams)
    }

    pub fn enter(&mut self) {
        if self.has_stdout() {
            output::divert(HOME.get().and_then(|home| home[1].as_ref()));
        }
        if self.streams[0].is_some() || self.follows(Change::Streams) {
            release_input();
            self.outer_input = copy_of(0);
        }
        self.streams.iter().zip(0..).for_each(|(stream, number)| install(stream, number));
        if self.follows(Change::Environment) {
            self.variables.enter();
        }
        if self.folder.is_some() || self.follows(Change::Folder) {
            crate::exec::pool::keep_folder_apart();
            self.outer = open_folder(Path::new(".")).ok();
            enter_folder(&self.folder);
        }
    }

    pub fn leave(&mut self) {
        if self.follows(Change::Folder) {
            self.folder = open_folder(Path::new(".")).ok();
        }
        enter_folder(&self.outer.take());
        if self.has_stdout() {
            output::flush();
        }
        if self.follows(Change::Environment) {
            self.variables.leave();
        }
        if self.outer_input.is_some() {
            release_input();
        }
        if self.follows(Change::Streams) {
            self.streams = standard_streams();
            // `freopen` has given the stream a buffer for a file.
            output::buffer_by_line();
        }
        install(&self.outer_input.take(), 0);
        let home = HOME.get().expect("set with the first redirect").iter().zip(0..).skip(1);
        home.filter(|(_, number)| self.streams[*number].is_some())
            .for_each(|(stream, number)| install(stream, number));
        if self.has_stdout() {
            output::divert(None);
        }
    }
}
