//! Pairs the marks of each thread, and makes text of them.

use super::clock::Clock;
use super::label::{Label, WAITS};
use super::ring::{self, Mark};
use crate::diagnostics::nodes::{NO_ITEM, Traced};
use std::fmt::{self, Display, Write as _};
use std::io::Write;

/// What to say of events that have not ended.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Unfinished {
    Nothing,
    /// Once, in a note that Perfetto passes over. It shows where a rank was if that is killed.
    Note,
    /// That they have begun, since they never will end.
    Event,
    /// That they end now, since their rank goes on after this process.
    Ended,
}

pub(super) struct Events {
    pub text: Vec<u8>,
    rank: usize,
    clock: Clock,
    /// The text before an event's phase, and that after its times: for each node, and each kind of wait.
    nodes: Vec<[String; 2]>,
    waits: Vec<[String; 2]>,
    threads: Vec<Thread>,
}

struct Thread {
    /// The keys that say where an event is.
    place: String,
    open: Vec<Open>,
    /// The time of its latest mark. Adjusting the clock must not put the next before that.
    latest: u64,
}

struct Open {
    label: Label,
    start: u64,
    is_noted: bool,
}

/// Shows a value as a JSON string. It allocates nothing, since the handler of a crash uses it.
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
    pub fn new(nodes: &[Traced], rank: usize, clock: Clock) -> Self {
        let texts = |category, name, key, number: usize| {
            let head = format!(",\n{{\"name\":{},\"cat\":\"{category}\",\"ph\":\"", Quoted(name));
            [head, format!(",\"args\":{{\"{key}\":{number}")]
        };
        let nodes = nodes
            .iter()
            .zip(0..)
            .map(|(node, number)| texts(node.category, node.name, "node", number));
        let waits = WAITS.iter().zip(0..).map(|(name, number)| texts("wait", name, "wait", number));
        // Room for all that a ring can hold, so that the handler of a crash allocates none.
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

    /// Adds an event with no length: of phase `M` a note, and of phase `i` an instant.
    pub fn remark(&mut self, phase: char, name: &str, thread: usize, keys: fmt::Arguments) {
        let rank = self.rank;
        let _ = write!(
            self.text,
            ",\n{{\"name\":\"{name}\",\"ph\":\"{phase}\",\"pid\":{rank},\"tid\":{thread},\"ts\":"
        );
        microseconds(&mut self.text, self.clock.adjust());
        let _ = write!(self.text, ",\"args\":{{{keys}}}}}");
    }

    /// Adds what one thread has done since last time. False if there is no such thread.
    pub fn gather(&mut self, number: usize, unfinished: Unfinished) -> bool {
        let Some(ring) = ring::get(number) else { return false };
        if number == self.threads.len() {
            let place = format!("\",\"pid\":{},\"tid\":{number},\"ts\":", self.rank);
            self.threads.push(Thread { place, open: Vec::new(), latest: 0 });
            let name = if number == 0 { "main".into() } else { format!("worker {number}") };
            self.remark('M', "thread_name", number, format_args!("\"name\":\"{name}\""));
        }
        let Self { text, nodes, waits, clock, threads, .. } = self;
        let Thread { place, open, latest } = &mut threads[number];
        let mut event = |phase: u8, &Open { label, start, .. }: &Open, end: Option<u64>| {
            let [head, keys] =
                nodes.get(label.node as usize).unwrap_or_else(|| &waits[!label.node as usize]);
            text.extend_from_slice(if phase == b'M' {
                b",\n{\"name\":\"began\",\"ph\":\""
            } else {
                head.as_bytes()
            });
            text.push(phase);
            text.extend_from_slice(place.as_bytes());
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
        let now = clock.adjust();
        ring.drain(|mark, stamp| {
            *latest = clock.time(stamp).max(*latest);
            match mark {
                Mark::Begin(label) => open.push(Open { label, start: *latest, is_noted: false }),
                Mark::Become(label) => {
                    open.last_mut().into_iter().for_each(|open| open.label = label)
                }
                Mark::End => open.pop().iter().for_each(|open| event(b'X', open, Some(*latest))),
            }
        });
        for open in open {
            match unfinished {
                Unfinished::Note if !std::mem::replace(&mut open.is_noted, true) => {
                    event(b'M', open, None)
                }
                Unfinished::Event => event(b'B', open, None),
                Unfinished::Ended => event(b'X', open, Some(now.max(*latest))),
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
