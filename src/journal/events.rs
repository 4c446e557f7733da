//! What has become of each item, for `henson status`. No run reads this back.
//!
//! Each rank appends lines of text to a file of its own. A line has the event, the fan's key, a
//! number, the milliseconds since 1970 and any cause, with a tab between them. The number is the
//! item's, or for `fan` the count of items.

use crate::files::{self, Key};
use crate::system::sync::lock;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::{Mutex, Once};
use std::time::{Duration, SystemTime};

/// Lines wait for this long, so that a quick item pays for no system call.
const DELAY: Duration = Duration::from_millis(200);

pub(crate) enum Event<'a> {
    Fan,
    Start,
    Done,
    Reused,
    Failed(&'a str),
}

pub(super) struct Events {
    path: PathBuf,
    waiting: Mutex<Vec<u8>>,
    /// Its lock keeps two writers' lines in order.
    writing: Mutex<()>,
    timer: Once,
}

impl Events {
    pub fn new(path: PathBuf) -> Self {
        Self { path, waiting: Mutex::default(), writing: Mutex::default(), timer: Once::new() }
    }

    pub fn add(&'static self, event: Event, fan: Key, number: i64) {
        let (word, cause) = match event {
            Event::Fan => ("fan", ""),
            Event::Start => ("start", ""),
            Event::Done => ("done", ""),
            Event::Reused => ("reused", ""),
            Event::Failed(cause) => ("failed", cause),
        };
        let time = files::nanoseconds(SystemTime::now()) / 1_000_000;
        let mut waiting = lock(&self.waiting);
        waiting.extend(word.bytes());
        // 31 bits tell a run's fans apart well enough for a display.
        for field in [i64::from(fan as u32 >> 1), number, time] {
            waiting.push(b'\t');
            waiting.extend(itoa::Buffer::new().format(field).bytes());
        }
        // A cause's own line breaks are written as tabs.
        cause.lines().for_each(|line| waiting.extend([b'\t'].into_iter().chain(line.bytes())));
        waiting.push(b'\n');
        drop(waiting);
        // The job may end at once.
        if !cause.is_empty() {
            self.flush();
        }
        self.timer.call_once(|| {
            let _ = std::thread::Builder::new().spawn(|| {
                loop {
                    std::thread::sleep(DELAY);
                    self.flush();
                }
            });
        });
    }

    /// An error is ignored, since no result depends on these lines.
    pub fn flush(&self) {
        let _writing = lock(&self.writing);
        let lines = std::mem::take(&mut *lock(&self.waiting));
        if !lines.is_empty() {
            // Closing the file is what shows it to other hosts on NFS.
            let file =
                files::unwatched(|| File::options().append(true).create(true).open(&self.path));
            let _ = file.and_then(|mut file| file.write_all(&lines));
        }
    }
}
