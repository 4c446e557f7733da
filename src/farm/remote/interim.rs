//! Interim reports, which send a leader the text of an order while it runs. The text then appears
//! as it is printed, and no message is long. They also tell it of a crash.

use crate::comm::link::Link;
use crate::comm::packet::{Packet, SentPacket};
use crate::diagnostics::failure::Failure;
use crate::farm::task_run::TaskRun;
use crate::ordered_output::{Log, ProcessWait, Sequencer, Turn};
use crate::system::sync::lock;
use crate::value::Writer;
use std::sync::{Mutex, Once};
use std::time::Duration;

/// An interim report starts with this, where a reply has its time.
pub(super) const INTERIM: u64 = u64::MAX;
/// How often a rank looks for new text. A shorter order sends only its reply.
const PERIOD: Duration = Duration::from_millis(100);
/// A failure is reported ahead of its reply once it has waited for so many periods.
const FAILURE_PERIODS: u32 = 5;
/// The most bytes of text in one message.
const PIECE: usize = 128 << 10;

type Poller = &'static mut (dyn FnMut() + Send);

/// For each order that this rank is running, from the outermost, the function that sends its new
/// text.
static POLLERS: Mutex<Vec<Poller>> = Mutex::new(Vec::new());

/// Sends the interim reports of the order whose first item is `item`.
pub(super) struct InterimReports<'a> {
    pub task_run: &'a TaskRun<'a>,
    pub link: Link,
    pub item: i64,
    /// Whether this is its team's first rank. The others report nothing but a crash.
    pub is_first: bool,
}

impl InterimReports<'_> {
    /// Runs the order. What has not been sent by its end is left in `log`, for the reply.
    pub fn sending<T>(&self, log: &mut Log, run: impl FnOnce() -> T) -> T {
        static START: Once = Once::new();
        START.call_once(|| {
            // If no thread can be started, everything is sent at the end.
            let _ = std::thread::Builder::new().spawn(|| {
                loop {
                    std::thread::sleep(PERIOD);
                    lock(&POLLERS).iter_mut().for_each(|poll| poll());
                }
            });
        });
        // It is `Blocked` from a crash until the leader has been told, since the crashed thread may
        // hold a lock that sending needs.
        let crash = Mutex::new(None);
        let ask = || *lock(&crash).get_or_insert(Turn::Blocked);
        let result = Sequencer::outbox(log, &ask, |outbox| {
            let mut process_wait = None;
            let mut age = 0_u32;
            let mut waited = 0;
            let mut poll = || {
                age += 1;
                let turn = *lock(&crash);
                if (self.is_first && age > 1) || turn.is_some() {
                    let (mut unsent, early_failure) = outbox.collect();
                    waited += u32::from(early_failure.is_some());
                    let early_failure = early_failure.filter(|_| waited == FAILURE_PERIODS);
                    if !unsent.is_empty() {
                        self.send_pieces(&mut unsent);
                    }
                    if early_failure.is_some() {
                        self.send(&unsent, early_failure, false);
                    }
                }
                if turn == Some(Turn::Blocked) {
                    self.send(&Log::default(), None, true);
                    process_wait.get_or_insert_with(ProcessWait::begin);
                    *lock(&crash) = Some(Turn::Pending);
                } else if turn.is_some()
                    && Packet::poll(self.link.with_tag(self.link.tag + 1)).is_some()
                {
                    *lock(&crash) = Some(Turn::Reached);
                }
            };
            struct Unregister;
            impl Drop for Unregister {
                fn drop(&mut self) {
                    lock(&POLLERS).pop();
                }
            }
            let poll: &mut (dyn FnMut() + Send) = &mut poll;
            // SAFETY: orders nest on one thread, so `Unregister` pops this very closure, and does
            // so before the closure is dropped.
            lock(&POLLERS)
                .push(unsafe { std::mem::transmute::<&mut (dyn FnMut() + Send), Poller>(poll) });
            let _unregister = Unregister;
            run()
        });
        if self.is_first && log.text.len() > PIECE {
            self.send_pieces(log);
        }
        result
    }

    fn send_pieces(&self, log: &mut Log) {
        log.send_in_pieces(PIECE, |piece| self.send(piece, None, false));
    }

    fn send(&self, log: &Log, early_failure: Option<Failure>, has_crashed: bool) {
        let mut report = Writer::default();
        report.put(&INTERIM);
        report.put(&self.item);
        self.task_run.put_report(log, &mut report);
        report.put(&early_failure);
        report.put(&has_crashed);
        // SAFETY: the message borrows no memory.
        drop(unsafe { SentPacket::new(report, [self.link]) });
    }
}
