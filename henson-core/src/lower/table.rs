//! Lowers what Rust has to spell differently in a sweep: a loop over a table, and the arguments of
//! `record`.

use super::lowerer::Lowerer;
use super::patterns::binding;
use crate::builtins::Builtin;
use crate::ir::{Expr, ExprKind, Name};
use crate::parse::rust::signature::value_type;
use crate::parse::text::Parsed;
use crate::syntax::{as_name, unwrapped};
use crate::types::Type;

/// A column's name, whether its variable is `mut`, and its type.
pub type RustColumn = (proc_macro2::Ident, bool, Type);

impl Lowerer<'_> {
    /// The columns and the table of `for (a, b) in table::<(T, U)>(path)`, if the loop is over a table.
    pub(super) fn table(
        &mut self,
        each: &syn::ExprForLoop,
    ) -> Parsed<Option<(Vec<RustColumn>, Expr)>> {
        let syn::Expr::Call(call) = unwrapped(&each.expr) else { return Ok(None) };
        let (syn::Expr::Path(function), Some(Builtin::Table)) =
            (&*call.func, self.builtin(&call.func))
        else {
            return Ok(None);
        };
        let types = function.path.segments.last().and_then(|last| match &last.arguments {
            syn::PathArguments::AngleBracketed(list) => match list.args.first()? {
                syn::GenericArgument::Type(syn::Type::Tuple(tuple)) => Some(&tuple.elems),
                _ => None,
            },
            _ => None,
        });
        let columns = match (&*each.pat, types) {
            (syn::Pat::Tuple(names), Some(types))
                if !types.is_empty() && names.elems.len() == types.len() =>
            {
                let column = |(name, ty)| {
                    binding(name).map(|(name, is_mutable)| (name, is_mutable, value_type(ty)))
                };
                names.elems.iter().zip(types).map(column).collect()
            }
            _ => None,
        };
        let Some(columns) = columns else {
            let message = "a table's loop names each column and its type, as in `for (name, density) in table::<(String, f64)>(path)`";
            return self.parser.error(&each.pat, message);
        };
        Ok(Some((columns, self.expr(&each.expr)?)))
    }

    /// Lowers a value of `record`. Its column has the name in Rust, which the IR may have changed.
    pub(super) fn recorded(&mut self, argument: &syn::Expr) -> Parsed<Expr> {
        let (name, value) = match argument {
            syn::Expr::Assign(assign) => (&*assign.left, &*assign.right),
            value => (unwrapped(value), value),
        };
        let value = self.expr(value)?;
        let Some(written) = as_name(name) else { return Ok(value) };
        let name = Name::new(written, self.parser.span(name));
        Ok(Expr::new(ExprKind::Named(name, value.into()), self.parser.span(argument)))
    }
}
