//! Interim reports, which send a leader the text of an order while it runs. The text then appears
//! as it is printed, and no message is long.

use crate::comm::link::Link;
use crate::comm::packet::Posted;
use crate::diagnostics::failure::Failure;
use crate::farm::task_run::TaskRun;
use crate::ordered_output::{Log, Order};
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
        let result = Order::outbox(log, |outbox| {
            let mut age = 0_u32;
            let mut waited = 0;
            let mut poll = || {
                age += 1;
                if age > 1 {
                    let (mut unsent, foreseen) = outbox.collect();
                    waited += u32::from(foreseen.is_some());
                    let foreseen = foreseen.filter(|_| waited == FAILURE_PERIODS);
                    if !unsent.is_empty() {
                        self.send_pieces(&mut unsent);
                    }
                    if foreseen.is_some() {
                        self.send(&unsent, foreseen);
                    }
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
        if log.text.len() > PIECE {
            self.send_pieces(log);
        }
        result
    }

    fn send_pieces(&self, log: &mut Log) {
        log.send_in_pieces(PIECE, |piece| self.send(piece, None));
    }

    fn send(&self, log: &Log, foreseen: Option<Failure>) {
        let mut report = Writer::default();
        report.put(&INTERIM);
        report.put(&self.item);
        self.task_run.put_report(log, &mut report);
        report.put(&foreseen);
        // SAFETY: the message borrows no memory.
        drop(unsafe { Posted::new(report, [self.link]) });
    }
}
