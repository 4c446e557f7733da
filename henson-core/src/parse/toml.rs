//! The parser for workflows in TOML.

use super::expr::expression;
use super::key_table::{Keys, store_all};
use super::keys::{self, BLOCKS};
use super::limits::MAX_NESTING;
use super::reader::Reader;
use super::statement;
use super::text::Parsed;
use super::value::Value;
use crate::diagnostic::{Diagnostic, Spanned};
use crate::ir::{
    Block, Expr, Flow, Group, LoopOptions, Name, Node, Puppet, Statement, StatementKind, Step,
};

impl Reader<'_> {
    /// Reads the whole source. Returns whether enough of it made sense to check the workflow.
    pub(super) fn toml(&mut self) -> bool {
        let Some(document) = self.document((0..self.source.len()).into(), true) else {
            return false;
        };
        let file = document.root();
        let known = keys::FILE.keys();
        for (key, table) in file.entries().unwrap_or_default() {
            match key.value.as_str() {
                "workflow" => {
                    self.read_workflow_keys(Some(table), keys::WORKFLOW);
                    self.workflow.run = table
                        .get("run")
                        .map(|(key, list)| Spanned::new(self.block(list, 0), key.span));
                }
                "build" => self.read_workflow_keys(Some(table), keys::BUILD),
                kind if known.iter().any(|key| key.name == kind) => {
                    for (name, value) in self.keep(table.entries()).unwrap_or_default() {
                        self.declaration(kind, name, value);
                    }
                }
                _ => {}
            }
        }
        self.check_keys(file, &known)
    }

    fn declaration(&mut self, kind: &str, name: Name, value: Value) {
        match kind {
            "params" => self.add_param(name, value),
            "puppets" => self.add_puppet(Puppet { name, ..Puppet::default() }, Some(value)),
            "steps" => self.add_step(Step { name, ..Step::default() }, Some(value)),
            "machines" => self.add_machine(name, Some(value)),
            "flows" => self.flow(name, value),
            _ => self.group(name, value),
        }
    }

    fn flow(&mut self, name: Name, table: Value) {
        let mut flow = Flow { name, body: self.run_list(table), ..Flow::default() };
        self.check_keys(table, &keys::FLOW.keys());
        self.store_keys(table, keys::FLOW_OPTIONS, &mut flow);
        if self.store_keys(table, keys::FLOW_SIGNATURE, &mut flow) {
            self.workflow.flows.push(flow)
        } else {
            self.workflow.broken.push(flow.name.value)
        }
    }

    fn group(&mut self, name: Name, table: Value) {
        let errors = self.errors.len();
        let mut group = Group { name, body: self.run_list(table), ..Group::default() };
        self.read_keys(Some(table), keys::GROUP, &mut group);
        let condition = table
            .get("while")
            .and_then(|(_, value)| self.keep(value.text().and_then(statement::condition)));
        let is_whole = self.errors.len() == errors;
        if is_whole && group.body.is_empty() {
            let error = Diagnostic::new(
                group.name.span,
                format!("the group `{}` has nothing to run", group.name.value),
            );
            self.errors.push(error.help("list its statements in `run = […]`"));
        } else if let Some(condition) = condition.filter(|_| !group.body.is_empty()) {
            let span = condition.span;
            group.body =
                vec![Statement::new(StatementKind::While { condition, body: group.body }, span)];
        }
        self.workflow.groups.push(group);
    }

    /// The statements in the `run` of a flow or a group.
    fn run_list(&mut self, table: Value) -> Block {
        table.get("run").map(|(_, list)| self.block(list, 0)).unwrap_or_default()
    }

    fn block(&mut self, list: Value, depth: usize) -> Block {
        list.items().into_iter().map(|item| self.item(item, depth, false)).collect()
    }

    /// A statement: a string, a table for a block, or a list for a sequence.
    fn item(&mut self, item: Value, depth: usize, is_node: bool) -> Statement {
        if let Ok(text) = item.text() {
            return self.statement(text);
        }
        let parsed = if depth >= MAX_NESTING {
            Err(Diagnostic::new(
                item.span(),
                format!("blocks are nested more than {MAX_NESTING} deep"),
            )
            .into())
        } else if item.raw().is_array() {
            Ok(Statement::new(StatementKind::Sequence(self.block(item, depth + 1)), item.span()))
        } else if item.raw().is_table() {
            self.compound(item, depth + 1, is_node)
        } else {
            item.expected("a statement in quotes, or a block in braces")
        };
        self.keep(parsed)
            .unwrap_or_else(|| Statement::new(StatementKind::Broken(Vec::new()), item.span()))
    }

    fn compound(&mut self, table: Value, depth: usize, is_node: bool) -> Parsed<Statement> {
        let rows = keys::block_of(table)?;
        let get = |name: &str| table.get(name);
        let (key, head) = get(keys::block_name(rows)).expect("a block has its first key");
        let mut known = rows.keys();
        if key.value == "run" {
            // Beside a lone `run`, an unknown key is most likely the misspelt name of a block.
            known.extend(
                BLOCKS.iter().map(|block| &block[0][0].key).filter(|key| key.name != "run"),
            );
        }
        if is_node {
            known.extend(keys::NODE.keys());
        }
        self.check_keys(table, &known);
        let mut options = LoopOptions::default();
        let stored = store_all(table, rows, &mut options);
        let mut block = |name| get(name).map(|(_, value)| self.block(value, depth));
        let body = block("run");
        let otherwise = block("else").unwrap_or_default();
        let body = body
            .ok_or_else(|| Diagnostic::new(key.span, format!("this `{}` has no `run`", key.value)));
        let kind = match key.value.as_str() {
            "run" => StatementKind::Sequence(body?),
            "if" => StatementKind::If {
                condition: statement::condition(head.text()?)?,
                then: body?,
                otherwise,
            },
            "while" => {
                StatementKind::While { condition: statement::condition(head.text()?)?, body: body? }
            }
            "choice" => StatementKind::Choice(self.block(head, depth)),
            "parallel" => StatementKind::Parallel(
                head.items().into_iter().map(|node| self.node(node, depth)).collect(),
            ),
            "pipe" => StatementKind::Pipe {
                head: statement::pipe_head(head.text()?)?,
                options: stored.map(|()| options)?,
                body: body?,
            },
            kind => StatementKind::For {
                items: statement::items(head.text()?)?,
                is_fan: kind == "fan",
                ranks: get("ranks")
                    .filter(|_| kind == "fan")
                    .map(|(_, value)| ranks(value))
                    .transpose()?,
                options: stored.map(|()| options)?,
                body: body?,
            },
        };
        Ok(Statement::new(kind, head.text().map_or(key.span, |text| text.span)))
    }

    fn node(&mut self, item: Value, depth: usize) -> Node {
        let mut node = Node::new(self.item(item, depth, true));
        self.store_keys(item, keys::NODE, &mut node);
        // A node with keys is a block of its own, as it is in HWL.
        if (node.id.is_some() || !node.after.is_empty())
            && !matches!(node.statement.value, StatementKind::Sequence(_))
        {
            let span = node.statement.span;
            node.statement = Statement::new(StatementKind::Sequence(vec![node.statement]), span);
        }
        node
    }
}

/// A fan's `ranks`: a number, or an expression in a string.
fn ranks(value: Value) -> Parsed<Expr> {
    match value.text() {
        Ok(text) => expression(text),
        Err(_) => value.integer::<u64>(keys::RANKS).and_then(|_| value.literal()),
    }
}
