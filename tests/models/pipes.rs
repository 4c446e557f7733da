//! Pipes of three stages and three items.

use crate::exec::graph::Runner::{self, *};
use crate::exec::pipe::{Pipeline, Stage, Verdict, pipe};
use crate::exec::team::HAS_OTHER_RANKS;
use crate::failure::{Failure, Outcome};
use crate::{Watched, model};
use loom::thread;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const ITEMS: i64 = 3;

#[derive(Clone, Copy)]
struct Shape {
    /// Each stage's runner and lag.
    runners: [(Runner, u64); 3],
    /// The middle stage takes several items at once.
    takes_several: bool,
    depth: Option<u64>,
    has_other_ranks: bool,
}

const FREE: Shape = Shape {
    runners: [(Finder, 0), (Anyone, 0), (Anyone, 0)],
    takes_several: false,
    depth: Some(2),
    has_other_ranks: true,
};
const PINNED: Shape = Shape { runners: [(Owner, 0), (Anyone, 0), (Owner, 1)], ..FREE };
const WIDE: Shape = Shape { takes_several: true, depth: None, ..FREE };
const WIDE_PINNED: Shape = Shape { runners: PINNED.runners, ..WIDE };
const WIDE_ON_ONE_RANK: Shape = Shape { has_other_ranks: false, ..WIDE_PINNED };

/// Runs a pipe in which `event` may decide what becomes of an item at a stage. Gives its outcome,
/// the items that the last stage has seen, and the owner's stages and items in the order run.
fn run(
    shape: Shape,
    event: impl Fn(usize, i64) -> Option<Outcome<Verdict>> + Sync,
) -> (Outcome, usize, Vec<(usize, i64)>) {
    HAS_OTHER_RANKS.set(shape.has_other_ranks);
    let is_ordered = |stage| stage != 1 || !shape.takes_several;
    let stage = |(index, (runner, lag))| Stage {
        runner,
        lag,
        waits_for: is_ordered(index).then_some(index),
    };
    let stages: Vec<_> = shape.runners.into_iter().enumerate().map(stage).collect();
    let pipeline = Pipeline {
        stages: &stages,
        least_depth: 2,
        depth: shape.depth,
        sized_after: 0,
        sees_lag: false,
        may_drain: true,
    };
    let seen = <[Watched; 3]>::default();
    let passed = <[Watched; ITEMS as usize]>::default();
    let owner = thread::current().id();
    let pinned = Mutex::new(Vec::new());
    let outcome = pipe(
        &pipeline,
        Watched::default,
        |_| 0,
        |stage, item, frame| {
            if item == ITEMS {
                return Ok(Verdict::End);
            }
            // loom panics if another thread is in this frame, or in this stage if that takes one item.
            frame.add(1);
            assert_eq!(passed[item as usize].get(), stage, "an item passes its stages in order");
            passed[item as usize].add(1);
            if is_ordered(stage) {
                seen[stage].add(1);
                assert!(seen[stage].get() <= item as usize + 1, "a stage takes its items in order");
            }
            if shape.runners[stage].0 == Owner {
                assert!(thread::current().id() == owner);
                pinned.lock().unwrap().push((stage, item));
            }
            event(stage, item).unwrap_or(Ok(Verdict::Next))
        },
    );
    (outcome, seen[2].get(), pinned.into_inner().unwrap())
}

#[test]
fn every_item_passes_every_stage_and_the_owners_order_is_fixed() {
    for shape in [FREE, WIDE] {
        model(3, move || assert_eq!(run(shape, |_, _| None), (Ok(()), 3, vec![])));
    }
    let order = [(0, 0), (0, 1), (2, 0), (0, 2), (2, 1), (2, 2)];
    model(3, move || assert_eq!(run(PINNED, |_, _| None), (Ok(()), 3, order.into())));
    model(2, move || assert_eq!(run(WIDE_PINNED, |_, _| None), (Ok(()), 3, order.into())));
    let deep = Shape { depth: Some(3), ..WIDE_PINNED };
    let order = [(0, 0), (0, 1), (0, 2), (2, 0), (2, 1), (2, 2)];
    model(1, move || assert_eq!(run(deep, |_, _| None), (Ok(()), 3, order.into())));
}

#[test]
fn a_later_item_may_end_a_stage_first_and_still_leaves_it_last() {
    for shape in [WIDE, WIDE_ON_ONE_RANK] {
        static HAS_OVERTAKEN: AtomicBool = AtomicBool::new(false);
        HAS_OVERTAKEN.store(false, Relaxed);
        model(2, move || {
            let order = Mutex::new(Vec::new());
            let (outcome, ..) = run(shape, |stage, item| {
                if stage == 1 {
                    thread::yield_now();
                }
                order.lock().unwrap().push((stage, item));
                None
            });
            let order = order.into_inner().unwrap();
            let items = |stage| order.iter().filter(move |own| own.0 == stage).map(|own| own.1);
            assert_eq!((outcome, Vec::from_iter(items(2))), (Ok(()), vec![0, 1, 2]));
            HAS_OVERTAKEN.fetch_or(!items(1).is_sorted(), Relaxed);
        });
        assert!(HAS_OVERTAKEN.load(Relaxed));
    }
}

#[test]
fn the_oldest_failure_wins_and_the_items_before_it_end() {
    for (preemptions, shape) in
        [(3, FREE), (3, PINNED), (3, WIDE), (1, WIDE_PINNED), (1, WIDE_ON_ONE_RANK)]
    {
        for (first, ended) in [((2, 1), 2), ((1, 1), 1)] {
            model(preemptions, move || {
                let fail = |stage, item| {
                    [first, (1, 2)].contains(&(stage, item)).then(|| Err(Failure::new(item)))
                };
                let (outcome, seen, _) = run(shape, fail);
                assert_eq!((outcome, seen), (Err(Failure::new(1)), ended));
            });
        }
    }
}

#[test]
fn a_stage_of_the_owner_that_has_failed_is_not_run_again() {
    model(2, || {
        let deep = Shape { depth: Some(3), ..WIDE_PINNED };
        let fail = |stage, item| ((stage, item) == (0, 1)).then(|| Err(Failure::new(item)));
        assert_eq!(run(deep, fail), (Err(Failure::new(1)), 1, vec![(0, 0), (0, 1), (2, 0)]));
    });
}

#[test]
fn a_recalled_item_goes_no_further_and_its_failure_is_dropped() {
    for (preemptions, takes_several) in [(3, false), (1, true)] {
        for failing in [0, 1] {
            model(preemptions, move || {
                let event = |stage, item| match (stage, item) {
                    (2, 0) => Some(Ok(Verdict::Recall)),
                    (_, 1) if stage == failing => Some(Err(Failure::new("recalled"))),
                    (0, 2) => Some(Ok(Verdict::Last)),
                    _ => None,
                };
                let (outcome, _, pinned) = run(Shape { takes_several, ..PINNED }, event);
                assert_eq!(
                    (outcome, pinned),
                    (Ok(()), vec![(0, 0), (0, 1), (2, 0), (0, 2), (2, 2)])
                );
            });
        }
    }
}
