//! Finds the terminal that the job was started from.

use std::fs::{self, File};
use std::io::{IsTerminal, stderr};
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;

/// Opens the terminal that standard error goes to, either directly or through a launcher on this
/// host.
pub(super) fn find() -> Option<File> {
    if stderr().is_terminal() {
        return stderr().as_fd().try_clone_to_owned().ok().map(File::from);
    } else if fs::metadata("/proc/self/fd/2").ok()?.is_file() {
        return None;
    }
    let field = |process: &str, key: &str| {
        let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
        status.lines().find_map(|line| Some(line.strip_prefix(key)?.trim().to_owned()))
    };
    let is_launcher = |process: &String| {
        let name = field(process, "Name:").unwrap_or_default();
        ["mpiexec", "mpirun", "orterun", "prterun"].iter().any(|start| name.starts_with(start))
    };
    let mut ancestors =
        std::iter::successors(field("self", "PPid:"), |process| field(process, "PPid:")).take(4);
    let device = fs::read_link(format!("/proc/{}/fd/2", ancestors.find(is_launcher)?)).ok()?;
    let open = || File::options().write(true).custom_flags(libc::O_NOCTTY).open(&device).ok();
    device.starts_with("/dev").then(open)?.filter(File::is_terminal)
}
