//! Classifies a line of HWL, and splits it into its parts. The original Henson's forms take
//! precedence.

use super::key_table::Keys;
use super::outline::Line;
use super::text::{Parsed, Text};
use crate::diagnostic::{Diagnostic, Spanned};
use crate::types::Effect;

/// A line that is not indented.
pub enum Declaration<'a> {
    Param {
        name: Text<'a>,
        default: Text<'a>,
    },
    /// A puppet has no path if its keys say where its code is.
    Puppet {
        name: Text<'a>,
        path: Option<Text<'a>>,
        arguments: Text<'a>,
    },
    Step {
        heading: Heading<'a>,
        paths: Vec<Text<'a>>,
    },
    Flow(Heading<'a>),
    Group {
        name: Text<'a>,
        condition: Option<Text<'a>>,
    },
    Machine(Text<'a>),
    Workflow,
    Build,
    Run,
}

/// The first line of a step or a flow: `effect name(params) -> results`.
pub struct Heading<'a> {
    pub effect: Option<Spanned<Effect>>,
    pub name: Text<'a>,
    params: Text<'a>,
    pub results: Option<Text<'a>>,
}

impl<'a> Heading<'a> {
    fn new(effect: Option<Spanned<Effect>>, text: Text<'a>) -> Parsed<Self> {
        let (call, results) = text.split_off("->");
        let Some((name, params)) = call.split_name() else { return text.error("expected a name") };
        Ok(Self { effect, name, params, results })
    }

    /// The text of each parameter, or `None` if there are no brackets.
    pub fn params(&self) -> Parsed<Option<Vec<Text<'a>>>> {
        match self.params.inside('(', ')') {
            Some(list) => Ok(Some(list.items())),
            None if self.params.value.is_empty() => Ok(None),
            None => self.params.error("expected parameters in brackets"),
        }
    }
}

pub fn declaration(text: Text) -> Parsed<Declaration> {
    let unknown = Diagnostic::new(text.span, "expected a declaration").help(
        "such as `sim = ./sim 100`, `world while sim:`, `param n = 1`, `pure f(x: f64) = ./f.c` or `run:`",
    );
    let Some((first, rest)) = text.split_name() else { return Err(unknown.into()) };
    if let Some(command) = rest.after("=") {
        let (path, arguments) =
            command.split_word().map_or((None, command), |(path, rest)| (Some(path), rest));
        return Ok(Declaration::Puppet { name: first, path, arguments });
    }
    let effect = Effect::named(first.value).map(|effect| Spanned::new(effect, first.span));
    Ok(match (first.value, header(rest)) {
        (_, Some(head)) if let Some(condition) = head.after_word("while") => {
            Declaration::Group { name: first, condition: Some(condition) }
        }
        (word, Some(head)) if head.value.is_empty() => match word {
            "workflow" => Declaration::Workflow,
            "build" => Declaration::Build,
            "run" => Declaration::Run,
            _ => Declaration::Group { name: first, condition: None },
        },
        ("machine", head) if head.unwrap_or(rest).is_name() => {
            Declaration::Machine(head.unwrap_or(rest))
        }
        ("flow", Some(head)) => Declaration::Flow(Heading::new(None, head)?),
        (_, Some(head))
            if let Some(head) = head.after_word("flow").filter(|_| effect.is_some()) =>
        {
            Declaration::Flow(Heading::new(effect, head)?)
        }
        ("param", None) if let Some((name, default)) = rest.split_once("=") => {
            Declaration::Param { name, default }
        }
        (_, None) if effect.is_some() => {
            let (head, paths) = rest.split_off("=");
            let words = std::iter::successors(paths.and_then(Text::split_word), |(_, rest)| {
                rest.split_word()
            });
            let paths = words.map(|(path, _)| path).collect();
            Declaration::Step { heading: Heading::new(effect, head)?, paths }
        }
        (_, None) if rest.after_word("while").is_some() => {
            return text.error("a group's first line ends with `:`");
        }
        (word, _) => {
            let keywords = ["param", "flow", "machine"].into_iter().chain(Effect::NAMES);
            return Err(unknown.suggest(word, keywords.filter(|keyword| *keyword != word)).into());
        }
    })
}

/// The first line of a block of statements.
pub enum Opening<'a> {
    If(Text<'a>),
    /// An `else if` has a condition.
    Else(Option<Text<'a>>),
    While(Text<'a>),
    For(Text<'a>),
    Fan {
        items: Text<'a>,
        ranks: Option<Text<'a>>,
    },
    Pipe(Text<'a>),
    Parallel,
    Choice,
    Run,
    Node {
        id: Option<Text<'a>>,
        after: Vec<Text<'a>>,
    },
}

/// Parses `head`, which is the first line of a block without its colon.
pub fn opening(head: Text) -> Parsed<Opening> {
    let (word, rest) = head.split_name().unwrap_or((head, head));
    Ok(match (word.value, rest.value.is_empty()) {
        ("if", false) => Opening::If(rest),
        ("else", true) => Opening::Else(None),
        ("else", false) => match rest.after_word("if") {
            Some(condition) => Opening::Else(Some(condition)),
            None => return rest.error("expected `else:` or `else if CONDITION:`"),
        },
        ("while", false) => Opening::While(rest),
        ("for", false) => Opening::For(rest),
        ("fan", false) => fan(rest),
        ("pipe", false) => Opening::Pipe(rest),
        ("parallel", true) => Opening::Parallel,
        ("choice", true) => Opening::Choice,
        ("run", true) => Opening::Run,
        ("node", false) if let Some((name, arcs)) = rest.split_name() => {
            let (id, arcs) = match arcs.after_word("after") {
                Some(arcs) => (Some(name), arcs),
                None if arcs.value.is_empty() => (Some(name), arcs),
                None if name.value == "after" => (None, arcs),
                None => return arcs.error("expected `after`, and the nodes that come first"),
            };
            Opening::Node { id, after: arcs.items() }
        }
        _ => {
            let error = Diagnostic::new(head.span, "this starts no block");
            return Err(error.help("the blocks are `if C:`, `else:`, `else if C:`, `while C:`, `for X in …:`, `fan X in …:`, `pipe …:`, `parallel:`, `choice:` and `run:`").into());
        }
    })
}

/// Splits a loop's head at its `in`, before which is a name, or columns in brackets.
pub fn split_items(text: Text) -> Option<(Text, Text)> {
    let text = text.trim();
    let (pattern, rest) = match text.value.strip_prefix('(').and(text.value.find(')')) {
        Some(end) => (text.part(0..end + 1), text.from(end + 1).trim()),
        None => text.split_name()?,
    };
    Some((pattern, rest.after_word("in")?))
}

/// Splits the head of a fan. `ranks` is a keyword only after a whole expression, and a variable
/// elsewhere.
fn fan(text: Text) -> Opening {
    let ends_value = |letter: char| letter.is_alphanumeric() || "_)]".contains(letter);
    let over = split_items(text).map_or(text, |(_, over)| over);
    let start = text.value.len() - over.value.len();
    let keyword = over.unquoted_chars().find_map(|(at, _, depth)| {
        let before = &over.value[..at];
        let is_apart = depth == 0 && before.ends_with(char::is_whitespace);
        let ranks = is_apart.then(|| over.from(at).after_word("ranks"))??;
        before.trim_end().ends_with(ends_value).then_some((start + at, ranks))
    });
    match keyword {
        Some((at, ranks)) => Opening::Fan { items: text.part(0..at).trim(), ranks: Some(ranks) },
        None => Opening::Fan { items: text, ranks: None },
    }
}

/// The text before a final colon.
pub fn header(text: Text) -> Option<Text> {
    text.value.strip_suffix(':').map(|head| text.part(0..head.len()).trim())
}

/// The key and the value, if `text` sets one of `keys`.
pub fn setting<'a>(text: Text<'a>, keys: &dyn Keys) -> Option<(Text<'a>, Text<'a>)> {
    text.split_once("=").filter(|(key, _)| keys.stores(key.value))
}

/// Splits `lines` into the leading ones that set one of `keys`, as keys with values, and the rest.
pub fn settings<'a>(
    lines: &'a [Line<'a>],
    keys: &dyn Keys,
) -> (Vec<(Text<'a>, Text<'a>)>, &'a [Line<'a>]) {
    let plain = lines.iter().take_while(|line| line.children.is_empty());
    let found: Vec<_> = plain.map_while(|line| setting(line.text(), keys)).collect();
    let rest = &lines[found.len()..];
    (found, rest)
}

/// Takes an `else` from the front of `lines`, with its condition if it has one.
pub fn take_else<'a, 'b>(lines: &mut &'a [Line<'b>]) -> Option<(&'a Line<'b>, Option<Text<'a>>)> {
    let (line, rest) = lines.split_first()?;
    let Ok(Opening::Else(condition)) = opening(header(line.text())?) else { return None };
    *lines = rest;
    Some((line, condition))
}
