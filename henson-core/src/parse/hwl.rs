//! The parser for workflows in HWL.

use super::expr::expression;
use super::key_table::{Table, store};
use super::limits::MAX_CHAIN;
use super::line::{self, Declaration, Heading, Opening};
use super::outline::{Line, outline};
use super::reader::Reader;
use super::template::{substitute_defaults, template};
use super::text::{Parsed, Text};
use super::value::{Document, given_twice};
use super::{keys, signature, statement};
use crate::diagnostic::{Diagnostic, Spanned};
use crate::ir::{
    Block, Flow, Group, Launch, LoopOptions, Name, Node, Puppet, Signature, Statement,
    StatementKind, Step,
};
use std::collections::HashMap;

impl<'a> Reader<'a> {
    pub(super) fn hwl(&mut self) -> bool {
        let Some(outline) = self.keep(outline(self.source)) else { return false };
        let mut lines: Vec<_> =
            outline.lines.iter().map(|line| (line, line::declaration(line.text()))).collect();
        // Params come first, because a path may use one that is declared below it.
        lines.sort_by_key(|(_, what)| !matches!(what, Ok(Declaration::Param { .. })));
        let mut is_readable = true;
        let mut sections = HashMap::new();
        for (line, what) in lines {
            let outcome = what.and_then(|what| {
                if matches!(what, Declaration::Workflow | Declaration::Build | Declaration::Run)
                    && let Some((word, _)) = line.text().split_name()
                    && let Some(first) = sections.insert(word.value, word.span)
                {
                    let error =
                        Diagnostic::new(word.span, format!("a workflow has one `{}`", word.value));
                    return Err(error.related(first, "the first").into());
                }
                self.top_line(what, line)
            });
            is_readable &= self.keep(outcome).is_some();
        }
        is_readable
    }

    fn top_line(&mut self, what: Declaration, line: &Line) -> Parsed<()> {
        match what {
            Declaration::Param { name, default } => {
                self.no_children(line);
                match self.document(default.span, false) {
                    Some(value) => self.add_param(name.name(), value.root()),
                    None => self.workflow.broken.push(name.value.into()),
                }
            }
            Declaration::Puppet { name, path, arguments } => {
                self.puppet_lines(name.name(), path, arguments, line)?
            }
            Declaration::Step { heading, paths } => self.step_lines(heading, paths, line),
            Declaration::Flow(heading) => self.flow_lines(heading, line)?,
            Declaration::Group { name, condition } => {
                self.group_lines(name.name(), condition, line)?
            }
            Declaration::Machine(name) => {
                let keys = self.keys_under(line);
                self.add_machine(name.name(), keys.as_ref().map(Document::root));
            }
            Declaration::Workflow => {
                let table = self.keys_under(line);
                self.read_workflow_keys(table.as_ref().map(Document::root), keys::WORKFLOW_OPTIONS);
            }
            Declaration::Build => {
                let table = self.keys_under(line);
                self.read_workflow_keys(table.as_ref().map(Document::root), keys::BUILD);
            }
            Declaration::Run => {
                let span = line.text().span_of(0.."run".len());
                self.workflow.run = Some(Spanned::new(self.body(line, &line.children)?, span));
            }
        }
        Ok(())
    }

    /// Parses the lines under a declaration as TOML.
    fn keys_under(&mut self, line: &Line) -> Option<Document<'a>> {
        self.document(line.under()?, true)
    }

    fn puppet_lines(
        &mut self,
        name: Name,
        path: Option<Text>,
        arguments: Text,
        line: &Line,
    ) -> Parsed<()> {
        let mut puppet = Puppet { name, keeps_globals: true, ..Puppet::default() };
        match path {
            Some(path) => {
                let workflow = &mut self.workflow;
                let fixed = substitute_defaults(
                    &template(path, true)?,
                    &workflow.params,
                    &mut workflow.fixed,
                )?;
                puppet.sources.push(Name::new(fixed, path.span));
            }
            None if line.children.is_empty() => {
                let name = puppet.name.value;
                return line
                    .text()
                    .error(format!("expected the path of `{name}`'s sources after `=`"));
            }
            None => {}
        }
        if !arguments.value.is_empty() {
            puppet.launch = Launch {
                words: vec![template(arguments, true)?],
                split: true,
                ..Launch::default()
            };
        }
        let keys = self.keys_under(line);
        self.add_puppet(puppet, keys.as_ref().map(Document::root));
        Ok(())
    }

    fn step_lines(&mut self, heading: Heading, paths: Vec<Text>, line: &Line) {
        let Some(signature) = self.signature(&heading) else { return };
        let step = Step {
            name: heading.name.name(),
            sources: paths.into_iter().map(Text::name).collect(),

            effect: heading.effect,
            signature,
            ..Step::default()
        };
        let keys = self.keys_under(line);
        self.add_step(step, keys.as_ref().map(Document::root));
    }

    fn signature(&mut self, heading: &Heading) -> Option<Signature> {
        let signature = || {
            let listed = heading.params()?;
            let lists_params = listed.is_some();
            let params = listed.into_iter().flatten().map(signature::parameter);
            Ok(Signature {
                params: params.collect::<Parsed<_>>()?,
                lists_params,
                returns: heading.results.map_or(Ok(Vec::new()), signature::results)?,
            })
        };
        let signature = self.keep(signature());
        if signature.is_none() {
            self.workflow.broken.push(heading.name.value.into());
        }
        signature
    }

    fn flow_lines(&mut self, heading: Heading, line: &Line) -> Parsed<()> {
        let Some(signature) = self.signature(&heading) else { return Ok(()) };
        let mut flow = Flow {
            name: heading.name.name(),
            signature,
            effect: heading.effect,
            ..Flow::default()
        };
        flow.body = self.keyed_body(line, keys::FLOW_OPTIONS, &mut flow)?;
        self.workflow.flows.push(flow);
        Ok(())
    }

    fn group_lines(&mut self, name: Name, condition: Option<Text>, line: &Line) -> Parsed<()> {
        let mut group = Group { name, ..Group::default() };
        let mut body = self.keyed_body(line, keys::GROUP_OPTIONS, &mut group)?;
        if let Some(condition) = condition {
            body = vec![Statement::new(
                StatementKind::While { condition: statement::condition(condition)?, body },
                condition.span,
            )];
        }
        self.workflow.groups.push(Group { body, ..group });
        Ok(())
    }

    /// Stores the keys of `rows` that are set at the top of a block, and returns the block's
    /// statements.
    fn keyed_body<T>(&mut self, line: &Line, rows: Table<T>, target: &mut T) -> Parsed<Block> {
        let (settings, lines) = line::settings(&line.children, &rows);
        for (index, (key, value)) in settings.iter().enumerate() {
            if settings[..index].iter().any(|(earlier, _)| earlier.value == key.value) {
                return Err(given_twice(&key.name()));
            }
            if let Some(value) = self.document(value.span, false) {
                store(&key.name(), value.root(), rows, target)?;
            }
        }
        self.body(line, lines)
    }

    fn body(&mut self, line: &Line, lines: &[Line]) -> Parsed<Block> {
        Ok(self.nodes(line, lines, false)?.into_iter().map(|node| node.statement).collect())
    }

    fn nodes(&mut self, above: &Line, mut lines: &[Line], is_graph: bool) -> Parsed<Vec<Node>> {
        if lines.is_empty() {
            return above.text().error("expected indented statements under this line");
        }
        let mut nodes = Vec::new();
        while let Some(line) = lines.split_off_first() {
            let mut id = None;
            let mut after = Vec::new();
            let statement = match line::header(line.text()) {
                None => self.simple_line(line),
                Some(head) => {
                    let kind = line::opening(head).and_then(|opening| match opening {
                        Opening::Node { id: name, after: arcs } if is_graph => {
                            id = name.map(Text::name);
                            after = arcs.into_iter().map(Text::name).collect();
                            self.compound_lines(Opening::Run, line, &mut lines)
                        }
                        opening => self.compound_lines(opening, line, &mut lines),
                    });
                    let kind = self.keep(kind).unwrap_or(StatementKind::Broken(Vec::new()));
                    Statement::new(kind, head.span)
                }
            };
            nodes.push(Node { id, after, statement });
        }
        Ok(nodes)
    }

    fn simple_line(&mut self, line: &Line) -> Statement {
        let errors = self.errors.len();
        let statement = self.statement(line.text());
        if self.errors.len() == errors {
            self.no_children(line);
        }
        statement
    }

    /// Parses the block that starts at `line`. An `if` takes its `else` from `following`.
    fn compound_lines(
        &mut self,
        opening: Opening,
        line: &Line,
        following: &mut &[Line],
    ) -> Parsed<StatementKind> {
        let mut options = LoopOptions::default();
        let rows = keys::block_options(line.first_word());
        let mut body = |reader: &mut Self| reader.keyed_body(line, rows, &mut options);
        Ok(match opening {
            Opening::If(condition) => self.conditional(condition, line, following, 0)?,
            Opening::While(condition) => StatementKind::While {
                body: body(self)?,
                condition: statement::condition(condition)?,
            },
            Opening::For(items) => StatementKind::For {
                body: body(self)?,
                items: statement::items(items)?,
                is_fan: false,
                ranks: None,
                options,
            },
            Opening::Fan { items, ranks } => StatementKind::For {
                body: body(self)?,
                items: statement::items(items)?,
                is_fan: true,
                ranks: ranks.map(expression).transpose()?,
                options,
            },
            Opening::Pipe(head) => StatementKind::Pipe {
                body: body(self)?,
                head: statement::pipe_head(head)?,
                options,
            },
            Opening::Parallel => StatementKind::Parallel(self.nodes(line, &line.children, true)?),
            Opening::Choice => StatementKind::Choice(body(self)?),
            Opening::Run => StatementKind::Sequence(body(self)?),
            Opening::Else(_) => {
                return line.text().part(0.."else".len()).error("this `else` follows no `if`");
            }
            Opening::Node { .. } => {
                return line.text().error("a `node` stands directly under `parallel:`");
            }
        })
    }

    fn conditional(
        &mut self,
        condition: Text,
        line: &Line,
        following: &mut &[Line],
        chained: usize,
    ) -> Parsed<StatementKind> {
        if chained > MAX_CHAIN {
            while line::take_else(following).is_some() {}
            return condition.error(format!("more than {MAX_CHAIN} `else if`s follow each other"));
        }
        let then = self.body(line, &line.children);
        let otherwise = match line::take_else(following) {
            Some((next, Some(inner))) => {
                let kind = self.conditional(inner, next, following, chained + 1)?;
                vec![Statement::new(kind, inner.span)]
            }
            Some((next, None)) => self.body(next, &next.children)?,
            None => Vec::new(),
        };
        Ok(StatementKind::If {
            condition: statement::condition(condition)?,
            then: then?,
            otherwise,
        })
    }

    fn no_children(&mut self, line: &Line) {
        if let Some(child) = line.children.first() {
            let error = Diagnostic::new(
                child.text().span,
                "this line is indented, but the one above it starts no block",
            );
            self.errors.push(error.help("line the two up, or end the one above with `:`"));
        }
    }
}
