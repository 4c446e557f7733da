//! Starts and ends this rank's part of the trace, and has the rings written out meanwhile.

use super::clock::Clock;
use super::events::{Events, Quoted, Unfinished};
use super::file::{self, TraceFile};
use super::label::WAITS;
use super::ring;
use crate::diagnostics::nodes::{NodeInfo, SpanObserver};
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

/// The pending events and the file, or `None` once the trace has ended.
static OUTPUT: Mutex<Option<(Events, TraceFile)>> = Mutex::new(None);
static WRITER: OnceLock<WriterThread> = OnceLock::new();

struct WriterThread {
    thread: Thread,
    /// The process that started the trace. A forked child must not write its parent's events again.
    process: u32,
    has_peers: bool,
    rank_trace: RankTrace,
}

/// What a member needs in order to add its events to its rank's.
#[derive(Clone)]
pub(crate) struct RankTrace {
    path: PathBuf,
    rank: usize,
    origin: i64,
}

impl Encode for RankTrace {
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

/// Starts tracing this `rank`, whose `location` is its group, host and machine. Collective over the
/// job.
pub(crate) fn start(
    file: TraceFile,
    nodes: &[NodeInfo],
    [rank, size]: [usize; 2],
    location: [&str; 3],
) -> io::Result<()> {
    let clock = Clock::start();
    let rank_trace = RankTrace { path: file.path.clone(), rank, origin: clock.origin };
    let mut events = Events::new(nodes, rank, clock);
    let name = Quoted(format!("rank {rank} {}", location[0]).trim_end().to_owned());
    let [group, host, machine] = location.map(Quoted);
    let keys =
        format_args!("\"name\":{name},\"group\":{group},\"host\":{host},\"machine\":{machine}");
    events.remark('M', "process_name", 0, keys);
    begin(events, file, size > 1, rank_trace)
}

/// What to send to a member, or `None` if this rank is not being traced.
pub(crate) fn of_this_rank() -> Option<RankTrace> {
    own_writer().map(|writer| writer.rank_trace.clone())
}

/// Makes a member's process add its events to those of its rank, whose main thread only waits
/// meanwhile.
pub(crate) fn join(rank_trace: RankTrace, nodes: &[NodeInfo]) -> io::Result<()> {
    let events = Events::new(nodes, rank_trace.rank, Clock::since(rank_trace.origin));
    begin(events, TraceFile::open(&rank_trace.path, true)?, false, rank_trace)
}

fn begin(
    events: Events,
    file: TraceFile,
    has_peers: bool,
    rank_trace: RankTrace,
) -> io::Result<()> {
    ring::register_thread();
    *lock(&OUTPUT) = Some((events, file));
    SpanObserver::Trace.set_enabled(true);
    let thread = thread::Builder::new().spawn(keep_writing)?.thread().clone();
    WRITER.get_or_init(|| WriterThread {
        thread,
        process: std::process::id(),
        has_peers,
        rank_trace,
    });
    Ok(())
}

fn keep_writing() {
    let mut noted = Instant::now();
    while SpanObserver::Trace.is_enabled() {
        thread::park_timeout(PERIOD.saturating_sub(noted.elapsed()));
        let is_due = noted.elapsed() >= PERIOD;
        noted = if is_due { Instant::now() } else { noted };
        write(if is_due { Unfinished::NoteOnce } else { Unfinished::Omit }, None);
    }
}

/// Wakes the writer, or drains the rings on this thread if one `is_full`.
#[cold]
pub(super) fn request_drain(is_full: bool) {
    match WRITER.get() {
        Some(writer) if !is_full => writer.thread.unpark(),
        _ => write(Unfinished::Omit, None),
    }
}

/// Writes what the rings hold, and ends this rank's trace if there is a `last` event.
fn write(unfinished: Unfinished, last: Option<&dyn Fn(&mut Events)>) {
    let mut output = lock(&OUTPUT);
    let Some((events, file)) = &mut *output else { return };
    let mut thread = 0;
    let mut written = Ok(());
    while written.is_ok() && events.gather(thread, unfinished) {
        thread += 1;
        if events.text.len() > 1 << 20 {
            written = file.append(&mut events.text);
        }
    }
    if let Some(last) = last {
        last(events);
    }
    if written.is_ok() && !events.text.is_empty() {
        written = file.append(&mut events.text);
    }
    if let Err(error) = &written {
        status::warn(format_args!("the trace ends here, since it cannot be written: {error}"));
    }
    if written.is_err() || last.is_some() {
        SpanObserver::Trace.set_enabled(false);
        // Nothing is freed, since this may run in the handler of a crash inside the allocator.
        std::mem::forget(output.take());
    }
}

fn own_writer() -> Option<&'static WriterThread> {
    WRITER
        .get()
        .filter(|writer| writer.process == std::process::id() && SpanObserver::Trace.is_enabled())
}

pub(crate) fn finish() {
    if own_writer().is_some() && parent::exists() {
        write(Unfinished::End, Some(&|_| {}));
    } else if own_writer().is_some() {
        write(Unfinished::Begin, Some(&|events| events.remark('M', "ended", 0, format_args!(""))));
    }
}

/// Ends the trace with `message`, and gives the other ranks time to write what they were doing.
pub(crate) fn fail(message: fmt::Arguments) {
    let Some(writer) = own_writer() else { return };
    let remark = |events: &mut Events| {
        events.remark('i', "error", 0, format_args!("\"message\":{}", Quoted(message)))
    };
    write(Unfinished::Begin, Some(&remark));
    if writer.has_peers {
        thread::sleep(3 * PERIOD);
    }
}
