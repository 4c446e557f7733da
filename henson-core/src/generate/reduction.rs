//! Reductions such as `total += x`. The runtime gets the operand and the operation apart, so that
//! it can apply those of parallel items later, in index order.

use super::expr::ExprWriter;
use super::names::owned_type;
use super::tokens::number;
use super::variables::Variables;
use crate::plan::*;
use crate::types::Type;
use proc_macro2::TokenStream;
use quote::quote;
use std::collections::HashSet;

#[derive(Default)]
pub struct Reductions {
    /// The variables that the loops around the current statement reduce into.
    pub active: HashSet<VariableId>,
    /// Those of them for which a `choice` inside the loop would catch an overflow here.
    pub caught: HashSet<VariableId>,
    /// Every reduction so far. The runtime knows each by its position.
    folds: Vec<Fold>,
}

struct Fold {
    variable: VariableId,
    operand_type: TokenStream,
    operation: TokenStream,
}

impl Reductions {
    /// The code of `statement`, if it is to be generated as a reduction.
    pub fn write<'a>(
        &mut self,
        exprs: &mut ExprWriter<'a>,
        statement: &'a Statement,
    ) -> Option<TokenStream> {
        let StatementKind::Set { value, .. } = &statement.kind else { return None };
        let (variable, operand) = statement.reduction()?;
        // Outside a loop that reduces, this form only saves the copy of an array or a string.
        let is_of_use = self.active.contains(&variable) || value.ty.scalar().is_none();
        if exprs.variables.storage(variable) != Storage::Local || !is_of_use {
            return None;
        }
        let name = exprs.variables.name(variable);
        let argument = exprs.value(operand);
        let fold = match value.ty {
            Type::Str => quote! { total.push_str(&operand) },
            Type::Array(_) => quote! { total.extend(operand) },
            Type::Shaped(_, count) => {
                exprs.propagate(quote! { rt::append::<_, #count>(total, operand) })
            }
            _ => {
                let value = exprs.folded(value, variable, operand);
                quote! { *total = #value }
            }
        };
        let mut fold = quote! { { #fold; Ok(()) } };
        if self.caught.contains(&variable)
            && (value.ty.is_integer() || value.ty.dimensions().is_some())
        {
            fold = quote! { (|| -> rt::Outcome #fold)().map_err(rt::Failure::catchable) };
        }
        let index = number(self.folds.len());
        let operation = quote! { |total, operand| #fold };
        let code = quote! { #name.reduce(#index, #argument, #operation)?; };
        self.folds.push(Fold { variable, operand_type: owned_type(&operand.ty), operation });
        Some(code)
    }

    /// The position that the next reduction will have.
    pub fn next_position(&self) -> usize {
        self.folds.len()
    }

    /// The positions, from `first` on, of the reductions into one of `variables`.
    pub fn positions(&self, first: usize, variables: &[VariableId]) -> Vec<usize> {
        let positions = first..self.folds.len();
        positions.filter(|&position| variables.contains(&self.folds[position].variable)).collect()
    }

    /// The arms by which a task applies the operands that come back from another process.
    pub fn replay_arms(&self, variables: &mut Variables, positions: &[usize]) -> TokenStream {
        let arm = |(arm, &position): (usize, &usize)| {
            let Fold { variable, operand_type, operation } = &self.folds[position];
            let name = variables.name(*variable);
            let [arm, position] = [arm, position].map(number);
            quote! {
                rt::TaskOp::Fold(#arm, reader) =>
                    #name.reduce(#position, reader.take::<#operand_type>(), #operation)?,
            }
        };
        positions.iter().enumerate().map(arm).collect()
    }
}
