//! The schedule as text. It names no file or line, so every spelling of a workflow gives the same.

use super::reasons::{Wording, joined};
use super::text::AnnotatedText;
use crate::plan::*;
use crate::schedule::*;
use std::collections::BTreeSet;

const IN_CHOICE: &str = "in order, since a `choice` is around it";

/// Lists what runs side by side, and for the rest what holds it back.
pub fn explain(plan: &Plan, schedule: &Schedule) -> String {
    let wording = Wording::new(plan, schedule);
    let mut listing =
        Listing { plan, schedule, wording, text: AnnotatedText::default(), is_in_choice: false };
    listing.text.line(&format!("workflow {}", plan.name), "");
    listing.indented(2, Listing::declarations);
    let groups = plan.groups.iter().map(|group| match group.name.as_str() {
        "" => ("run".into(), String::new(), &group.body),
        name => (format!("group {name}"), plan.describe_keys(group), &group.body),
    });
    let flows = plan
        .routines
        .iter()
        .filter_map(|flow| Some((format!("flow {}", flow.name), String::new(), flow.body()?)));
    for (head, note, body) in groups.chain(flows) {
        listing.text.line("", "");
        listing.nested(&head, &note, body);
    }
    listing.text.finish()
}

struct Listing<'a> {
    plan: &'a Plan,
    schedule: &'a Schedule,
    wording: Wording<'a>,
    text: AnnotatedText,
    /// Whether a `choice` is around the current statement, in its own group or flow.
    is_in_choice: bool,
}

impl Listing<'_> {
    fn indented(&mut self, width: usize, write: impl FnOnce(&mut Self)) {
        self.text.indent += width;
        write(self);
        self.text.indent -= width;
    }

    /// Writes a line that ends in a colon, and lets `write` add the lines under it.
    fn headed(&mut self, head: &str, remark: &str, write: impl FnOnce(&mut Self)) {
        self.text.line(&format!("{head}:"), remark);
        self.indented(2, write);
    }

    fn nested(&mut self, head: &str, remark: &str, block: &Block) {
        self.headed(head, remark, |listing| listing.block(block));
    }

    /// Lists every routine, and the puppets that have a cost.
    fn declarations(&mut self) {
        let mut routines: Vec<_> = self.plan.routines.entries().collect();
        routines.sort_by_key(|(_, routine)| &routine.name);
        for (id, routine) in routines {
            let summary = self.schedule.effects.routines[id];
            let remark = |holds: bool, text: &str| holds.then(|| text.to_owned());
            let remarks = joined([
                remark(routine.is_trusted && !summary.is_global(), "trusted, not checked"),
                remark(summary.needs_main_thread, "stays on the main thread"),
                remark(summary.uses_process_state, "uses the state of its process"),
                remark(
                    summary.sets_up_process,
                    "sets it up for all later work, so nothing runs beside it",
                ),
                Some(self.costs(&routine.cost)),
            ]);
            let kind = if routine.is_flow() { "flow" } else { "step" };
            self.text.line(&format!("{} {kind} {}", summary.effect.name(), routine.name), &remarks);
        }
        let mut puppets: Vec<_> =
            self.plan.puppets.iter().filter(|puppet| !puppet.cost.is_empty()).collect();
        puppets.sort_by_key(|puppet| &puppet.name);
        for puppet in puppets {
            self.text.line(&format!("puppet {}", puppet.name), &self.costs(&puppet.cost));
        }
    }

    fn costs(&self, costs: &Costs) -> String {
        let machines = self.plan.machines.iter().map(|machine| format!("on {}", machine.name));
        let cost = |(cost, place): (&f64, String)| {
            if cost.is_finite() { format!("{cost} ms {place}") } else { format!("never {place}") }
        };
        let places = machines.chain(["elsewhere".into()]);
        costs.iter().zip(places).map(cost).collect::<Vec<_>>().join(", ")
    }

    fn block(&mut self, block: &Block) {
        for stretch in self.schedule.stretches(block) {
            match stretch {
                Stretch::InOrder(statements) => self.statements(statements),
                Stretch::SideBySide(statements, segment) => {
                    self.headed("side by side", "", |listing| match &segment.chains {
                        Some(chains) => {
                            for chain in chains {
                                listing.labelled("- ", &statements[chain.clone()]);
                            }
                        }
                        None => listing.graph(statements, &segment.nodes),
                    });
                }
            }
        }
    }

    fn labelled(&mut self, label: &str, statements: &[Statement]) {
        let first = self.text.next_line();
        self.indented(label.len(), |listing| listing.statements(statements));
        self.text.label(first, label);
    }

    fn graph(&mut self, statements: &[Statement], nodes: &[GraphNode]) {
        // The numbers by which later nodes refer to each node. One that is not shown has no number
        // of its own, so those of its predecessors stand for it.
        let mut numbers: Vec<BTreeSet<usize>> = Vec::new();
        let mut shown = 0;
        for (statement, node) in statements.iter().zip(nodes) {
            let after = node.after.iter().flat_map(|&earlier| &numbers[earlier]);
            let after: BTreeSet<_> = after.copied().collect();
            if statement.is_internal && statement.blocks().is_empty() {
                numbers.push(after);
                continue;
            }
            shown += 1;
            numbers.push([shown].into());
            let label = match Vec::from_iter(after.iter().map(usize::to_string)).join(", ") {
                after if after.is_empty() => format!("({shown}) "),
                after => format!("({shown} after {after}) "),
            };
            self.labelled(&label, std::slice::from_ref(statement));
        }
    }

    fn statements(&mut self, statements: &[Statement]) {
        statements.iter().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, statement: &Statement) {
        let head = self.plan.show_statement(statement);
        let wait = self.schedule.wait(statement);
        let wait = wait.map(|wait| self.wording.wait(wait)).unwrap_or_default();
        match &statement.kind {
            // The compiler's own `if` tests a revisit's flag, or guards against the stop pass, a
            // `skip` or a `break`.
            StatementKind::If { condition, then, .. } if statement.is_internal => {
                match condition.variable() {
                    Some(_) => self.nested("if revisited", "", then),
                    None => self.block(then),
                }
            }
            _ if statement.is_internal => {}
            StatementKind::If { then, otherwise, .. } => {
                self.nested(&head, &wait, then);
                if !otherwise.statements.is_empty() {
                    self.nested("else", "", otherwise);
                }
            }
            StatementKind::While(inner) => self.headed(&head, "", |listing| {
                listing.block(&inner.test);
                listing.block(&inner.body);
            }),
            StatementKind::Each(each) => {
                self.nested(&head, &self.items(each, statement), &each.body);
            }
            StatementKind::Pipe(pipe) => {
                let schedule = self.schedule.pipe(statement);
                let remark = match self.is_in_choice {
                    true => IN_CHOICE.into(),
                    false => format!("stages overlap, {}", depth(pipe, schedule)),
                };
                self.headed(&head, &remark, |listing| {
                    for (index, block) in pipe.stages.iter().enumerate() {
                        listing.stage(index, block, schedule);
                    }
                });
            }
            StatementKind::Choice { alternatives, attempts: 1, .. } => {
                let caution = self.has_overlap(statement).then(|| {
                    "in here all runs in order; to keep a fan parallel, put the `choice` inside it or give it `ranks`".into()
                });
                let was_in_choice = std::mem::replace(&mut self.is_in_choice, true);
                self.headed(&head, &joined([Some(wait), caution]), |listing| {
                    for alternative in alternatives {
                        listing.nested("try", "", alternative);
                    }
                });
                self.is_in_choice = was_in_choice;
            }
            _ => match statement.blocks()[..] {
                [block] => self.nested(&head, &wait, block),
                _ => self.text.line(&head, &wait),
            },
        }
    }

    /// Whether `statement` may contain work that would overlap in the job's own processes.
    fn has_overlap(&self, statement: &Statement) -> bool {
        let mut found = false;
        statement.walk(&mut |inner| {
            found |= match &inner.kind {
                StatementKind::Pipe(_) => true,
                StatementKind::Each(each) if each.ensemble.is_none() => {
                    self.schedule.items_overlap(inner)
                }
                StatementKind::Call { routine, .. } => self.plan.routines[*routine].is_flow(),
                _ => inner.blocks().iter().any(|block| !self.schedule.segments(block).is_empty()),
            }
        });
        found
    }

    fn stage(&mut self, index: usize, block: &Block, pipe: &PipeSchedule) {
        let stage = &pipe.stages[index];
        let lags_further = pipe.depth != Some(pipe.least_depth)
            && pipe.stages[..index].iter().any(StageSchedule::takes_several);
        let thread = (stage.runner == Runner::Owner && index > 0).then(|| match stage.lag {
            0 => "on the main thread".into(),
            _ if lags_further => "on the main thread, behind by part of the depth".into(),
            lag => format!("on the main thread, {lag} behind"),
        });
        let wait = stage.reason.map(|reason| {
            let why = self.wording.stage_wait(reason);
            format!("waits for stage {} of the item before: {why}", stage.waits_for)
        });
        let remark = joined([
            thread,
            wait,
            self.wording.intake(stage.intake).filter(|_| !self.is_in_choice),
        ]);
        if index > 0 {
            self.nested(&format!("stage {index}"), &remark, block);
        } else if !remark.is_empty() || block.statements.iter().any(|own| !own.is_internal) {
            self.nested("next item", &remark, block);
        }
    }

    /// The remark on a `for` or a `fan`.
    fn items(&self, each: &Each, statement: &Statement) -> String {
        let (wording, schedule) = (&self.wording, self.schedule.each(statement));
        if let Some(obstacle) = schedule.obstacle {
            let how = match self.schedule.dependent_loop(statement) {
                Some(_) if self.is_in_choice => return IN_CHOICE.into(),
                Some(_) => "by dependences",
                None => "in order",
            };
            return format!("{how}: {}", wording.obstacle(obstacle));
        }
        let is_isolated = |ensemble: &EnsembleSchedule| {
            !matches!(ensemble.isolation, Isolation::Never | Isolation::Needless)
        };
        if self.is_in_choice && !schedule.ensemble.as_ref().is_some_and(is_isolated) {
            return IN_CHOICE.into();
        }
        let placement = match &schedule.task {
            _ if let Some(ensemble) = &schedule.ensemble => self.isolation(&ensemble.isolation),
            Err(failure) if self.plan.runs_once() => {
                format!("items in parallel, on one rank: {}", wording.capture_failure(*failure))
            }
            Ok(LoopTask { placement: ItemPlacement::AnyRank, .. }) => {
                "items in parallel, on any rank".into()
            }
            Ok(LoopTask { placement: ItemPlacement::ByStep, .. }) => {
                "items in parallel, each step placed by its cost".into()
            }
            _ => "items in parallel".into(),
        };
        let reduced = wording.variables(schedule.reductions.iter().copied());
        let claimed = wording.variables(each.claimed.iter().map(|claimed| claimed.array));
        joined([
            Some(placement),
            (!reduced.is_empty()).then(|| format!("reduces {reduced} in index order")),
            (!claimed.is_empty())
                .then(|| format!("first checks that they share no element of {claimed}")),
        ])
    }

    /// Says where the items of an ensemble run, and why.
    fn isolation(&self, isolation: &Isolation) -> String {
        let wording = &self.wording;
        let processes = match isolation {
            Isolation::Always(reason) => {
                format!("new processes, since {}", wording.isolation_reason(reason))
            }
            Isolation::IfCaught => "the job's processes, since its code leaves nothing in them; \
                in new ones under `--keep-going` or in a `choice`"
                .into(),
            Isolation::Needless => "the processes of its executables".into(),
            Isolation::Never => "the job's processes, since `isolate = false`".into(),
            Isolation::Stays(shared) | Isolation::Impossible(shared, _) => {
                return format!(
                    "in order, on one rank: {}; to spread them, {}",
                    wording.shared_state(shared),
                    wording.shared_state_remedy(shared)
                );
            }
        };
        format!("items in parallel, each on ranks of its own and in {processes}")
    }
}

/// How many items a pipe has in flight.
fn depth(pipe: &Pipe, schedule: &PipeSchedule) -> String {
    let has_lag = schedule.stages.iter().any(|stage| stage.lag > 0);
    let would_grow =
        pipe.depth.is_none() && schedule.stages.iter().any(StageSchedule::takes_several);
    match (schedule.depth, schedule.sees_lag) {
        (Some(depth), Some(stage)) if would_grow => format!(
            "with at most {depth} items in flight, since stage {stage} could tell how many; `depth` allows more"
        ),
        (Some(depth), _) => format!("with at most {depth} items in flight"),
        (None, _) if has_lag && !schedule.may_drain => format!(
            "with items in flight for every thread on one rank, and at most {} on several; `depth` allows more",
            schedule.least_depth
        ),
        (None, _) => "with items in flight for every thread".into(),
    }
}
