//! Runs one process of an outside program: a command, an `executable`, or the `launcher` of either.

use super::start::{Redirections, Start};
use super::workdir;
use crate::diagnostics::failure::{Failure, Outcome, bail};
use crate::diagnostics::status;
use crate::launcher::linkage::Linkage;
use crate::output::{self, Stream};
use crate::process::{self, Child, OutputTail, Setup, find_program};
use crate::system::{host, words};
use crate::value::{Encode, Reader, Writer};
use crate::{files, launcher, ordered_output};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, PipeReader, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::path::{self, Path};
use std::process::ExitStatus;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// The most that a command may print for its `returns`.
const LONGEST_VALUE: usize = 64 << 20;

/// What a process starts with, beyond what its [`Start`] says.
pub(crate) struct Invocation<'a> {
    /// Its whole environment.
    pub variables: Vec<u8>,
    /// The words before its command line.
    pub launcher: Vec<u8>,
    /// Its affinity mask, or nothing for the rank's.
    pub cores: &'a [u8],
}

impl Invocation<'_> {
    /// For one process on this host. `own` variables come before those of `env`.
    pub fn new(start: &Start, own: &[u8]) -> Self {
        let launcher = match start.launcher.is_empty() {
            true => Vec::new(),
            false => start.launcher_on(&format!("{}:{}", host::name(), status::size())),
        };
        let added = words::merge(own, &start.env);
        let inherited = launcher::environment(|variable| !words::overrides(&added, variable));
        Self { variables: [inherited, added].concat(), launcher, cores: &[] }
    }
}

/// How an `executable` has ended.
pub struct Exit {
    /// It is none if the program has not exited by itself.
    pub(crate) code: Option<i32>,
    pub(crate) cause: String,
    /// The last lines of its standard error.
    pub(crate) tail: String,
}

impl Exit {
    pub(crate) fn is_success(&self, ok_codes: &[i32]) -> bool {
        self.code.is_some_and(|code| code == 0 || ok_codes.contains(&code))
    }

    pub(crate) fn failure(&self) -> Failure {
        process::with_tail(Failure::new(&self.cause), &self.tail)
    }
}

impl Encode for Exit {
    fn put(&self, writer: &mut Writer) {
        writer.put(&self.code);
        writer.put(&self.cause);
        writer.put(&self.tail);
    }

    fn take(reader: &mut Reader) -> Self {
        Self { code: reader.take(), cause: reader.take(), tail: reader.take() }
    }
}

/// Runs a command step, and fails unless it exits with 0. Returns what it has printed, if it `returns` that.
pub(crate) fn step(start: &Start, invocation: &Invocation) -> Outcome<String> {
    let name = start.program().display();
    let printing = if start.returns { Printing::Value } else { Printing::Plain };
    let mut value = Vec::new();
    with_files(start, &[], || {
        let mut program = Program::start(start, invocation, start.open()?, printing, None)?;
        match program.finish(start.time_limit()?)? {
            None => bail!("`{name}` {}", late(start.time_limit()?)),
            Some(status) if !status.success() => bail!("`{name}` failed with {status}"),
            Some(status) => {
                value = std::mem::take(&mut program.output.value);
                Ok(program.exit(status))
            }
        }
    })?;
    if value.len() > LONGEST_VALUE {
        bail!("`{name}` has printed more than the {} MiB that it may return", LONGEST_VALUE >> 20);
    }
    String::from_utf8(value).or_else(|_| bail!("what `{name}` has printed is not UTF-8"))
}

/// Runs an `executable` as one process, or through its `launcher`.
pub(crate) fn executable(
    start: &Start,
    invocation: &Invocation,
    ok_codes: &[i32],
) -> Outcome<Exit> {
    with_files(start, ok_codes, || {
        let mut program = Program::start(start, invocation, start.open()?, Printing::Tail, None)?;
        Ok(match program.finish(start.time_limit()?)? {
            Some(status) => program.exit(status),
            None => {
                let cause = format!("it {}", late(start.time_limit()?));
                Exit { code: None, cause, tail: program.output.tail() }
            }
        })
    })
}

/// Makes the program's folder ready, calls `run`, and checks the `outputs` if it has succeeded.
pub(crate) fn with_files(
    start: &Start,
    ok_codes: &[i32],
    run: impl FnOnce() -> Outcome<Exit>,
) -> Outcome<Exit> {
    let outputs = workdir::prepare(start)?;
    let folder = start.workdir.as_deref().map(Path::new);
    let exit = files::command::watching(&start.words, &start.env, folder, run);
    // A program may answer SIGTERM by exiting with 0 and half a result.
    if status::TERMINATING.load(Relaxed) {
        bail!("stopped early by SIGTERM");
    }
    exit.and_then(|mut exit| {
        if exit.is_success(ok_codes) {
            return outputs.expect().map(|()| exit);
        }
        // Many programs say on their standard output why they have failed.
        if let Some(log) = start.stdout.as_ref().filter(|_| exit.tail.is_empty()) {
            let log = folder.unwrap_or(Path::new("")).join(log);
            exit.cause += &format!("; its output is in `{}`", log.display());
        }
        Ok(exit)
    })
}

/// The MPI of the program of `start`.
pub(crate) fn linkage(start: &Start) -> Outcome<Linkage> {
    let program = find_program(start.program(), &start.env)?;
    Ok(files::unwatched(|| Linkage::of(&program, &Invocation::new(start, &[]).variables)))
}

/// The rest of a sentence about a program that was killed at its time limit.
pub(crate) fn late(limit: Option<Duration>) -> String {
    format!("passed its `timeout` of {:?}", limit.unwrap_or_default())
}

/// What is kept of the text that a program prints.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Printing {
    Plain,
    /// The end of its standard error.
    Tail,
    /// Its standard output, which is then not shown.
    Value,
}

/// A running process.
pub(crate) struct Program {
    pub child: Child,
    /// Its standard output and error, where they pass through this process.
    pub pipes: [Option<PipeReader>; 2],
    pub output: Output,
    /// Its first word, and the variables with which that is looked for.
    search: (OsString, Vec<u8>),
}

/// What has come through a program's pipes.
pub(crate) struct Output {
    printing: Printing,
    /// Its `stdout` and `stderr`.
    files: [Option<File>; 2],
    value: Vec<u8>,
    tail: OutputTail,
    written: io::Result<()>,
}

impl Output {
    pub fn add(&mut self, stream: Stream, text: &[u8]) {
        match stream {
            Stream::Output if self.printing == Printing::Value => {
                if self.value.len() <= LONGEST_VALUE {
                    self.value.extend_from_slice(text);
                }
                if let (Some(file), Ok(())) = (&mut self.files[0], &self.written) {
                    self.written = file.write_all(text);
                }
                return;
            }
            Stream::Error => self.tail.add(text),
            _ => {}
        }
        ordered_output::write_to(stream, text);
    }

    fn tail(&self) -> String {
        let path = self.files[1].as_ref().map(|file| format!("/proc/self/fd/{}", file.as_raw_fd()));
        let in_file = path.and_then(|path| OutputTail::of_file(path.as_ref()).ok());
        in_file.as_ref().unwrap_or(&self.tail).lines()
    }
}

impl Program {
    /// Starts the program of `start`, with no shell. `socket` is its PMI socket.
    pub fn start(
        start: &Start,
        invocation: &Invocation,
        opened: Redirections,
        printing: Printing,
        socket: Option<RawFd>,
    ) -> Outcome<Self> {
        let first = words::each(&invocation.launcher).next().unwrap_or(start.program());
        let spawn = || {
            let [input, files @ ..] = opened.streams;
            // Text that must wait for its turn passes through this process too.
            let is_read = |index: usize, kept| {
                files[index].is_none() && (printing == kept || ordered_output::is_capturing())
            };
            let piped = [
                printing == Printing::Value || is_read(0, Printing::Value),
                is_read(1, Printing::Tail),
            ];
            let [output, error] = piped.map(|is_piped| is_piped.then(io::pipe).transpose());
            let pipes = [output?, error?];
            let end = |index: usize, job| {
                let pipe = pipes[index].as_ref().map(|(_, far)| far.as_raw_fd());
                pipe.or(files[index].as_ref().map(File::as_raw_fd)).unwrap_or(job)
            };
            let setup = Setup {
                folder: opened.folder.as_deref().unwrap_or(Path::new(".")),
                input: input.as_ref().map(File::as_raw_fd),
                extras: socket.as_slice(),
                cores: invocation.cores,
                ..Setup::new(
                    &invocation.variables,
                    [end(0, libc::STDOUT_FILENO), end(1, status::STDERR.load(Relaxed))],
                )
            };
            let words = [anchored(&invocation.launcher)?, anchored(&start.words)?].concat();
            output::flush();
            let child = Child::command(&setup, &words)?;
            let (value, tail) = Default::default();
            Ok(Self {
                child,
                pipes: pipes.map(|pipe| pipe.map(|(own, _)| own)),
                output: Output { printing, files, value, tail, written: Ok(()) },
                search: (first.into(), start.env.clone()),
            })
        };
        spawn().map_err(|error| cannot_run(first, error))
    }

    /// Waits for its end. Returns none if it was killed at its time `limit`.
    fn finish(&mut self, limit: Option<Duration>) -> Outcome<Option<ExitStatus>> {
        let pipes = std::mem::take(&mut self.pipes).map(|pipe| pipe.map(OwnedFd::from));
        let deadline = limit.map(|limit| Instant::now() + limit);
        let add = |stream, text: &[u8]| self.output.add(stream, text);
        let is_in_time = ordered_output::relay(pipes, self.child.ending(), deadline, add)
            .map_err(|error| cannot_run(&self.search.0, error))?;
        if !is_in_time {
            self.child.kill();
        }
        self.wait().map(|status| is_in_time.then_some(status))
    }

    /// Its status, once it has ended.
    pub fn wait(&mut self) -> Outcome<ExitStatus> {
        let (name, variables) = &self.search;
        let status = self.child.wait().map_err(|error| cannot_run(name, error))?;
        if !status.success()
            && let Err(error) = self.child.confirm_start()
        {
            let program = find_program(name, variables)?;
            return Err(match missing_interpreter(&program) {
                Some(cause) => cannot_run(name, io::Error::other(cause)),
                None => cannot_run(name, error),
            });
        }
        match &self.output.written {
            Ok(()) => Ok(status),
            Err(error) => bail!("cannot write its `stdout`: {error}"),
        }
    }

    pub fn exit(&self, status: ExitStatus) -> Exit {
        let (cause, tail) = match status.success() {
            true => Default::default(),
            false => (format!("it {}", process::describe(status)), self.output.tail()),
        };
        Exit { code: status.code(), cause, tail }
    }
}

/// `list`, in which a first word that is a path starts where the job has, whatever `workdir` says.
fn anchored(list: &[u8]) -> io::Result<Vec<u8>> {
    match words::each(list).next().filter(|first| first.as_encoded_bytes().contains(&b'/')) {
        Some(first) => {
            Ok([path::absolute(first)?.as_os_str().as_encoded_bytes(), &list[first.len()..]]
                .concat())
        }
        None => Ok(list.into()),
    }
}

/// Says why a script's first line names no program. The system reports that as if the script were missing.
fn missing_interpreter(script: &Path) -> Option<String> {
    let mut start = Vec::new();
    File::open(script).ok()?.take(256).read_to_end(&mut start).ok()?;
    let line = String::from_utf8_lossy(start.strip_prefix(b"#!")?);
    let name = line.trim_start_matches([' ', '\t']).split([' ', '\t', '\n']).next()?;
    match name.ends_with('\r') {
        true => Some("its first line ends with CRLF; save it with Unix line ends".into()),
        false => {
            (!Path::new(name).exists()).then(|| format!("its interpreter `{name}` is missing"))
        }
    }
}

fn cannot_run(name: &OsStr, error: io::Error) -> Failure {
    Failure::new(format_args!("cannot run `{}`: {error}", name.display()))
}
