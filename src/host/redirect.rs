//! Gives a puppet its own working directory and standard streams while it runs.

use crate::failure::{Failure, Outcome};
use crate::ops::words::Start;
use crate::{output, status};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

/// What a puppet may change for itself. `henson-build/glue/process.h` is the same in C.
#[derive(Clone, Copy)]
#[repr(C)]
pub enum Change {
    Folder,
    Streams,
}

pub struct Redirect {
    folder: Option<OwnedFd>,
    /// Input, output and error.
    streams: [Option<OwnedFd>; 3],
    /// Which of the two it changes itself, so that they are read back after each turn.
    followed: [bool; 2],
    /// While it runs: the folder to go back to, which a step may have changed since the last turn.
    outer: Option<OwnedFd>,
}

/// The job's own streams.
static HOME: OnceLock<[Option<OwnedFd>; 3]> = OnceLock::new();

fn open_folder(path: &Path) -> io::Result<OwnedFd> {
    Ok(File::options().read(true).custom_flags(libc::O_PATH | libc::O_DIRECTORY).open(path)?.into())
}

fn standard_streams() -> [Option<OwnedFd>; 3] {
    // SAFETY: a standard descriptor; if it is closed, the copy fails.
    [0, 1, 2].map(|number| unsafe { BorrowedFd::borrow_raw(number) }.try_clone_to_owned().ok())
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
        let folder = opened.folder.map(|path| {
            open_folder(&path).map_err(|error| {
                Failure::new(format_args!("cannot open `{}`: {error}", path.display()))
            })
        });
        let [stdout, stderr] = opened.streams.map(|file| file.map(OwnedFd::from));
        Ok(Self {
            folder: folder.transpose()?,
            streams: [None, stdout, stderr],
            followed: [false; 2],
            outer: None,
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
            output::lend(HOME.get().and_then(|home| home[1].as_ref()));
        }
        self.streams.iter().zip(0..).for_each(|(stream, number)| install(stream, number));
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
        if self.follows(Change::Streams) {
            self.streams = standard_streams();
            // `freopen` has given the stream a buffer for a file.
            output::buffer_by_line();
        }
        let home = HOME.get().expect("set with the first redirect").iter().zip(0..);
        home.filter(|(_, number)| self.streams[*number].is_some())
            .for_each(|(stream, number)| install(stream, number));
        if self.has_stdout() {
            output::lend(None);
        }
    }
}
