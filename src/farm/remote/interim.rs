//! Sends a leader what its order prints while that runs, so that it appears as it is printed and
//! no message is long.

use crate::comm::link::Link;
use crate::comm::packet::Posted;
use crate::diagnostics::failure::Failure;
use crate::farm::work::Work;
use crate::ordered_output::{Log, Order};
use crate::system::sync::lock;
use crate::value::Writer;
use std::sync::{Mutex, Once};
use std::time::Duration;

/// In place of a reply's time: this is an interim report.
pub(super) const INTERIM: u64 = u64::MAX;
/// How often a rank looks for new text. A shorter order sends only its reply.
const PERIOD: Duration = Duration::from_millis(100);
/// A failure is reported ahead of its reply once it has waited for so many periods.
const PATIENCE: u32 = 5;
/// The most bytes of text in one message.
const PIECE: usize = 128 << 10;

type Look = &'static mut (dyn FnMut() + Send);

/// For each order that this rank is running, from the outermost: what sends its news.
static LOOKS: Mutex<Vec<Look>> = Mutex::new(Vec::new());

/// The way back to a leader, for the order whose first item is `item`.
pub(super) struct Reports<'a> {
    pub work: &'a Work<'a>,
    pub link: Link,
    pub item: i64,
}

impl Reports<'_> {
    /// Runs the order. What it has not sent by its end is in `log`, for the reply.
    pub fn sending<T>(&self, log: &mut Log, run: impl FnOnce() -> T) -> T {
        static START: Once = Once::new();
        START.call_once(|| {
            // With no thread to spare, all is sent at the end.
            let _ = std::thread::Builder::new().spawn(|| {
                loop {
                    std::thread::sleep(PERIOD);
                    lock(&LOOKS).iter_mut().for_each(|look| look());
                }
            });
        });
        let result = Order::outbox(log, |outbox| {
            let (mut age, mut waited) = (0_u32, 0);
            let mut look = || {
                age += 1;
                if age > 1 {
                    let (mut news, foreseen) = outbox.collect();
                    waited += u32::from(foreseen.is_some());
                    let foreseen = foreseen.filter(|_| waited == PATIENCE);
                    if !news.is_empty() {
                        self.send_pieces(&mut news);
                    }
                    if foreseen.is_some() {
                        self.send(&news, foreseen);
                    }
                }
            };
            struct Forget;
            impl Drop for Forget {
                fn drop(&mut self) {
                    lock(&LOOKS).pop();
                }
            }
            let look: &mut (dyn FnMut() + Send) = &mut look;
            // SAFETY: orders nest on one thread, so `Forget` takes this one off the list while it lives.
            lock(&LOOKS)
                .push(unsafe { std::mem::transmute::<&mut (dyn FnMut() + Send), Look>(look) });
            let _forget = Forget;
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
        self.work.put_report(log, &mut report);
        report.put(&foreseen);
        // SAFETY: it borrows nothing.
        drop(unsafe { Posted::new(report, [self.link]) });
    }
}
