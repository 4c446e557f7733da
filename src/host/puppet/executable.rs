//! A puppet that is an installed program. It runs to its end in each call, in processes of its own.

use super::{Puppet, TIMED};
use crate::diagnostics::failure::Outcome;
use crate::ops::command::Exit;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

impl Puppet {
    /// Calls `run` with the puppet's `ok_codes`. If the call is `tested`, no return code is a failure.
    pub fn run_executable(&self, tested: bool, run: &dyn Fn(&[i32]) -> Outcome<Exit>) -> Outcome {
        let begun = Instant::now();
        let exit = run(self.ok_codes);
        if TIMED.load(Relaxed) {
            self.add_time(begun.elapsed());
        }
        let exit = exit.map_err(|failure| self.blame(failure))?;
        self.status.set(exit.code.unwrap_or(-1));
        match exit.code {
            Some(code) if code == 0 || tested || self.ok_codes.contains(&code) => Ok(()),
            _ => Err(self.blame(exit.failure())),
        }
    }
}
