//! Gives a puppet its own working directory and standard streams while it runs.

use crate::failure::{Failure, Outcome};
use crate::ops::words::Start;
use crate::{log, status};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

pub struct Redirect {
    folder: Option<OwnedFd>,
    streams: [Option<OwnedFd>; 2],
    may_chdir: bool,
}

/// The job's own folder and streams.
static HOME: OnceLock<Redirect> = OnceLock::new();

fn open_folder(path: &Path) -> io::Result<OwnedFd> {
    Ok(File::options().read(true).custom_flags(libc::O_PATH | libc::O_DIRECTORY).open(path)?.into())
}

impl Redirect {
    pub fn new(start: &Start, may_chdir: bool) -> Outcome<Self> {
        let cannot =
            |error| Failure::new(format_args!("cannot set up its folder and streams: {error}"));
        if HOME.get().is_none() {
            let home = Self::home().map_err(cannot)?;
            HOME.get_or_init(|| home);
        }
        let opened = start.open()?;
        let folder = opened.folder.or_else(|| may_chdir.then(|| ".".into()));
        let folder = folder.map(|path| open_folder(&path)).transpose().map_err(cannot)?;
        Ok(Self { folder, streams: opened.streams.map(|file| file.map(OwnedFd::from)), may_chdir })
    }

    fn home() -> io::Result<Self> {
        let stdout = io::stdout().as_fd().try_clone_to_owned()?;
        let stderr = io::stderr().as_fd().try_clone_to_owned()?;
        let folder = Some(open_folder(Path::new("."))?);
        status::STDERR.store(stderr.as_raw_fd(), Relaxed);
        Ok(Self { folder, streams: [Some(stdout), Some(stderr)], may_chdir: false })
    }

    pub fn enter(&self) {
        self.switch_to(self);
    }

    pub fn leave(&mut self) {
        if self.may_chdir
            && let Ok(now) = open_folder(Path::new("."))
        {
            self.folder = Some(now);
        }
        self.switch_to(HOME.get().expect("set with the first redirect"));
    }

    /// Takes from `target` whatever this redirect changes.
    fn switch_to(&self, target: &Redirect) {
        if self.streams[0].is_some() {
            log::flush();
        }
        for (number, (ours, theirs)) in (1..).zip(self.streams.iter().zip(&target.streams)) {
            if let (Some(_), Some(file)) = (ours, theirs) {
                // SAFETY: an open descriptor, onto a standard one.
                unsafe { libc::dup2(file.as_raw_fd(), number) };
            }
        }
        if let (Some(_), Some(folder)) = (&self.folder, &target.folder) {
            // SAFETY: an open descriptor.
            unsafe { libc::fchdir(folder.as_raw_fd()) };
        }
    }
}
