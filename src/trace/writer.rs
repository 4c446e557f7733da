//! Starts and ends this rank's part of the trace, and has the rings written out meanwhile.

use super::clock::Clock;
use super::events::{Events, Quoted, Unfinished};
use super::file::{self, TraceFile};
use super::label::WAITS;
use super::ring;
use crate::diagnostics::nodes::{Listener, Traced};
use crate::diagnostics::status;
use crate::process::parent;
use crate::system::sync::lock;
use crate::value::{self, Encode, Reader};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};
use std::{fmt, io};

/// No event waits longer than this to be written.
const PERIOD: Duration = Duration::from_millis(200);

/// None once the trace has ended.
static OUTPUT: Mutex<Option<(Events, TraceFile)>> = Mutex::new(None);
static WRITER: OnceLock<Writer> = OnceLock::new();

struct Writer {
    thread: Thread,
    /// A forked child must not write its parent's events again.
    process: u32,
    has_peers: bool,
    part: Part,
}

/// What a member needs to add to the part of its rank.
#[derive(Clone)]
pub(crate) struct Part {
    path: PathBuf,
    rank: usize,
    origin: i64,
}

impl Encode for Part {
    fn put(&self, writer: &mut value::Writer) {
        writer.put_bytes(self.path.as_os_str().as_bytes());
        writer.put(&self.rank);
        writer.put(&self.origin);
    }

    fn take(reader: &mut Reader) -> Self {
        let path = OsStr::from_bytes(reader.take_bytes()).into();
        Self { path, rank: reader.take(), origin: reader.take() }
    }
}

/// Starts the file of a job of `size` ranks. `graph` is JSON.
pub(crate) fn create(path: &Path, size: usize, graph: &str) -> io::Result<()> {
    let keys = format!("\"ranks\":{size},\"waits\":{WAITS:?},\"graph\":{graph}");
    file::create(
        path,
        &format!("{{\"name\":\"workflow\",\"ph\":\"M\",\"pid\":0,\"tid\":0,\"args\":{{{keys}}}}}"),
    )
}

/// Collective over the job: starts the part of this `rank`, with its group, host and machine.
pub(crate) fn start(
    file: TraceFile,
    nodes: &[Traced],
    [rank, size]: [usize; 2],
    place: [&str; 3],
) -> io::Result<()> {
    let clock = Clock::start();
    let part = Part { path: file.path.clone(), rank, origin: clock.origin };
    let mut events = Events::new(nodes, rank, clock);
    let name = Quoted(format!("rank {rank} {}", place[0]).trim_end().to_owned());
    let [group, host, machine] = place.map(Quoted);
    let keys =
        format_args!("\"name\":{name},\"group\":{group},\"host\":{host},\"machine\":{machine}");
    events.remark('M', "process_name", 0, keys);
    begin(events, file, size > 1, part)
}

/// None unless this rank is being traced.
pub(crate) fn part() -> Option<Part> {
    own_writer().map(|writer| writer.part.clone())
}

/// In a member's process: adds its events to the `part` of its rank, whose main thread only waits.
pub(crate) fn join(part: Part, nodes: &[Traced]) -> io::Result<()> {
    let events = Events::new(nodes, part.rank, Clock::since(part.origin));
    begin(events, TraceFile::open(&part.path, true)?, false, part)
}

fn begin(events: Events, file: TraceFile, has_peers: bool, part: Part) -> io::Result<()> {
    ring::enrol();
    *lock(&OUTPUT) = Some((events, file));
    Listener::Trace.listen(true);
    let thread = thread::Builder::new().spawn(keep_writing)?.thread().clone();
    WRITER.get_or_init(|| Writer { thread, process: std::process::id(), has_peers, part });
    Ok(())
}

fn keep_writing() {
    let mut noted = Instant::now();
    while Listener::Trace.listens() {
        thread::park_timeout(PERIOD.saturating_sub(noted.elapsed()));
        let is_due = noted.elapsed() >= PERIOD;
        noted = if is_due { Instant::now() } else { noted };
        write(if is_due { Unfinished::Note } else { Unfinished::Nothing }, None);
    }
}

/// Has the rings emptied soon, or at once if one `is_full`.
#[cold]
pub(super) fn hurry(is_full: bool) {
    match WRITER.get() {
        Some(writer) if !is_full => writer.thread.unpark(),
        _ => write(Unfinished::Nothing, None),
    }
}

/// Writes what the rings hold, and ends this rank's trace if there is a `last` event.
fn write(unfinished: Unfinished, last: Option<&dyn Fn(&mut Events)>) {
    let mut output = lock(&OUTPUT);
    let Some((events, file)) = &mut *output else { return };
    let (mut thread, mut written) = (0, Ok(()));
    while written.is_ok() && events.gather(thread, unfinished) {
        thread += 1;
        if events.text.len() > 1 << 20 {
            written = file.append(&mut events.text);
        }
    }
    last.inspect(|last| last(events));
    if written.is_ok() && !events.text.is_empty() {
        written = file.append(&mut events.text);
    }
    if let Err(error) = &written {
        status::warn(format_args!("the trace ends here, since it cannot be written: {error}"));
    }
    if written.is_err() || last.is_some() {
        Listener::Trace.listen(false);
        // Nothing is freed: this may be the handler of a crash in the allocator.
        std::mem::forget(output.take());
    }
}

fn own_writer() -> Option<&'static Writer> {
    WRITER.get().filter(|writer| writer.process == std::process::id() && Listener::Trace.listens())
}

pub(crate) fn finish() {
    if own_writer().is_some() && parent::exists() {
        write(Unfinished::Ended, Some(&|_| {}));
    } else if own_writer().is_some() {
        write(Unfinished::Event, Some(&|events| events.remark('M', "ended", 0, format_args!(""))));
    }
}

/// Ends the trace with `message`, and gives the other ranks time to write what they were doing.
pub(crate) fn fail(message: fmt::Arguments) {
    let Some(writer) = own_writer() else { return };
    let remark = |events: &mut Events| {
        events.remark('i', "error", 0, format_args!("\"message\":{}", Quoted(message)))
    };
    write(Unfinished::Event, Some(&remark));
    if writer.has_peers {
        thread::sleep(3 * PERIOD);
    }
}
