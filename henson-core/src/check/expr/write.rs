//! Checks `write`, as far as its path and its types show what it will write.

use super::builtin::may_have_ranks;
use super::checker::ExprChecker;
use super::order::LaterEffects;
use crate::check::body::{BodyKind, Ranks};
use crate::check::typing::settled;
use crate::diagnostic::{Diagnostic, Span};
use crate::ir;
use crate::plan::{
    Action, Expr, ExprKind, FieldAction, Format, FormatPiece, Operation, StatementKind, TEMPORARY,
};
use crate::types::{Scalar, Type};
use std::ops::RangeInclusive;

/// Each extension, with the numbers of dimensions that its files hold.
const FORMATS: [(&str, RangeInclusive<usize>); 3] =
    [("npy", 1..=usize::MAX), ("vti", 1..=3), ("png", 2..=2)];

impl ExprChecker<'_, '_> {
    pub(super) fn write(
        &mut self,
        written_path: &ir::Expr,
        written: &[ir::Expr],
        span: Span,
    ) -> Option<StatementKind> {
        let path = self.path(written_path, written);
        let fields: Vec<_> = self.operands(written)?.into_iter().map(settled).collect();
        let path = path?;
        let format = if let ExprKind::Format(format) = &path.kind { Some(format) } else { None };
        let extension = format.and_then(extension);
        self.require_format(extension, written_path.span, written)?;
        let mut names = Vec::new();
        for (field, written) in fields.iter().zip(written) {
            self.require_writable(extension, &field.ty, written.span)?;
            let name = self.field_name(field, written);
            if names.contains(&name) {
                let error =
                    Diagnostic::new(written.span, format!("the file has a `{name}` already"));
                return self
                    .body
                    .errors
                    .report(error.help("assign this to a variable of its own first"));
            }
            names.push(name);
        }
        let step = format.filter(|_| matches!(extension, None | Some("vti")));
        let step = step.and_then(|format| self.step(format));
        let is_only_rank = !may_have_ranks(self.body);
        let is_alone = is_only_rank || self.is_alone(span)?;
        let write = FieldAction::Write { is_alone, is_only_rank, is_step: step.is_some() };
        let names = names.into_iter().map(|name| Expr::new(ExprKind::Str(name), Type::Str));
        let pairs = names.zip(fields).map(Into::into).chain(step);
        let operands = [path].into_iter().chain(pairs.flatten()).collect();
        let action = Action::Field(write);
        Some(StatementKind::Action { action, operands, result: None })
    }

    /// The path, safe from what the calls in the `later` arguments change.
    fn path(&mut self, written: &ir::Expr, later: &[ir::Expr]) -> Option<Expr> {
        let mut path = match written.value {
            ir::ExprKind::Format(_) => {
                Expr::new(ExprKind::Format(self.format(std::slice::from_ref(written))?), Type::Str)
            }
            _ => self.expr_as(written, &Type::Str)?,
        };
        let all: Vec<_> = [written].into_iter().chain(later).collect();
        let later = LaterEffects::of_each(self.body, &all).remove(0);
        let ExprKind::Format(format) = &mut path.kind else {
            return Some(later.protect(self.body, path));
        };
        for value in &mut format.values {
            *value = later.protect(self.body, value.clone());
        }
        Some(path)
    }

    fn require_format(
        &self,
        extension: Option<&str>,
        path: Span,
        fields: &[ir::Expr],
    ) -> Option<()> {
        let Some(extension) = extension else { return Some(()) };
        let errors = self.body.errors;
        errors.require(FORMATS.iter().any(|format| format.0 == extension), path, || {
            "the path must end in `.npy`, `.vti` or `.png`".into()
        })?;
        match fields {
            [_, second, ..] if extension != "vti" => {
                let error =
                    Diagnostic::new(second.span, format!("a `.{extension}` file holds one array"));
                errors.report(error.help("give each a `write` of its own, or write a `.vti` file"))
            }
            _ => Some(()),
        }
    }

    fn require_writable(&self, extension: Option<&str>, ty: &Type, span: Span) -> Option<()> {
        let errors = self.body.errors;
        let element = ty.element().and_then(Type::scalar).filter(|&element| element != Scalar::Ptr);
        let element = element.or_else(|| {
            errors.error(
                span,
                format!("`write` takes arrays of numbers or of `bool`, and this is `{ty}`"),
            )
        })?;
        errors.require(extension != Some("png") || element.is_scalar(), span, || {
            format!("a picture shows real numbers, and this is `{ty}`")
        })?;
        let format = FORMATS.iter().find(|format| Some(format.0) == extension);
        match format.zip(ty.dimensions()) {
            Some(((extension, allowed), count)) if !allowed.contains(&count) => {
                let (fewest, most) = (allowed.start(), allowed.end());
                let allowed =
                    if fewest == most { most.to_string() } else { format!("{fewest} to {most}") };
                let message =
                    format!("a `.{extension}` file has {allowed} dimensions, and this is `{ty}`");
                let help = "write a section of it, such as `u[0, .., ..]`, or a `.npy` file";
                let help = (count > *most).then(|| help.into());
                errors.report(Diagnostic { help, ..Diagnostic::new(span, message) })
            }
            _ => Some(()),
        }
    }

    /// What the file calls a field: its text, or else the name of the call that has made it.
    fn field_name(&self, field: &Expr, written: &ir::Expr) -> String {
        let shown = self.body.builder.plan.show(field);
        match written.callee() {
            Some((name, _)) if shown.contains(TEMPORARY) => name.value,
            _ if shown.contains(TEMPORARY) => "array".into(),
            _ => shown,
        }
    }

    /// The operands that make the file a step of a series, whose time is the last number in its
    /// path. A fan's items are independent, so none may add to the series of another.
    fn step(&mut self, path: &Format) -> Option<[Expr; 2]> {
        let body = &mut *self.body;
        let level = body.frames.level();
        let may_be_item = match level {
            0 => body.kind == BodyKind::Flow && body.declarations.has_fan,
            _ => body.frames.at(level).fan.is_some(),
        };
        let is_item = |variable| {
            let name = &body.variable(variable).name;
            body.frames.find(|frame| frame.fan.iter().any(|names| names.contains(name))).is_some()
        };
        let number = |(position, piece): (usize, &FormatPiece)| {
            let &FormatPiece::Value(index, _) = piece else { return None };
            let value = &path.values[index];
            (value.ty.is_number() && !value.variable().is_some_and(is_item))
                .then_some((position, value))
        };
        let (position, time) =
            path.pieces.iter().enumerate().rev().find_map(number).filter(|_| !may_be_item)?;
        let mut marked = path.clone();
        for at in [position + 1, position] {
            marked.pieces.insert(at, FormatPiece::Text("\0".into()));
        }
        let time = match time.ty == Type::F64 {
            true => time.clone(),
            false => Expr::apply(Operation::Convert, [time.clone()], Type::F64),
        };
        Some([Expr::new(ExprKind::Format(marked), Type::Str), time])
    }

    /// Whether one rank writes the file by itself.
    fn is_alone(&mut self, span: Span) -> Option<bool> {
        match self.body.frames.innermost().ranks {
            Ranks::All => Some(false),
            Ranks::One => Some(true),
            Ranks::Several(condition) => {
                let error = Diagnostic::new(span, "all ranks write a file together, or one alone")
                    .related(condition, "this may hold on only some")
                    .help("take `write` out of the `if`, or put it under `if rank == 0:`");
                self.body.errors.report(error)
            }
        }
    }
}

/// What follows the last dot of `path`, unless only a string's value decides that.
fn extension(path: &Format) -> Option<&str> {
    let is_open = |piece: &FormatPiece| matches!(piece, FormatPiece::Value(index, _) if !path.values[*index].ty.is_number());
    match path.pieces.last() {
        Some(FormatPiece::Text(text)) if let Some((_, extension)) = text.rsplit_once('.') => {
            Some(extension)
        }
        _ if path.pieces.iter().any(is_open) => None,
        _ => Some(""),
    }
}
