//! HWL, written as TOML.

use super::page::{Item, Page, one_line};
use crate::diagnostic::Span;
use crate::ir::{Puppet, Workflow};
use crate::parse::key_table::{Keys, NO_KEYS};
use crate::parse::keys;
use crate::parse::line::{self, Declaration, Heading, Opening};
use crate::parse::outline::{Line, outline};
use crate::parse::text::{Parsed, Text};
use crate::parse::value::{Document, bare_or_quoted, quoted};
use crate::parse::{signature, template};

struct Writer<'a> {
    source: &'a str,
    page: Page<'a>,
}

/// `workflow` is what `source` has been parsed to, without errors.
pub fn write<'a>(source: &'a str, workflow: &Workflow) -> Parsed<Page<'a>> {
    let outline = outline(source)?;
    let mut writer = Writer { source, page: Page::new(source, outline.comments, "  ") };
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
        // A comment above the first param is about all of them; one beside it is its own.
        let start = line.text().span.start;
        let is_param = matches!(first, Declaration::Param { .. });
        writer.page.gap();
        writer.page.row(
            format!("[{title}]"),
            [if is_param { (start..start).into() } else { line.text().span }],
        );
        for (index, (what, line)) in members.into_iter().enumerate() {
            writer.declaration(what, line, index > 0, &mut puppets)?;
        }
    }
    Ok(writer.page)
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

impl<'a> Writer<'a> {
    /// The keys of a table. `is_joined` if another line has given the table its title.
    fn declaration(
        &mut self,
        what: Declaration,
        line: &Line,
        is_joined: bool,
        puppets: &mut std::slice::Iter<Puppet>,
    ) -> Parsed<()> {
        match what {
            Declaration::Param { name, default } => {
                self.page.setting(name.value, name.span, self.value(default)?.root())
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
                    self.page.row(format!("while = {}", string(condition)), None);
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
        // TOML's paths have no `$name`s, so it gets the one that the build would use.
        let first = path.zip(puppet.sources.first());
        if let Some((path, _)) = first.filter(|(path, fixed)| path.value != fixed.value) {
            self.page.row(format!("# was {}", path.value), None);
        }
        let first = first.map(|(path, fixed)| (quoted(&fixed.value), path.span));
        self.sources(first.into_iter().collect(), line)?;
        if !arguments.value.is_empty() {
            self.page
                .row(format!("args = {}", quoted(&template::portable(arguments, true)?)), None);
        }
        self.keys(line)?;
        if self.under(line)?.root().get("globals").is_none() && puppet.builtin_name().is_none() {
            self.page.row("globals = \"keep\"", None);
        }
        Ok(())
    }

    /// The `paths` on a declaration's line, then those of its key.
    fn sources(&mut self, mut paths: Vec<Item>, line: &Line) -> Parsed<()> {
        let keys = self.under(line)?;
        let key = keys.root().get("sources");
        paths.extend(
            key.iter().flat_map(|(_, list)| list.items()).map(|path| (path.inline(), path.span())),
        );
        if !paths.is_empty() {
            self.page.list("sources", key.map(|(key, _)| key.span), paths);
        }
        Ok(())
    }

    /// The keys under a declaration, but for `sources`.
    fn keys(&mut self, line: &Line) -> Parsed<()> {
        for (key, value) in self.under(line)?.root().entries()? {
            if key.value != "sources" {
                self.page.setting(&key.value, key.span, value);
            }
        }
        Ok(())
    }

    fn heading(&mut self, heading: &Heading) -> Parsed<()> {
        if let Some(effect) = &heading.effect {
            self.page.row(format!("effect = {}", quoted(effect.value.name())), None);
        }
        let strings =
            |texts: Vec<Text>| texts.into_iter().map(|text| (string(text), text.span)).collect();
        if let Some(params) = heading.params()? {
            self.page.list("params", None, strings(params));
        }
        match heading.results.map(signature::each_result) {
            Some(results) if let [one] = results[..] => {
                self.page.row(format!("returns = {}", string(one)), None)
            }
            Some(results) => self.page.list("returns", None, strings(results)),
            None => {}
        }
        Ok(())
    }

    /// The `keys` at the top of a declaration's block, and then its statements as `run`.
    fn run(&mut self, line: &Line, keys: &dyn Keys, place: Option<Span>) -> Parsed<()> {
        let (settings, lines) = line::settings(&line.children, keys);
        for (key, value) in settings {
            self.page.setting(key.value, key.span, self.value(value)?.root());
        }
        self.page.row("run = [", place);
        self.block(lines)?;
        self.page.row("]", None);
        Ok(())
    }

    fn block(&mut self, mut lines: &[Line]) -> Parsed<()> {
        self.page.indent();
        while let Some(line) = lines.split_off_first() {
            match line::header(line.text()) {
                Some(head) => self.compound(line::opening(head)?, line, &mut lines)?,
                None => self.page.row(string(line.text()) + ",", [line.text().span]),
            }
        }
        self.page.outdent();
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
        let places = settings.iter().map(|(key, value)| key.span.to(value.span));
        self.page
            .row(format!("{{ {}", keys.join(", ")), [line.text().span].into_iter().chain(places));
        self.block(lines)?;
        match line::take_else(following) {
            Some((next, Some(condition))) => {
                self.page.row("], else = [", None);
                self.page.indent();
                self.compound(Opening::If(condition), next, following)?;
                self.page.outdent();
            }
            Some((next, None)) => {
                self.page.row("], else = [", [next.text().span]);
                self.block(&next.children)?;
            }
            None => {}
        }
        self.page.row("] },", None);
        Ok(())
    }
}

/// The keys that say what a block's first line does, and the key of its statements.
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
