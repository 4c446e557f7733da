//! A launcher, or one of its daemons, while it runs for an item.

use crate::launcher::nested::Launcher;
use crate::process::{self, Child, Kind, OutputTail, Setup, socket};
use std::io::{self, PipeReader, Read};
use std::os::fd::{AsRawFd, RawFd};
use std::time::{Duration, Instant};

/// How long it has to clean up once its processes have ended.
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct LauncherProcess {
    child: Child,
    /// Its standard output and error, until they are closed.
    output: Option<PipeReader>,
    /// An incomplete line of its output.
    unread: Vec<u8>,
    tail: OutputTail,
    has_ended: bool,
}

impl LauncherProcess {
    /// Starts the command `words`, each of which is followed by a NUL.
    pub fn start(launcher: &Launcher, words: &[u8]) -> io::Result<Self> {
        let (output, write_end) = io::pipe()?;
        let variables = &launcher.environment();
        let setup = Setup::new(variables, [write_end.as_raw_fd(); 2]);
        let child = Child::program(Kind::Launcher, &setup, words)?;
        let output = Some(output);
        let tail = OutputTail::default();
        Ok(Self { child, output, unread: Vec::new(), tail, has_ended: false })
    }

    pub fn descriptors(&self) -> [RawFd; 2] {
        let ending = if self.has_ended { -1 } else { self.child.ending() };
        [self.output.as_ref().map_or(-1, AsRawFd::as_raw_fd), ending]
    }

    /// Passes each new line of its output to `take`, which says whether it has used the line. Once
    /// the process has ended with an error, this fails with its code and the last unused lines.
    pub fn advance(
        &mut self,
        ready: &[bool],
        mut take: impl FnMut(&str) -> bool,
    ) -> Result<(), (Option<i32>, String)> {
        let mut piece = [0; 1 << 14];
        if let Some(output) = self.output.as_mut().filter(|_| ready[0]) {
            match output.read(&mut piece) {
                Ok(count @ 1..) => self.unread.extend_from_slice(&piece[..count]),
                _ => self.output = None,
            }
            while let Some(end) = self.unread.iter().position(|&byte| byte == b'\n') {
                let line: Vec<_> = self.unread.drain(..=end).collect();
                if !take(String::from_utf8_lossy(&line).trim_end()) {
                    self.tail.add(&line);
                }
            }
        } else if ready[1] {
            self.has_ended = true;
            let status = self.child.wait().map_err(|error| (None, error.to_string()))?;
            if !status.success() {
                let cause = format!("it {}{}", process::describe(status), self.tail.lines());
                return Err((status.code(), cause));
            }
        }
        Ok(())
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended
    }
}

impl Drop for LauncherProcess {
    fn drop(&mut self) {
        let deadline = Instant::now() + CLEANUP_TIMEOUT;
        while !self.has_ended
            && let Some(left) = deadline.checked_duration_since(Instant::now())
        {
            let _ = self.advance(&socket::wait_for(self.descriptors(), Some(left)), |_| true);
        }
    }
}
