//! A pipe of three stages, with two items in flight.

use crate::exec::graph::Runner::{self, *};
use crate::exec::pipe::{Stage, Verdict, pipe};
use crate::failure::{Failure, Outcome};
use crate::{Watched, model};
use loom::thread;
use std::sync::Mutex;

const ITEMS: i64 = 3;

/// Runs a pipe in which `event` may decide what becomes of an item at a stage. Gives its outcome,
/// how many items each stage has seen, and the owner's stages and items in the order run.
fn run(
    runners: [(Runner, u64); 3],
    event: impl Fn(usize, i64) -> Option<Outcome<Verdict>> + Sync,
) -> (Outcome, [usize; 3], Vec<(usize, i64)>) {
    let stage = |(waits_for, (runner, lag))| Stage { runner, lag, waits_for };
    let stages: Vec<_> = runners.into_iter().enumerate().map(stage).collect();
    let frames = <[Watched; 2]>::default();
    let seen = <[Watched; 3]>::default();
    let owner = thread::current().id();
    let pinned = Mutex::new(Vec::new());
    let outcome = pipe(&stages, &frames, |stage, item, frame| {
        if item == ITEMS {
            return Ok(Verdict::End);
        }
        // loom panics if another thread is in this frame or this stage.
        frame.add(1);
        seen[stage].add(1);
        assert!(seen[stage].get() <= item as usize + 1, "a stage takes its items in order");
        if runners[stage].0 == Owner {
            assert!(thread::current().id() == owner);
            pinned.lock().unwrap().push((stage, item));
        }
        event(stage, item).unwrap_or(Ok(Verdict::Next))
    });
    (outcome, seen.each_ref().map(Watched::get), pinned.into_inner().unwrap())
}

const FREE: [(Runner, u64); 3] = [(Finder, 0), (Anyone, 0), (Anyone, 0)];
const PINNED: [(Runner, u64); 3] = [(Owner, 0), (Anyone, 0), (Owner, 1)];

#[test]
fn every_item_passes_every_stage_and_the_owners_order_is_fixed() {
    model(3, || assert_eq!(run(FREE, |_, _| None), (Ok(()), [3; 3], vec![])));
    let order = [(0, 0), (0, 1), (2, 0), (0, 2), (2, 1), (2, 2)];
    model(3, move || assert_eq!(run(PINNED, |_, _| None), (Ok(()), [3; 3], order.into())));
}

#[test]
fn the_oldest_failure_wins_and_the_items_before_it_end() {
    for runners in [FREE, PINNED] {
        model(3, move || {
            let fail = |stage, item| {
                [(2, 1), (1, 2)].contains(&(stage, item)).then(|| Err(Failure::new(item)))
            };
            let (outcome, seen, _) = run(runners, fail);
            assert_eq!((outcome, seen[2]), (Err(Failure::new(1)), 2));
        });
    }
}

#[test]
fn a_recalled_item_goes_no_further_and_its_failure_is_dropped() {
    model(3, || {
        let event = |stage, item| match (stage, item) {
            (2, 0) => Some(Ok(Verdict::Recall)),
            (1, 1) => Some(Err(Failure::new("recalled"))),
            (0, 2) => Some(Ok(Verdict::Last)),
            _ => None,
        };
        let (outcome, _, pinned) = run(PINNED, event);
        assert_eq!((outcome, pinned), (Ok(()), vec![(0, 0), (0, 1), (2, 0), (0, 2), (2, 2)]));
    });
}
