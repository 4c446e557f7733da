//! A member's process as its rank sees it: its notes, its standard error and its end.

use super::attempts::Attempt;
use super::order::Order;
use crate::diagnostics::failure::Failure;
use crate::diagnostics::status;
use crate::output::{self, Stream};
use crate::process::parent::{self, Topic};
use crate::process::{self, Child, Setup, socket};
use crate::value::{Encode, Reader, Writer};
use crate::{files, launcher, ordered_output};
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, PipeReader, Read, Seek, SeekFrom};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// How much of a standard error a failure shows.
const TAIL_BYTES: usize = 2000;
const TAIL_LINES: usize = 10;

/// How a member's process has ended.
#[derive(Default)]
pub(super) struct Ending {
    /// If it has run its item to the end.
    pub report: Option<Vec<u8>>,
    /// If it has failed, whether or not it could report that.
    pub cause: Option<String>,
    pub attempt: Attempt,
    /// The last lines of its standard error, if it has failed.
    pub tail: String,
}

impl Ending {
    pub fn failed(cause: String) -> Self {
        Self { cause: Some(cause), ..Self::default() }
    }

    pub fn explain(&self, failure: Failure) -> Failure {
        match self.tail.as_str() {
            "" => failure,
            tail => failure.noting(&format!("its standard error ends with:{tail}")),
        }
    }
}

/// Only an item's rank 0 has a use for the content of its report.
impl Encode for Ending {
    fn put(&self, writer: &mut Writer) {
        writer.put(&self.report.is_some());
        writer.put(&self.cause);
        writer.put(&self.attempt);
        writer.put(&self.tail);
    }

    fn take(reader: &mut Reader) -> Self {
        let report = reader.take::<bool>().then(Vec::new);
        Self { report, cause: reader.take(), attempt: reader.take(), tail: reader.take() }
    }
}

/// The end of some output.
#[derive(Default)]
pub(super) struct Tail(Vec<u8>);

impl Tail {
    pub fn add(&mut self, text: &[u8]) {
        self.0.extend_from_slice(text);
        self.0.drain(..self.0.len().saturating_sub(TAIL_BYTES));
    }

    fn of_file(path: &Path) -> io::Result<Self> {
        let (mut file, mut text) = (File::open(path)?, Vec::new());
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL_BYTES as u64)))?;
        file.take(TAIL_BYTES as u64).read_to_end(&mut text).map(|_| Self(text))
    }

    /// Its last lines, each indented after a line break.
    pub fn lines(&self) -> String {
        let text = String::from_utf8_lossy(&self.0);
        let lines: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).collect();
        let last = &lines[lines.len().saturating_sub(TAIL_LINES)..];
        last.iter().flat_map(|line| ["\n  | ", line]).collect()
    }
}

pub(super) struct Running {
    pub child: Child,
    /// None once every writer has closed it.
    errors: Option<PipeReader>,
    has_channel: bool,
    unread: Vec<u8>,
    tail: Tail,
    error_file: Vec<u8>,
    ending: Ending,
}

impl Running {
    /// `place` is more variables, and `launcher` the socket to one.
    pub fn start(order: &Order, place: &[u8], launcher: Option<RawFd>) -> io::Result<Self> {
        let (errors, far) = io::pipe()?;
        let variables = &[&launcher::environment(|_| true), place].concat();
        let outputs = [libc::STDOUT_FILENO, far.as_raw_fd()];
        let extras = &Vec::from_iter(order.arrays.into_iter().chain(launcher));
        let setup = Setup { folder: Path::new("."), variables, input: None, outputs, extras };
        output::flush();
        Ok(Self {
            child: Child::member(&setup, &order.bytes)?,
            errors: Some(errors),
            has_channel: true,
            unread: Vec::new(),
            tail: Tail::default(),
            error_file: Vec::new(),
            ending: Ending::default(),
        })
    }

    /// What to wait for, before [`Self::advance`] is told which are ready.
    pub fn descriptors(&self) -> [RawFd; 3] {
        let channel = if self.has_channel { self.child.channel.as_raw_fd() } else { -1 };
        [channel, self.errors.as_ref().map_or(-1, AsRawFd::as_raw_fd), self.child.ending()]
    }

    pub fn finish(mut self) -> Ending {
        loop {
            if let Some(ending) = self.advance(&socket::wait_for(self.descriptors(), None)) {
                return ending;
            }
        }
    }

    /// Takes what has come, and gives the ending once there is one.
    pub fn advance(&mut self, ready: &[bool]) -> Option<Ending> {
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
        let mut ending = std::mem::take(&mut self.ending);
        let fault = match self.child.wait() {
            Ok(status) if status.success() && ending.report.is_some() => None,
            Ok(status) => Some(format!("its process {}", process::describe(status))),
            Err(error) => Some(format!("cannot run its process: {error}")),
        };
        if let Some(fault) = fault {
            ending.report = None;
            ending.cause.get_or_insert(fault);
        }
        if ending.cause.is_some() {
            let in_file = Tail::of_file(Path::new(OsStr::from_bytes(&self.error_file)));
            ending.tail = in_file.as_ref().unwrap_or(&self.tail).lines();
        }
        Some(ending)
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
        let ending = &mut self.ending;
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
                ending.attempt = u32::take_all(count, &mut Reader::new(content, None));
            }
            Topic::Cause => {
                ending.cause.get_or_insert_with(|| String::from_utf8_lossy(content).into());
            }
            Topic::Files => files::adopt(Reader::new(content, None).take()),
            Topic::Expired => self.child.kill(),
            Topic::Report => ending.report = Some(content.into()),
        }
    }
}
