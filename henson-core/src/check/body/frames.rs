//! The loops around the statement that is being checked, with their flags.
//!
//! When a loop's controlling puppet returns, the rest of that pass is the *stop pass*, in which
//! only puppets run. `skip` leaves out the rest of a pipe's item, and `break` the rest of a loop.
//! Each sets a flag, and the statements that follow go under a *guard*: an `if` that tests those flags.

use crate::check::declarations::DeclaredPuppet;
use crate::diagnostic::Span;
use crate::ir::Binary;
use crate::plan::{Expr, PuppetId, Statement, VariableId};
use std::collections::{BTreeSet, HashSet};

/// The body's own frame, and then one for each open loop. A frame's index is its *level*.
pub struct Frames(Vec<Frame>);

#[derive(Default)]
pub struct Frame {
    /// The puppet that controls the loop, and the flag that its return sets.
    pub control: Option<(DeclaredPuppet, VariableId)>,
    /// That flag may have been set since the guard around this statement tested it.
    pub may_stop: bool,
    pub is_controller_called: bool,
    /// The flag that `break` sets.
    pub exit: Option<VariableId>,
    /// That flag may have been set since the guard around this statement tested it.
    pub may_exit: bool,
    /// The puppets that the loop resumes.
    pub puppets: BTreeSet<PuppetId>,
    /// For each `*puppet`, its flag and what runs at the end of the pass if that is set.
    pub revisits: Vec<(VariableId, Vec<Statement>)>,
    /// How many conditional blocks are open in it.
    pub nesting: usize,
    /// How many `parallel` blocks are open in it.
    pub parallels: usize,
    /// If it is a fan, the names of its variables.
    pub fan: Option<Vec<String>>,
    pub is_ensemble: bool,
    pub ranks: Ranks,
    pub pipe: Option<PipeState>,
}

/// Which ranks reach a statement, as far as the conditions around it show.
#[derive(Clone, Copy, Default)]
pub enum Ranks {
    #[default]
    All,
    One,
    /// The condition with this span depends on `rank`.
    Several(Span),
}

#[derive(Default)]
pub struct PipeState {
    /// The shared names that an item has used as the item before it left them.
    pub used_names: HashSet<String>,
    /// The flag that `skip` sets.
    pub skip: Option<VariableId>,
    /// That flag may have been set since the guard around this statement tested it.
    pub may_skip: bool,
    /// The flag that `stop` of the controller sets.
    pub stop_requested: Option<VariableId>,
}

/// The condition on which a statement runs.
pub struct Guard {
    pub condition: Expr,
    /// For each frame, whether the condition tests its stop flag, and that of `skip` or `break`.
    tested: Vec<(bool, bool)>,
}

impl Frames {
    pub fn new() -> Self {
        Self(vec![Frame::default()])
    }

    pub fn push(&mut self, mut frame: Frame) {
        // Each item of an ensemble has ranks of its own.
        if !frame.is_ensemble {
            frame.ranks = self.innermost().ranks;
        }
        self.0.push(frame);
    }

    pub fn pop(&mut self) -> Frame {
        self.0.pop().expect("the frame has been pushed")
    }

    pub fn at(&mut self, level: usize) -> &mut Frame {
        &mut self.0[level]
    }

    /// The level of the innermost frame.
    pub fn level(&self) -> usize {
        self.0.len() - 1
    }

    pub fn innermost(&mut self) -> &mut Frame {
        self.at(self.level())
    }

    /// The level of the innermost frame that passes `test`.
    pub fn find(&self, test: impl Fn(&Frame) -> bool) -> Option<usize> {
        self.0.iter().rposition(test)
    }

    pub fn innermost_pipe(&self) -> Option<usize> {
        self.find(|frame| frame.pipe.is_some())
    }

    /// The state of the frame at `level`, which is a pipe.
    pub fn pipe_at(&mut self, level: usize) -> &mut PipeState {
        self.0[level].pipe.as_mut().expect("the frame is a pipe")
    }

    /// Whether a statement at `level` is in no `if` or `choice` of the body itself.
    pub fn is_unconditional_at(&self, level: usize) -> bool {
        self.0[level].nesting == 0
    }

    /// Records that every loop around here resumes `puppet`.
    pub fn add_puppet(&mut self, puppet: PuppetId) {
        for frame in &mut self.0 {
            frame.puppets.insert(puppet);
        }
    }

    /// Records that the pipes around here use the shared `name` as the item before left it.
    pub fn use_in_pipes(&mut self, name: &str) {
        for pipe in self.0.iter_mut().filter_map(|frame| frame.pipe.as_mut()) {
            pipe.used_names.insert(name.into());
        }
    }

    /// Whether each item of the innermost loop, a pipe, can have its own `name` from here on. It
    /// can if this statement runs for every item, and nothing before it has used the name.
    pub fn may_be_private(&self, name: &str) -> bool {
        let frame = &self.0[self.level()];
        frame.nesting == 0
            && frame.pipe.as_ref().is_some_and(|pipe| !pipe.used_names.contains(name))
    }

    /// The condition on which this is a stop pass, if it may be one.
    pub fn stopping(&self) -> Option<Expr> {
        any_of(
            self.0.iter().filter(|frame| frame.may_stop).filter_map(|frame| Some(frame.control?.1)),
        )
    }

    /// The guard for the next statement, if it needs one. Under it, the flags are known to be
    /// clear.
    pub fn enter_guard(&mut self, runs_in_stop_pass: bool) -> Option<Guard> {
        let mut flags = Vec::new();
        let mut tested = Vec::new();
        for frame in &mut self.0 {
            let stop = !runs_in_stop_pass && std::mem::take(&mut frame.may_stop);
            let (exit, may_be_set) = frame.ends_pass();
            let exit = exit.filter(|_| std::mem::take(may_be_set));
            flags.extend(frame.control.filter(|_| stop).map(|(_, flag)| flag));
            flags.extend(exit);
            tested.push((stop, exit.is_some()));
        }
        Some(Guard { condition: any_of(flags)?.negated(), tested })
    }

    /// Ends a guarded statement. Returns whether it sets none of the flags, so that the next can
    /// share its guard.
    pub fn leave_guard(&mut self, guard: &Guard) -> bool {
        let mut sets_flag = false;
        for (frame, &(stop, exit)) in self.0.iter_mut().zip(&guard.tested) {
            sets_flag |= stop && std::mem::replace(&mut frame.may_stop, true);
            sets_flag |= exit && std::mem::replace(frame.ends_pass().1, true);
        }
        !sets_flag
    }

    /// The condition on which a loop goes on, if its body may set the flag of a loop further out.
    pub fn outer_guard(&mut self) -> Option<Expr> {
        let guard = self.enter_guard(false)?;
        self.leave_guard(&guard);
        Some(guard.condition)
    }
}

impl Frame {
    /// The flag of `skip` in a pipe, or of `break` in another loop, and whether it may have been set.
    fn ends_pass(&mut self) -> (Option<VariableId>, &mut bool) {
        match &mut self.pipe {
            Some(pipe) => (pipe.skip, &mut pipe.may_skip),
            None => (self.exit, &mut self.may_exit),
        }
    }

    pub fn is_controlled_by(&self, puppet: DeclaredPuppet) -> bool {
        self.control.is_some_and(|(controller, _)| controller == puppet)
    }
}

fn any_of(flags: impl IntoIterator<Item = VariableId>) -> Option<Expr> {
    flags.into_iter().map(Expr::flag).reduce(|a, b| a.test(Binary::Or, b))
}
