//! Parses the arguments of attributes, which are keys in TOML's syntax.

use crate::diagnostic::{Diagnostic, list};
use crate::ir::{LoopOptions, Name, Node};
use crate::parse::expr::ExprParser;
use crate::parse::key_table::Table;
use crate::parse::keys;
use crate::parse::reader::Reader;
use crate::parse::text::Parsed;
use crate::parse::value::{Document, Value};
use crate::source_map::span_of;
use crate::syntax::leaves;

/// What `#[fan]`, `#[pipe]`, `#[parallel]` or `#[choice]` says about a loop or a block.
#[derive(Default)]
pub struct BlockAttribute {
    /// The attribute's name, if there is one.
    pub kind: Option<Name>,
    pub options: LoopOptions,
    pub ranks: Option<syn::Expr>,
}

impl BlockAttribute {
    /// Parses the attributes of a statement that may be one of `kinds`. Errors in keys go to
    /// `errors`.
    pub fn parse(
        attributes: &[syn::Attribute],
        kinds: &[&str],
        errors: &mut Vec<Diagnostic>,
    ) -> Parsed<Self> {
        let parser = ExprParser::for_tokens();
        let mut parsed = Self::default();
        for attribute in attributes.iter().filter(|attribute| !fits_any_statement(attribute)) {
            let kind = attribute.path().get_ident().map(|kind| parser.name(kind));
            let Some(kind) =
                kind.filter(|kind| kinds.contains(&&*kind.value) && parsed.kind.is_none())
            else {
                let known = list(kinds.iter().map(|kind| format!("#[{kind}]")), "or");
                return parser.error(attribute, format!("this can have one attribute: {known}"));
            };
            with_keys(attribute, |table| {
                read_keys(table, keys::block_options(&kind.value), &mut parsed.options, errors);
                if let Some((_, value)) =
                    table.and_then(|table| table.get("ranks")).filter(|_| kind.value == "fan")
                {
                    parsed.ranks =
                        ranks(value, attribute).map_err(|error| errors.push(*error)).ok();
                }
                Ok(())
            })?;
            parsed.kind = Some(kind);
        }
        Ok(parsed)
    }

    pub fn is(&self, kind: &str) -> bool {
        self.kind.as_ref().is_some_and(|own| own.value == kind)
    }
}

/// Gives `node` the keys of the `#[node]` among `attributes`, if there is one.
pub fn read_node(
    attributes: &[syn::Attribute],
    node: &mut Node,
    errors: &mut Vec<Diagnostic>,
) -> Parsed<()> {
    let Some(attribute) = attributes.iter().find(|attribute| attribute.path().is_ident("node"))
    else {
        return Ok(());
    };
    with_keys(attribute, |table| {
        read_keys(table, keys::NODE, node, errors);
        Ok(())
    })
}

fn read_keys<T>(
    table: Option<Value>,
    rows: Table<T>,
    target: &mut T,
    errors: &mut Vec<Diagnostic>,
) {
    let mut reader = Reader::new("", Name::default());
    reader.read_keys(table, rows, target);
    errors.extend(reader.errors);
}

/// Whether any statement may have `attribute`.
pub fn fits_any_statement(attribute: &syn::Attribute) -> bool {
    ["node", "allow", "expect", "doc"].iter().any(|word| attribute.path().is_ident(word))
}

/// Calls `read` with the keys in the brackets of `attribute`, if it has brackets.
pub(super) fn with_keys<T>(
    attribute: &syn::Attribute,
    read: impl FnOnce(Option<Value>) -> Parsed<T>,
) -> Parsed<T> {
    let syn::Meta::List(arguments) = &attribute.meta else { return read(None) };
    let (text, start) = as_table(arguments);
    let document = Document::parse(&text, start, false)
        .map_err(|error| Diagnostic::new(error.span, "expected `key = value`, as in TOML"))?;
    read(Some(document.root()))
}

/// Writes an attribute's arguments as an inline TOML table, padded so that each token keeps its
/// offset. Also returns the offset at which the table starts.
fn as_table(arguments: &syn::MetaList) -> (String, usize) {
    let start = span_of(arguments.delimiter.span().open()).start;
    let mut text = String::from("{");
    leaves(arguments.tokens.clone(), &mut |span, word| {
        let gap = span_of(span).start.saturating_sub(start + text.len());
        text.extend(std::iter::repeat_n(' ', gap));
        text += &word.to_string();
    });
    (text + "}", start)
}

/// A fan's `ranks`: a number, or Rust in a string.
fn ranks(value: Value, attribute: &syn::Attribute) -> Parsed<syn::Expr> {
    let text = match value.text() {
        Ok(text) => text.value.to_owned(),
        Err(_) => value.integer::<u64>(keys::RANKS)?.to_string(),
    };
    syn::LitStr::new(&text, attribute.bracket_token.span.join()).parse().map_err(|_| {
        Diagnostic::new(value.span(), "expected a number, or an expression in quotes").into()
    })
}
