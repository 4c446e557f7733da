//! The words for each of the scheduler's reasons.

use crate::diagnostic::list;
use crate::plan::*;
use crate::schedule::*;
use std::collections::HashMap;

/// Knows the names of all that a reason may refer to.
pub struct Wording<'a> {
    plan: &'a Plan,
    states: &'a IndexVec<StateId, String>,
    statements: HashMap<StatementId, &'a Statement>,
}

impl<'a> Wording<'a> {
    pub fn new(plan: &'a Plan, schedule: &'a Schedule) -> Self {
        let mut statements = HashMap::new();
        for body in plan.bodies() {
            body.walk(&mut |statement| _ = statements.insert(statement.id, statement));
        }
        Self { plan, states: &schedule.effects.states, statements }
    }

    /// The routine that a statement calls, or else the statement itself, in backquotes.
    fn statement(&self, id: StatementId) -> String {
        let statement = self.statements[&id];
        match statement.kind {
            StatementKind::Call { routine, .. } => {
                format!("`{}`", self.plan.routines[routine].name)
            }
            _ => format!("`{}`", self.plan.show_statement(statement)),
        }
    }

    /// A sorted list of the names of `variables`.
    pub fn variables(&self, variables: impl IntoIterator<Item = VariableId>) -> String {
        let mut names: Vec<_> =
            variables.into_iter().map(|variable| self.plan.show_variable(variable)).collect();
        names.sort();
        names.dedup();
        list(names, "and")
    }

    fn is_flag(&self, variable: VariableId) -> bool {
        self.plan.variables[variable].storage == Storage::Flag
    }

    pub fn wait(&self, wait: &Wait) -> String {
        let Wait::ForSome(reasons) = wait else { return "global: waits for all above".into() };
        let mut needed = Vec::new();
        let mut overwritten = Vec::new();
        let mut state = None;
        for reason in reasons {
            match *reason {
                WaitReason::Data(Dependence::Needs(variable)) => needed.push(variable),
                WaitReason::Data(Dependence::Overwrites(variable)) => overwritten.push(variable),
                WaitReason::Data(Dependence::State(id)) => state = state.or(Some(&self.states[id])),
                _ => {}
            }
        }
        // Flags are the compiler's own, so their names would mean nothing to the user.
        let names = |variables: Vec<VariableId>| {
            let shown = variables.into_iter().filter(|&variable| !self.is_flag(variable));
            Some(self.variables(shown)).filter(|names| !names.is_empty())
        };
        let fixed = |reason, text: &str| reasons.contains(&reason).then(|| text.to_owned());
        joined([
            names(needed).map(|names| format!("needs {names}")),
            names(overwritten).map(|names| format!("waits until {names} is no longer in use")),
            fixed(
                WaitReason::Data(Dependence::Memory),
                "waits for memory that a puppet or a `ptr` reaches",
            ),
            fixed(WaitReason::InteriorMutation, "a global effect may change what it reads"),
            fixed(WaitReason::Guard, "follows a `fail`"),
            fixed(WaitReason::Ensemble, "nothing runs beside an ensemble"),
            fixed(WaitReason::SetUp, "nothing runs beside a step that sets up its process"),
            state.map(|state| format!("shares {state} with an earlier step")),
            fixed(WaitReason::Arc, "follows its arcs"),
            fixed(WaitReason::MainThread, "takes its turn on the main thread"),
        ])
    }

    pub fn stage_wait(&self, reason: StageWait) -> String {
        match reason {
            StageWait::Data(dependence) => format!("both use {}", self.carried(dependence)),
            StageWait::MayStop => "that may stop the pipe".into(),
        }
    }

    pub fn intake(&self, intake: Intake) -> Option<String> {
        Some(match intake {
            Intake::Several => "several items at once".into(),
            Intake::Carries(dependence) => {
                format!("one item at a time: each may change {}", self.carried(dependence))
            }
            Intake::Global => "one item at a time: it is global".into(),
            Intake::One => return None,
        })
    }

    /// What the items of a pipe share.
    fn carried(&self, dependence: Dependence) -> String {
        match dependence {
            Dependence::Needs(variable) | Dependence::Overwrites(variable) => {
                format!("`{}`", self.plan.show_variable(variable))
            }
            Dependence::State(state) => self.states[state].clone(),
            Dependence::Memory => "a puppet's memory".into(),
        }
    }

    pub fn obstacle(&self, obstacle: Obstacle) -> String {
        match obstacle {
            Obstacle::Global(id) => format!("{} is global", self.statement(id)),
            Obstacle::MainThread(id) => format!("{} stays on the main thread", self.statement(id)),
            Obstacle::State(id, state) => format!(
                "{} may change {}; if overlapping calls do no harm, give the step `trust = true`",
                self.statement(id),
                self.states[state]
            ),
            Obstacle::PointerWrite => {
                "a step that may change what a `ptr` reaches is global".into()
            }
            Obstacle::Carried(flag) if self.plan.variables[flag].is_break_flag() => {
                "an item may `break`".into()
            }
            Obstacle::Carried(flag) if self.is_flag(flag) => "an item may end the pass".into(),
            Obstacle::Carried(variable) => format!(
                "an item may use the `{}` that another writes",
                self.plan.show_variable(variable)
            ),
            Obstacle::Overlap(uses) => {
                let [write, other] = uses.map(|used| {
                    self.plan.show(&used.expr(self.plan, self.statements[&used.statement]))
                });
                match write == other {
                    true => format!("two items may write the same elements in `{write}`"),
                    false => {
                        format!("an item may use in `{other}` what another writes in `{write}`")
                    }
                }
            }
            Obstacle::LateIndices(array) => format!(
                "which elements of `{}` an item uses is known only as it runs",
                self.plan.show_variable(array)
            ),
            Obstacle::CaughtOverflow(variable) => format!(
                "whether a `choice` catches an overflow of `{0}` depends on the items before; set a variable \
                 of the item in the `choice`, and reduce that into `{0}` after it",
                self.plan.show_variable(variable)
            ),
            Obstacle::InInspector => "it only checks the indices of a fan".into(),
        }
    }

    pub fn capture_failure(&self, failure: CaptureFailure) -> String {
        match failure {
            CaptureFailure::InOrder(obstacle @ Obstacle::MainThread(_)) => {
                self.obstacle(obstacle)
                    + "; `ranks` would give each item fresh puppets on ranks of its own"
            }
            CaptureFailure::InOrder(obstacle) => self.obstacle(obstacle),
            CaptureFailure::ProcessState(id) => {
                format!("{} uses the state of its process", self.statement(id))
            }
            CaptureFailure::Variable(variable, problem) => self.uncapturable(variable, problem),
        }
    }

    fn uncapturable(&self, variable: VariableId, problem: Uncapturable) -> String {
        let name = self.plan.show_variable(variable);
        match problem {
            Uncapturable::InferredType => format!("only rustc knows the type of `{name}`"),
            Uncapturable::ProcessLocalType => {
                let ty = &self.plan.variables[variable].ty;
                format!("`{name}` is `{ty}`, which means nothing to another process")
            }
            Uncapturable::Snapshot => format!("`{name}` is a pipe's copy of a puppet's value"),
            Uncapturable::MaybeUnsaved => format!("`{name}` may not have been saved"),
            Uncapturable::UsedByInlineRust => format!("Rust in place uses `{name}`"),
            Uncapturable::MayBeRestored => {
                format!("a `choice` may have to undo its changes to `{name}`")
            }
            Uncapturable::UndeclaredShape => {
                format!("it uses the shape of `{name}`, which is declared flat")
            }
            Uncapturable::WrittenStrings => {
                format!("which strings of `{name}` an item writes is not plain")
            }
        }
    }

    pub fn isolation_reason(&self, reason: &IsolationReason) -> String {
        let puppet =
            |id: &PuppetId, text| format!("puppet `{}` {text}", self.plan.puppets[*id].name);
        match reason {
            IsolationReason::Requested => "`isolate = true`".into(),
            IsolationReason::CatchesCrash => {
                "a `retry` or `choice` in it is to catch a puppet's crash".into()
            }
            IsolationReason::Timeout(id) => puppet(id, "has a `timeout`"),
            IsolationReason::Gpus(id) => puppet(id, "has `gpus`"),
            IsolationReason::LeavesState(id, fact) => puppet(id, fact),
            IsolationReason::NotBuilt(id) => {
                puppet(id, "has not been built, so its imports are not known")
            }
            IsolationReason::RustFunction(id) => puppet(id, "is a Rust function"),
            IsolationReason::StepState(step) => {
                format!("step `{}` uses the state of its process", self.plan.routines[*step].name)
            }
            IsolationReason::SeveralRanks => "their `ranks` is not 1".into(),
        }
    }

    pub fn shared_state(&self, shared: &SharedState) -> String {
        let [inner, outer] = [shared.inner, shared.outer].map(|id| &self.plan.routines[id].name);
        let state = &self.states[shared.state];
        format!("step `{inner}` shares {state} with step `{outer}` outside the fan")
    }

    pub fn shared_state_remedy(&self, shared: &SharedState) -> String {
        let outer = &self.plan.routines[shared.outer].name;
        format!("call `{outer}` inside the fan, or pass the value as a parameter")
    }
}

/// The remarks that are present, separated by semicolons.
pub fn joined(remarks: impl IntoIterator<Item = Option<String>>) -> String {
    let present = remarks.into_iter().flatten().filter(|remark| !remark.is_empty());
    present.collect::<Vec<_>>().join("; ")
}
