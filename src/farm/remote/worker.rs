//! A rank that runs what a leader orders.

use super::OPENING;
use super::interim::Reports;
use super::messages::{Opening, Order};
use crate::comm::link::Link;
use crate::comm::packet::{Packet, Posted};
use crate::comm::ranks::RankSet;
use crate::diagnostics::failure::Outcome;
use crate::exec::estimate::CostEstimate;
use crate::exec::{each, pool};
use crate::farm::member;
use crate::farm::set_up;
use crate::farm::work::Work;
use crate::farm::{Role, Task, TaskOp};
use crate::files::{self, Uses};
use crate::ordered_output::{self, Log};
use crate::value::Writer;
use crate::{comm, journal, trace};
use std::time::Instant;

/// Under `run`: serves rank 0 until it has no more work.
pub(crate) fn serve(tasks: &'static [&'static Task]) {
    while attend(Link::new(0, OPENING), |number| tasks[number]) {}
}

/// Waits for a session among the ranks of `link`, and serves it. False if none will come.
pub(super) fn attend(link: Link, task: impl Fn(usize) -> &'static Task) -> bool {
    let Some(opening) = Packet::wait(link.anyone().with_tag(OPENING)).read(Opening::decode) else {
        return false;
    };
    let work = Work::new(task(opening.task), &opening.copies.captures, opening.depth, opening.key);
    let link = link.with_tag(opening.tag);
    set_up::adopting(opening.set_up, || serve_orders(&work, link, &opening.ranks));
    true
}

fn serve_orders(work: &Work, link: Link, roll: &RankSet) {
    let guest = Guest { work, link, site: CostEstimate::new(false, false).explicit(true) };
    let informed = roll.position(link.own_rank()).expect("an opening lists its ranks") + 1;
    guest.pass_on(roll, informed, OPENING, || Opening::encode(work, link.tag, roll));
    if let Role::Ensemble(_) = work.task.role {
        member::apart_from_the_job(|| while guest.obey() {});
        guest.pass_on(roll, informed, link.tag, Order::closing);
        // No later opening can then overtake this one on its way to a rank that got no item.
        link.barrier();
    } else {
        while guest.obey() {}
    }
}

struct Guest<'a> {
    work: &'a Work<'a>,
    /// To the leader, with the tag of orders.
    link: Link,
    site: CostEstimate,
}

impl Guest<'_> {
    fn pass_on(&self, roll: &RankSet, informed: usize, tag: i32, message: impl FnOnce() -> Writer) {
        let links: Vec<_> =
            roll.next_after(informed).map(|rank| self.link.to(rank).with_tag(tag)).collect();
        if !links.is_empty() {
            // SAFETY: it is waited for at once.
            drop(unsafe { Posted::new(message(), links) });
        }
    }

    /// Carries out the next order. False if that was to close.
    fn obey(&self) -> bool {
        let packet = Packet::wait(self.link.anyone());
        // SAFETY: a worker runs one order at a time, so no item is running.
        let order = packet.read(|reader| unsafe { Order::decode(self.work, reader) });
        let Some(Order { batch, team, event, parts }) = order else {
            return false;
        };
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
                Order::encode(self.work, &batch, &team, &parts)
            });
        }

        let (start, mut log, mut results) = (Instant::now(), Log::default(), Writer::default());
        let link = self.link.to(0).with_tag(self.link.tag + 1);
        let reports = Reports { work: self.work, link, item: batch.start };
        let mut run = || match self.work.task.role {
            Role::Call => {
                let _span = event.map(trace::take_over);
                (self.work.ask(TaskOp::Call(&mut results)), 1)
            }
            Role::Ensemble(_) => (self.member(batch.start, &team, position), 1),
            _ => (
                each::in_batches(&self.site, batch.clone(), &[], |range| self.work.items(range)),
                pool::threads(),
            ),
        };
        let run = || ordered_output::catching_if(self.work.depth.is_caught, &mut run);
        let run = || if position == 0 { reports.sending(&mut log, run) } else { log.capture(run) };
        let ((outcome, threads), uses) =
            if self.work.reports_files() { files::collect(run) } else { (run(), Uses::NONE) };
        if self.work.task.is_global {
            crate::ops::step::flush();
        }
        if position == 0 {
            let mut reply = Writer::borrowing();
            reply.put(&(start.elapsed().as_nanos() as u64));
            reply.put(&threads);
            self.work.put_report(&log, &mut reply);
            self.work.failed.hand_over(&mut reply);
            if self.work.reports_files() {
                reply.put(&uses);
            }
            reply.put(&outcome);
            reply.bytes.extend(results.bytes);
            // SAFETY: it is waited for at once.
            drop(unsafe { Posted::new(reply, [link]) });
        }
        true
    }

    fn member(&self, item: i64, team: &RankSet, position: usize) -> Outcome {
        let run = || comm::together(self.link.communicator(), team, || self.work.member(item));
        match self.work.item_key(item, team.len()) {
            Some(key) if position == 0 => self.work.failed.note(item, self.work.record(key, run)),
            Some(key) => journal::while_running(key, run),
            None if position == 0 => self.work.failed.note(item, run()),
            None => run(),
        }
    }
}
