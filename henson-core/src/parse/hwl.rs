//! The HWL spelling. Lines in the original's form are recognised first.

use super::declaration;
use super::keys::{Document, Value};
use super::outline::{Line, outline};
use super::template::{fix, template};
use super::toml::MAX_RANKS;
use super::{Parsed, Reader, Text, signature, statement};
use crate::diagnostic::{Diagnostic, Spanned};
use crate::ir::{
    Block, Flow, Group, Launch, Name, Node, Puppet, Signature, Statement, StatementKind, Step,
};
use crate::types::Effect;

impl<'a> Reader<'a> {
    pub(super) fn hwl(&mut self) -> bool {
        let Some(lines) = self.keep(outline(self.source)) else { return false };
        // Params first: a path may use one that is declared below it.
        let is_param = |line: &&Line| {
            line.text()
                .after_word("param")
                .is_some_and(|rest| rest.split_once("=").is_some_and(|(name, _)| name.is_name()))
        };
        let (params, others): (Vec<_>, Vec<_>) = lines.iter().partition(is_param);
        let mut is_readable = true;
        for line in params.into_iter().chain(others) {
            let outcome = self.top_line(line);
            is_readable &= self.keep(outcome).is_some();
        }
        is_readable
    }

    fn top_line(&mut self, line: &Line) -> Parsed<()> {
        let unknown = || {
            let error = Diagnostic::new(line.text().span, "expected a declaration");
            Err(error.help("such as `sim = ./sim 100`, `world while sim:`, `param n = 1`, `pure f(x: f64) = ./f.c` or `run:`").into())
        };
        let Some((first, rest)) = line.text().split_name() else { return unknown() };
        if let Some(command) = rest.after("=") {
            return self.puppet_line(first.name(), command, line);
        }
        let effect = Effect::named(first.value).map(|effect| Spanned::new(effect, first.span));
        match (first.value, header(rest)) {
            (_, Some(head)) if head.after_word("while").is_some() => {
                self.group_lines(first.name(), head.after_word("while"), line)
            }
            ("workflow" | "build", Some(head)) if head.value.is_empty() => {
                match self.keys_under(line) {
                    Some(keys) if first.value == "build" => self.build_table(keys.root()),
                    Some(keys) => drop(self.keys(keys.root(), &[&["name"]], |reader, _, value| {
                        reader.workflow_name(value)
                    })),
                    None => {}
                }
                Ok(())
            }
            ("run", Some(head)) if head.value.is_empty() => {
                if let Some(earlier) = &self.workflow.run {
                    return Err(Diagnostic::new(first.span, "a workflow has one `run`")
                        .related(earlier.span, "the first")
                        .into());
                }
                self.workflow.run =
                    Some(Spanned::new(self.body(line, &line.children)?, first.span));
                Ok(())
            }
            (_, Some(head)) if head.value.is_empty() => self.group_lines(first.name(), None, line),
            ("machine", head) if head.unwrap_or(rest).is_name() => {
                let keys = self.keys_under(line);
                self.add_machine(head.unwrap_or(rest).name(), keys.as_ref().map(Document::root));
                Ok(())
            }
            ("flow", Some(head)) => self.flow_lines(head, None, line),
            (_, Some(head))
                if effect.is_some()
                    && let Some(head) = head.after_word("flow") =>
            {
                self.flow_lines(head, effect, line)
            }
            ("param", None) if let Some((name, value)) = rest.split_once("=") => {
                self.no_children(line);
                match self.document(value.span, false) {
                    Some(value) => self.add_param(name.name(), value.root()),
                    None => self.workflow.broken.push(name.value.into()),
                }
                Ok(())
            }
            (_, None) if effect.is_some() => self.step_lines(rest, effect, line),
            (_, None) if rest.after_word("while").is_some() => {
                line.text().error("a group's first line ends with `:`")
            }
            _ => unknown(),
        }
    }

    /// The lines under a declaration, as TOML.
    fn keys_under(&mut self, line: &Line) -> Option<Document<'a>> {
        self.document(line.children.first()?.text().span.to(line.extent()), true)
    }

    fn puppet_line(&mut self, name: Name, command: Text, line: &Line) -> Parsed<()> {
        let is_gap =
            |&(_, letter, depth): &(usize, char, i32)| letter.is_whitespace() && depth <= 0;
        let end = command.code().find(is_gap).map_or(command.value.len(), |(at, ..)| at);
        let (path, arguments) = (command.part(0..end), command.from(end).trim());
        if path.value.is_empty() {
            return line
                .text()
                .error(format!("expected the path of `{}`'s sources after `=`", name.value));
        }
        let fixed = fix(&template(path, true)?, &self.workflow.params, &mut self.workflow.fixed)?;
        let puppet = Puppet {
            name,
            sources: vec![Name::new(fixed, path.span)],
            launch: Launch {
                words: vec![template(arguments, true)?],
                split: true,
                ..Launch::default()
            },
            keeps_globals: true,
            ..Puppet::default()
        };
        let keys = self.keys_under(line);
        self.add_puppet(puppet, keys.as_ref().map(Document::root));
        Ok(())
    }

    fn step_lines(
        &mut self,
        text: Text,
        effect: Option<Spanned<Effect>>,
        line: &Line,
    ) -> Parsed<()> {
        let (head, paths) =
            text.split_once("=").map_or((text, None), |(head, paths)| (head, Some(paths)));
        let Some((name, signature)) = self.heading(head)? else { return Ok(()) };
        let mut step = Step {
            name,
            effect,
            lists_params: head.value.contains('('),
            signature,
            ..Step::default()
        };
        let mut rest = paths.unwrap_or(text.part(0..0));
        while let Some(path) = rest.value.split_whitespace().next() {
            step.sources.push(rest.part(0..path.len()).name());
            rest = rest.from(path.len()).trim();
        }
        let keys = self.keys_under(line);
        self.add_step(step, keys.as_ref().map(Document::root));
        Ok(())
    }

    /// `name(params) -> results`; none if only the name could be read.
    fn heading(&mut self, text: Text) -> Parsed<Option<(Name, Signature)>> {
        let (call, results) =
            text.split_once("->").map_or((text, None), |(call, results)| (call, Some(results)));
        let Some((name, list)) = call.split_name() else { return text.error("expected a name") };
        let signature = || {
            let params = match list.after("(").filter(|inner| inner.value.ends_with(')')) {
                Some(inner) => inner.part(0..inner.value.len() - 1).items(),
                None if list.value.is_empty() => Vec::new(),
                None => return list.error("expected parameters in brackets"),
            };
            let params = params.into_iter().map(signature::parameter).collect::<Parsed<_>>()?;
            Ok(Signature { params, returns: results.map_or(Ok(Vec::new()), signature::results)? })
        };
        let signature = self.keep(signature());
        if signature.is_none() {
            self.workflow.broken.push(name.value.into());
        }
        Ok(signature.map(|signature| (name.name(), signature)))
    }

    fn flow_lines(
        &mut self,
        head: Text,
        effect: Option<Spanned<Effect>>,
        line: &Line,
    ) -> Parsed<()> {
        let Some((name, signature)) = self.heading(head)? else { return Ok(()) };
        let mut flow = Flow { name, signature, effect, ..Flow::default() };
        flow.body = self.keyed_body(line, &["effect", "trust"], |key, value| {
            if key == "trust" {
                flow.trust = value.boolean()?
            } else {
                flow.effect = Some(declaration::effect(value)?)
            }
            Ok(())
        })?;
        self.workflow.flows.push(flow);
        Ok(())
    }

    fn group_lines(&mut self, name: Name, condition: Option<Text>, line: &Line) -> Parsed<()> {
        let mut ranks = None;
        let mut body = self.keyed_body(line, &["ranks"], |_, value| {
            value.integer(1..=MAX_RANKS).map(|count| ranks = Some(count as u64))
        })?;
        if let Some(condition) = condition {
            body = vec![Statement::new(
                StatementKind::While { condition: statement::condition(condition)?, body },
                condition.span,
            )];
        }
        self.workflow.groups.push(Group { name, ranks, body });
        Ok(())
    }

    /// A block's statements, after the lines at its top that set its `keys`.
    fn keyed_body(
        &mut self,
        line: &Line,
        keys: &[&str],
        mut read: impl FnMut(&str, Value) -> Parsed<()>,
    ) -> Parsed<Block> {
        let mut lines = &line.children[..];
        while let [first, rest @ ..] = lines
            && let Some((key, value)) =
                first.text().split_once("=").filter(|(key, _)| keys.contains(&key.value))
        {
            self.no_children(first);
            if let Some(value) = self.document(value.span, false) {
                read(key.value, value.root())?;
            }
            lines = rest;
        }
        self.body(line, lines)
    }

    fn body(&mut self, line: &Line, lines: &[Line]) -> Parsed<Block> {
        if lines.is_empty() {
            return line.text().error("expected indented statements under this line");
        }
        Ok(self.nodes(lines, false).into_iter().map(|node| node.statement).collect())
    }

    fn nodes(&mut self, mut lines: &[Line], is_graph: bool) -> Vec<Node> {
        let mut nodes = Vec::new();
        while let [line, rest @ ..] = lines {
            lines = rest;
            let (mut id, mut after) = (None, Vec::new());
            let statement = match header(line.text()) {
                None => {
                    let errors = self.errors.len();
                    let statement = self.statement(line.text());
                    if self.errors.len() == errors {
                        self.no_children(line);
                    }
                    statement
                }
                Some(head) => {
                    let kind = match head
                        .after_word("node")
                        .and_then(Text::split_name)
                        .filter(|_| is_graph)
                    {
                        Some((name, rest)) => {
                            id = Some(name.name());
                            after = rest
                                .after_word("after")
                                .unwrap_or(rest)
                                .items()
                                .into_iter()
                                .map(Text::name)
                                .collect();
                            self.body(line, &line.children).map(StatementKind::Sequence)
                        }
                        None => self.compound_lines(head, line, &mut lines),
                    };
                    Statement::new(
                        self.keep(kind).unwrap_or(StatementKind::Broken(Vec::new())),
                        head.span,
                    )
                }
            };
            nodes.push(Node { id, after, statement });
        }
        nodes
    }

    /// The block that starts at `line`. An `if` takes its `else` from `following`.
    fn compound_lines(
        &mut self,
        head: Text,
        line: &Line,
        following: &mut &[Line],
    ) -> Parsed<StatementKind> {
        let (word, rest) = head.split_name().unwrap_or((head, head));
        Ok(match (word.value, rest.value.is_empty()) {
            ("if", false) => self.conditional(rest, line, following, 0)?,
            ("while", false) => StatementKind::While {
                body: self.body(line, &line.children)?,
                condition: statement::condition(rest)?,
            },
            ("for" | "fan", false) => {
                let split = rest.split_once(" ranks ");
                let split = split
                    .filter(|(items, _)| word.value == "fan" && statement::items(*items).is_ok());
                let (rest, ranks) =
                    split.map_or((rest, None), |(items, ranks)| (items, Some(ranks)));
                let mut commutative = Vec::new();
                let body = self.keyed_body(line, &["commutative"], |_, value| {
                    value.names().map(|names| commutative = names)
                })?;
                StatementKind::For {
                    items: statement::items(rest)?,
                    is_fan: word.value == "fan",
                    ranks: ranks.map(super::expression).transpose()?,
                    commutative,
                    body,
                }
            }
            ("pipe", false) => {
                let mut depth = None;
                let body =
                    self.keyed_body(line, &["depth", "commutative"], |key, value| match key {
                        "depth" => {
                            value.integer(super::DEPTHS).map(|items| depth = Some(items as u64))
                        }
                        _ => value.names().map(drop),
                    })?;
                StatementKind::Pipe { head: statement::pipe_head(rest)?, depth, body }
            }
            ("parallel", true) if !line.children.is_empty() => {
                StatementKind::Parallel(self.nodes(&line.children, true))
            }
            ("choice", true) => StatementKind::Choice(self.body(line, &line.children)?),
            ("run" | "parallel", true) => StatementKind::Sequence(self.body(line, &line.children)?),
            ("else", _) => return word.error("this `else` follows no `if`"),
            _ => {
                let error = Diagnostic::new(head.span, "this starts no block");
                return Err(error.help("the blocks are `if C:`, `else:`, `else if C:`, `while C:`, `for X in …:`, `fan X in …:`, `pipe …:`, `parallel:`, `choice:` and `run:`").into());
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
        if chained > 4 * super::MAX_NESTING {
            return condition.error(format!(
                "more than {} `else if`s follow each other",
                4 * super::MAX_NESTING
            ));
        }
        let (then, mut otherwise) = (self.body(line, &line.children), Vec::new());
        if let [next, rest @ ..] = *following
            && let Some(tail) = header(next.text()).and_then(|head| head.after_word("else"))
        {
            *following = rest;
            otherwise = match tail.after_word("if") {
                Some(inner) => vec![Statement::new(
                    self.conditional(inner, next, following, chained + 1)?,
                    inner.span,
                )],
                None if tail.value.is_empty() => self.body(next, &next.children)?,
                None => return tail.error("expected `else:` or `else if CONDITION:`"),
            };
        }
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

/// The text before a final colon.
fn header(text: Text) -> Option<Text> {
    text.value.strip_suffix(':').map(|head| text.part(0..head.len()).trim())
}
