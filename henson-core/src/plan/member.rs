//! What the items of an ensemble need: processes of their own or not, and MPI in those.

use super::Plan;
use super::capture::Ensemble;
use super::expr::ExprKind;
use super::ids::{PuppetId, RoutineId};
use super::outside::SharedState;
use super::puppet::PuppetBody;
use super::statement::{Block, Each, Statement, StatementKind};
use super::traits;
use std::collections::{BTreeMap, HashMap};

/// Where the items of an ensemble run.
pub enum Isolation<'a> {
    /// In processes of their own, for this reason.
    Always(String),
    /// In the job's processes, unless a crash there would be caught.
    IfCaught,
    /// In the job's processes, as `isolate = false` asks.
    Never,
    /// In order, in the process that has this state.
    Stays(SharedState<'a>),
    /// They need this state, and for this reason cannot stay in its process.
    Impossible(SharedState<'a>, String),
}

/// For each puppet, the most times that some statements call it; 2 stands for more.
type Calls = BTreeMap<PuppetId, u8>;

impl Plan {
    pub fn isolation(&self, each: &Each) -> Isolation<'_> {
        let Some(Ensemble { widths, isolate, .. }) = &each.ensemble else {
            return Isolation::Never;
        };
        let need = match isolate {
            Some(isolate) => isolate.then(|| "`isolate = true`".into()),
            None => self.find_within(&each.body, |statement| self.need_for_isolation(statement)),
        };
        let is_narrow = matches!(widths.kind, ExprKind::Int { value: 1, .. });
        // Every rank of a group runs the statements before the fan, so each has their state.
        let is_everywhere = *isolate == Some(false) && !self.runs_once();
        match (self.state_from_outside(each).filter(|_| !is_everywhere), need) {
            (Some(shared), Some(need)) => Isolation::Impossible(shared, need),
            (Some(shared), None) if is_narrow => Isolation::Stays(shared),
            (Some(shared), None) => Isolation::Impossible(shared, "their `ranks` is not 1".into()),
            (None, Some(need)) => Isolation::Always(need),
            (None, None) if isolate.is_some() => Isolation::Never,
            (None, None) => {
                let mut steps = self
                    .reachable(&each.body)
                    .routines
                    .into_iter()
                    .map(|id| &self.routines[id].name);
                steps.find(|name| self.facts.state.contains_key(*name)).map_or(
                    Isolation::IfCaught,
                    |name| {
                        Isolation::Always(format!("step `{name}` uses the state of its process"))
                    },
                )
            }
        }
    }

    /// Why an item with this statement could be told from one in a fresh process.
    fn need_for_isolation(&self, statement: &Statement) -> Option<String> {
        let (puppet, launch) = match &statement.kind {
            StatementKind::Resume(resume) => (resume.puppet, &resume.launch),
            StatementKind::RunPure { puppet, launch, .. } => (*puppet, launch),
            StatementKind::Choice { alternatives, .. } if self.resumes_program(alternatives) => {
                return Some("a `retry` or `choice` in it is to catch a puppet's crash".into());
            }
            _ => return None,
        };
        let puppet = &self.puppets[puppet];
        let reason = match self.facts.programs.get(&puppet.name) {
            _ if !matches!(puppet.body, PuppetBody::Program { .. }) => return None,
            _ if launch.timeout.is_some() => "has a `timeout`",
            Some(program) => program.lasting.as_deref()?,
            None if puppet.is_native() => "has not been built, so its imports are not known",
            None => "is a Rust function",
        };
        Some(format!("puppet `{}` {reason}", puppet.name))
    }

    /// Whether a program runs as a coroutine in one of `blocks`.
    pub fn resumes_program(&self, blocks: &[Block]) -> bool {
        let is_program = |inner: &Statement| match &inner.kind {
            StatementKind::Resume(resume) => {
                matches!(self.puppets[resume.puppet].body, PuppetBody::Program { .. }).then_some(())
            }
            _ => None,
        };
        blocks.iter().any(|block| self.find_within(block, is_program).is_some())
    }

    /// Whether an item of one rank needs MPI to be running when it starts.
    pub fn item_uses_mpi(&self, each: &Each) -> bool {
        let uses_mpi = |statement: &Statement| match &statement.kind {
            StatementKind::Resume(resume) => {
                let known = self.facts.programs.get(&self.puppets[resume.puppet].name);
                known.is_none_or(|program| program.uses_mpi)
            }
            StatementKind::Call { routine, .. } => {
                self.facts.mpi_steps.contains(&self.routines[*routine].name)
            }
            StatementKind::Rust(rust) => rust.uses_mpi,
            _ => traits::own(self, statement).is_collective,
        };
        self.find_within(&each.body, |statement| uses_mpi(statement).then_some(())).is_some()
    }

    /// The first answer of `test` for a statement in `block`, or in a flow that it reaches.
    pub fn find_within<'a, T>(
        &'a self,
        block: &'a Block,
        test: impl Fn(&'a Statement) -> Option<T>,
    ) -> Option<T> {
        let flows =
            self.reachable(block).routines.into_iter().flat_map(|id| self.routines[id].body());
        let mut found = None;
        for block in [block].into_iter().chain(flows) {
            block.walk(&mut |statement| found = found.take().or_else(|| test(statement)));
        }
        found
    }

    /// The programs that an item calls once at most, and in no loop.
    pub fn called_once(&self, each: &Each) -> Vec<PuppetId> {
        let calls = self.calls(&each.body, &mut HashMap::new());
        let is_program = |id: PuppetId| matches!(self.puppets[id].body, PuppetBody::Program { .. });
        calls
            .into_iter()
            .filter(|&(id, count)| count == 1 && is_program(id))
            .map(|call| call.0)
            .collect()
    }

    fn calls(&self, block: &Block, flows: &mut HashMap<RoutineId, Calls>) -> Calls {
        let mut total = Calls::new();
        for statement in &block.statements {
            let mut most = Calls::new();
            match &statement.kind {
                StatementKind::Resume(resume) => drop(most.insert(resume.puppet, 1)),
                StatementKind::Call { routine, .. } => most = self.calls_of_flow(*routine, flows),
                StatementKind::While(_) | StatementKind::Each(_) | StatementKind::Pipe(_) => {
                    let blocks = statement.blocks().into_iter();
                    most.extend(blocks.flat_map(|body| self.repeated(body)));
                }
                // Of an `if` or a `choice` one block takes effect, and the other statements have one.
                _ => {
                    for (puppet, count) in
                        statement.blocks().into_iter().flat_map(|inner| self.calls(inner, flows))
                    {
                        most.entry(puppet)
                            .and_modify(|own| *own = count.max(*own))
                            .or_insert(count);
                    }
                }
            }
            for (puppet, count) in most {
                total.entry(puppet).and_modify(|sum| *sum = 2).or_insert(count);
            }
        }
        total
    }

    fn repeated(&self, block: &Block) -> Calls {
        self.reachable(block).puppets.into_iter().map(|puppet| (puppet, 2)).collect()
    }

    fn calls_of_flow(&self, id: RoutineId, flows: &mut HashMap<RoutineId, Calls>) -> Calls {
        let routine = &self.routines[id];
        let calls = match routine.body() {
            _ if let Some(known) = flows.get(&id) => return known.clone(),
            Some(body) if routine.traits.is_recursive => self.repeated(body),
            Some(body) => self.calls(body, flows),
            None => Calls::new(),
        };
        flows.entry(id).or_insert(calls).clone()
    }
}
