//! The schedule as text. It names no file or line, so every spelling of a workflow gives the same.

use crate::diagnostic::list;
use crate::plan::timing::{Reason, Runner, Segment, Shape};
use crate::plan::*;
use crate::types::Effect;
use std::collections::{BTreeSet, HashMap};

/// Remarks line up at this column, unless a statement is longer.
const REMARK_COLUMN: usize = 48;

/// What runs side by side, and for the rest what holds it back.
pub fn explain(plan: &Plan) -> String {
    let mut page = Page { plan, lines: Vec::new(), indent: String::new() };
    page.line(format!("workflow {}", plan.name), "");
    page.under("  ", |page| {
        let mut routines: Vec<_> = plan.routines.iter().collect();
        routines.sort_by_key(|routine| &routine.name);
        routines.into_iter().for_each(|routine| page.routine(routine));
        let mut puppets: Vec<_> =
            plan.puppets.iter().filter(|puppet| !puppet.cost.is_empty()).collect();
        puppets.sort_by_key(|puppet| &puppet.name);
        puppets.into_iter().for_each(|puppet| {
            page.line(format!("puppet {}", puppet.name), &page.costs(&puppet.cost))
        });
    });
    for group in &plan.groups {
        page.line("", "");
        page.nested(
            if group.name.is_empty() { "run".into() } else { format!("group {}", group.name) },
            "",
            &group.body,
        );
    }
    for routine in plan.routines.iter() {
        if let Implementation::Flow { body, .. } = &routine.implementation {
            page.line("", "");
            page.nested(format!("flow {}", routine.name), "", body);
        }
    }
    page.finish()
}

struct Page<'a> {
    plan: &'a Plan,
    lines: Vec<(String, String)>,
    indent: String,
}

impl Page<'_> {
    fn line(&mut self, text: impl AsRef<str>, remark: &str) {
        self.lines.push((format!("{}{}", self.indent, text.as_ref()), remark.into()));
    }

    fn under(&mut self, indent: &str, write: impl FnOnce(&mut Self)) {
        self.indent += indent;
        write(self);
        self.indent.truncate(self.indent.len() - indent.len());
    }

    fn nested(&mut self, head: impl AsRef<str>, remark: &str, block: &Block) {
        self.line(format!("{}:", head.as_ref()), remark);
        self.under("  ", |page| page.block(block));
    }

    /// Numbers the temporaries in the order of their first use, and lines up the remarks.
    fn finish(self) -> String {
        let mut numbers = HashMap::new();
        let mut rename = |text: &str| -> String {
            let part = |(index, part): (usize, &str)| {
                let next = numbers.len() + 1;
                if index % 2 == 0 {
                    part.into()
                } else {
                    format!("%{}", numbers.entry(part.to_owned()).or_insert(next))
                }
            };
            text.split(TEMPORARY).enumerate().map(part).collect()
        };
        let line = |(text, remark): &(String, String)| match (rename(text), rename(remark)) {
            (text, remark) if remark.is_empty() => format!("{text}\n"),
            (text, remark) => format!("{text:REMARK_COLUMN$}  # {remark}\n"),
        };
        self.lines.iter().map(line).collect()
    }

    fn routine(&mut self, routine: &Routine) {
        let kind = if routine.is_flow() { "flow" } else { "step" };
        let is_trusted = routine.is_trusted && routine.traits.effect != Effect::Global;
        let remarks = [
            (is_trusted, "trusted, not checked"),
            (routine.traits.is_pinned, "stays on the main thread"),
            (routine.traits.is_resident, "uses the state of its process"),
            (routine.traits.sets_up, "sets it up for all later work, so nothing runs beside it"),
            (!routine.cost.is_empty(), &self.costs(&routine.cost)),
        ];
        let remarks: Vec<_> =
            remarks.into_iter().filter(|remark| remark.0).map(|remark| remark.1).collect();
        self.line(
            format!("{} {kind} {}", routine.traits.effect.name(), routine.name),
            &remarks.join("; "),
        );
    }

    fn costs(&self, costs: &Costs) -> String {
        let places = self.plan.machines.iter().map(|machine| format!("on {}", machine.name));
        let cost = |(cost, place): (&f64, String)| {
            if cost.is_finite() { format!("{cost} ms {place}") } else { format!("never {place}") }
        };
        costs
            .iter()
            .zip(places.chain(["elsewhere".into()]))
            .map(cost)
            .collect::<Vec<_>>()
            .join(", ")
    }

    fn block(&mut self, block: &Block) {
        let mut next = 0;
        for segment in &block.segments {
            self.statements(&block.statements[next..segment.statements.start]);
            self.line("side by side:", "");
            self.under("  ", |page| page.segment(block, segment));
            next = segment.statements.end;
        }
        self.statements(&block.statements[next..]);
    }

    fn segment(&mut self, block: &Block, segment: &Segment) {
        let mut item = |label: String, statements: &[Statement]| {
            let first = self.lines.len();
            self.under(&" ".repeat(label.len()), |page| page.statements(statements));
            if let Some((text, _)) = self.lines.get_mut(first) {
                text.replace_range(self.indent.len()..self.indent.len() + label.len(), &label);
            }
        };
        match &segment.shape {
            Shape::Row(runs) => {
                runs.iter().for_each(|run| item("- ".into(), &block.statements[run.clone()]))
            }
            Shape::Graph(nodes) => {
                // For each node, the numbers that stand for it: its own, or if it is not shown, those that it follows.
                let (mut labels, mut count) = (Vec::<Vec<usize>>::new(), 0);
                for (statement, (_, after)) in
                    block.statements[segment.statements.clone()].iter().zip(nodes)
                {
                    let after: BTreeSet<_> =
                        after.iter().flat_map(|&earlier| labels[earlier].clone()).collect();
                    if statement.is_internal && statement.blocks().is_empty() {
                        labels.push(after.into_iter().collect());
                        continue;
                    }
                    count += 1;
                    labels.push(vec![count]);
                    let after: Vec<_> = after.iter().map(usize::to_string).collect();
                    let after = if after.is_empty() {
                        String::new()
                    } else {
                        format!(" after {}", after.join(", "))
                    };
                    item(format!("({count}{after}) "), std::slice::from_ref(statement));
                }
            }
        }
    }

    fn statements(&mut self, statements: &[Statement]) {
        statements.iter().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, statement: &Statement) {
        let head = self.plan.show_statement(statement);
        let hold = if statement.hold.is_global {
            "global: waits for all above".into()
        } else {
            self.reasons(&statement.hold.reasons)
        };
        match &statement.kind {
            StatementKind::If { condition, then, .. } if statement.is_internal => {
                match condition.variable() {
                    Some(_) => self.nested("if revisited", "", then),
                    None => self.block(then),
                }
            }
            _ if statement.is_internal => {}
            StatementKind::If { then, otherwise, .. } => {
                self.nested(head, &hold, then);
                if !otherwise.statements.is_empty() {
                    self.nested("else", "", otherwise);
                }
            }
            StatementKind::While(inner) => {
                self.line(format!("{head}:"), "");
                self.under("  ", |page| {
                    [&inner.test, &inner.body].into_iter().for_each(|block| page.block(block))
                });
            }
            StatementKind::Each(each) => self.nested(head, &self.spread(each), &each.body),
            StatementKind::Pipe(pipe) => {
                self.line(
                    format!("{head}:"),
                    &format!(
                        "stages overlap, with at most {} items in flight",
                        pipe.depth.unwrap_or(1)
                    ),
                );
                self.under("  ", |page| {
                    (0..pipe.stages.len()).for_each(|index| page.stage(pipe, index))
                });
            }
            StatementKind::Choice { alternatives, attempts: 1, .. } => {
                let mut overlaps = false;
                statement.walk(&mut |inner| {
                    overlaps |= match &inner.kind {
                        StatementKind::Each(each) if !each.is_fan => each.spread.obstacle.is_none(),
                        StatementKind::Call { routine, .. } => {
                            self.plan.routines[*routine].is_flow()
                        }
                        _ => inner.blocks().iter().any(|block| !block.segments.is_empty()),
                    }
                });
                let caution = "in here only `fan`, `pipe` and `parallel` use several threads";
                let remarks = [hold.as_str(), if overlaps { caution } else { "" }];
                let remarks: Vec<_> = remarks.into_iter().filter(|text| !text.is_empty()).collect();
                self.line("choice:", &remarks.join("; "));
                self.under("  ", |page| {
                    alternatives.iter().for_each(|alternative| page.nested("try", "", alternative))
                });
            }
            _ => match statement.blocks()[..] {
                [block] => self.nested(head, &hold, block),
                _ => self.line(head, &hold),
            },
        }
    }

    fn stage(&mut self, pipe: &Pipe, index: usize) {
        let block = &pipe.stages[index];
        let timing = &block.timing;
        let mut remarks = Vec::new();
        if timing.runner == Runner::Owner && index > 0 {
            remarks.push(format!(
                "on the main thread{}",
                if timing.lag > 0 { format!(", {} behind", timing.lag) } else { String::new() }
            ));
        }
        if let Some(reason) = timing.reason {
            let why = match reason {
                Reason::Needs(variable) | Reason::Overwrites(variable) => {
                    format!("both use `{}`", self.plan.show_variable(variable))
                }
                Reason::State(part) => format!("both use {}", self.plan.states[part]),
                Reason::Guard => "that may stop the pipe".into(),
                _ => "both use a puppet's memory".into(),
            };
            remarks.push(format!("waits for stage {} of the item before: {why}", timing.waits_for));
        }
        if index > 0
            || !remarks.is_empty()
            || block.statements.iter().any(|statement| !statement.is_internal)
        {
            self.nested(
                if index == 0 { "next item".into() } else { format!("stage {index}") },
                &remarks.join("; "),
                block,
            );
        }
    }

    fn names(&self, variables: impl IntoIterator<Item = VariableId>) -> String {
        let mut names: Vec<_> =
            variables.into_iter().map(|variable| self.plan.show_variable(variable)).collect();
        names.sort();
        names.dedup();
        list(names, "and")
    }

    fn reasons(&self, reasons: &[Reason]) -> String {
        let named = |reason: fn(VariableId) -> Reason| {
            let variables = reasons.iter().filter_map(|&found| match found {
                Reason::Needs(variable) | Reason::Overwrites(variable)
                    if found == reason(variable) =>
                {
                    Some(variable)
                }
                _ => None,
            });
            self.names(
                variables
                    .filter(|&variable| self.plan.variables[variable].storage != Storage::Flag),
            )
        };
        let state = reasons.iter().find_map(|reason| match reason {
            Reason::State(part) => Some(self.plan.states[*part].as_str()),
            _ => None,
        });
        let (needs, reused) = (named(Reason::Needs), named(Reason::Overwrites));
        let remarks = [
            (!needs.is_empty(), format!("needs {needs}")),
            (!reused.is_empty(), format!("waits until {reused} is no longer in use")),
            (
                reasons.contains(&Reason::Memory),
                "waits for memory that a puppet or a `ptr` reaches".into(),
            ),
            (reasons.contains(&Reason::Hidden), "a global effect may change what it reads".into()),
            (reasons.contains(&Reason::Guard), "follows a `fail`".into()),
            (reasons.contains(&Reason::Ensemble), "nothing runs beside an ensemble".into()),
            (
                reasons.contains(&Reason::SetUp),
                "nothing runs beside a step that sets up its process".into(),
            ),
            (state.is_some(), format!("shares {} with an earlier step", state.unwrap_or_default())),
            (reasons.contains(&Reason::Arc), "follows its arcs".into()),
            (reasons.contains(&Reason::MainThread), "takes its turn on the main thread".into()),
        ];
        remarks
            .into_iter()
            .filter(|remark| remark.0)
            .map(|remark| remark.1)
            .collect::<Vec<_>>()
            .join("; ")
    }

    /// Where the items of an ensemble run, and why.
    fn members(&self, each: &Each) -> String {
        let processes = match self.plan.isolation(each) {
            Isolation::Always(reason) => format!("new processes, since {reason}"),
            Isolation::IfCaught => "the job's processes, since its code leaves nothing in them; \
                in new ones under `--keep-going` or in a `choice`"
                .into(),
            Isolation::Never => "the job's processes, since `isolate = false`".into(),
            Isolation::Stays(shared) | Isolation::Impossible(shared, _) => {
                return format!(
                    "in order, on one rank: {shared}; to spread them, {}",
                    shared.remedy()
                );
            }
        };
        format!("items in parallel, each on ranks of its own and in {processes}")
    }

    fn spread(&self, each: &Each) -> String {
        let spread = &each.spread;
        match &spread.obstacle {
            Some(obstacle) => format!("in order: {}", self.plan.show_obstacle(obstacle)),
            None => {
                let mut remark = String::from("items in parallel");
                remark += &match &spread.cargo {
                    _ if each.ensemble.is_some() => {
                        return self.members(each) + &self.reductions(spread);
                    }
                    _ if !self.plan.runs_once() => String::new(),
                    Err(reason) => format!(", on one rank: {reason}"),
                    Ok(_) if self.plan.moves_items(each) => ", on any rank".into(),
                    Ok(_) if self.plan.total_cost(&self.plan.reachable(&each.body)).is_empty() => {
                        String::new()
                    }
                    Ok(_) => ", each step placed by its cost".into(),
                };
                remark + &self.reductions(spread)
            }
        }
    }

    /// What more there is to say of a loop whose items run in parallel.
    fn reductions(&self, spread: &Spread) -> String {
        let mut remark = String::new();
        if !spread.reductions.is_empty() {
            remark += &format!(
                "; reduces {} in index order",
                self.names(spread.reductions.iter().copied())
            );
        }
        if !spread.claims.is_empty() {
            remark += &format!(
                "; first checks that they share no element of {}",
                self.names(spread.claims.iter().map(|claim| claim.1))
            );
        }
        remark
    }
}
