//! A fan's `ranks`, and the cost matrix.

use super::checker::Checker;
use super::loops::Over;
use super::state::Frame;
use crate::diagnostic::{Diagnostic, Span};
use crate::ir;
use crate::ir::Binary;
use crate::plan::*;
use crate::types::Type;
use std::collections::HashSet;

impl<'a> Checker<'a> {
    pub(super) fn machines(&mut self) {
        let mut machines: Vec<_> = self.workflow.machines.iter().collect();
        // A host belongs to the first machine that matches it.
        machines.sort_by_key(|machine| machine.name.span);
        self.distinct(machines.iter().map(|machine| &machine.name));
        let machine = |machine: &&ir::Machine| Machine {
            name: machine.name.value.clone(),
            hosts: machine.hosts.iter().map(|host| host.value.clone()).collect(),
        };
        self.plan.machines = machines.iter().map(machine).collect();
    }

    /// A whole column. Where `given` says nothing, the work is as slow as anywhere.
    pub(super) fn costs(&mut self, given: &[ir::Cost]) -> Costs {
        let slowest = given.iter().filter_map(|cost| cost.milliseconds).reduce(f64::max);
        let mut costs = vec![slowest.unwrap_or(1.0); self.plan.machines.len() + 1];
        for ir::Cost { machine, milliseconds } in given {
            let known = self.plan.machines.iter().map(|known| known.name.as_str());
            match known.clone().position(|name| name == machine.value) {
                Some(index) => costs[index] = milliseconds.unwrap_or(f64::INFINITY),
                None => {
                    let error = Diagnostic::new(
                        machine.span,
                        format!("there is no machine named `{}`", machine.value),
                    );
                    let error = error
                        .help("declare it, with a pattern for the names of its hosts as `hosts`");
                    self.errors.push(self.suggest(error, &machine.value, known));
                }
            }
        }
        if given.is_empty() { Vec::new() } else { costs }
    }

    /// Whether a statement here may be part of an ensemble.
    pub(super) fn may_be_in_ensemble(&self) -> bool {
        self.body.frames.iter().any(|frame| frame.is_ensemble)
            || self.body.is_flow && self.has_ensemble
    }

    /// Works out the ranks of every item before the first starts.
    pub(super) fn ensemble(
        &mut self,
        (ranks, isolate): (&ir::Expr, Option<bool>),
        name: &ir::Name,
        range: &[Expr; 2],
        over: Over,
    ) -> Option<Ensemble> {
        let mut varies = false;
        ranks.walk(&mut |expr| varies |= expr.name() == Some(&name.value));
        if !varies {
            let widths = self.expr_as(ranks, &Type::I64)?;
            return Some(Ensemble { shown: self.plan.show(&widths), widths, isolate });
        }
        let from_start = |end: Expr| {
            Expr::apply(Operation::Binary(Binary::Sub), [end, range[0].clone()], Type::I64)
        };
        let count =
            Expr::apply(Operation::Max, [from_start(range[1].clone()), Expr::int(0)], Type::I64);
        let widths = self.temporary(Type::I64.array());
        self.emit_internal(StatementKind::set(
            widths,
            Expr::apply(Operation::Zeros, [count], Type::I64.array()),
        ));
        let (body, _, found) = self.pass(Frame::default(), |checker| {
            let (index, _) = checker.bind_own_item(name, over);
            let value = checker.expr_as(ranks, &Type::I64)?;
            let (shown, subscript) =
                (checker.plan.show(&value), Subscript::Element(from_start(checker.read(index))));
            checker
                .emit(StatementKind::Set { place: Place { variable: widths, subscript }, value });
            Some((index, shown))
        });
        let (index, shown) = found?;
        self.emit_internal(StatementKind::Each(Box::new(Each::new(index, range.clone(), body))));
        Some(Ensemble { widths: self.read(widths), shown, isolate })
    }

    /// As `bind_item`. If puppets only load the loop's variable they get a copy, so that it can still be an index.
    pub(super) fn bind_member_item(
        &mut self,
        name: &ir::Name,
        over: Over,
        body: &[ir::Statement],
    ) -> (VariableId, VariableId) {
        let mut is_set = false;
        let mut visit = |statement: &ir::Statement| {
            is_set |= matches!(&statement.value, ir::StatementKind::Assign { targets, .. } if targets.iter().any(|target| target.name() == Some(&name.value)));
        };
        body.iter().for_each(|statement| statement.walk(&mut visit));
        let loaded = self.body.shared.get(&name.value).filter(|shared| !shared.is_saved && !is_set);
        let Some(ty) = loaded.and_then(|shared| shared.ty.clone()) else {
            return self.bind_item(name, over);
        };
        let (index, variable) = self.bind_own_item(name, over);
        let (shared, value) = (self.shared_variable(&name.value, ty.clone()), self.read(variable));
        if let Some(value) = self.convert(value, &ty, name.span) {
            self.emit_internal(StatementKind::set(shared, value));
        }
        (index, variable)
    }

    /// An item's shared names are its own, so what it writes to one that was set before it would be lost.
    pub(super) fn expect_own_names(&mut self, body: &Block, fan: Span) {
        let mut own = HashSet::new();
        body.walk(&mut |statement| {
            if let StatementKind::Resume(resume) = &statement.kind {
                own.extend(self.plan.puppets[resume.puppet].writes.iter().cloned());
            }
            for (place, in_place) in statement.writes() {
                let Variable { name, storage: Storage::Shared(_), .. } = &self.plan.variables[place.variable] else { continue };
                let is_outer = self.body.assigned.contains(&place.variable) || in_place || statement.reduction().is_some();
                if own.insert(name.clone()) && is_outer {
                    let error = Diagnostic::new(statement.span, format!("each item of an ensemble has its own `{name}`, so this change would be lost"));
                    let help = "puppets share that name; give a result a name that none of them declares, and set an item's input only inside the fan";
                    self.errors.push(error.related(fan, "in this ensemble").help(help));
                }
            }
        });
    }
}

/// Whether `run` or a flow holds an ensemble.
pub fn has_ensemble(workflow: &ir::Workflow) -> bool {
    let (run, flows) = (workflow.run.iter().map(|run| &run.value), workflow.flows.iter());
    let mut found = false;
    for statement in run.chain(flows.map(|flow| &flow.body)).flatten() {
        statement.walk(&mut |inner| {
            found |= matches!(inner.value, ir::StatementKind::For { ranks: Some(_), .. })
        });
    }
    found
}
