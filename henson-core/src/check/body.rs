//! Groups, and the start and end of any body.

use super::checker::Checker;
use super::mentions::Mentions;
use super::state::{Body, Frame, Scope};
use crate::ir;
use crate::plan::*;
use std::collections::{BTreeMap, HashMap};

impl<'a> Checker<'a> {
    /// Checks `run`, and the groups in this `order`.
    pub(super) fn groups(&mut self, order: &[usize]) {
        let workflow = self.workflow;
        if let Some(run) = &workflow.run {
            self.group(None, "", None, &run.value);
        }
        for &index in order {
            let group = &workflow.groups[index];
            self.group(Some(index), &group.name.value, group.ranks, &group.body);
            self.note_sent_by(&group.name.value);
        }
    }

    fn group(
        &mut self,
        index: Option<usize>,
        name: &str,
        ranks: Option<u64>,
        statements: &'a [ir::Statement],
    ) {
        self.begin_body(Body { group: index, ..Body::default() }, statements);
        self.body.is_one_loop = self.is_one_controlled_loop(statements);
        let mut last_sends = BTreeMap::new();
        for statement in statements {
            self.statements(std::slice::from_ref(statement));
            for channel in std::mem::take(&mut self.body.sent) {
                last_sends.insert(channel, self.body.out.len());
            }
        }
        // A stream ends after the last statement that sends on it: its receiver may owe us an answer.
        let mut closes: Vec<_> =
            last_sends.into_iter().filter(|(_, at)| *at < self.body.out.len()).collect();
        closes.sort_by_key(|&(_, at)| std::cmp::Reverse(at));
        for (channel, at) in closes {
            let close = StatementKind::Action {
                action: Action::Close(channel),
                operands: Vec::new(),
                result: None,
            };
            self.body.out.insert(at, Statement::internal(self.body.span, close));
        }
        let puppets: Vec<_> = self
            .body
            .puppets
            .clone()
            .into_iter()
            .filter_map(|puppet| self.instance(puppet))
            .collect();
        let (body, _) = self.end_body();
        self.plan.groups.push(Group { name: name.into(), ranks, puppets, body });
    }

    pub(super) fn begin_body(&mut self, body: Body, statements: &'a [ir::Statement]) {
        self.body = body;
        self.body.scopes.push(Scope::default());
        self.body.frames.push(Frame::default());
        let mentions = Mentions::of(statements);
        self.find_shared_names(&mentions);
        self.find_params(&mentions);
    }

    /// The body's block, and for each param or argument that it writes, the one that holds what was given.
    pub(super) fn end_body(&mut self) -> (Block, HashMap<VariableId, VariableId>) {
        let statements = std::mem::take(&mut self.body.out);
        let frame = self.body.frames.pop().unwrap_or_default();
        let statements = self.with_revisits(frame, statements);
        let mut originals = HashMap::new();
        for variable in std::mem::take(&mut self.body.given) {
            let name = self.plan.variables[variable].name.clone();
            let shared = self.body.shared.get(&name).cloned();
            let is_written = self.body.written.contains(&variable)
                || shared.as_ref().is_some_and(|shared| shared.is_saved);
            let mut source = self.variable_expr(variable);
            if is_written {
                let original = self.plan.variables.push(self.plan.variables[variable].clone());
                source.kind = ExprKind::Variable(original);
                originals.insert(variable, original);
            }
            let target = match shared {
                Some(_) if is_written => {
                    self.plan.variables[variable].storage = Storage::Shared(self.slot(&name));
                    variable
                }
                Some(shared) => self.shared_variable(&name, shared.ty.unwrap_or(source.ty.clone())),
                None if is_written => {
                    self.plan.variables[variable].storage = Storage::Local;
                    self.body.scopes[0].declares.push(variable);
                    variable
                }
                None => continue,
            };
            let ty = self.plan.variables[target].ty.clone();
            let span = self.body.shared.get(&name).map_or(self.body.span, |shared| shared.span);
            if let Some(value) = self.convert(source, &ty, span) {
                self.emit_internal(StatementKind::set(target, value));
            }
        }
        let mut block = Block::of(std::mem::take(&mut self.body.out));
        block.statements.extend(statements);
        block.declares = self.body.scopes.pop().unwrap_or_default().declares;
        (block, originals)
    }

    pub(super) fn emit(&mut self, kind: StatementKind) {
        self.body.out.push(Statement::new(self.body.span, kind));
    }

    pub(super) fn emit_internal(&mut self, kind: StatementKind) {
        self.body.out.push(Statement::internal(self.body.span, kind));
    }

    /// Runs `lower`, and returns the statements that it emits.
    pub(super) fn collect<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> (Vec<Statement>, T) {
        let (outer, span) = (std::mem::take(&mut self.body.out), self.body.span);
        let result = lower(self);
        self.body.span = span;
        (std::mem::replace(&mut self.body.out, outer), result)
    }
}
