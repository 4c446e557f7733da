//! Gives a puppet its own working directory, standard streams and environment while it runs.

use super::gpus::Gpus;
use crate::comm::meeting;
use crate::diagnostics::failure::{Failure, Outcome};
use crate::diagnostics::status;
use crate::ops::start::Start;
use crate::ops::workdir::{self, Outputs};
use crate::output;
use crate::process::open_folder;
use crate::process::parent::{self, Topic};
use crate::system::environment::Variables;
use crate::system::words;
use std::fs::File;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

/// What a puppet may change for itself. `henson-build/glue/process.h` has the same numbers.
#[derive(Clone, Copy)]
#[repr(C)]
pub enum Change {
    Folder,
    Streams,
    Environment,
}

pub struct Redirect {
    folder: Option<OwnedFd>,
    /// Its standard input, output and error, where they are not the job's.
    streams: [Option<OwnedFd>; 3],
    variables: Variables,
    /// Until its run ends, if it has `outputs`. Of ranks that share a folder, only the first has them.
    outputs: Option<Option<Outputs>>,
    /// For each [`Change`], whether the puppet makes it itself, so that it is read back after each turn.
    followed: [bool; 3],
    /// While it runs: the folder to go back to, which a step may have changed since the last turn.
    outer: Option<OwnedFd>,
    /// While it runs: the standard input to go back to.
    outer_input: Option<OwnedFd>,
}

/// The job's own streams.
static JOB_STREAMS: OnceLock<[Option<OwnedFd>; 3]> = OnceLock::new();

unsafe extern "C" {
    static stdin: *mut libc::FILE;
}

fn copy_of(number: i32) -> Option<OwnedFd> {
    // SAFETY: the borrow lasts only for the copy, which fails if the descriptor is closed.
    unsafe { BorrowedFd::borrow_raw(number) }.try_clone_to_owned().ok()
}

/// Gives back to the file what C's `stdin` has read ahead, and clears its end-of-file flag.
fn release_input() {
    // SAFETY: `stdin` is a valid stream, since the glue lets no puppet close it.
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
        // SAFETY: `file` is open, and no Rust value owns the standard descriptor that is replaced.
        unsafe { libc::dup2(file.as_raw_fd(), number as i32) };
    }
}

fn enter_folder(folder: &Option<OwnedFd>) {
    if let Some(folder) = folder {
        // SAFETY: `folder` is an open descriptor.
        unsafe { libc::fchdir(folder.as_raw_fd()) };
    }
}

/// Has one rank write the files of each folder, before any rank starts. That rank gets the outputs to check.
fn prepare_folder(start: &Start) -> Outcome<Option<Outputs>> {
    if !meeting::is_together() {
        return workdir::prepare(start).map(Some);
    }
    let is_first = meeting::first_with(&start.encoded_files())? == status::rank() as usize;
    meeting::agree(is_first.then(|| workdir::prepare(start)).transpose())
}

impl Redirect {
    pub fn new(start: &Start) -> Outcome<Self> {
        if let [.., Some(stderr)] = JOB_STREAMS.get_or_init(standard_streams) {
            status::STDERR.store(stderr.as_raw_fd(), Relaxed);
        }
        let outputs = start.has_files().then(|| prepare_folder(start)).transpose()?;
        let variables = words::merge(&Gpus::for_puppet(start)?.variables, &start.env);
        let has_variables = !variables.is_empty();
        let opened = start.open()?;
        // The rank shows the end of this file if the member fails. It may be a spool in place of the log.
        if let Some(file) = opened.streams[2].as_ref().filter(|_| parent::exists())
            && let Ok(path) = std::fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()))
        {
            parent::tell(Topic::ErrorFile, path.as_os_str().as_encoded_bytes());
        }
        let folder = opened.folder.map(|path| {
            open_folder(&path).map_err(|error| {
                Failure::new(format_args!("cannot open `{}`: {error}", path.display()))
            })
        });
        Ok(Self {
            folder: folder.transpose()?,
            streams: opened.streams.map(|file| file.map(OwnedFd::from)),
            variables: if has_variables { Variables::with(variables) } else { Variables::NONE },
            outputs: outputs.filter(|_| !start.outputs.is_empty()),
            followed: [false, false, has_variables],
            outer: None,
            outer_input: None,
        })
    }

    /// Checks the `outputs` of a run that has succeeded, once it has on all ranks.
    pub fn expect_outputs(&mut self) -> Outcome {
        let Some(own) = self.outputs.take() else { return Ok(()) };
        let expect = || own.as_ref().map_or(Ok(()), Outputs::expect);
        if !meeting::is_together() {
            return expect();
        }
        meeting::meet()?;
        meeting::agree(expect())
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

    /// Puts the puppet's folder, streams and environment in place, before its turn.
    pub fn enter(&mut self) {
        if self.has_stdout() {
            output::divert(JOB_STREAMS.get().and_then(|job| job[1].as_ref()));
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
            crate::exec::pool::unshare_working_directory();
            self.outer = open_folder(Path::new(".")).ok();
            enter_folder(&self.folder);
        }
    }

    /// Puts the job's back, after the puppet's turn.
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
        let job = JOB_STREAMS.get().expect("set with the first redirect").iter().zip(0..).skip(1);
        job.filter(|(_, number)| self.streams[*number].is_some())
            .for_each(|(stream, number)| install(stream, number));
        if self.has_stdout() {
            output::divert(None);
        }
    }
}
