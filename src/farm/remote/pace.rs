//! Earliest finish for a fan: a slower machine takes an item only if the faster ones would not get to it in time.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub(super) struct Pace {
    /// Of one item on each machine; empty if no `cost` says.
    cost: &'static [f64],
    /// For each machine: how many ranks or threads it has, and how many items those hold.
    hands: Vec<usize>,
    held: Vec<AtomicU64>,
}

impl Pace {
    pub fn new(cost: &'static [f64], hands: Vec<usize>) -> Self {
        Self { cost, held: hands.iter().map(|_| AtomicU64::new(0)).collect(), hands }
    }

    pub fn cost(&self, machine: usize) -> f64 {
        self.cost.get(machine).copied().unwrap_or(0.0)
    }

    /// The machines that may run the items, the fastest first.
    pub fn machines(&self) -> Vec<usize> {
        let is_of_use =
            |&machine: &usize| self.hands[machine] > 0 && self.cost(machine).is_finite();
        let mut machines: Vec<_> = (0..self.hands.len()).filter(is_of_use).collect();
        machines.sort_by(|&a, &b| self.cost(a).total_cmp(&self.cost(b)));
        machines
    }

    /// Whether `machine` should start one of the `left` items, each of which takes `width` hands.
    pub fn admits(&self, machine: usize, left: u64, width: usize) -> bool {
        let own = self.cost(machine);
        let is_faster = |&other: &usize| self.cost(other) < own && self.hands[other] >= width;
        let meanwhile = |other: usize| {
            let rounds = (self.hands[other] / width) as f64 * (own / self.cost(other)).floor();
            (rounds - self.held[other].load(Relaxed).div_ceil(width as u64) as f64).max(0.0)
        };
        own.is_finite()
            && (0..self.hands.len()).filter(is_faster).map(meanwhile).sum::<f64>() < left as f64
    }

    pub fn start(&self, machine: usize, count: u64) {
        self.held[machine].fetch_add(count, Relaxed);
    }

    pub fn end(&self, machine: usize, count: u64) {
        self.held[machine].fetch_sub(count, Relaxed);
    }
}
