//! What the page is told about a text: its values, its graph, its errors and its schedule.

use super::change::{DocumentPath, PathStep};
use super::outline::{Outline, elements, is_list};
use crate::view::graph::svg::{self, Purpose};
use henson_build::{Error, Script};
use henson_core::diagnostic::Diagnostic;
use henson_core::ir::Mode;
use henson_core::plan::Plan;
use serde_json::{Value as Json, json};
use toml_edit::{Document, Item};

/// Errors beyond this number are only counted.
const MAX_ERRORS: usize = 100;

pub fn describe(script: &Script) -> Json {
    let ((plan, schedule), mut errors) = match script.draft() {
        Ok((project, errors)) => ((project.plan, project.schedule), errors),
        Err(Error::Workflow(errors)) => (Default::default(), errors),
        Err(Error::Other { message, .. }) => {
            (Default::default(), vec![Diagnostic::new(Default::default(), message)])
        }
    };
    errors.sort();
    errors.dedup();
    let text = script.source.text.as_str();
    let document = Document::parse(text).ok();
    let root = document.as_ref().map(Document::as_item);
    let mut outline = root.map(Outline::of).unwrap_or_default();
    outline.add_plan(&plan, &schedule);

    let node = |(node, (path, body)): (&henson_core::graph::Node, &(DocumentPath, _))| json!({ "kind": node.kind, "label": node.label, "parent": node.parent, "sets": node.sets, "path": path, "body": body });
    let error = |error: &Diagnostic| {
        json!({
            "message": error.message,
            "advice": error.note.iter().chain(&error.help).collect::<Vec<_>>(),
            "line": script.source.line(error.span),
            "path": root.and_then(|root| path_to(root, error.span.start)).unwrap_or_default(),
        })
    };
    json!({
        "document": root.map(|root| values(root, text)),
        "defaults": root.and_then(|root| root.get("params")).map(|params| entries(params, |item| written(item, text))),
        "svg": root.and_then(|_| svg::draw(&outline.graph, Purpose::Editor).ok()),
        "nodes": outline.graph.nodes.iter().zip(&outline.paths).map(node).collect::<Json>(),
        "signatures": signatures(&plan),
        "errors": errors.iter().take(MAX_ERRORS).map(error).collect::<Json>(),
        "errorCount": errors.len(),
        "schedule": errors.is_empty().then(|| henson_core::explain(&plan, &schedule)),
    })
}

fn entries(table: &Item, value: impl Fn(&Item) -> Json) -> Json {
    let entries = table.as_table_like().into_iter().flat_map(|table| table.iter());
    entries.map(|(key, item)| (key, value(item))).collect()
}

fn written(item: &Item, text: &str) -> Json {
    item.span().and_then(|span| text.get(span)).into()
}

/// Converts an item to JSON. A number is kept as its text, since JavaScript would turn `1.0` into
/// `1`.
fn values(item: &Item, text: &str) -> Json {
    match item {
        _ if item.is_table_like() => entries(item, |inner| values(inner, text)),
        _ if is_list(item) => elements(item).map(|inner| values(inner, text)).collect(),
        _ => item
            .as_str()
            .map(Json::from)
            .or(item.as_bool().map(Json::from))
            .unwrap_or_else(|| written(item, text)),
    }
}

/// The path to the innermost key or value at byte `at`.
fn path_to(item: &Item, at: usize) -> Option<DocumentPath> {
    let holds = |span: Option<std::ops::Range<usize>>| {
        span.is_some_and(|span| span.contains(&at)).then(Vec::new)
    };
    let from = |step, rest: DocumentPath| [vec![step], rest].concat();
    let inner = match item.as_table_like() {
        Some(table) => table.iter().find_map(|(key, inner)| {
            let rest = path_to(inner, at).or_else(|| holds(table.key(key)?.span()))?;
            Some(from(PathStep::Key(key.into()), rest))
        }),
        None => elements(item)
            .enumerate()
            .find_map(|(index, inner)| Some(from(PathStep::Index(index), path_to(inner, at)?))),
    };
    inner.or_else(|| holds(item.span().filter(|_| item.is_value())))
}

/// For each step and flow, the parameters that a call passes.
fn signatures(plan: &Plan) -> Json {
    let signature = |routine: &henson_core::plan::Routine| {
        let passed = routine.parameters.iter().filter(|parameter| parameter.computed.is_none());
        let passed = passed.map(|parameter| {
            json!({ "name": parameter.name, "type": parameter.ty.to_string(), "isOut": parameter.mode == Mode::Out })
        });
        (routine.name.clone(), passed.collect::<Json>())
    };
    plan.routines.iter().map(signature).collect()
}
