//! Converts HWL to TOML.

use super::layout::{Layout, ListItem, one_line};
use crate::diagnostic::Span;
use crate::ir::{Puppet, Workflow};
use crate::parse::key_table::{Keys, NO_KEYS};
use crate::parse::keys;
use crate::parse::line::{self, Declaration, Heading, Opening};
use crate::parse::outline::{Line, outline};
use crate::parse::text::{Parsed, Text};
use crate::parse::value::{Document, bare_or_quoted, quoted};
use crate::parse::{signature, template};

struct TomlWriter<'a> {
    source: &'a str,
    layout: Layout<'a>,
}

/// Converts `source`, which has been parsed to `workflow` without errors.
pub fn write<'a>(source: &'a str, workflow: &Workflow) -> Parsed<Layout<'a>> {
    let outline = outline(source)?;
    let mut writer = TomlWriter { source, layout: Layout::new(source, outline.comments, "  ") };
    // TOML has one table for all params, and one for `workflow:` and `run:`.
    let mut tables: Vec<(String, Vec<_>)> = Vec::new();
    let mut shared = [None; 2];
    for line in &outline.lines {
        let what = line::declaration(line.text())?;
        let fresh = tables.len();
        let index = match what {
            Declaration::Param { .. } => *shared[0].get_or_insert(fresh),
            Declaration::Workflow | Declaration::Run => *shared[1].get_or_insert(fresh),
            _ => fresh,
        };
        tables.extend((index == fresh).then(|| (title(&what), Vec::new())));
        tables[index].1.push((what, line));
    }
    let mut puppets = workflow.puppets.iter();
    for (title, members) in tables {
        let (first, line) = &members[0];
        // A comment above the first param goes above the table. One beside it stays with the param.
        let start = line.text().span.start;
        let is_param = matches!(first, Declaration::Param { .. });
        writer.layout.gap();
        writer.layout.row(
            format!("[{title}]"),
            [if is_param { (start..start).into() } else { line.text().span }],
        );
        for (index, (what, line)) in members.into_iter().enumerate() {
            writer.declaration(what, line, index > 0, &mut puppets)?;
        }
    }
    Ok(writer.layout)
}

fn title(what: &Declaration) -> String {
    let (table, name) = match what {
        Declaration::Param { .. } => return "params".into(),
        Declaration::Workflow | Declaration::Run => return "workflow".into(),
        Declaration::Build => return "build".into(),
        Declaration::Puppet { name, .. } => ("puppets", name),
        Declaration::Step { heading, .. } => ("steps", &heading.name),
        Declaration::Flow(heading) => ("flows", &heading.name),
        Declaration::Group { name, .. } => ("groups", name),
        Declaration::Machine(name) => ("machines", name),
    };
    format!("{table}.{}", bare_or_quoted(name.value))
}

fn string(text: Text) -> String {
    quoted(&one_line(text))
}

impl<'a> TomlWriter<'a> {
    /// Writes the keys of a table. It `is_joined` if an earlier line has started the same table.
    fn declaration(
        &mut self,
        what: Declaration,
        line: &Line,
        is_joined: bool,
        puppets: &mut std::slice::Iter<Puppet>,
    ) -> Parsed<()> {
        match what {
            Declaration::Param { name, default } => {
                self.layout.setting(name.value, name.span, self.value(default)?.root())
            }
            Declaration::Puppet { path, arguments, .. } => {
                let puppet = puppets.next().expect("the parser has kept each puppet");
                self.puppet(puppet, path, arguments, line)?
            }
            Declaration::Step { heading, paths } => {
                let paths = paths.iter().map(|path| (quoted(path.value), path.span));
                self.sources(paths.collect(), line)?;
                self.heading(&heading)?;
                self.keys(line)?
            }
            Declaration::Flow(heading) => {
                self.heading(&heading)?;
                self.run(line, &keys::FLOW_OPTIONS, None)?
            }
            Declaration::Group { condition, .. } => {
                if let Some(condition) = condition {
                    self.layout.row(format!("while = {}", string(condition)), None);
                }
                self.run(line, &keys::GROUP_OPTIONS, None)?
            }
            Declaration::Run => self.run(line, NO_KEYS, is_joined.then_some(line.text().span))?,
            Declaration::Machine(_) | Declaration::Workflow | Declaration::Build => {
                self.keys(line)?
            }
        }
        Ok(())
    }

    fn value(&self, text: Text) -> Parsed<Document<'a>> {
        Document::within(self.source, text.span, false)
    }

    fn under(&self, line: &Line) -> Parsed<Document<'a>> {
        Document::within(self.source, line.under().unwrap_or_default(), true)
    }

    fn puppet(
        &mut self,
        puppet: &Puppet,
        path: Option<Text>,
        arguments: Text,
        line: &Line,
    ) -> Parsed<()> {
        // A path in TOML cannot hold `$name`s, so this writes the path that the build would use.
        let first = path.zip(puppet.sources.first());
        if let Some((path, _)) = first.filter(|(path, fixed)| path.value != fixed.value) {
            self.layout.row(format!("# was {}", path.value), None);
        }
        let first = first.map(|(path, fixed)| (quoted(&fixed.value), path.span));
        self.sources(first.into_iter().collect(), line)?;
        if !arguments.value.is_empty() {
            self.layout
                .row(format!("args = {}", quoted(&template::portable(arguments, true)?)), None);
        }
        self.keys(line)?;
        let has_globals = puppet.builtin_name().is_none() && puppet.launch.executable.is_none();
        if has_globals && self.under(line)?.root().get("globals").is_none() {
            self.layout.row("globals = \"keep\"", None);
        }
        Ok(())
    }

    /// Writes `sources`: the `paths` on the declaration's line, and then those of its key.
    fn sources(&mut self, mut paths: Vec<ListItem>, line: &Line) -> Parsed<()> {
        let keys = self.under(line)?;
        let key = keys.root().get("sources");
        paths.extend(
            key.iter().flat_map(|(_, list)| list.items()).map(|path| (path.inline(), path.span())),
        );
        if !paths.is_empty() {
            self.layout.list("sources", key.map(|(key, _)| key.span), paths);
        }
        Ok(())
    }

    /// Writes the keys under a declaration, except `sources`.
    fn keys(&mut self, line: &Line) -> Parsed<()> {
        for (key, value) in self.under(line)?.root().entries()? {
            if key.value != "sources" {
                self.layout.setting(&key.value, key.span, value);
            }
        }
        Ok(())
    }

    fn heading(&mut self, heading: &Heading) -> Parsed<()> {
        if let Some(effect) = &heading.effect {
            self.layout.row(format!("effect = {}", quoted(effect.value.name())), None);
        }
        let strings =
            |texts: Vec<Text>| texts.into_iter().map(|text| (string(text), text.span)).collect();
        if let Some(params) = heading.params()? {
            self.layout.list("params", None, strings(params));
        }
        match heading.results.map(signature::each_result) {
            Some(results) if let [one] = results[..] => {
                self.layout.row(format!("returns = {}", string(one)), None)
            }
            Some(results) => self.layout.list("returns", None, strings(results)),
            None => {}
        }
        Ok(())
    }

    /// Writes the `keys` at the top of a declaration's block, and then its statements as `run`.
    fn run(&mut self, line: &Line, keys: &dyn Keys, span: Option<Span>) -> Parsed<()> {
        let (settings, lines) = line::settings(&line.children, keys);
        for (key, value) in settings {
            self.layout.setting(key.value, key.span, self.value(value)?.root());
        }
        self.layout.row("run = [", span);
        self.block(lines)?;
        self.layout.row("]", None);
        Ok(())
    }

    fn block(&mut self, mut lines: &[Line]) -> Parsed<()> {
        self.layout.indent();
        while let Some(line) = lines.split_off_first() {
            match line::header(line.text()) {
                Some(head) => self.compound(line::opening(head)?, line, &mut lines)?,
                None => self.layout.row(string(line.text()) + ",", [line.text().span]),
            }
        }
        self.layout.outdent();
        Ok(())
    }

    fn compound(&mut self, opening: Opening, line: &Line, following: &mut &[Line]) -> Parsed<()> {
        let (settings, lines) =
            line::settings(&line.children, &keys::block_options(line.first_word()));
        let (mut keys, list) = head(&opening);
        for (key, value) in &settings {
            keys.push(format!("{} = {}", key.value, self.value(*value)?.root().inline()));
        }
        keys.push(format!("{list} = ["));
        let spans = settings.iter().map(|(key, value)| key.span.to(value.span));
        self.layout
            .row(format!("{{ {}", keys.join(", ")), [line.text().span].into_iter().chain(spans));
        self.block(lines)?;
        match line::take_else(following) {
            Some((next, Some(condition))) => {
                self.layout.row("], else = [", None);
                self.layout.indent();
                self.compound(Opening::If(condition), next, following)?;
                self.layout.outdent();
            }
            Some((next, None)) => {
                self.layout.row("], else = [", [next.text().span]);
                self.block(&next.children)?;
            }
            None => {}
        }
        self.layout.row("] },", None);
        Ok(())
    }
}

/// The TOML keys for a block's first line, and the name of the key that holds its statements.
fn head(opening: &Opening) -> (Vec<String>, &'static str) {
    let key = |name: &str, text: &Text| format!("{name} = {}", string(*text));
    let keys = match opening {
        Opening::Parallel => return (Vec::new(), "parallel"),
        Opening::Choice => return (Vec::new(), "choice"),
        Opening::Run | Opening::Else(_) => Vec::new(),
        Opening::If(condition) => vec![key("if", condition)],
        Opening::While(condition) => vec![key("while", condition)],
        Opening::For(items) => vec![key("for", items)],
        Opening::Pipe(items) => vec![key("pipe", items)],
        Opening::Fan { items, ranks } => {
            let ranks = ranks.map(|ranks| match ranks.value.parse::<i32>() {
                Ok(count @ 1..) => format!("ranks = {count}"),
                _ => key("ranks", &ranks),
            });
            [key("fan", items)].into_iter().chain(ranks).collect()
        }
        Opening::Node { id, after } => {
            let names: Vec<_> = after.iter().map(|name| quoted(name.value)).collect();
            let after = (!names.is_empty()).then(|| format!("after = [{}]", names.join(", ")));
            id.iter().map(|id| key("id", id)).chain(after).collect()
        }
    };
    (keys, "run")
}
