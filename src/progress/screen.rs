//! Draws on the terminal's last row. The rows above it are a scrolling region of their own, so the
//! output of puppets and ranks never overwrites the progress bar.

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
    /// While the row is in use, the socket on which to tell the watchdog that it is no longer
    /// needed.
    watchdog: Option<UnixStream>,
}

impl Screen {
    pub fn new(terminal: File) -> Self {
        Self { terminal, watchdog: None }
    }

    pub fn draw(&mut self, text: &str) {
        self.watchdog = self.watchdog.take().or_else(|| self.start_watchdog().ok());
        let last = self.rows();
        let above = self.rows() - 1;
        // Moving down and up again keeps the cursor out of the last row. Long text is cut off, not
        // wrapped.
        let all = format!(
            "\x1bD\x1bM\x1b7\x1b[1;{above}r\x1b[{last};1H\x1b[2K\x1b[?7l{text}\x1b[?7h\x1b8"
        );
        if self.watchdog.is_some() {
            let _ = self.terminal.write_all(all.as_bytes());
        }
    }

    pub fn erase(&mut self) {
        if let Some(mut watchdog) = self.watchdog.take() {
            let _ = self.terminal.write_all(RESTORE.as_bytes());
            let _ = watchdog.write_all(b"\n");
        }
    }

    fn rows(&self) -> u16 {
        let mut size = libc::winsize { ws_row: 0, ws_col: 0, ws_xpixel: 0, ws_ypixel: 0 };
        // SAFETY: the descriptor is open, and `size` is the type that this request writes.
        unsafe { libc::ioctl(self.terminal.as_raw_fd(), libc::TIOCGWINSZ, &mut size) };
        if size.ws_row > 2 { size.ws_row } else { 24 }
    }

    /// Starts a watchdog process that restores the terminal if this one dies, as by a launcher's
    /// SIGKILL. The watchdog is not in our process group, and is not our child, so a puppet's
    /// `wait` ignores it.
    fn start_watchdog(&self) -> io::Result<UnixStream> {
        // Unlike a pipe, a socket raises no SIGPIPE if the watchdog is gone.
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
