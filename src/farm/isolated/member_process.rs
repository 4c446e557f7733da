//! A member's process as its rank sees it: its notes, its standard error and its end.

use super::assignment::Assignment;
use super::attempts::Attempt;
use crate::diagnostics::failure::Failure;
use crate::diagnostics::status;
use crate::output::{self, Stream};
use crate::process::parent::{self, Topic};
use crate::process::{self, Child, OutputTail, Setup, socket};
use crate::value::{Encode, Reader, Writer};
use crate::{files, launcher, ordered_output};
use std::ffi::OsStr;
use std::io::{self, PipeReader, Read};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// How the process of a member or of an installed program has ended.
#[derive(Default)]
pub(in crate::farm) struct MemberExit {
    /// Its report, if it has run its item to the end.
    pub report: Option<Vec<u8>>,
    /// Why it has failed, whether or not it could report that itself.
    pub cause: Option<String>,
    /// The exit code of an installed program.
    pub code: Option<i32>,
    pub attempt: Attempt,
    /// The last lines of its standard error, if it has failed.
    pub tail: String,
}

impl MemberExit {
    pub fn failed(cause: String) -> Self {
        Self { cause: Some(cause), ..Self::default() }
    }

    pub fn explain(&self, failure: Failure) -> Failure {
        process::with_tail(failure, &self.tail)
    }
}

/// The report's content is left out, since only the item's rank 0 uses it, and has its own.
impl Encode for MemberExit {
    fn put(&self, writer: &mut Writer) {
        writer.put(&self.report.is_some());
        writer.put(&self.cause);
        writer.put(&self.code);
        writer.put(&self.attempt);
        writer.put(&self.tail);
    }

    fn take(reader: &mut Reader) -> Self {
        let report = reader.take::<bool>().then(Vec::new);
        Self {
            report,
            cause: reader.take(),
            code: reader.take(),
            attempt: reader.take(),
            tail: reader.take(),
        }
    }
}

pub(super) struct MemberProcess {
    pub child: Child,
    /// Its standard error, until every writer has closed it.
    errors: Option<PipeReader>,
    has_channel: bool,
    unread: Vec<u8>,
    tail: OutputTail,
    error_file: Vec<u8>,
    exit: MemberExit,
}

impl MemberProcess {
    /// Starts a member with `extra_variables` added to its environment. `launcher` is its PMI
    /// socket.
    pub fn start(
        assignment: &Assignment,
        extra_variables: &[u8],
        launcher: Option<RawFd>,
    ) -> io::Result<Self> {
        let (errors, write_end) = io::pipe()?;
        let variables = &[&launcher::environment(|_| true), extra_variables].concat();
        let outputs = [libc::STDOUT_FILENO, write_end.as_raw_fd()];
        let extras = &Vec::from_iter(assignment.arrays.into_iter().chain(launcher));
        let setup = Setup { extras, ..Setup::new(variables, outputs) };
        output::flush();
        Ok(Self {
            child: Child::member(&setup, &assignment.bytes)?,
            errors: Some(errors),
            has_channel: true,
            unread: Vec::new(),
            tail: OutputTail::default(),
            error_file: Vec::new(),
            exit: MemberExit::default(),
        })
    }

    /// The descriptors to poll. [`Self::advance`] is then told which are ready.
    pub fn descriptors(&self) -> [RawFd; 3] {
        let channel = if self.has_channel { self.child.channel.as_raw_fd() } else { -1 };
        [channel, self.errors.as_ref().map_or(-1, AsRawFd::as_raw_fd), self.child.ending()]
    }

    /// Waits for the member's end, or kills it once it `is_cancelled`.
    pub fn finish(mut self, is_cancelled: &dyn Fn() -> bool) -> MemberExit {
        const POLL_PERIOD: Duration = Duration::from_millis(200);
        let mut last_poll = Instant::now();
        loop {
            if let Some(exit) =
                self.advance(&socket::wait_for(self.descriptors(), Some(POLL_PERIOD)))
            {
                return exit;
            }
            if last_poll.elapsed() >= POLL_PERIOD {
                if is_cancelled() {
                    self.child.kill();
                    let _ = self.child.wait();
                    return MemberExit::failed("an earlier item has failed".into());
                }
                last_poll = Instant::now();
            }
        }
    }

    /// Reads what has arrived, and says how the member has ended once it has.
    pub fn advance(&mut self, ready: &[bool]) -> Option<MemberExit> {
        self.read(ready);
        if !ready[2] {
            return None;
        }
        // A program that the member has left running may write for ever, so this is bounded.
        for _ in 0..256 {
            let ready = socket::wait_for(self.descriptors(), Some(Duration::ZERO));
            if !ready[..2].contains(&true) {
                break;
            }
            self.read(&ready);
        }
        let mut exit = std::mem::take(&mut self.exit);
        let fault = match self.child.wait() {
            Ok(status) if status.success() && exit.report.is_some() => None,
            Ok(status) => Some(format!("its process {}", process::describe(status))),
            Err(error) => Some(format!("cannot run its process: {error}")),
        };
        if let Some(fault) = fault {
            exit.report = None;
            exit.cause.get_or_insert(fault);
        }
        if exit.cause.is_some() {
            let in_file = OutputTail::of_file(Path::new(OsStr::from_bytes(&self.error_file)));
            exit.tail = in_file.as_ref().unwrap_or(&self.tail).lines();
        }
        Some(exit)
    }

    fn read(&mut self, ready: &[bool]) {
        let mut piece = [0; 1 << 15];
        if let Some(errors) = self.errors.as_mut().filter(|_| ready[1]) {
            match errors.read(&mut piece) {
                Ok(count @ 1..) => {
                    output::write_all(status::STDERR.load(Relaxed), &piece[..count]);
                    self.tail.add(&piece[..count]);
                }
                _ => self.errors = None,
            }
        }
        if ready[0] {
            let count = self.child.channel.read(&mut piece).unwrap_or(0);
            self.has_channel = count > 0;
            let mut unread = std::mem::take(&mut self.unread);
            unread.extend_from_slice(&piece[..count]);
            parent::read_notes(&mut unread, |topic, content| self.note(topic, content));
            self.unread = unread;
        }
    }

    fn note(&mut self, topic: Topic, content: &[u8]) {
        let exit = &mut self.exit;
        match topic {
            Topic::Output | Topic::Error => {
                let is_error = topic == Topic::Error;
                ordered_output::write_to(
                    if is_error { Stream::Error } else { Stream::Output },
                    content,
                );
                self.tail.add(if is_error { content } else { &[] });
                output::flush();
                let _ = socket::send(self.child.channel.as_raw_fd(), &[0]);
            }
            Topic::ErrorFile => self.error_file = content.into(),
            Topic::Attempt => {
                let count = content.len() / size_of::<u32>();
                exit.attempt = u32::take_all(count, &mut Reader::new(content, None));
            }
            Topic::Cause => {
                exit.cause.get_or_insert_with(|| String::from_utf8_lossy(content).into());
            }
            Topic::Files => files::adopt(Reader::new(content, None).take()),
            Topic::Expired => self.child.kill(),
            Topic::Report => exit.report = Some(content.into()),
        }
    }
}
