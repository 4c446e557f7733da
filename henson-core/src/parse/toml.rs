//! The TOML spelling.

use super::keys::Value;
use super::limits::MAX_NESTING;
use super::reader::Reader;
use super::text::Parsed;
use super::vocabulary::{self, BLOCKS, Key};
use super::{declaration, statement};
use crate::diagnostic::{Diagnostic, Spanned};
use crate::ir::{Block, Flow, Group, Name, Node, Param, Puppet, Statement, StatementKind, Step};

impl Reader<'_> {
    pub(super) fn toml(&mut self) -> bool {
        let Some(document) = self.document((0..self.source.len()).into(), true) else {
            return false;
        };
        let mut is_known = true;
        for (key, _) in document.root().entries().unwrap_or_default() {
            is_known &= vocabulary::names(vocabulary::FILE).any(|name| name == key.value);
        }
        self.keys(document.root(), vocabulary::FILE, |reader, key, table| reader.table(key, table));
        is_known
    }

    fn table(&mut self, key: &Name, table: Value) -> Parsed<()> {
        match key.value.as_str() {
            "workflow" => drop(self.keys(table, vocabulary::WORKFLOW, Self::workflow_key)),
            "build" => self.build_table(table),
            kind => {
                for (name, value) in table.entries()? {
                    self.declaration(kind, name, value);
                }
            }
        }
        Ok(())
    }

    pub(super) fn workflow_key(&mut self, key: &Name, value: Value) -> Parsed<()> {
        match key.value.as_str() {
            "name" => self.workflow.name = value.text()?.name(),
            _ => self.workflow.run = Some(Spanned::new(self.block(value, 0), key.span)),
        }
        Ok(())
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

    pub(super) fn add_param(&mut self, name: Name, value: Value) {
        match self.keep(value.literal()) {
            Some(default) => self.workflow.params.push(Param { name, default, ty: None }),
            None => self.workflow.broken.push(name.value),
        }
    }

    fn flow(&mut self, name: Name, table: Value) {
        let (mut flow, mut has_signature) = (Flow { name, ..Flow::default() }, true);
        self.keys(table, vocabulary::FLOW, |reader, key, value| {
            match key.value.as_str() {
                "run" => flow.body = reader.block(value, 0),
                "effect" | "trust" => declaration::flow_key(&mut flow, key, value)?,
                _ => declaration::signature_key(&mut flow.signature, key, value)
                    .inspect_err(|_| has_signature = false)?,
            }
            Ok(())
        });
        if has_signature {
            self.workflow.flows.push(flow)
        } else {
            self.workflow.broken.push(flow.name.value)
        }
    }

    fn group(&mut self, name: Name, table: Value) {
        let (mut group, mut condition) = (Group { name, ..Group::default() }, None);
        let is_whole = self.keys(table, vocabulary::GROUP, |reader, key, value| {
            match key.value.as_str() {
                "ranks" => group.ranks = Some(value.count(vocabulary::RANKS)?),
                "while" => condition = Some(statement::condition(value.text()?)?),
                _ => group.body = reader.block(value, 0),
            }
            Ok(())
        });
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

    fn block(&mut self, list: Value, depth: usize) -> Block {
        list.items().into_iter().map(|item| self.item(item, depth, &[])).collect()
    }

    /// A statement: a string, a table for a block, or a list for a sequence.
    fn item(&mut self, item: Value, depth: usize, more_keys: &[Key]) -> Statement {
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
            self.compound(item, depth + 1, more_keys)
        } else {
            item.expected("a statement in quotes, or a block in braces")
        };
        self.keep(parsed)
            .unwrap_or_else(|| Statement::new(StatementKind::Broken(Vec::new()), item.span()))
    }

    fn compound(&mut self, table: Value, depth: usize, more_keys: &[Key]) -> Parsed<Statement> {
        let (known, get) = (table.block()?, |name: &str| table.get(name));
        let (key, head) = get(vocabulary::head(known)).expect("a block has its first key");
        // Beside a lone `run`, an unknown key is most likely a misspelt block.
        let heads = BLOCKS
            .iter()
            .map(|block| block[0])
            .filter(|head| key.value == "run" && head[0].name != "run");
        let known: Vec<_> = known.iter().copied().chain(heads).chain([more_keys]).collect();
        self.keys(table, &known, |_, _, _| Ok(()));
        let commutative = get("commutative").map_or(Ok(Vec::new()), |(_, value)| value.names());
        let mut block = |name| get(name).map(|(_, value)| self.block(value, depth));
        let (body, otherwise) = (block("run"), block("else").unwrap_or_default());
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
            "pipe" => {
                commutative?;
                let depth = get("depth").map(|(_, value)| value.count(vocabulary::DEPTHS));
                StatementKind::Pipe {
                    head: statement::pipe_head(head.text()?)?,
                    depth: depth.transpose()?,
                    body: body?,
                }
            }
            kind => {
                let ranks = get("ranks").filter(|_| kind == "fan");
                StatementKind::For {
                    items: statement::items(head.text()?)?,
                    is_fan: kind == "fan",
                    ranks: ranks.map(|(_, value)| declaration::ranks(value)).transpose()?,
                    isolate: get("isolate")
                        .map(|(_, value)| declaration::isolate(value))
                        .transpose()?,
                    commutative: commutative?,
                    body: body?,
                }
            }
        };
        Ok(Statement::new(kind, head.text().map_or(key.span, |text| text.span)))
    }

    fn node(&mut self, item: Value, depth: usize) -> Node {
        let mut statement = self.item(item, depth, vocabulary::NODE);
        let id = item.get("id").and_then(|(_, id)| self.keep(id.text())).map(|id| id.name());
        let after =
            item.get("after").and_then(|(_, names)| self.keep(names.names())).unwrap_or_default();
        // As in HWL, where `node` opens a block of its own.
        if (id.is_some() || !after.is_empty())
            && !matches!(statement.value, StatementKind::Sequence(_))
        {
            let span = statement.span;
            statement = Statement::new(StatementKind::Sequence(vec![statement]), span);
        }
        Node { id, after, statement }
    }
}
