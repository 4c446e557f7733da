//! The messages of a session, and its leader's end of them.

use super::OPENING;
use super::interim::INTERIM;
use crate::comm::link::Link;
use crate::comm::packet::{Packet, Posted};
use crate::comm::ranks::RankSet;
use crate::comm::{Backoff, FORMING};
use crate::diagnostics::failure::{Failure, Outcome};
use crate::exec::batch_queue::BatchQueue;
use crate::farm::Role;
use crate::farm::capture::{self, Part};
use crate::farm::copies::Copies;
use crate::farm::set_up;
use crate::farm::work::Work;
use crate::ordered_output::{Log, Order, Sink};
use crate::system::sync::lock;
use crate::value::{Reader, Writer};
use crate::{progress, trace};
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Mutex;
use std::time::Duration;

/// The tags in use, and the last that was given out.
static TAGS: Mutex<(BTreeSet<i32>, i32)> = Mutex::new((BTreeSet::new(), 0));
/// Every MPI has the tags up to this one.
const LAST_TAG: i32 = 32_767;

pub(super) struct Session<'a> {
    pub work: &'a Work<'a>,
    /// With the tag of orders.
    link: Link,
    /// What idle ranks are waiting for.
    urgent: Vec<Posted>,
    /// Where its batches have their turns, unless it is one call on this thread.
    turns: Option<&'a Order<'a>>,
    /// Since the last interim report, which another may follow at once.
    interim: Option<Backoff>,
}

impl<'a> Session<'a> {
    pub fn new(work: &'a Work<'a>, ranks: Link) -> Self {
        let (used, last) = &mut *lock(&TAGS);
        while !{
            *last = if *last + 3 > LAST_TAG { FORMING + 1 } else { *last + 2 };
            used.insert(*last)
        } {}
        Self { work, link: ranks.with_tag(*last), urgent: Vec::new(), turns: None, interim: None }
    }

    /// This session, for the items of `spread`.
    pub fn within(mut self, spread: &'a BatchQueue<'a>) -> Self {
        self.turns = Some(spread.order());
        self
    }

    pub fn open(&mut self, roll: &RankSet) {
        let links = roll.next_after(0).map(|rank| self.link.to(rank).with_tag(OPENING));
        // SAFETY: the cargo outlives the session.
        self.urgent.push(unsafe { Posted::new(opening(self.work, self.link.tag, roll), links) });
    }

    /// Sends `batch` to the first rank of `team`, which may be busy.
    pub fn order(&self, batch: &Range<i64>, team: &RankSet, parts: &[Part]) -> Posted {
        self.work.task.node.into_iter().for_each(|node| progress::reach(node, batch.start));
        let links = team.iter().take(1).map(|rank| self.link.to(rank));
        // SAFETY: the cargo outlives the session, which outlives its orders.
        unsafe { Posted::new(order(self.work, batch, team, parts), links) }
    }

    pub fn hurry(&mut self, order: Posted) {
        self.urgent.push(order);
    }

    pub fn close(&mut self, ranks: impl Iterator<Item = usize>) {
        // SAFETY: it borrows nothing.
        drop(unsafe { Posted::new(closing(), ranks.map(|rank| self.link.to(rank))) });
    }

    /// The next reply, if one has come. Interim reports take effect on the way.
    pub fn poll(&mut self) -> Option<Packet> {
        loop {
            let packet = Packet::poll(self.link.anyone().with_tag(self.link.tag + 1))?;
            let take_interim = |reader: &mut Reader| {
                (reader.take::<u64>() == INTERIM).then(|| self.take_interim(reader))
            };
            if packet.read(take_interim).is_none() {
                return Some(packet);
            }
            self.interim = Some(Backoff::new());
        }
    }

    fn take_interim(&self, reader: &mut Reader) {
        let item = reader.take();
        let mut replay = || {
            // A batch's reductions are put off and a call has none, so this cannot fail.
            let _ = self.work.replay(reader);
            Sink::current().pass_on(reader.take::<Option<Failure>>().as_ref());
        };
        match self.turns {
            Some(order) => order.run(item, false, &mut Log::default(), replay),
            None => replay(),
        }
    }

    /// Lets some time pass. Large messages move only while their sender is in MPI.
    pub fn wait(&mut self, lull: &Backoff) {
        self.urgent.retain_mut(|posted| !posted.has_left());
        let latest = self.interim.as_ref().filter(|interim| interim.length() < lull.length());
        if self.urgent.is_empty() {
            latest.unwrap_or(lull).doze()
        } else {
            std::thread::yield_now()
        }
    }

    /// Does here what the batch of `reply` has done there, and gives its outcome.
    pub fn accept(&self, reader: &mut Reader) -> Outcome {
        let replayed = self.work.replay(reader);
        let failed = self.work.failed.take_over(reader);
        if self.work.reports_files() {
            crate::files::adopt(reader.take());
        }
        replayed.and(failed).and(reader.take())
    }

    /// Finishes `batch` with `reply`. Gives the time that it took, and the threads of its rank.
    pub fn finish(
        &self,
        spread: &BatchQueue,
        batch: Range<i64>,
        reply: &Packet,
    ) -> (Duration, usize) {
        reply.read(|reader| {
            let (spent, threads) = (Duration::from_nanos(reader.take()), reader.take::<usize>());
            spread.give_back(batch, spent * threads as u32, || self.accept(reader));
            (spent, threads)
        })
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        lock(&TAGS).0.remove(&self.link.tag);
    }
}

pub(super) fn opening(work: &Work, tag: i32, roll: &RankSet) -> Writer {
    let mut writer = Writer::borrowing();
    writer.put(&true);
    writer.put(&work.task.number);
    writer.put(&tag);
    writer.put(&roll.0);
    writer.put(&work.depth.calls);
    writer.put(&work.depth.is_in_item);
    writer.put(&work.depth.is_caught);
    writer.put(&work.key);
    Copies::put(work.cargo, &mut writer);
    writer.put(&set_up::current());
    writer
}

pub(super) fn order(work: &Work, batch: &Range<i64>, team: &RankSet, parts: &[Part]) -> Writer {
    let mut writer = Writer::borrowing();
    writer.put(&Some(batch.clone()));
    writer.put(&team.0);
    writer.put(&matches!(work.task.role, Role::Call).then(trace::hand_over).flatten());
    capture::put_parts(work.cargo, parts, &mut writer);
    writer
}

pub(super) fn closing() -> Writer {
    let mut writer = Writer::default();
    writer.put(&None::<Range<i64>>);
    writer
}
