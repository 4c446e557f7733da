//! The leader's end of a session: it sends openings and orders, and takes in the replies.

use super::OPENING;
use super::interim::INTERIM;
use super::messages::{self, Opening, ReplyHead};
use crate::comm::link::Link;
use crate::comm::packet::{Packet, SentPacket};
use crate::comm::ranks::RankSet;
use crate::comm::{Backoff, CREATE_GROUP_TAG};
use crate::diagnostics::failure::{Failure, Outcome};
use crate::exec::batch_queue::BatchQueue;
use crate::farm::capture::Part;
use crate::farm::task_run::TaskRun;
use crate::ordered_output::{Log, ProcessWait, Sequencer, Sink, TurnWait};
use crate::system::sync::lock;
use crate::value::{Reader, Writer};
use crate::{output, progress};
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Mutex;
use std::time::Duration;

/// The tags of the open sessions' orders, and the last such tag that was given out.
static TAGS: Mutex<(BTreeSet<i32>, i32)> = Mutex::new((BTreeSet::new(), 0));
/// The MPI standard guarantees the tags up to this one.
const LAST_TAG: i32 = 32_767;

pub(super) struct Session<'a> {
    pub task_run: &'a TaskRun<'a>,
    /// Its tag is that of orders. Replies and grants have the next two.
    link: Link,
    /// The unfinished sends that idle workers are waiting for.
    urgent: Vec<SentPacket>,
    /// Puts the output of batches in order. A single call needs none.
    sequencer: Option<&'a Sequencer<'a>>,
    /// Measures the time since the last interim report, since another often follows at once.
    interim: Option<Backoff>,
    /// The first item of each batch that has no reply yet.
    running: BTreeSet<i64>,
    crashes: Vec<RemoteCrash>,
    /// It is held while the oldest of those batches has not crashed, and so will end by itself.
    process_wait: Option<ProcessWait>,
}

/// A worker that has crashed in the batch that starts at `item`, and waits for its grant.
struct RemoteCrash {
    item: i64,
    rank: usize,
    wait: TurnWait,
}

/// Reserves three consecutive tags that no open session has, and returns the first.
fn reserve_tags() -> i32 {
    let (used, last) = &mut *lock(&TAGS);
    loop {
        *last = if *last + 5 > LAST_TAG { CREATE_GROUP_TAG + 1 } else { *last + 3 };
        if used.insert(*last) {
            return *last;
        }
    }
}

impl<'a> Session<'a> {
    pub fn new(task_run: &'a TaskRun<'a>, ranks: Link) -> Self {
        let link = ranks.with_tag(reserve_tags());
        Self {
            task_run,
            link,
            urgent: Vec::new(),
            sequencer: None,
            interim: None,
            running: BTreeSet::new(),
            crashes: Vec::new(),
            process_wait: None,
        }
    }

    /// Makes this the session for the batches that `sequencer` puts in order.
    pub fn within(mut self, sequencer: &'a Sequencer<'a>) -> Self {
        self.sequencer = Some(sequencer);
        self
    }

    /// Sends the opening to `ranks`, which pass it on among themselves.
    pub fn open(&mut self, ranks: &RankSet) {
        let links = ranks.next_after(0).map(|rank| self.link.to(rank).with_tag(OPENING));
        let opening = Opening::encode(self.task_run, self.link.tag, ranks);
        // SAFETY: the message borrows captured arrays, which outlive the session that keeps it.
        self.urgent.push(unsafe { SentPacket::new(opening, links) });
    }

    /// Notes that a worker has `batch`.
    pub fn expect(&mut self, batch: &Range<i64>) {
        self.running.extend(batch.clone().next());
        if let Some(node) = self.task_run.task.node {
            progress::reach(node, batch.start);
        }
    }

    /// Notes that the reply for `batch` has come.
    pub fn has_ended(&mut self, batch: &Range<i64>) {
        if !batch.is_empty() {
            self.running.remove(&batch.start);
        }
    }

    /// Sends `batch` to the first rank of `team`, which may still be busy.
    pub fn order(&mut self, batch: &Range<i64>, team: &RankSet, parts: &[Part]) -> SentPacket {
        self.expect(batch);
        self.send_order(batch, team, None, parts)
    }

    /// Has the idle `rank` run `items` from the end, in chunks of so many, until they are taken back.
    pub fn order_from_end(&mut self, items: &Range<i64>, chunk: u64, rank: usize) {
        let parts = self.task_run.parts(items.clone());
        let order = self.send_order(items, &RankSet::of(rank..rank + 1), Some(chunk), &parts);
        self.hurry(order);
    }

    /// Tells `rank` to start no chunk before `end`.
    pub fn take_back(&mut self, rank: usize, end: i64) {
        // SAFETY: the message borrows nothing.
        self.hurry(unsafe {
            SentPacket::new(messages::Order::taking_back(end), [self.link.to(rank)])
        });
    }

    fn send_order(
        &self,
        batch: &Range<i64>,
        team: &RankSet,
        chunk: Option<u64>,
        parts: &[Part],
    ) -> SentPacket {
        let links = team.iter().take(1).map(|rank| self.link.to(rank));
        let order = messages::Order::encode(self.task_run, batch, team, chunk, parts);
        // SAFETY: the message borrows captured arrays. Those outlive the session, and callers drop
        // each order before the session's work ends.
        unsafe { SentPacket::new(order, links) }
    }

    /// Takes over an order that an idle worker is waiting for. [`Self::wait`] does not sleep until
    /// it has been sent.
    pub fn hurry(&mut self, order: SentPacket) {
        self.urgent.push(order);
    }

    /// Tells `ranks` that the session is over.
    pub fn close(&mut self, ranks: impl Iterator<Item = usize>) {
        let links = ranks.map(|rank| self.link.to(rank));
        // SAFETY: the closing message borrows nothing.
        drop(unsafe { SentPacket::new(messages::Order::closing(), links) });
    }

    /// Returns the next reply, if one has come. Interim reports before it are applied.
    pub fn poll(&mut self) -> Option<Packet> {
        self.grant_crashes();
        loop {
            let packet = Packet::poll(self.link.anyone().with_tag(self.link.tag + 1))?;
            let take_interim = |reader: &mut Reader| {
                (reader.take::<u64>() == INTERIM).then(|| self.take_interim(packet.from, reader))
            };
            if packet.read(take_interim).is_none() {
                return Some(packet);
            }
            self.interim = Some(Backoff::new());
        }
    }

    fn take_interim(&mut self, from: Link, reader: &mut Reader) {
        let item = reader.take();
        let mut replay = || {
            // Only a reduction could fail here. A batch defers those, and a call has none.
            let _ = self.task_run.replay(reader);
            Sink::current().flush(reader.take::<Option<Failure>>().as_ref());
        };
        match self.sequencer {
            // This rank has run the same chunk, and has its text already.
            Some(_) if !self.running.contains(&item) => Log::default().capture(replay),
            Some(sequencer) => sequencer.run(item, false, &mut Log::default(), replay),
            None => replay(),
        }
        if reader.take() {
            self.crashes.push(RemoteCrash {
                item,
                rank: from.rank as usize,
                wait: TurnWait::begin(),
            });
        }
    }

    /// Whether a worker has crashed, and waits for its turn to end the job.
    pub fn has_crash(&self) -> bool {
        !self.crashes.is_empty()
    }

    /// Lets each crashed worker end the job once it has waited as a crash on this rank would.
    fn grant_crashes(&mut self) {
        let sequencer = self.sequencer;
        let turn = |item, is_final| match sequencer {
            Some(sequencer) => sequencer.turn_to_abort(item, &mut Log::default(), is_final),
            None => Sink::current().turn_to_abort(is_final),
        };
        for crash in
            self.crashes.extract_if(.., |crash| crash.wait.is_over(turn(crash.item, false)))
        {
            turn(crash.item, true);
            output::flush();
            let link = self.link.to(crash.rank).with_tag(self.link.tag + 2);
            // SAFETY: an empty message borrows nothing.
            self.urgent.push(unsafe { SentPacket::new(Writer::default(), [link]) });
        }
        let is_healthy = |&item: &i64| self.crashes.iter().all(|crash| crash.item != item);
        let will_end = self.running.first().is_some_and(is_healthy);
        self.process_wait =
            will_end.then(|| self.process_wait.take().unwrap_or_else(ProcessWait::begin));
    }

    /// Whether an urgent send has yet to leave.
    pub fn is_sending(&mut self) -> bool {
        self.urgent.retain_mut(|posted| !posted.has_left());
        !self.urgent.is_empty()
    }

    /// Pauses between two polls. It only yields while a send is urgent, because a large message
    /// makes progress only while its sender calls MPI.
    pub fn wait(&mut self, backoff: &Backoff) {
        if self.is_sending() {
            return std::thread::yield_now();
        }
        let shorter = self.interim.as_ref().filter(|interim| interim.length() < backoff.length());
        shorter.unwrap_or(backoff).sleep()
    }

    /// Applies on this rank the effects that a reply reports, and returns its batch's outcome.
    pub fn accept(&self, reader: &mut Reader) -> Outcome {
        let replayed = self.task_run.replay(reader);
        let failed = self.task_run.failed.take_over(reader);
        if self.task_run.reports_files() {
            crate::files::adopt(reader.take());
        }
        replayed.and(failed).and(reader.take())
    }

    /// Finishes `batch` with `reply`. Returns the time that it took, and how many threads ran it.
    pub fn finish(
        &mut self,
        queue: &BatchQueue,
        batch: Range<i64>,
        reply: &Packet,
    ) -> (Duration, usize) {
        self.has_ended(&batch);
        reply.read(|reader| {
            let ReplyHead { spent, threads, .. } = reader.take();
            queue.finish_remote(batch, spent * threads as u32, || self.accept(reader));
            (spent, threads)
        })
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        lock(&TAGS).0.remove(&self.link.tag);
    }
}
