//! Signals a process together with all that it has started.

use libc::pid_t;
use std::fs;

/// The parent of `process`.
pub(crate) fn parent_of(process: pid_t) -> Option<pid_t> {
    let status = fs::read(format!("/proc/{process}/stat")).ok()?;
    // The command's name comes before the last bracket, and may hold anything.
    let fields = status.rsplit(|&byte| byte == b')').next()?;
    str::from_utf8(fields).ok()?.split_whitespace().nth(1)?.parse().ok()
}

/// The processes below `root`, each after its parent.
fn descendants(root: pid_t) -> Vec<pid_t> {
    let number = |name: &std::ffi::OsStr| name.to_str()?.parse::<pid_t>().ok();
    // The `/proc` of another namespace gives the same numbers to other processes.
    let own = fs::read_link("/proc/self").ok().and_then(|link| number(link.as_os_str()));
    if own != Some(std::process::id() as pid_t) {
        return Vec::new();
    }
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let processes = entries.filter_map(|entry| number(&entry.file_name()));
    let mut pairs: Vec<_> =
        processes.filter_map(|process| Some((parent_of(process)?, process))).collect();
    pairs.sort_unstable();
    let mut found = vec![root];
    let mut next = 0;
    while let Some(&parent) = found.get(next) {
        let children = &pairs[pairs.partition_point(|pair| pair.0 < parent)..];
        found.extend(children.iter().take_while(|pair| pair.0 == parent).map(|pair| pair.1));
        next += 1;
    }
    found.split_off(1)
}

pub(super) fn signal(process: pid_t, signal: i32) {
    // SAFETY: `kill` takes no pointers.
    unsafe { libc::kill(process, signal) };
}

/// Sends `number` to `root` and its descendants.
pub(super) fn signal_all(root: pid_t, number: i32) {
    let below = descendants(root);
    [root].into_iter().chain(below).for_each(|process| signal(process, number));
}

pub(super) fn signal_descendants(root: pid_t, number: i32) {
    descendants(root).into_iter().for_each(|process| signal(process, number));
}

/// Kills every process below `root`. All are stopped first, so that none can start another unseen.
pub(crate) fn kill_descendants(root: pid_t) {
    let mut stopped = Vec::new();
    loop {
        let mut new = descendants(root);
        new.retain(|process| !stopped.contains(process));
        if new.is_empty() {
            return stopped.into_iter().for_each(|process| signal(process, libc::SIGKILL));
        }
        new.iter().for_each(|&process| signal(process, libc::SIGSTOP));
        stopped.extend(new);
    }
}

/// Kills `root` and every process below it.
pub(super) fn kill_all(root: pid_t) {
    signal(root, libc::SIGSTOP);
    kill_descendants(root);
    signal(root, libc::SIGKILL);
}
