//! The terminal's last row. The rows above it scroll by themselves, so whatever any puppet or rank
//! prints never meets the meter.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

/// Lets all rows scroll again, and clears below the cursor.
const RESTORE: &str = "\x1b7\x1b[r\x1b8\x1b[J";

pub(super) struct Screen {
    terminal: File,
    /// While the row is taken: the way to tell the guardian that it is not needed.
    guardian: Option<UnixStream>,
}

impl Screen {
    pub fn new(terminal: File) -> Self {
        Self { terminal, guardian: None }
    }

    pub fn draw(&mut self, text: &str) {
        self.guardian = self.guardian.take().or_else(|| self.guard().ok());
        let (last, above) = (self.rows(), self.rows() - 1);
        // Down and up again keeps the cursor out of the last row. The text is cut off, not wrapped.
        let all = format!(
            "\x1bD\x1bM\x1b7\x1b[1;{above}r\x1b[{last};1H\x1b[2K\x1b[?7l{text}\x1b[?7h\x1b8"
        );
        if self.guardian.is_some() {
            let _ = self.terminal.write_all(all.as_bytes());
        }
    }

    pub fn erase(&mut self) {
        if let Some(mut guardian) = self.guardian.take() {
            let _ = self.terminal.write_all(RESTORE.as_bytes());
            let _ = guardian.write_all(b"\n");
        }
    }

    fn rows(&self) -> u16 {
        let mut size = libc::winsize { ws_row: 0, ws_col: 0, ws_xpixel: 0, ws_ypixel: 0 };
        // SAFETY: an open terminal, and room for the result.
        unsafe { libc::ioctl(self.terminal.as_raw_fd(), libc::TIOCGWINSZ, &mut size) };
        if size.ws_row > 2 { size.ws_row } else { 24 }
    }

    /// Starts a process that restores the terminal if this one dies, as by a launcher's SIGKILL.
    /// It is no child of ours, which a puppet's `wait` might wait for, and no part of our group.
    fn guard(&self) -> io::Result<UnixStream> {
        // Unlike a pipe, it raises no SIGPIPE if the guardian is gone.
        let (ours, theirs) = UnixStream::pair()?;
        let mut shell = Command::new("/bin/sh")
            .args(["-c", "exec 3<&0; { read -r _ <&3 || printf %s \"$0\"; } &", RESTORE])
            .stdin(OwnedFd::from(theirs))
            .stdout(self.terminal.try_clone()?)
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        let _ = shell.wait();
        Ok(ours)
    }
}
