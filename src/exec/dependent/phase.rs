//! Chooses between running a loop's items as tasks and running them in order, by timing both.
//!
//! The two ways take turns. The slower gets a short phase, and the faster ever longer ones.

use std::time::Duration;

/// The length of the slower way's phase.
const TRIAL: Duration = Duration::from_micros(500);
const LONGEST: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub struct Phase {
    pub uses_tasks: bool,
    length: Duration,
    spent: Duration,
    items: u64,
    /// The seconds of an item in the phase before.
    other: Option<f64>,
    /// The length of the faster way's last phase.
    long: Duration,
}

impl Phase {
    pub const FIRST: Self = Self {
        uses_tasks: true,
        length: TRIAL,
        spent: Duration::ZERO,
        items: 0,
        other: None,
        long: Duration::from_millis(4),
    };

    pub fn time_left(&self) -> Duration {
        self.length.saturating_sub(self.spent)
    }

    fn item_time(&self) -> Option<f64> {
        (self.items > 0).then(|| self.spent.as_secs_f64() / self.items as f64)
    }

    /// How many items to run before the clock is read again. They may take longer than the last did.
    pub fn batch(&self) -> u64 {
        let fitting = self.item_time().map_or(0.0, |time| self.time_left().as_secs_f64() / time);
        (fitting as u64).min(4 * self.items).max(1)
    }

    /// Records that `items` have taken `spent`. If the phase `is_cut_short`, its way is the slower.
    pub fn record(&mut self, spent: Duration, items: u64, is_cut_short: bool) {
        self.spent += spent;
        self.items += items;
        if self.spent < self.length && !is_cut_short {
            return;
        }
        let own = if is_cut_short { Some(f64::INFINITY) } else { self.item_time() };
        let is_slower = is_cut_short || self.other.is_some_and(|other| Some(other) < own);
        let long = if is_slower { LONGEST.min(4 * self.long) } else { self.long };
        *self = Self {
            uses_tasks: !self.uses_tasks,
            length: if is_slower { long } else { TRIAL },
            other: own,
            long,
            ..Self::FIRST
        };
    }
}
