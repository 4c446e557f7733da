//! Code that tells the runtime which parts of arrays a task may use, before the task runs.

use super::expr::ExprWriter;
use super::tokens::number;
use crate::analysis::reads;
use crate::ir::Binary;
use crate::plan::*;
use crate::schedule::DependentLoop;
use crate::types::Type;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use std::collections::{HashMap, HashSet};

/// How a variable of the task gets its value.
enum Source<'a> {
    Value(&'a Expr),
    Index(&'a [Expr; 2]),
    /// The code so far has its interval under this name, or knows none.
    Interval(TokenStream),
}

struct UseWriter<'a, 'b> {
    exprs: &'b mut ExprWriter<'a>,
    arrays: &'b [VariableId],
    sources: HashMap<VariableId, Source<'a>>,
    /// The variables that have no value until tasks run.
    unknown: HashSet<VariableId>,
    code: TokenStream,
}

/// The uses of `arrays` by a task of `statements`. If there is an `index`, the task runs them for
/// each of its values in `range`. The loop around the task reduces into `reductions`.
pub fn uses<'a>(
    exprs: &mut ExprWriter<'a>,
    arrays: &[VariableId],
    reductions: &[VariableId],
    statements: &'a [Statement],
    index: Option<VariableId>,
) -> TokenStream {
    let any = || Source::Interval(quote! { rt::Interval::ANY });
    let within = |index| (index, Source::Interval(quote! { rt::Interval::within(&range) }));
    let mut sources: HashMap<_, _> = index.map(within).into_iter().collect();
    let mut all = Vec::new();
    statements.iter().for_each(|statement| statement.walk(&mut |inner| all.push(inner)));
    for statement in &all {
        if let StatementKind::Each(each) = &statement.kind {
            sources.insert(each.index, Source::Index(&each.range));
        }
        for (place, in_place) in statement.writes() {
            let source = match &statement.kind {
                _ if in_place || sources.contains_key(&place.variable) => any(),
                StatementKind::Set { value, .. } => Source::Value(value),
                _ => any(),
            };
            sources.insert(place.variable, source);
        }
    }
    sources.extend(reductions.iter().map(|&variable| (variable, any())));
    let unknown = sources.keys().copied().collect();
    let mut writer = UseWriter { exprs, arrays, sources, unknown, code: TokenStream::new() };
    for statement in all {
        let read = reads(statement).into_iter().filter(|(_, is_length)| !is_length);
        read.for_each(|(place, _)| writer.place(&place, false));
        statement.writes().iter().for_each(|(place, _)| writer.place(place, true));
        if let StatementKind::Fail(_) = statement.kind {
            writer.code.extend(quote! { tasks.guards(); });
        }
    }
    writer.code
}

impl UseWriter<'_, '_> {
    fn place(&mut self, Place { variable, subscript }: &Place, writes: bool) {
        let Some(array) = self.arrays.iter().position(|array| array == variable) else { return };
        let is_shaped = self.exprs.plan.variables[*variable].ty.dimensions().is_some();
        let axes = match subscript {
            Subscript::Axes(axes) => &axes[..],
            _ if is_shaped => &[],
            flat => std::slice::from_ref(flat),
        };
        let indices = axes.iter().map(|axis| match axis {
            Subscript::Element(index) => self.interval(index),
            Subscript::Section(start, end) => self.range(start, end),
            _ => quote! { rt::Interval::ANY },
        });
        let (array, indices) = (number(array), Vec::from_iter(indices));
        self.code.extend(quote! { tasks.uses(#array, #writes, &[#(#indices),*]); });
    }

    fn range(&mut self, start: &Expr, end: &Expr) -> TokenStream {
        let [start, end] = [start, end].map(|own| self.interval(own));
        quote! { #start.up_to(#end) }
    }

    fn interval(&mut self, expr: &Expr) -> TokenStream {
        let is_known = |variable| !self.unknown.contains(&variable);
        if DependentLoop::can_evaluate(self.arrays, expr, &is_known) {
            let value = self.exprs.without_line(|exprs| exprs.value(expr));
            return quote! { rt::Interval::of(|| Ok(#value)) };
        }
        let method = match (&expr.kind, expr.operands()) {
            (ExprKind::Variable(variable), _) => return self.variable(*variable),
            // Each integer type but `u64` fits into an `i64`, whose own values have the right interval.
            (ExprKind::Apply(Operation::Convert, _), [narrow])
                if expr.ty == Type::I64 && narrow.ty.is_integer() =>
            {
                return self.interval(narrow);
            }
            (ExprKind::Apply(operation, _), [_, _]) if expr.ty == Type::I64 => match operation {
                Operation::Binary(Binary::Add) => "plus",
                Operation::Binary(Binary::Sub) => "minus",
                Operation::Binary(Binary::Mul) => "times",
                Operation::Binary(Binary::Div) => "over",
                Operation::Binary(Binary::Rem) => "modulo",
                Operation::Min => "least",
                Operation::Max => "greatest",
                _ => return quote! { rt::Interval::ANY },
            },
            _ => return quote! { rt::Interval::ANY },
        };
        let method = format_ident!("{method}");
        let [left, right] = [0, 1].map(|side| self.interval(&expr.operands()[side]));
        quote! { #left.#method(#right) }
    }

    /// The name of the variable's interval, which is worked out at its first use.
    fn variable(&mut self, variable: VariableId) -> TokenStream {
        let name = format_ident!("interval_{}", self.exprs.variables.name(variable));
        let value = match self.sources.insert(variable, Source::Interval(quote! { #name })) {
            Some(Source::Value(value)) => self.interval(value),
            Some(Source::Index([start, end])) => self.range(start, end),
            Some(Source::Interval(known)) => known,
            None => quote! { rt::Interval::ANY },
        };
        self.code.extend(quote! { let #name = #value; });
        quote! { #name }
    }
}
