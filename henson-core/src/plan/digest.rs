//! A digest of all that a fan's items run, by which a journal knows them again.
//!
//! It leaves out lines, comments, the names of variables, the schedule and whatever the items do
//! not reach. Journals depend on it: a change here makes every stored item run again.

use super::Plan;
use super::cargo::Cargo;
use super::expr::{Expr, ExprKind, Operation};
use super::ids::{PuppetId, VariableId};
use super::launch::{Launch, Word};
use super::puppet::{Puppet, PuppetBody};
use super::routine::{Implementation, Routine};
use super::statement::{Block, Each, Resume, Statement, StatementKind};
use super::variable::{Home, Variable};
use std::collections::HashMap;
use std::fmt::{Debug, Write};

impl Plan {
    pub fn digest(&self, each: &Each, cargo: &[Cargo]) -> u128 {
        let mut text = Text { plan: self, text: String::new(), numbers: HashMap::new() };
        cargo.iter().for_each(|value| text.variable(value.variable));
        text.variable(each.index);
        text.block(&each.body);
        let reached = self.reached(&each.body);
        let mut routines: Vec<_> = reached.routines.iter().map(|&id| &self.routines[id]).collect();
        routines.sort_by_key(|routine| &routine.name);
        routines.into_iter().for_each(|routine| text.routine(routine));
        xxhash_rust::xxh3::xxh3_128(text.text.as_bytes())
    }
}

struct Text<'a> {
    plan: &'a Plan,
    text: String,
    /// Variables are numbered in the order of their first use.
    numbers: HashMap<VariableId, usize>,
}

impl Text<'_> {
    fn word(&mut self, word: impl Debug) {
        let _ = write!(self.text, "{word:?} ");
    }

    fn variable(&mut self, variable: VariableId) {
        let (Variable { ty, home, .. }, next) =
            (&self.plan.variables[variable], self.numbers.len());
        match *home {
            Home::Alias(argument) => return self.variable(argument),
            Home::Param(param) => self.word(("param", &self.plan.params[param].name)),
            Home::Shared(slot) => self.word(("shared", &self.plan.slots[slot])),
            _ => {
                let number = *self.numbers.entry(variable).or_insert(next);
                self.word(number);
            }
        }
        self.word(ty.to_string());
    }

    fn puppet(&mut self, puppet: PuppetId) {
        let Puppet { name, body, ok_codes, keeps_globals, .. } = &self.plan.puppets[puppet];
        self.word((name, self.plan.facts.code.get(name), ok_codes, keeps_globals));
        if let PuppetBody::Timer { action, timers } = body {
            self.word((
                action,
                timers.iter().map(|[slot, _]| &self.plan.slots[*slot]).collect::<Vec<_>>(),
            ));
        }
    }

    fn rust(&mut self, code: usize) {
        // Under no name is the digest of the module around it.
        self.word((&self.plan.rust_code[&code], self.plan.facts.code.get("")));
    }

    fn expr(&mut self, expr: &Expr) {
        match &expr.kind {
            ExprKind::Variable(variable) => self.variable(*variable),
            ExprKind::Substitution(param, default) => {
                self.word((&self.plan.params[*param].name, default))
            }
            ExprKind::Format(format) => self.word(&format.pieces),
            ExprKind::Apply(Operation::Move, operands) => return self.expr(&operands[0]),
            ExprKind::Apply(Operation::Rust { code, .. }, _) => self.rust(*code),
            ExprKind::Apply(operation, _) => self.word(operation),
            _ => self.word(self.plan.show(expr)),
        }
        self.word((expr.ty.to_string(), expr.operands().len()));
        expr.operands().iter().for_each(|operand| self.expr(operand));
    }

    fn launch(&mut self, launch: &Launch) {
        for word in &launch.words {
            match word {
                Word::One(format) => self.word(("one", &format.pieces)),
                Word::Split(format) => self.word(("split", &format.pieces)),
                Word::Each(_) => self.word("each"),
            }
        }
        self.word(
            [&launch.workdir, &launch.stdout, &launch.stderr]
                .map(|path| path.as_ref().map(|path| &path.pieces)),
        );
        launch.stdin.iter().for_each(|path| self.word(("stdin", &path.pieces)));
    }

    fn block(&mut self, block: &Block) {
        self.word(block.statements.len());
        block.statements.iter().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, statement: &Statement) {
        use StatementKind::*;
        let plan = self.plan;
        match &statement.kind {
            Call { routine, results, .. } => self.word((
                &plan.routines[*routine].name,
                results.iter().map(Option::is_some).collect::<Vec<_>>(),
            )),
            Command { routine, launch } => {
                self.word(&plan.routines[*routine].name);
                self.launch(launch);
            }
            Resume(self::Resume { puppet, launch, tested, .. })
            | RunPure { puppet, launch, tested, .. } => {
                self.puppet(*puppet);
                self.launch(launch);
                self.word((tested, &plan.puppets[*puppet].reads, &plan.puppets[*puppet].writes));
            }
            Rust(rust) => self.rust(rust.code),
            Print(format) => self.word(("print", &format.pieces)),
            Fail(format) => self.word(("fail", &format.pieces)),
            Action { action, .. } => self.word(plan.show_action(action, &[])),
            Each(each) => {
                self.word(("each", each.is_fan));
                self.variable(each.index);
            }
            Choice { attempts, .. } => self.word(("choice", attempts)),
            Snapshot { how, .. } => self.word(how),
            Set { .. } => self.word("set"),
            If { .. } => self.word("if"),
            While(_) => self.word("while"),
            Pipe(_) => self.word("pipe"),
            Parallel { arcs, .. } => self.word(arcs),
            Drop(_) | Uses { .. } | Claim { .. } | Sequence(_) => {}
        }
        let decisive = statement.exprs().into_iter().filter(|expr| !statement.is_timeout(expr));
        decisive.for_each(|expr| self.expr(expr));
        statement.writes().iter().for_each(|(place, _)| self.variable(place.variable));
        statement.blocks().into_iter().for_each(|block| self.block(block));
    }

    fn routine(&mut self, routine: &Routine) {
        self.word((&routine.name, self.plan.facts.code.get(&routine.name)));
        for parameter in &routine.parameters {
            self.word((parameter.mode, parameter.length.is_some(), parameter.computed.is_some()));
            self.variable(parameter.variable);
            parameter.length.iter().chain(&parameter.computed).for_each(|expr| self.expr(expr));
        }
        routine.returns.iter().for_each(|(_, ty)| self.word(ty.to_string()));
        if let Implementation::Flow { body, outputs, passed } = &routine.implementation {
            passed
                .iter()
                .flat_map(|&(variable, argument)| [variable, argument])
                .for_each(|variable| self.variable(variable));
            self.block(body);
            outputs.iter().for_each(|&output| self.variable(output));
        }
    }
}
