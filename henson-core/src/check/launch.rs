//! The `$name`s in a puppet's or a command's arguments, folder and streams.

use super::checker::Checker;
use crate::ir;
use crate::ir::{Piece, Template};
use crate::plan::*;
use crate::types::Type;
use std::collections::HashMap;

impl Checker<'_> {
    /// How to start `launch` from here. A puppet's `name` is its first word. `inputs` hide variables.
    pub(super) fn launch(
        &mut self,
        name: Option<&str>,
        launch: &ir::Launch,
        inputs: &HashMap<String, Expr>,
    ) -> Option<Launch> {
        let mut words: Vec<_> = name
            .map(|name| {
                Word::One(Format {
                    pieces: vec![FormatPiece::Text(name.into())],
                    values: Vec::new(),
                })
            })
            .into_iter()
            .collect();
        for word in &launch.words {
            let mut format = self.substitute(word, inputs)?;
            words.push(match format.pieces[..] {
                _ if launch.split => Word::Split(format),
                [FormatPiece::Spaced(_)] => Word::Each(format.values.remove(0)),
                _ => Word::One(format),
            });
        }
        let mut checked = Launch { words, ..Launch::default() };
        for (key, template) in &launch.settings {
            let text = self.substitute(template, inputs)?;
            match key.value.as_str() {
                "timeout" => checked.timeout = Some(text),
                key => checked.settings.push((key.into(), text)),
            }
        }
        Some(checked)
    }

    fn substitute(
        &mut self,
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
                Piece::Variable { name, default } => (name, default),
            };
            // A name goes on through hyphens, unless only its start is known.
            let ends = [name.len()]
                .into_iter()
                .chain(name.rmatch_indices('-').map(|(at, _)| at).filter(|_| default.is_none()));
            let known = ends.into_iter().find_map(|end| {
                Some((
                    end,
                    inputs
                        .get(&name[..end])
                        .cloned()
                        .or_else(|| self.substitutable(&name[..end]))?,
                ))
            });
            let (end, value) =
                known.unwrap_or_else(|| (name.len(), self.substitution(name, default.as_deref())));
            let index = format.values.len();
            format.pieces.push(match &value.ty {
                Type::Unknown => return None,
                Type::Array(element) if element.is_number() || **element == Type::Str => {
                    FormatPiece::Spaced(index)
                }
                ty if ty.is_float() => FormatPiece::Value(index, "?".into()),
                ty if ty.is_integer() || *ty == Type::BOOL || *ty == Type::Str => {
                    FormatPiece::Value(index, String::new())
                }
                ty => {
                    return self
                        .error(template.span, format!("`${name}` is `{ty}`, which is no text"));
                }
            });
            format.values.push(value);
            format.pieces.extend((end < name.len()).then(|| FormatPiece::Text(name[end..].into())));
        }
        Some(format)
    }

    /// A param, or a variable that the workflow itself has set.
    fn substitutable(&mut self, name: &str) -> Option<Expr> {
        let variable = self.find(name).filter(|variable| self.body.assigned.contains(variable))?;
        if !self.body.shared.get(name).is_some_and(|shared| shared.is_saved) {
            self.touch(name);
            return Some(self.read(variable));
        }
        let index = *self.params.get(name)?;
        let ParamRole::Declared { default, .. } = &self.plan.params[index].role else {
            return None;
        };
        let param = self.new_variable(name, default.ty.clone(), Storage::Param(index));
        Some(self.variable_expr(param))
    }

    /// A name that only the command line gives.
    fn substitution(&mut self, name: &str, default: Option<&str>) -> Expr {
        let index = self.add_param(name, ParamRole::Substituted { required: false });
        if let ParamRole::Substituted { required } = &mut self.plan.params[index].role {
            *required |= default.is_none();
        }
        Expr::new(ExprKind::Substitution(index, default.unwrap_or_default().into()), Type::Str)
    }
}
