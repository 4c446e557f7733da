//! A rank that runs what a leader orders.

use super::OPENING;
use super::interim::InterimReports;
use super::messages::{Opening, Order, ReplyHead};
use super::short_loop::last_chunk;
use crate::comm::link::Link;
use crate::comm::packet::{Packet, SentPacket};
use crate::comm::ranks::RankSet;
use crate::diagnostics::failure::Outcome;
use crate::exec::estimate::CostEstimate;
use crate::exec::{each, pool};
use crate::farm::member;
use crate::farm::set_up;
use crate::farm::task_run::TaskRun;
use crate::farm::{Task, TaskKind, TaskOp};
use crate::files::{self, Uses};
use crate::ordered_output::{self, Log};
use crate::value::Writer;
use crate::{comm, journal, trace};
use std::ops::Range;
use std::time::Instant;

/// Serves rank 0 of `run` until it has no more work.
pub(crate) fn serve(tasks: &'static [&'static Task]) {
    while serve_next_session(Link::new(0, OPENING), |number| tasks[number]) {}
}

/// Waits for a session among the ranks of `link`, and serves it. Returns false if none will come.
pub(super) fn serve_next_session(link: Link, task: impl Fn(usize) -> &'static Task) -> bool {
    let Some(opening) = Packet::wait(link.anyone().with_tag(OPENING)).read(Opening::decode) else {
        return false;
    };
    let task_run =
        TaskRun::new(task(opening.task), &opening.copies.captures, opening.depth, opening.key);
    let link = link.with_tag(opening.tag);
    set_up::adopting(opening.set_up, || serve_orders(&task_run, link, &opening.ranks));
    true
}

fn serve_orders(task_run: &TaskRun, link: Link, ranks: &RankSet) {
    let worker =
        Worker { task_run, link, estimate: CostEstimate::new(false, false).explicit(true) };
    let informed = ranks.position(link.own_rank()).expect("an opening lists its ranks") + 1;
    worker.pass_on(ranks, informed, OPENING, || Opening::encode(task_run, link.tag, ranks));
    if let TaskKind::Ensemble(_) = task_run.task.kind {
        member::with_job_hidden(|| while worker.run_next_order() {});
        worker.pass_on(ranks, informed, link.tag, Order::closing);
        // The barrier keeps a later opening from overtaking this one on its way to a rank that got
        // no item.
        link.barrier();
    } else {
        while worker.run_next_order() {}
    }
}

struct Worker<'a> {
    task_run: &'a TaskRun<'a>,
    /// The link to the leader, with the tag of orders.
    link: Link,
    estimate: CostEstimate,
}

impl Worker<'_> {
    /// Forwards a message down the binomial tree of `ranks`, of which the first `informed` may have
    /// it.
    fn pass_on(
        &self,
        ranks: &RankSet,
        informed: usize,
        tag: i32,
        message: impl FnOnce() -> Writer,
    ) {
        let links: Vec<_> =
            ranks.next_after(informed).map(|rank| self.link.to(rank).with_tag(tag)).collect();
        if !links.is_empty() {
            // SAFETY: dropping the send waits for it, so the memory that the message borrows
            // outlives it.
            drop(unsafe { SentPacket::new(message(), links) });
        }
    }

    /// Carries out the next order. Returns false if that closes the session.
    fn run_next_order(&self) -> bool {
        let packet = Packet::wait(self.link.anyone());
        // SAFETY: a worker runs one order at a time, so no item is running.
        let order = packet.read(|reader| unsafe { Order::decode(self.task_run, reader) });
        let Some(Order { batch, team, chunk, event, parts }) = order else {
            return false;
        };
        if let Some(chunk) = chunk {
            self.run_from_end(batch, chunk, &team);
            return false;
        }
        let position = team.position(self.link.own_rank()).expect("an order lists its ranks");
        if team.len() > 1 {
            let others = RankSet(
                team.0
                    .iter()
                    .enumerate()
                    .map(|(at, run)| run.start + usize::from(at == 0)..run.end)
                    .collect(),
            );
            self.pass_on(&others, position, self.link.tag, || {
                Order::encode(self.task_run, &batch, &team, None, &parts)
            });
        }
        let reply = self.run(batch, &team, event, Writer::borrowing(), |_| false);
        if position == 0 {
            // SAFETY: dropping the send waits for it, so the memory that the message borrows
            // outlives it.
            drop(unsafe { SentPacket::new(reply, [self.replies()]) });
        }
        true
    }

    /// Runs chunks of `items` from their end, until the leader has taken the next or one fails. Then
    /// waits for the session to close.
    fn run_from_end(&self, items: Range<i64>, chunk: u64, team: &RankSet) {
        let leader = self.link.to(0);
        let mut first = items.start;
        let mut next = Some(last_chunk(&items, chunk));
        // The leader receives only between its own chunks, so this rank does not wait for that.
        let mut sent = Vec::new();
        while let Some(batch) = next.take() {
            let end = batch.start;
            // A reply borrows nothing, so that the leader can drop it unread.
            let reply = self.run(batch, team, None, Writer::default(), |outcome| {
                while let Some(packet) = Packet::poll(leader) {
                    first = packet.read(Order::taken_back).expect("a reply is due");
                }
                next = (outcome.is_ok() && end > first).then(|| end - chunk as i64..end);
                next.is_some()
            });
            // SAFETY: the message borrows no memory.
            sent.push(unsafe { SentPacket::new(reply, [self.replies()]) });
        }
        while Packet::wait(leader).read(Order::taken_back).is_some() {}
    }

    fn replies(&self) -> Link {
        self.link.to(0).with_tag(self.link.tag + 1)
    }

    /// Runs `batch`, and writes the `reply` if this is the first rank of `team`. `goes_on` is asked once
    /// the batch has ended.
    fn run(
        &self,
        batch: Range<i64>,
        team: &RankSet,
        event: Option<trace::Label>,
        mut reply: Writer,
        goes_on: impl FnOnce(&Outcome) -> bool,
    ) -> Writer {
        let position = team.position(self.link.own_rank()).expect("an order lists its ranks");
        let start = Instant::now();
        let mut log = Log::default();
        let mut results = Writer::default();
        let reports = InterimReports {
            task_run: self.task_run,
            link: self.replies(),
            item: batch.start,
            is_first: position == 0,
        };
        let mut run = || match self.task_run.task.kind {
            TaskKind::Call => {
                let _span = event.map(trace::take_over);
                (self.task_run.call(TaskOp::Call(&mut results)), 1)
            }
            TaskKind::Ensemble(_) if !batch.is_empty() => {
                (self.member(batch.start, team, position), 1)
            }
            _ => (
                each::in_batches(&self.estimate, batch.clone(), &[], |range| {
                    self.task_run.items(range)
                }),
                pool::threads(),
            ),
        };
        let run = || ordered_output::catching_if(self.task_run.depth.is_caught, &mut run);
        let run = || reports.sending(&mut log, run);
        let ((outcome, threads), uses) = if self.task_run.reports_files() {
            files::collect(None, self.task_run.task.is_global, run)
        } else {
            (run(), Uses::NONE)
        };
        if self.task_run.task.is_global {
            crate::ops::step::flush();
        }
        if position == 0 {
            reply.put(&ReplyHead { spent: start.elapsed(), threads, goes_on: goes_on(&outcome) });
            self.task_run.put_report(&log, &mut reply);
            self.task_run.failed.hand_over(&mut reply);
            if self.task_run.reports_files() {
                reply.put(&uses);
            }
            reply.put(&outcome);
            reply.bytes.extend(results.bytes);
        }
        reply
    }

    fn member(&self, item: i64, team: &RankSet, position: usize) -> Outcome {
        // The only order that can come during an item is the one to kill it. It is received later.
        let is_cancelled = || self.link.to(0).probe().is_some();
        let run = || {
            comm::with_ranks_as_world(self.link.communicator(), team, || {
                self.task_run.member(item, &is_cancelled)
            })
        };
        match self.task_run.item_key(item, team.len()) {
            Some(key) if position == 0 => {
                self.task_run.failed.note(item, self.task_run.record(item, key, run))
            }
            Some(key) => journal::while_running(key, run),
            None if position == 0 => self.task_run.failed.note(item, run()),
            None => run(),
        }
    }
}
