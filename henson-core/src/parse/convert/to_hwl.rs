//! TOML, written as HWL.

use super::page::{Page, one_line};
use crate::diagnostic::{Diagnostic, Span};
use crate::ir;
use crate::ir::Name;
use crate::parse::key_table::{Keys, NO_KEYS};
use crate::parse::keys;
use crate::parse::text::{Parsed, Text};
use crate::parse::value::{Document, Value};
use crate::parse::{line, signature, template};
use toml_parser::lexer::TokenKind;

/// `source` has been parsed without errors.
pub fn write(source: &str) -> Parsed<Page<'_>> {
    let comments =
        toml_parser::Source::new(source).lex().filter(|token| token.kind() == TokenKind::Comment);
    let comments = comments.map(|token| (token.span().start()..token.span().end()).into());
    let mut writer = Writer { page: Page::new(source, comments.collect(), "    ") };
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
    Ok(writer.page)
}

struct Writer<'a> {
    page: Page<'a>,
}

/// A first line, which grows as it takes over some keys of its table.
struct Head<'a> {
    table: Value<'a>,
    text: String,
    places: Vec<Span>,
    taken: Vec<&'static str>,
}

impl<'a> Head<'a> {
    fn new(table: Value<'a>, text: String, place: Span) -> Self {
        Self { table, text, places: vec![place], taken: Vec::new() }
    }

    fn peek(&self, key: &str) -> Option<Value<'a>> {
        self.table.get(key).map(|(_, value)| value)
    }

    fn take(&mut self, key: &'static str) -> Option<Value<'a>> {
        let (name, value) = self.table.get(key)?;
        self.places.push(name.span.to(value.span()));
        self.taken.push(key);
        Some(value)
    }

    /// Adds `before` and the key's value, if the table has it.
    fn say(&mut self, before: &str, key: &'static str) -> Parsed<()> {
        if let Some(value) = self.take(key) {
            let said = match value.literal() {
                Ok(number) if value.raw().is_integer() => vec![number.as_argument()],
                _ => value.each(|text| Ok(one_line(text)))?,
            };
            self.text.extend((!said.is_empty()).then(|| format!("{before}{}", said.join(", "))));
        }
        Ok(())
    }

    /// Puts the effect, or else `default`, in front, and adds the parameters and results.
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

    /// The sources, if a first line can hold each as it is.
    fn plain_sources(&self) -> Parsed<Vec<Name>> {
        let is_plain = |letter: char| letter.is_alphanumeric() || "./_-+*?~@%,".contains(letter);
        let sources = self.peek("sources").map_or(Ok(Vec::new()), Value::names)?;
        let are_plain =
            sources.iter().all(|path| !path.value.is_empty() && path.value.chars().all(is_plain));
        Ok(if are_plain { sources } else { Vec::new() })
    }
}

impl Writer<'_> {
    fn declaration(&mut self, kind: &str, name: Name, value: Value) -> Parsed<()> {
        let head = |text: String| Head::new(value, text, name.span);
        match (kind, name.value.as_str()) {
            ("params", param) => self
                .page
                .row(format!("param {param} = {}", value.inline()), [name.span.to(value.span())]),
            ("workflow", "name") => {
                self.page.gap();
                self.page.row("workflow:", [(name.span.start..name.span.start).into()]);
                self.page.indent();
                self.page.setting("name", name.span, value);
                self.page.outdent();
            }
            ("workflow", _) => {
                self.page.gap();
                self.page.row("run:", [name.span]);
                self.block(value, NO_KEYS)?
            }
            ("build", _) => self.table(head("build:".into()))?,
            ("machines", machine) => self.table(head(format!("machine {machine}:")))?,
            ("puppets", puppet) => self.puppet(head(format!("{puppet} =")))?,
            ("steps", step) => self.step(head(step.into()))?,
            ("flows", flow) => {
                let mut head = head(format!("flow {flow}"));
                head.signature("")?;
                self.page.gap();
                self.compound(head, "run", &keys::FLOW_OPTIONS)?
            }
            (_, group) => {
                let mut head = head(group.into());
                head.say(" while ", "while")?;
                self.page.gap();
                self.compound(head, "run", &keys::GROUP_OPTIONS)?
            }
        }
        Ok(())
    }

    /// A first line, and under it the keys that it has not taken.
    fn table(&mut self, head: Head) -> Parsed<()> {
        self.page.row(head.text, head.places);
        self.page.indent();
        for (key, value) in head.table.entries()? {
            if !head.taken.contains(&key.value.as_str()) {
                self.page.setting(&key.value, key.span, value);
            }
        }
        self.page.outdent();
        Ok(())
    }

    fn puppet(&mut self, mut head: Head) -> Parsed<()> {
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
        let needs_globals = head.peek("globals").is_none() && !is_builtin;
        self.table(head)?;
        if needs_globals {
            self.page.indent();
            self.page.row("globals = \"fresh\"", None);
            self.page.outdent();
        }
        Ok(())
    }

    fn step(&mut self, mut head: Head) -> Parsed<()> {
        head.signature("global")?;
        let paths: Vec<_> = head.plain_sources()?.into_iter().map(|path| path.value).collect();
        if !paths.is_empty() {
            head.take("sources");
            head.text += &format!(" = {}", paths.join(" "));
        }
        self.table(head)
    }

    /// A first line and its other keys, which are among `keys`, then the statements of the key `list`.
    fn compound(&mut self, mut head: Head, list: &'static str, keys: &dyn Keys) -> Parsed<()> {
        let Some((key, statements)) = head.table.get(list) else {
            return Err(empty(head.places[0]));
        };
        head.text.push(':');
        head.places.push(key.span);
        head.taken
            .extend([list, "else"].into_iter().chain(keys::NODE.keys().iter().map(|key| key.name)));
        self.table(head)?;
        self.block(statements, keys)
    }

    /// The statements of `list`, indented. In that place HWL takes a line that sets one of `keys` for that key.
    fn block(&mut self, list: Value, keys: &dyn Keys) -> Parsed<()> {
        let items = list.items();
        if items.is_empty() {
            return Err(empty(list.span()));
        }
        self.page.indent();
        for (index, item) in items.into_iter().enumerate() {
            let Ok(text) = item.text() else {
                self.node(item)?;
                continue;
            };
            let line = match line::setting(text.trim(), keys).filter(|_| index == 0) {
                Some((variable, value)) => format!("({}) = {}", variable.value, one_line(value)),
                None => one_line(text),
            };
            self.page.row(line, [item.span()]);
        }
        self.page.outdent();
        Ok(())
    }

    /// A block, which in a `parallel` may have an id and arcs.
    fn node(&mut self, item: Value) -> Parsed<()> {
        let start = (item.span().start..item.span().start + 1).into();
        if item.raw().is_array() {
            self.page.row("run:", [start]);
            return self.block(item, NO_KEYS);
        }
        let mut node = Head::new(item, "node".into(), start);
        node.say(" ", "id")?;
        node.say(" after ", "after")?;
        let kind = keys::block_name(keys::block_of(item)?);
        if node.text == "node" {
            return self.statement(Head::new(item, kind.into(), start), kind);
        } else if kind == "run" {
            return self.compound(node, "run", NO_KEYS);
        }
        self.page.row(node.text + ":", node.places);
        self.page.indent();
        self.statement(Head::new(item, kind.into(), start), kind)?;
        self.page.outdent();
        Ok(())
    }

    fn statement(&mut self, mut head: Head, kind: &'static str) -> Parsed<()> {
        if ["run", "parallel", "choice"].contains(&kind) {
            return self.compound(head, kind, NO_KEYS);
        }
        head.say(" ", kind)?;
        head.say(" ranks ", "ranks")?;
        let otherwise = head.table.get("else").filter(|(_, list)| !list.items().is_empty());
        self.compound(head, "run", &keys::block_options(kind))?;
        let Some((key, list)) = otherwise else { return Ok(()) };
        match list.items()[..] {
            [only] if only.get("if").is_some() => {
                self.statement(Head::new(only, "else if".into(), key.span), "if")
            }
            _ => {
                self.page.row("else:", [key.span]);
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
