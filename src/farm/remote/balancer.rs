//! Balances a fan over machines of different speeds, by earliest finish: a slower machine takes an
//! item only if the faster ones would not get to it in time.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub(super) struct Balancer {
    /// The cost of one item on each machine. It is empty if the task has no `cost`.
    cost: &'static [f64],
    /// For each machine, its number of slots, which are ranks or threads, and how many slots' worth
    /// of items it has been given.
    slots: Vec<usize>,
    busy: Vec<AtomicU64>,
}

impl Balancer {
    pub fn new(cost: &'static [f64], slots: Vec<usize>) -> Self {
        Self { cost, busy: slots.iter().map(|_| AtomicU64::new(0)).collect(), slots }
    }

    pub fn cost(&self, machine: usize) -> f64 {
        self.cost.get(machine).copied().unwrap_or(0.0)
    }

    /// The machines that may run the items, the fastest first.
    pub fn machines(&self) -> Vec<usize> {
        let is_of_use =
            |&machine: &usize| self.slots[machine] > 0 && self.cost(machine).is_finite();
        let mut machines: Vec<_> = (0..self.slots.len()).filter(is_of_use).collect();
        machines.sort_by(|&a, &b| self.cost(a).total_cmp(&self.cost(b)));
        machines
    }

    /// Whether `machine` should start one of the `left` items, each of which takes `width` slots.
    pub fn admits(&self, machine: usize, left: u64, width: usize) -> bool {
        let own = self.cost(machine);
        let is_faster = |&other: &usize| self.cost(other) < own && self.slots[other] >= width;
        let meanwhile = |other: usize| {
            let rounds = (self.slots[other] / width) as f64 * (own / self.cost(other)).floor();
            (rounds - self.busy[other].load(Relaxed).div_ceil(width as u64) as f64).max(0.0)
        };
        own.is_finite()
            && (0..self.slots.len()).filter(is_faster).map(meanwhile).sum::<f64>() < left as f64
    }

    pub fn start(&self, machine: usize, count: u64) {
        self.busy[machine].fetch_add(count, Relaxed);
    }

    pub fn end(&self, machine: usize, count: u64) {
        self.busy[machine].fetch_sub(count, Relaxed);
    }
}
