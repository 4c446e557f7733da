//! The ready tasks of a graph. Each thread that works on it has a *seat* with a queue of its own, and
//! takes from the others' only when that is empty.
//!
//! A thread that adds a task and then looks for a free seat, and one that frees its seat and then looks
//! for a task, must not miss each other. So `length` and `is_taken` are `SeqCst`.

use super::node::Task;
use crate::system::sync::lock;
use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

#[repr(align(128))]
struct Seat<T> {
    /// The earliest task is first.
    queue: Mutex<VecDeque<Task<T>>>,
    length: AtomicUsize,
    is_taken: AtomicBool,
}

/// The owner has seat 0.
pub struct Seats<T> {
    seats: Box<[Seat<T>]>,
    /// It changes only when a helper comes or goes.
    free: AtomicUsize,
}

impl<T> Seats<T> {
    pub fn new(count: usize) -> Self {
        let seat = |index| Seat {
            queue: Mutex::default(),
            length: 0.into(),
            is_taken: AtomicBool::new(index == 0),
        };
        Self { seats: (0..count).map(seat).collect(), free: (count - 1).into() }
    }

    pub fn count(&self) -> usize {
        self.seats.len()
    }

    pub fn push(&self, seat: usize, task: Task<T>) {
        let seat = &self.seats[seat];
        let mut queue = lock(&seat.queue);
        let at = queue.partition_point(|queued| queued.position < task.position);
        queue.insert(at, task);
        seat.length.store(queue.len(), SeqCst);
    }

    /// The first task of the nearest queue, from `seat` on, that has one before `limit`.
    pub fn pop(&self, seat: usize, limit: i64) -> Option<Task<T>> {
        let (before, from) = self.seats.split_at(seat);
        from.iter().chain(before).filter(|seat| seat.length.load(SeqCst) > 0).find_map(|seat| {
            let mut queue = lock(&seat.queue);
            let task = queue.pop_front_if(|task| task.position < limit)?;
            seat.length.store(queue.len(), SeqCst);
            Some(task)
        })
    }

    /// How many tasks are queued. Some of them may have been taken by now.
    pub fn queued(&self) -> usize {
        self.seats.iter().map(|seat| seat.length.load(SeqCst)).sum()
    }

    /// Takes a free seat.
    pub fn occupy(&self) -> Option<usize> {
        self.free.fetch_update(SeqCst, SeqCst, |free| free.checked_sub(1)).ok()?;
        // The count has promised one, but other threads may get to it first and free another.
        let mut seats = (0..self.seats.len()).cycle();
        seats.find(|&seat| {
            let is_taken = &self.seats[seat].is_taken;
            !is_taken.load(SeqCst) && !is_taken.swap(true, SeqCst)
        })
    }

    pub fn leave(&self, seat: usize) {
        self.seats[seat].is_taken.store(false, SeqCst);
        self.free.fetch_add(1, SeqCst);
    }
}
