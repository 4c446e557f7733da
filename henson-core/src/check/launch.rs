//! Resolves the `$name`s in a puppet's or a command's arguments and settings.

use super::body::BodyBuilder;
use super::file_template::{self, plain_piece};
use crate::ir::{self, Piece, Template};
use crate::plan::{
    Expr, ExprKind, Format, FormatPiece, Launch, Operation, ParamRole, Storage, Word,
};
use crate::types::Type;
use std::collections::HashMap;

/// Checks `launch` at this point of `body`. A puppet's `name` is its first word, and a command's
/// `inputs` shadow variables.
pub fn check(
    body: &mut BodyBuilder,
    name: Option<&str>,
    launch: &ir::Launch,
    inputs: &HashMap<String, Expr>,
) -> Option<Launch> {
    let mut checked = Launch::default();
    if let Some(program) = &launch.executable {
        checked.words.push(Word::One(substitute(body, program, inputs)?));
    } else if let Some(name) = name {
        let pieces = vec![FormatPiece::Text(name.into())];
        checked.words.push(Word::One(Format { pieces, values: Vec::new() }));
    }
    for word in &launch.words {
        let format = substitute(body, word, inputs)?;
        checked.words.push(if launch.split { Word::Split(format) } else { unsplit(format) });
    }
    for (key, words) in &launch.lists {
        let mut inputs = inputs.clone();
        if key.value == "launcher" {
            // The runtime puts the hosts in.
            let hosts = Expr::new(ExprKind::Str("$hosts".into()), Type::Str);
            let size = Expr::apply(Operation::Size, [], Type::I64);
            inputs.extend([("hosts".into(), hosts), ("size".into(), size)]);
        }
        let words = words.iter().map(|word| substitute(body, word, &inputs).map(unsplit));
        checked.lists.push((key.value.clone(), words.collect::<Option<_>>()?));
    }
    for file in &launch.templates {
        let name = substitute(body, &file.name, inputs)?;
        let known: Vec<_> =
            inputs.keys().cloned().chain(body.scopes.names().map(Into::into)).collect();
        let errors = body.errors;
        let lookup = |name: &str| inputs.get(name).cloned().or_else(|| variable(body, name));
        checked.templates.push(file_template::check(file, name, lookup, &known, errors)?);
    }
    for (key, template) in &launch.settings {
        let text = substitute(body, template, inputs)?;
        match key.value.as_str() {
            "timeout" => checked.timeout = Some(text),
            key => checked.settings.push((key.into(), text)),
        }
    }
    Some(checked)
}

/// One word, or one for each element if all of `format` is a list.
fn unsplit(mut format: Format) -> Word {
    match format.pieces[..] {
        [FormatPiece::Spaced(_)] => Word::Each(format.values.remove(0)),
        _ => Word::One(format),
    }
}

fn substitute(
    body: &mut BodyBuilder,
    template: &Template,
    inputs: &HashMap<String, Expr>,
) -> Option<Format> {
    let mut format = Format::default();
    for piece in &template.value {
        let (name, default) = match piece {
            Piece::Text(text) => {
                format.pieces.push(FormatPiece::Text(text.clone()));
                continue;
            }
            Piece::Variable { name, default } => (name, default.as_deref()),
        };
        // A name may hold hyphens. If it is unknown, the longest known part before a hyphen is
        // used.
        let hyphens = name.rmatch_indices('-').map(|(at, _)| at).filter(|_| default.is_none());
        let known = [name.len()].into_iter().chain(hyphens).find_map(|end| {
            let value = inputs.get(&name[..end]).cloned().or_else(|| variable(body, &name[..end]));
            Some((end, value?))
        });
        let (end, value) =
            known.unwrap_or_else(|| (name.len(), undeclared_param(body, name, default)));
        format.pieces.push(match (plain_piece(format.values.len(), &value.ty), &value.ty) {
            (Some(piece), _) => piece,
            (None, Type::Unknown) => return None,
            (None, ty) => {
                let message = format!("`${name}` is `{ty}`, which is no text");
                return body.errors.error(template.span, message);
            }
        });
        format.values.push(value);
        format.pieces.extend((end < name.len()).then(|| FormatPiece::Text(name[end..].into())));
    }
    Some(format)
}

/// A param, or a variable that the workflow itself has set. What a puppet saves is never
/// substituted.
fn variable(body: &mut BodyBuilder, name: &str) -> Option<Expr> {
    let variable = body.find(name).filter(|&variable| body.scopes.is_assigned(variable))?;
    if !body.shared.is_saved(name) {
        body.use_shared(name);
        return Some(body.read(variable));
    }
    let (param, default) = body.builder.declared_param(name)?;
    let variable = body.new_variable(name, default.ty.clone(), Storage::Param(param));
    Some(body.variable_expr(variable))
}

/// A name that only the command line gives a value.
fn undeclared_param(body: &mut BodyBuilder, name: &str, default: Option<&str>) -> Expr {
    let param = body.builder.add_param(name, ParamRole::Substituted { required: false });
    if let ParamRole::Substituted { required } = &mut body.builder.plan.params[param].role {
        *required |= default.is_none();
    }
    Expr::new(ExprKind::Substitution(param, default.unwrap_or_default().into()), Type::Str)
}
