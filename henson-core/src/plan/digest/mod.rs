//! A digest of all that a fan's items run, by which a journal knows them again.
//!
//! It leaves out lines, comments, the names of variables, the schedule, `retry`, `timeout` and
//! whatever the items do not reach. It is XXH3-128 of a text of words, each followed by a blank.
//! `spelling.rs` says how a word is written, and the tests hold digests that must not change.

mod spelling;

use super::Plan;
use super::action::Action;

use super::expr::{Expr, ExprKind, Operation, PuppetQuery};
use super::ids::{PuppetId, SnippetId, VariableId};
use super::launch::{Launch, Word};
use super::puppet::{Puppet, PuppetBody};
use super::routine::{Implementation, Routine};
use super::statement::{Block, Each, Resume, Statement, StatementKind};
use super::variable::{Storage, Variable};
use crate::Facts;
use spelling::Spelled;
use std::collections::HashMap;

impl Plan {
    /// The digest of the fan `each`, whose items take `captured` from outside, and the digest that
    /// it has in a journal of format 1.
    pub(crate) fn digests(&self, facts: &Facts, each: &Each, captured: &[VariableId]) -> [u128; 2] {
        let reachable = self.reachable(&each.body).routines;
        let mut routines: Vec<_> = reachable.into_iter().map(|id| &self.routines[id]).collect();
        routines.sort_by_key(|routine| &routine.name);
        [false, true].map(|is_format_1| {
            let mut text = DigestText {
                plan: self,
                facts,
                is_format_1,
                text: String::new(),
                numbers: HashMap::new(),
            };
            captured.iter().for_each(|&variable| text.variable(variable));
            text.variable(each.index);
            text.block(&each.body);
            routines.iter().for_each(|routine| text.routine(routine));
            xxhash_rust::xxh3::xxh3_128(text.text.as_bytes())
        })
    }
}

/// The text that is hashed, as far as it has been written.
struct DigestText<'a> {
    plan: &'a Plan,
    facts: &'a Facts,
    /// In format 1, `retry` is part of the digest, and so are the line numbers in object code.
    is_format_1: bool,
    text: String,
    /// Variables are numbered in the order of their first use.
    numbers: HashMap<VariableId, usize>,
}

impl DigestText<'_> {
    fn word(&mut self, word: impl Spelled) {
        self.text += &word.spelled();
        self.text.push(' ');
    }

    /// The digest of a step's or a program's own code.
    fn code(&self, name: &str) -> Option<u64> {
        let former = self.facts.format_1_code.get(name).filter(|_| self.is_format_1);
        former.or(self.facts.code.get(name)).copied()
    }

    fn variable(&mut self, variable: VariableId) {
        let Variable { ty, storage, .. } = &self.plan.variables[variable];
        match *storage {
            Storage::Alias(argument) => return self.variable(argument),
            Storage::Param(param) => self.word(("param", &self.plan.params[param].name)),
            Storage::Shared(slot) => self.word(("shared", &self.plan.slots[slot])),
            _ => {
                let next = self.numbers.len();
                let number = *self.numbers.entry(variable).or_insert(next);
                self.word(number);
            }
        }
        self.word(ty.to_string());
    }

    fn puppet(&mut self, puppet: PuppetId) {
        let Puppet { name, body, ok_codes, keeps_globals, .. } = &self.plan.puppets[puppet];
        self.word((name, self.code(name), ok_codes, keeps_globals));
        if let PuppetBody::Timer { action, timers } = body {
            self.word((
                action,
                timers.iter().map(|[slot, _]| &self.plan.slots[*slot]).collect::<Vec<_>>(),
            ));
        }
    }

    fn rust(&mut self, code: SnippetId) {
        // The enclosing module's digest is stored under the empty name.
        self.word((&self.plan.snippet_texts[&code], self.code("")));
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
            ExprKind::Int { value, .. } => self.word(value.to_string()),
            // This is the shortest decimal that reads back as the same number.
            ExprKind::Float { value, .. } => self.word(format!("{value:?}")),
            ExprKind::Bool(value) => self.word(value.spelled()),
            ExprKind::Str(text) => self.word(text.spelled()),
            ExprKind::Item => self.word("item"),
            ExprKind::Puppet(puppet, query) => {
                let query = match query {
                    PuppetQuery::Status => "status",
                    PuppetQuery::Running => "running",
                    PuppetQuery::TotalTime => "total_time",
                };
                self.word(format!("{query}({})", self.plan.puppets[*puppet].name));
            }
        }
        self.word((expr.ty.to_string(), expr.operands().len()));
        expr.operands().iter().for_each(|operand| self.expr(operand));
    }

    fn words(&mut self, words: &[Word]) {
        for word in words {
            match word {
                Word::One(format) => self.word(("one", &format.pieces)),
                Word::Split(format) => self.word(("split", &format.pieces)),
                Word::Each(_) => self.word("each"),
            }
        }
    }

    fn launch(&mut self, launch: &Launch) {
        self.words(&launch.words);
        // These three are spelled by position, whether they are given or not.
        const POSITIONAL: [&str; 3] = ["workdir", "stdout", "stderr"];
        let given = |wanted| {
            launch.settings.iter().find(|(key, _)| key == wanted).map(|(_, text)| &text.pieces)
        };
        self.word(POSITIONAL.map(given).to_vec());
        for (key, text) in &launch.settings {
            if !POSITIONAL.contains(&key.as_str()) {
                self.word((key, &text.pieces));
            }
        }
        for (key, words) in &launch.lists {
            self.word((key, words.len()));
            self.words(words);
        }
        for file in &launch.templates {
            self.word(("template", &file.name.pieces, xxhash_rust::xxh3::xxh3_64(&file.text)));
        }
    }

    fn action(&mut self, action: &Action) {
        self.word(format!("{}({})", action.name(), self.plan.action_subject(action)));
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
            Command { routine, launch, .. } => {
                self.word(&plan.routines[*routine].name);
                self.launch(launch);
            }
            Resume(self::Resume { puppet, launch, is_condition, .. })
            | RunPure { puppet, launch, is_condition, .. } => {
                self.puppet(*puppet);
                self.launch(launch);
                self.word((
                    is_condition,
                    &plan.puppets[*puppet].reads,
                    &plan.puppets[*puppet].writes,
                ));
            }
            Rust(rust) => self.rust(rust.code),
            Print(format) => self.word(("print", &format.pieces)),
            Fail(format) => self.word(("fail", &format.pieces)),
            Action { action, .. } => self.action(action),
            Each(each) => {
                self.word(("each", each.is_fan));
                self.variable(each.index);
            }
            Choice { attempts, .. } if self.is_format_1 => self.word(("choice", attempts)),
            Choice { alternatives, .. } => match &alternatives[..] {
                [only] if only.statements.len() == 1 => return self.statement(&only.statements[0]),
                _ => self.word(("choice", 1)),
            },
            Snapshot { op, .. } => self.word(op),
            Set { .. } => self.word("set"),
            If { .. } => self.word("if"),
            While(_) => self.word("while"),
            Pipe(pipe) => {
                self.word("pipe");
                let stages = pipe.uncut_stages.as_ref().unwrap_or(&pipe.stages);
                return stages.iter().for_each(|stage| self.block(stage));
            }
            Parallel { arcs, .. } => self.word(arcs),
            Drop(_) | Uses { .. } | Claim { .. } | Sequence(_) => {}
        }
        let decisive = statement.exprs().into_iter().filter(|expr| !statement.is_timeout(expr));
        decisive.for_each(|expr| self.expr(expr));
        for (place, _) in statement.writes() {
            self.variable(place.variable);
            place.subscript.ranges().into_iter().for_each(|kept| self.word(Operation::Pick(kept)));
        }
        statement.blocks().into_iter().for_each(|block| self.block(block));
    }

    fn routine(&mut self, routine: &Routine) {
        self.word((&routine.name, self.code(&routine.name)));
        for parameter in &routine.parameters {
            self.word((parameter.mode, parameter.is_sized(), parameter.computed.is_some()));
            self.variable(parameter.variable);
            if parameter.ty.dimensions().is_some() {
                self.word(parameter.extents.iter().map(Option::is_some).collect::<Vec<_>>());
            }
            parameter.exprs().for_each(|expr| self.expr(expr));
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
