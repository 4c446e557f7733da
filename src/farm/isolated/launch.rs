//! A launcher, or one of its daemons, while it runs for an item.

use super::running::Tail;
use crate::launcher::nested::Launcher;
use crate::process::{self, Child, Kind, Setup, socket};
use std::io::{self, PipeReader, Read};
use std::os::fd::{AsRawFd, RawFd};
use std::path::Path;
use std::time::{Duration, Instant};

/// How long it has to clean up once its processes have ended.
const PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Launch {
    child: Child,
    /// Its standard output and error; none once they are closed.
    output: Option<PipeReader>,
    /// The start of a line.
    unread: Vec<u8>,
    tail: Tail,
    has_ended: bool,
}

impl Launch {
    /// Each of `words` is followed by a NUL.
    pub fn start(launcher: &Launcher, words: &[u8]) -> io::Result<Self> {
        let ((output, far), variables) = (io::pipe()?, &launcher.environment());
        let outputs = [far.as_raw_fd(); 2];
        let setup = Setup { folder: Path::new("."), variables, input: None, outputs, extras: &[] };
        let child = Child::program(Kind::Launcher, &setup, words)?;
        let (output, tail) = (Some(output), Tail::default());
        Ok(Self { child, output, unread: Vec::new(), tail, has_ended: false })
    }

    pub fn descriptors(&self) -> [RawFd; 2] {
        let ending = if self.has_ended { -1 } else { self.child.ending() };
        [self.output.as_ref().map_or(-1, AsRawFd::as_raw_fd), ending]
    }

    /// Gives each new line of its output to `take`, which says whether it was of use.
    /// Fails, with the other lines, once it has ended with an error.
    pub fn advance(
        &mut self,
        ready: &[bool],
        mut take: impl FnMut(&str) -> bool,
    ) -> Result<(), String> {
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
            let status = self.child.wait().map_err(|error| error.to_string())?;
            if !status.success() {
                return Err(format!("it {}{}", process::describe(status), self.tail.lines()));
            }
        }
        Ok(())
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended
    }
}

impl Drop for Launch {
    fn drop(&mut self) {
        let deadline = Instant::now() + PATIENCE;
        while !self.has_ended
            && let Some(left) = deadline.checked_duration_since(Instant::now())
        {
            let _ = self.advance(&socket::wait_for(self.descriptors(), Some(left)), |_| true);
        }
    }
}
