//! Converts TOML to HWL.

use super::layout::{Layout, one_line};
use crate::diagnostic::{Diagnostic, Span};
use crate::ir;
use crate::ir::Name;
use crate::parse::key_table::{Keys, NO_KEYS};
use crate::parse::keys;
use crate::parse::text::{Parsed, Text};
use crate::parse::value::{Document, Value};
use crate::parse::{line, signature, template};
use toml_parser::lexer::TokenKind;

/// Converts `source`, which has been parsed without errors.
pub fn write(source: &str) -> Parsed<Layout<'_>> {
    let comments =
        toml_parser::Source::new(source).lex().filter(|token| token.kind() == TokenKind::Comment);
    let comments = comments.map(|token| (token.span().start()..token.span().end()).into());
    let mut writer = HwlWriter { layout: Layout::new(source, comments.collect(), "    ") };
    let document = Document::parse(source, 0, true)?;
    let mut declarations = Vec::new();
    for (kind, table) in document.root().entries()? {
        match kind.value.as_str() {
            "build" => declarations.push((kind.clone(), kind, table)),
            _ => declarations.extend(
                table.entries()?.into_iter().map(|(name, value)| (kind.clone(), name, value)),
            ),
        }
    }
    declarations.sort_by_key(|(_, name, _)| name.span);
    for (kind, name, value) in declarations {
        writer.declaration(&kind.value, name, value)?;
    }
    Ok(writer.layout)
}

struct HwlWriter<'a> {
    layout: Layout<'a>,
}

/// The first line of a declaration or a block, which takes over some keys of its TOML table.
struct FirstLine<'a> {
    table: Value<'a>,
    text: String,
    spans: Vec<Span>,
    taken: Vec<&'static str>,
}

impl<'a> FirstLine<'a> {
    fn new(table: Value<'a>, text: String, span: Span) -> Self {
        Self { table, text, spans: vec![span], taken: Vec::new() }
    }

    fn peek(&self, key: &str) -> Option<Value<'a>> {
        self.table.get(key).map(|(_, value)| value)
    }

    fn take(&mut self, key: &'static str) -> Option<Value<'a>> {
        let (name, value) = self.table.get(key)?;
        self.spans.push(name.span.to(value.span()));
        self.taken.push(key);
        Some(value)
    }

    /// Appends `before` and the value of `key`, if the table has that key.
    fn append(&mut self, before: &str, key: &'static str) -> Parsed<()> {
        if let Some(value) = self.take(key) {
            let words = match value.literal() {
                Ok(number) if value.raw().is_integer() => vec![number.as_argument()],
                _ => value.each(|text| Ok(one_line(text)))?,
            };
            self.text.extend((!words.is_empty()).then(|| format!("{before}{}", words.join(", "))));
        }
        Ok(())
    }

    /// Prepends the effect, or `default` if there is none, and appends the parameters and results.
    fn signature(&mut self, default: &str) -> Parsed<()> {
        let effect = self.take("effect").map(Value::text).transpose()?;
        let effect = effect.map_or(default, |effect| effect.value);
        self.text = format!("{effect} {}", self.text).trim_start().into();
        if let Some(params) = self.take("params") {
            self.text += &format!("({})", params.each(|text| Ok(one_line(text)))?.join(", "));
        }
        let results =
            self.take("returns").map(|list| list.each(|text| Ok(signature::each_result(text))));
        let results: Vec<_> =
            results.transpose()?.into_iter().flatten().flatten().map(one_line).collect();
        match &results[..] {
            [] => {}
            [one] => self.text += &format!(" -> {one}"),
            _ => self.text += &format!(" -> ({})", results.join(", ")),
        }
        Ok(())
    }

    /// The sources, if none of them needs quotes on a first line. Otherwise the list is empty.
    fn plain_sources(&self) -> Parsed<Vec<Name>> {
        let is_plain = |letter: char| letter.is_alphanumeric() || "./_-+*?~@%,".contains(letter);
        let sources = self.peek("sources").map_or(Ok(Vec::new()), Value::names)?;
        let are_plain =
            sources.iter().all(|path| !path.value.is_empty() && path.value.chars().all(is_plain));
        Ok(if are_plain { sources } else { Vec::new() })
    }
}

impl HwlWriter<'_> {
    fn declaration(&mut self, kind: &str, name: Name, value: Value) -> Parsed<()> {
        let head = |text: String| FirstLine::new(value, text, name.span);
        match (kind, name.value.as_str()) {
            ("params", param) => self
                .layout
                .row(format!("param {param} = {}", value.inline()), [name.span.to(value.span())]),
            ("workflow", "name") => {
                self.layout.gap();
                self.layout.row("workflow:", [(name.span.start..name.span.start).into()]);
                self.layout.indent();
                self.layout.setting("name", name.span, value);
                self.layout.outdent();
            }
            ("workflow", _) => {
                self.layout.gap();
                self.layout.row("run:", [name.span]);
                self.block(value, NO_KEYS)?
            }
            ("build", _) => self.table(head("build:".into()))?,
            ("machines", machine) => self.table(head(format!("machine {machine}:")))?,
            ("puppets", puppet) => self.puppet(head(format!("{puppet} =")))?,
            ("steps", step) => self.step(head(step.into()))?,
            ("flows", flow) => {
                let mut head = head(format!("flow {flow}"));
                head.signature("")?;
                self.layout.gap();
                self.compound(head, "run", &keys::FLOW_OPTIONS)?
            }
            (_, group) => {
                let mut head = head(group.into());
                head.append(" while ", "while")?;
                self.layout.gap();
                self.compound(head, "run", &keys::GROUP_OPTIONS)?
            }
        }
        Ok(())
    }

    /// Writes a first line, and under it the keys that it has not taken.
    fn table(&mut self, head: FirstLine) -> Parsed<()> {
        self.layout.row(head.text, head.spans);
        self.layout.indent();
        for (key, value) in head.table.entries()? {
            if !head.taken.contains(&key.value.as_str()) {
                self.layout.setting(&key.value, key.span, value);
            }
        }
        self.layout.outdent();
        Ok(())
    }

    fn puppet(&mut self, mut head: FirstLine) -> Parsed<()> {
        let sources = head.peek("sources").map_or(Ok(Vec::new()), Value::names)?;
        if let [path] = &head.plain_sources()?[..] {
            head.take("sources");
            head.text += &format!(" {}", path.value);
            let fits = |text: &Text| {
                text.value == text.value.trim()
                    && !text.value.contains(|letter: char| letter == '#' || letter.is_control())
            };
            if let Some(arguments) =
                head.peek("args").and_then(|value| value.text().ok()).filter(fits)
            {
                head.take("args");
                head.text = format!("{} {}", head.text, template::portable(arguments, false)?)
                    .trim_end()
                    .into();
            }
        }
        let is_builtin = ir::Puppet { sources, ..ir::Puppet::default() }.builtin_name().is_some();
        let needs_globals =
            head.peek("globals").or(head.peek("executable")).is_none() && !is_builtin;
        self.table(head)?;
        if needs_globals {
            self.layout.indent();
            self.layout.row("globals = \"fresh\"", None);
            self.layout.outdent();
        }
        Ok(())
    }

    fn step(&mut self, mut head: FirstLine) -> Parsed<()> {
        head.signature("global")?;
        let paths: Vec<_> = head.plain_sources()?.into_iter().map(|path| path.value).collect();
        if !paths.is_empty() {
            head.take("sources");
            head.text += &format!(" = {}", paths.join(" "));
        }
        self.table(head)
    }

    /// Writes a first line, its other keys, and the statements in the key `list`. HWL reads `keys`
    /// at the top of this block.
    fn compound(&mut self, mut head: FirstLine, list: &'static str, keys: &dyn Keys) -> Parsed<()> {
        let Some((key, statements)) = head.table.get(list) else {
            return Err(empty(head.spans[0]));
        };
        head.text.push(':');
        head.spans.push(key.span);
        head.taken
            .extend([list, "else"].into_iter().chain(keys::NODE.keys().iter().map(|key| key.name)));
        self.table(head)?;
        self.block(statements, keys)
    }

    /// Writes the statements of `list`, indented. A first statement that assigns a variable named
    /// as one of `keys` gets brackets, so that HWL does not read it as that key.
    fn block(&mut self, list: Value, keys: &dyn Keys) -> Parsed<()> {
        let items = list.items();
        if items.is_empty() {
            return Err(empty(list.span()));
        }
        self.layout.indent();
        for (index, item) in items.into_iter().enumerate() {
            let Ok(text) = item.text() else {
                self.node(item)?;
                continue;
            };
            let line = match line::setting(text.trim(), keys).filter(|_| index == 0) {
                Some((variable, value)) => format!("({}) = {}", variable.value, one_line(value)),
                None => one_line(text),
            };
            self.layout.row(line, [item.span()]);
        }
        self.layout.outdent();
        Ok(())
    }

    /// Writes a block, which may have an id and arcs if it is in a `parallel`.
    fn node(&mut self, item: Value) -> Parsed<()> {
        let start = (item.span().start..item.span().start + 1).into();
        if item.raw().is_array() {
            self.layout.row("run:", [start]);
            return self.block(item, NO_KEYS);
        }
        let mut node = FirstLine::new(item, "node".into(), start);
        node.append(" ", "id")?;
        node.append(" after ", "after")?;
        let kind = keys::block_name(keys::block_of(item)?);
        if node.text == "node" {
            return self.statement(FirstLine::new(item, kind.into(), start), kind);
        } else if kind == "run" {
            return self.compound(node, "run", NO_KEYS);
        }
        self.layout.row(node.text + ":", node.spans);
        self.layout.indent();
        self.statement(FirstLine::new(item, kind.into(), start), kind)?;
        self.layout.outdent();
        Ok(())
    }

    fn statement(&mut self, mut head: FirstLine, kind: &'static str) -> Parsed<()> {
        if ["run", "parallel", "choice"].contains(&kind) {
            return self.compound(head, kind, NO_KEYS);
        }
        head.append(" ", kind)?;
        head.append(" ranks ", "ranks")?;
        let otherwise = head.table.get("else").filter(|(_, list)| !list.items().is_empty());
        self.compound(head, "run", &keys::block_options(kind))?;
        let Some((key, list)) = otherwise else { return Ok(()) };
        match list.items()[..] {
            [only] if only.get("if").is_some() => {
                self.statement(FirstLine::new(only, "else if".into(), key.span), "if")
            }
            _ => {
                self.layout.row("else:", [key.span]);
                self.block(list, NO_KEYS)
            }
        }
    }
}

fn empty(span: Span) -> Box<Diagnostic> {
    Diagnostic::new(span, "HWL has no block without statements")
        .help("give this one a statement")
        .into()
}
