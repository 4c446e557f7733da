//! What the items of an ensemble need: their puppets, processes of their own, and MPI in those.

use super::shared_state::{self, SharedState};
use crate::Facts;
use crate::analysis::Effects;
use crate::plan::*;
use std::collections::{BTreeMap, BTreeSet, HashMap};

#[derive(Debug)]
pub struct EnsembleSchedule {
    pub isolation: Isolation,
    /// The puppets that start afresh for each item.
    pub puppets: Vec<PuppetId>,
    /// The programs that an item resumes at most once, and in no loop.
    pub resumed_once: Vec<PuppetId>,
    /// The shared names whose values each item starts with.
    pub shared_names: BTreeSet<String>,
    /// An item needs MPI to be running when it starts, even if it has only one rank.
    pub uses_mpi: bool,
    /// An item's ranks may communicate other than within a single call of one puppet.
    pub communicates: bool,
}

/// The processes in which the items of an ensemble run.
#[derive(Debug)]
pub enum Isolation {
    /// Each item gets new processes.
    Always(IsolationReason),
    /// The items run in the job's processes, unless a crash of one is to be caught.
    IfCaught,
    /// The items run in the job's processes, as `isolate = false` asks.
    Never,
    /// The items run only outside programs, which have processes of their own anyway.
    Needless,
    /// The items run in order, in the process that has this state.
    Stays(SharedState),
    /// The items need this state, but cannot stay in its process. This is an error.
    Impossible(SharedState, IsolationReason),
}

/// Why an item cannot run in the process that starts it.
#[derive(Debug)]
pub enum IsolationReason {
    /// The fan has `isolate = true`.
    Requested,
    /// A `retry` or `choice` in the item is to catch a puppet's crash.
    CatchesCrash,
    /// The puppet has a `timeout`, so it may have to be killed.
    Timeout(PuppetId),
    /// The puppet has `gpus`, and a process chooses its devices only once.
    Gpus(PuppetId),
    /// The puppet may leave something behind in its process, as this fact from the build says.
    LeavesState(PuppetId, String),
    /// The puppet has not been built, so nothing is known about what it leaves.
    NotBuilt(PuppetId),
    /// The puppet is a Rust function, whose statics cannot be reset.
    RustFunction(PuppetId),
    /// The step uses the state of its process.
    StepState(RoutineId),
    /// An item may have more than one rank.
    SeveralRanks,
}

impl EnsembleSchedule {
    /// The schedule of `each`, which is the statement `id`, if it is an ensemble.
    pub(super) fn of(
        plan: &Plan,
        effects: &Effects,
        facts: &Facts,
        each: &Each,
        id: StatementId,
    ) -> Option<Self> {
        let ensemble = each.ensemble.as_ref()?;
        let Reachable { routines, puppets, slots, .. } = plan.reachable(&each.body);
        let is_pure = |id| matches!(plan.puppets[id].body, PuppetBody::Program { is_pure: true });
        let puppets: Vec<_> = puppets.into_iter().filter(|&id| !is_pure(id)).collect();
        let loaded = puppets.iter().flat_map(|&puppet| &plan.puppets[puppet].reads);
        let read = slots.into_iter().map(|slot| &plan.slots[slot]);
        let needs_main_thread = |statement: &&Statement| effects.of([*statement]).needs_main_thread;
        let on_main_thread: Vec<_> =
            each.body.statements.iter().filter(needs_main_thread).collect();
        let shared = shared_state::find(plan, effects, facts, id, &routines);
        Some(Self {
            isolation: isolation(plan, facts, (ensemble, &each.body), &routines, shared),
            shared_names: loaded.chain(read).cloned().collect(),
            puppets,
            resumed_once: resumed_once(plan, effects, &each.body),
            uses_mpi: uses_mpi(plan, effects, facts, &each.body),
            communicates: !matches!(
                on_main_thread[..],
                [] | [Statement { kind: StatementKind::Resume(_), .. }]
            ),
        })
    }
}

fn isolation(
    plan: &Plan,
    facts: &Facts,
    (ensemble @ Ensemble { isolate, .. }, body): (&Ensemble, &Block),
    routines: &BTreeSet<RoutineId>,
    shared: Option<SharedState>,
) -> Isolation {
    let reason = match isolate {
        Some(isolate) => isolate.then_some(IsolationReason::Requested),
        None => plan.find_reachable(body, |statement| isolation_reason(plan, facts, statement)),
    };
    // Every rank of a group runs the statements before the fan, so each has their state.
    let every_rank_has_state = *isolate == Some(false) && !plan.runs_once();
    match (shared.filter(|_| !every_rank_has_state), reason) {
        (Some(shared), Some(reason)) => Isolation::Impossible(shared, reason),
        (Some(shared), None) if ensemble.has_one_rank() => Isolation::Stays(shared),
        (Some(shared), None) => Isolation::Impossible(shared, IsolationReason::SeveralRanks),
        (None, Some(reason)) => Isolation::Always(reason),
        (None, None) if isolate.is_some() => Isolation::Never,
        (None, None) if runs_only_executables(plan, body) => Isolation::Needless,
        (None, None) => {
            match routines.iter().find(|&&id| may_leave_state(&plan.routines[id], facts)) {
                Some(&step) => Isolation::Always(IsolationReason::StepState(step)),
                None => Isolation::IfCaught,
            }
        }
    }
}

/// Whether `body` runs an `executable`, and no code of the user's in its own process.
fn runs_only_executables(plan: &Plan, body: &Block) -> bool {
    let Reachable { routines, puppets, .. } = plan.reachable(body);
    let is_outside = |id: &RoutineId| {
        matches!(
            plan.routines[*id].implementation,
            Implementation::Command | Implementation::Flow { .. }
        )
    };
    let is_executable =
        |id: &PuppetId| matches!(plan.puppets[*id].body, PuppetBody::Executable { .. });
    let is_rust = |own: &Statement| matches!(own.kind, StatementKind::Rust(_)).then_some(());
    !puppets.is_empty()
        && puppets.iter().all(is_executable)
        && routines.iter().all(is_outside)
        && plan.find_reachable(body, is_rust).is_none()
}

/// Python's modules always stay loaded in a process.
fn may_leave_state(step: &Routine, facts: &Facts) -> bool {
    facts.state.contains_key(&step.name)
        || matches!(step.implementation, Implementation::Python { .. })
}

/// Why `statement` might behave differently in the job's process than in a fresh one.
fn isolation_reason(plan: &Plan, facts: &Facts, statement: &Statement) -> Option<IsolationReason> {
    let (id, launch) = match &statement.kind {
        StatementKind::Resume(resume) => (resume.puppet, &resume.launch),
        StatementKind::RunPure { puppet, launch, .. } => (*puppet, launch),
        StatementKind::Choice { alternatives, .. } if plan.resumes_program(alternatives) => {
            return Some(IsolationReason::CatchesCrash);
        }
        _ => return None,
    };
    let puppet = &plan.puppets[id];
    Some(match facts.programs.get(&puppet.name) {
        _ if !matches!(puppet.body, PuppetBody::Program { .. }) => return None,
        _ if launch.timeout.is_some() => IsolationReason::Timeout(id),
        _ if launch.has_gpus() => IsolationReason::Gpus(id),
        Some(program) => IsolationReason::LeavesState(id, program.lasting.clone()?),
        None if puppet.is_native() => IsolationReason::NotBuilt(id),
        None => IsolationReason::RustFunction(id),
    })
}

fn uses_mpi(plan: &Plan, effects: &Effects, facts: &Facts, body: &Block) -> bool {
    let uses_mpi = |statement: &Statement| match &statement.kind {
        StatementKind::Resume(resume) => {
            let Puppet { name, body, .. } = &plan.puppets[resume.puppet];
            !matches!(body, PuppetBody::Executable { .. })
                && facts.programs.get(name).is_none_or(|program| program.uses_mpi)
        }
        StatementKind::Call { routine, .. } => {
            facts.mpi_steps.contains(&plan.routines[*routine].name)
        }
        StatementKind::Rust(rust) => rust.uses_mpi,
        _ => effects.own(statement).is_collective,
    };
    plan.find_reachable(body, |statement| uses_mpi(statement).then_some(())).is_some()
}

fn resumed_once(plan: &Plan, effects: &Effects, body: &Block) -> Vec<PuppetId> {
    let counts = ResumeCounter { plan, effects, flows: HashMap::new() }.block(body);
    let is_program = |id: PuppetId| matches!(plan.puppets[id].body, PuppetBody::Program { .. });
    let once =
        counts.into_iter().filter(|&(id, count)| count == ResumeCount::Once && is_program(id));
    once.map(|(id, _)| id).collect()
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum ResumeCount {
    Once,
    Many,
}

/// For each puppet that some statements resume, how often they may do so.
type ResumeCounts = BTreeMap<PuppetId, ResumeCount>;

struct ResumeCounter<'a> {
    plan: &'a Plan,
    effects: &'a Effects,
    /// The flows that have been counted already.
    flows: HashMap<RoutineId, ResumeCounts>,
}

impl ResumeCounter<'_> {
    fn block(&mut self, block: &Block) -> ResumeCounts {
        let mut total = ResumeCounts::new();
        for statement in &block.statements {
            for (puppet, count) in self.statement(statement) {
                total.entry(puppet).and_modify(|sum| *sum = ResumeCount::Many).or_insert(count);
            }
        }
        total
    }

    fn statement(&mut self, statement: &Statement) -> ResumeCounts {
        let blocks = statement.blocks().into_iter();
        match &statement.kind {
            StatementKind::Resume(resume) => [(resume.puppet, ResumeCount::Once)].into(),
            StatementKind::Call { routine, .. } => self.routine(*routine),
            StatementKind::While(_) | StatementKind::Each(_) | StatementKind::Pipe(_) => {
                blocks.flat_map(|body| self.repeated(body)).collect()
            }
            // Only one block of an `if` or a `choice` takes effect, and other statements have at
            // most one.
            _ => {
                let mut most = ResumeCounts::new();
                for (puppet, count) in blocks.flat_map(|inner| self.block(inner)) {
                    most.entry(puppet).and_modify(|own| *own = count.max(*own)).or_insert(count);
                }
                most
            }
        }
    }

    fn repeated(&self, block: &Block) -> ResumeCounts {
        self.plan
            .reachable(block)
            .puppets
            .into_iter()
            .map(|puppet| (puppet, ResumeCount::Many))
            .collect()
    }

    fn routine(&mut self, id: RoutineId) -> ResumeCounts {
        let counts = match self.plan.routines[id].body() {
            _ if let Some(known) = self.flows.get(&id) => return known.clone(),
            Some(body) if self.effects.routines[id].is_recursive => self.repeated(body),
            Some(body) => self.block(body),
            None => ResumeCounts::new(),
        };
        self.flows.entry(id).or_insert(counts).clone()
    }
}
