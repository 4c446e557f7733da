//! Pairs each thread's begin and end marks, and formats them as JSON events.

use super::clock::Clock;
use super::label::{Label, WAITS};
use super::ring::{self, TraceMark};
use crate::diagnostics::nodes::{NO_ITEM, NodeInfo};
use std::fmt::{self, Display, Write as _};
use std::io::Write;

/// How to write the events that have not ended.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Unfinished {
    Omit,
    /// Write each once as metadata, which Perfetto ignores. It shows where a rank was if it is
    /// killed.
    NoteOnce,
    /// Write that they have begun, since they will never end.
    Begin,
    /// Write that they end now, since their rank goes on after this process.
    End,
}

pub(super) struct Events {
    pub text: Vec<u8>,
    rank: usize,
    clock: Clock,
    /// For each node and each kind of wait, the text before an event's phase and that after its
    /// times.
    nodes: Vec<[String; 2]>,
    waits: Vec<[String; 2]>,
    threads: Vec<ThreadEvents>,
}

struct ThreadEvents {
    /// The JSON keys that give the rank and the thread.
    ids: String,
    open: Vec<OpenEvent>,
    /// The time of the latest mark. Calibrating the clock must not put the next mark before it.
    latest: u64,
}

struct OpenEvent {
    label: Label,
    start: u64,
    is_noted: bool,
}

/// Displays a value as a JSON string. It allocates nothing, since the crash handler uses it.
pub(super) struct Quoted<T>(pub T);

impl<T: Display> Display for Quoted<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        struct Escaping<'a, 'b>(&'a mut fmt::Formatter<'b>);
        impl fmt::Write for Escaping<'_, '_> {
            fn write_str(&mut self, text: &str) -> fmt::Result {
                text.chars().try_for_each(|letter| match letter {
                    '"' | '\\' | ..' ' => write!(self.0, "\\u{:04x}", letter as u32),
                    _ => self.0.write_char(letter),
                })
            }
        }
        f.write_char('"')?;
        write!(Escaping(f), "{}", self.0)?;
        f.write_char('"')
    }
}

impl Events {
    pub fn new(nodes: &[NodeInfo], rank: usize, clock: Clock) -> Self {
        let texts = |category, name, key, number: usize| {
            let head = format!(",\n{{\"name\":{},\"cat\":\"{category}\",\"ph\":\"", Quoted(name));
            [head, format!(",\"args\":{{\"{key}\":{number}")]
        };
        let nodes = nodes
            .iter()
            .zip(0..)
            .map(|(node, number)| texts(node.category, node.name, "node", number));
        let waits = WAITS.iter().zip(0..).map(|(name, number)| texts("wait", name, "wait", number));
        // This holds all the text that a ring can produce, so that the crash handler need not
        // allocate.
        let text = Vec::with_capacity(5 << 20);
        Self {
            text,
            rank,
            clock,
            nodes: nodes.collect(),
            waits: waits.collect(),
            threads: Vec::new(),
        }
    }

    /// Adds an event with no duration. Phase `M` is metadata, and phase `i` is an instant.
    pub fn remark(&mut self, phase: char, name: &str, thread: usize, keys: fmt::Arguments) {
        let rank = self.rank;
        let _ = write!(
            self.text,
            ",\n{{\"name\":\"{name}\",\"ph\":\"{phase}\",\"pid\":{rank},\"tid\":{thread},\"ts\":"
        );
        microseconds(&mut self.text, self.clock.calibrate());
        let _ = write!(self.text, ",\"args\":{{{keys}}}}}");
    }

    /// Adds what one thread has done since the last call. Returns false if there is no such thread.
    pub fn gather(&mut self, number: usize, unfinished: Unfinished) -> bool {
        let Some(ring) = ring::get(number) else { return false };
        if number == self.threads.len() {
            let ids = format!("\",\"pid\":{},\"tid\":{number},\"ts\":", self.rank);
            self.threads.push(ThreadEvents { ids, open: Vec::new(), latest: 0 });
            let name = if number == 0 { "main".into() } else { format!("worker {number}") };
            self.remark('M', "thread_name", number, format_args!("\"name\":\"{name}\""));
        }
        let Self { text, nodes, waits, clock, threads, .. } = self;
        let ThreadEvents { ids, open, latest } = &mut threads[number];
        let mut event =
            |phase: u8, &OpenEvent { label, start, .. }: &OpenEvent, end: Option<u64>| {
                let [head, keys] =
                    nodes.get(label.node as usize).unwrap_or_else(|| &waits[!label.node as usize]);
                text.extend_from_slice(if phase == b'M' {
                    b",\n{\"name\":\"began\",\"ph\":\""
                } else {
                    head.as_bytes()
                });
                text.push(phase);
                text.extend_from_slice(ids.as_bytes());
                microseconds(text, start);
                if let Some(end) = end {
                    text.extend_from_slice(b",\"dur\":");
                    microseconds(text, end - start);
                }
                text.extend_from_slice(keys.as_bytes());
                if label.item != NO_ITEM {
                    text.extend_from_slice(b",\"item\":");
                    text.extend_from_slice(itoa::Buffer::new().format(label.item).as_bytes());
                }
                text.extend_from_slice(b"}}");
            };
        let now = clock.calibrate();
        ring.drain(|mark, stamp| {
            *latest = clock.time(stamp).max(*latest);
            match mark {
                TraceMark::Begin(label) => {
                    open.push(OpenEvent { label, start: *latest, is_noted: false })
                }
                TraceMark::Relabel(label) => {
                    if let Some(open) = open.last_mut() {
                        open.label = label;
                    }
                }
                TraceMark::End => {
                    if let Some(open) = open.pop() {
                        event(b'X', &open, Some(*latest));
                    }
                }
            }
        });
        for open in open {
            match unfinished {
                Unfinished::NoteOnce if !std::mem::replace(&mut open.is_noted, true) => {
                    event(b'M', open, None)
                }
                Unfinished::Begin => event(b'B', open, None),
                Unfinished::End => event(b'X', open, Some(now.max(*latest))),
                _ => {}
            }
        }
        true
    }
}

#[inline]
fn microseconds(text: &mut Vec<u8>, nanos: u64) {
    match nanos / 1000 {
        whole @ ..10 => text.push(b'0' + whole as u8),
        whole => text.extend_from_slice(itoa::Buffer::new().format(whole).as_bytes()),
    }
    let digit = |unit: u64| b'0' + (nanos % 1000 / unit % 10) as u8;
    text.extend_from_slice(&[b'.', digit(100), digit(10), digit(1)]);
}
