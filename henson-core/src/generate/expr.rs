//! Expressions. Each result can be the operand of a binary operator as it is.

use super::generator::Generator;
use super::names::{element_type, owned_type};
use super::table::table;
use super::tokens::number;
use crate::builtins::Builtin;
use crate::ir::Binary;
use crate::plan::*;
use crate::types::{Scalar, Type};
use proc_macro2::TokenStream;
use quote::quote;

impl<'a> Generator<'a> {
    /// The value of `expr`, owned.
    pub(super) fn value(&mut self, expr: &'a Expr) -> TokenStream {
        match self.folding {
            Some((_, operand)) if std::ptr::eq(operand, expr) => return quote! { operand },
            Some((variable, _)) if expr.variable() == Some(variable) => return quote! { *total },
            _ => {}
        }
        if let Some(table) = table(expr) {
            return quote! { Vec::from(#table) };
        }
        match &expr.kind {
            ExprKind::Int { value, .. } => tokens(&format!("{value}{}", expr.ty)),
            ExprKind::Float { value, .. } => float(*value, &expr.ty),
            ExprKind::Bool(value) => quote! { #value },
            ExprKind::Item => quote! { item },
            ExprKind::Puppet(puppet, question) => match (self.puppet(*puppet), question) {
                (puppet, PuppetQuery::Status) => quote! { #puppet.status() },
                (puppet, PuppetQuery::Running) => quote! { #puppet.is_suspended() },
                (puppet, PuppetQuery::TotalTime) => quote! { #puppet.total_time().as_secs_f64() },
            },
            ExprKind::Apply(Operation::Rust { code, .. }, operands) => {
                let (value, ty) = (self.rust_value(*code, operands, false), owned_type(&expr.ty));
                quote! { ::core::convert::identity::<#ty>(#value) }
            }
            ExprKind::Format(format) => {
                let arguments = self.format(format, "");
                quote! { format!(#arguments) }
            }
            ExprKind::Variable(variable) if expr.ty.scalar().is_some() => {
                let (holder, ty) = (self.holder(*variable), owned_type(&expr.ty));
                match self.storage(*variable) {
                    _ if self.copies.contains(variable) => quote! { #holder },
                    Storage::Param(_) => quote! { *#holder },
                    Storage::Argument | Storage::Alias(_) => quote! { #holder },
                    Storage::Shared(_) | Storage::Snapshot(_) => {
                        self.tried(quote! { #holder.get::<#ty>() })
                    }
                    _ => quote! { *#holder.get() },
                }
            }
            ExprKind::Apply(Operation::Move, operands) => {
                let holder = operands[0].variable().map(|variable| self.holder(variable));
                quote! { #holder.take() }
            }
            ExprKind::Apply(operation, operands) if !is_view(expr) => {
                self.operation(*operation, operands, &expr.ty)
            }
            ExprKind::Apply(Operation::Element, operands) if expr.ty.scalar().is_some() => {
                let element = self.element(&operands[0], &operands[1]);
                quote! { *#element }
            }
            _ => {
                let borrowed = self.borrowed(expr);
                match expr.ty {
                    Type::Str => quote! { String::from(#borrowed) },
                    Type::Array(_) => quote! { Vec::from(#borrowed) },
                    _ => quote! { Clone::clone(#borrowed) },
                }
            }
        }
    }

    /// A scalar's value; of anything else, a reference that lasts until the statement ends.
    pub(super) fn borrowed(&mut self, expr: &'a Expr) -> TokenStream {
        match &expr.kind {
            _ if expr.ty.scalar().is_some() => self.value(expr),
            _ if let Some(table) = table(expr) => table,
            ExprKind::Str(text) => quote! { #text },
            ExprKind::Substitution(param, default) => {
                let param = number(param.index());
                quote! { rt::param::<String>(#param).map_or(#default, String::as_str) }
            }
            ExprKind::Variable(variable) => {
                let (holder, element) = (self.holder(*variable), element_type(&expr.ty));
                match (self.storage(*variable), &expr.ty) {
                    (Storage::Shared(_) | Storage::Snapshot(_), Type::Str) => {
                        self.tried(quote! { #holder.text() })
                    }
                    (Storage::Shared(_) | Storage::Snapshot(_), _) => {
                        self.tried(quote! { &*#holder.view::<#element>() })
                    }
                    (Storage::Argument, Type::Rust(_)) => quote! { &#holder },
                    (Storage::Alias(_), Type::Rust(_)) => quote! { #holder },
                    (Storage::Passed, Type::Rust(_)) => quote! { &**#holder.get() },
                    (Storage::Param(_) | Storage::Argument | Storage::Alias(_), _) => {
                        quote! { &#holder[..] }
                    }
                    (_, Type::Array(_) | Type::Str)
                        if self.plan.variables[*variable].ty.is_inferred() =>
                    {
                        quote! { &#holder.get()[..] }
                    }
                    (_, Type::Array(_)) => quote! { #holder.items() },
                    (_, Type::Str) => quote! { #holder.get().as_str() },
                    _ => quote! { #holder.get() },
                }
            }
            ExprKind::Apply(Operation::Element, operands) => {
                let element = self.element(&operands[0], &operands[1]);
                quote! { #element.as_str() }
            }
            ExprKind::Apply(Operation::Section, operands) => {
                let (start, end) = (self.value(&operands[1]), self.value(&operands[2]));
                self.part_of(&operands[0], quote! { section }, quote! { #start..#end })
            }
            ExprKind::Apply(Operation::Rust { code, is_place }, operands) => {
                let value = self.rust_value(*code, operands, *is_place);
                match (is_place, &expr.ty) {
                    (true, Type::Rust(_)) => value,
                    (false, Type::Rust(_)) => quote! { &#value },
                    _ => quote! { &#value[..] },
                }
            }
            _ => {
                let value = self.value(expr);
                quote! { &(#value)[..] }
            }
        }
    }

    fn element(&mut self, array: &'a Expr, index: &'a Expr) -> TokenStream {
        let index = self.value(index);
        self.part_of(array, quote! { element }, index)
    }

    /// A part of an array. A variable's is reached alone, since other tasks may be writing the rest.
    fn part_of(&mut self, array: &'a Expr, method: TokenStream, index: TokenStream) -> TokenStream {
        let call = match array.variable().filter(|&variable| self.is_own(variable)) {
            Some(variable) => {
                let holder = self.holder(variable);
                quote! { #holder.#method(#index) }
            }
            None => {
                let items = self.borrowed(array);
                quote! { rt::#method(#items, #index) }
            }
        };
        self.tried(call)
    }

    /// Whether a `Var` holds it.
    pub(super) fn is_own(&self, variable: VariableId) -> bool {
        matches!(self.storage(variable), Storage::Local | Storage::Passed | Storage::Flag)
    }

    pub(super) fn length(&mut self, variable: VariableId) -> TokenStream {
        let (holder, is_array) =
            (self.holder(variable), self.plan.variables[variable].ty.element().is_some());
        match self.storage(variable) {
            Storage::Shared(_) | Storage::Snapshot(_) if is_array => {
                self.tried(quote! { #holder.length() })
            }
            Storage::Local | Storage::Passed => quote! { #holder.length() },
            _ => quote! { (#holder.len() as i64) },
        }
    }

    fn operation(&mut self, operation: Operation, operands: &'a [Expr], ty: &Type) -> TokenStream {
        if let (Operation::Len, Some(array)) = (
            operation,
            operands.first().filter(|array| array.ty != Type::Str).and_then(Expr::variable),
        ) {
            return self.length(array);
        }
        let (own, element) = (owned_type(ty), element_type(ty));
        let values: Vec<_> = operands
            .iter()
            .map(|operand| {
                if operation == Operation::List {
                    self.value(operand)
                } else {
                    self.borrowed(operand)
                }
            })
            .collect();
        let (first, pick) = (
            values.first(),
            if operation == Operation::Min {
                quote! { least }
            } else {
                quote! { greatest }
            },
        );
        match operation {
            Operation::Negate if ty.is_float() => quote! { (-#first) },
            Operation::Negate => self.tried(quote! { #own::minus(0, #first) }),
            Operation::Not => quote! { !#first },
            Operation::Binary(operator) => self.binary(operator, operands, &values),
            Operation::Convert => self.conversion(&operands[0].ty, ty, &values[0]),
            Operation::List => quote! { Vec::<#element>::from([#(#values),*]) },
            Operation::Len => quote! { ((#first).len() as i64) },
            Operation::Zeros => self.tried(quote! { rt::zeros::<#element>(#first) }),
            Operation::Concat => quote! { [#(#values),*].concat() },
            Operation::Min | Operation::Max if values.len() == 1 => {
                self.tried(quote! { rt::extreme(#first, #own::#pick) })
            }
            Operation::Min | Operation::Max => quote! { #own::#pick(#(#values),*) },
            Operation::Call(builtin) => self.builtin_call(builtin, &values, ty),
            Operation::Rank => quote! { rt::rank() },
            Operation::Size => quote! { rt::size() },
            Operation::Move | Operation::Element | Operation::Section | Operation::Rust { .. } => {
                unreachable!("`value` has these")
            }
        }
    }

    /// A call of the function that the row of `builtin` names.
    pub(super) fn builtin_call(
        &self,
        builtin: Builtin,
        arguments: &[TokenStream],
        result: &Type,
    ) -> TokenStream {
        let (_, code) = builtin.definition().implementation.expect("its row defines it");
        let owner = if code.is_method {
            owned_type(result)
        } else {
            quote! { rt }
        };
        let function = tokens(code.function);
        let call = quote! { #owner::#function(#(#arguments),*) };
        if code.is_fallible { self.tried(call) } else { call }
    }

    fn binary(&self, operator: Binary, operands: &[Expr], values: &[TokenStream]) -> TokenStream {
        let ([left, right], [a, b]) =
            ([&values[0], &values[1]], [&operands[0].ty, &operands[1].ty].map(owned_type));
        let method = match operator {
            _ if !operands[0].ty.is_integer() => None,
            Binary::Add => Some("plus"),
            Binary::Sub => Some("minus"),
            Binary::Mul => Some("times"),
            Binary::Div => Some("over"),
            Binary::Rem => Some("modulo"),
            Binary::Shl => Some("shifted_left"),
            Binary::Shr => Some("shifted_right"),
            _ => None,
        };
        let sign = tokens(operator.sign());
        match method.map(tokens) {
            Some(method) => self.tried(quote! { #a::#method(#left, #right) }),
            None if operands[0].ty != operands[1].ty => {
                quote! { (#a::wide(#left) #sign #b::wide(#right)) }
            }
            None => quote! { (#left #sign #right) },
        }
    }

    fn conversion(&self, from: &Type, to: &Type, value: &TokenStream) -> TokenStream {
        let (source, target) = (element_type(from), element_type(to));
        match to {
            _ if from.is_inferred() => self.tried(quote! { rt::fitted::<#target>(*#value) }),
            Type::Array(_) => {
                let items = quote! { (#value).iter().map(|&x| #source::to::<#target>(x)) };
                self.tried(quote! { #items.collect::<rt::Outcome<Vec<_>>>() })
            }
            _ if to.is_float() || *from == Type::BOOL => quote! { (#value as #target) },
            _ if from.is_float() => {
                self.tried(quote! { rt::truncate::<#target>(f64::from(#value)) })
            }
            _ => self.tried(quote! { #source::to::<#target>(#value) }),
        }
    }

    /// The arguments of a formatting macro. The user's text is only ever inside the string.
    pub(super) fn format(&mut self, format: &'a Format, end: &str) -> TokenStream {
        let mut values: Vec<_> = format.values.iter().map(|value| self.borrowed(value)).collect();
        let mut text = String::new();
        for piece in &format.pieces {
            text += &match piece {
                FormatPiece::Text(plain) => plain.replace('{', "{{").replace('}', "}}"),
                FormatPiece::Value(index, spec) if !spec.is_empty() => {
                    format!("{{{index}:{spec}}}")
                }
                FormatPiece::Value(index, _) => format!("{{{index}}}"),
                FormatPiece::Spaced(index) => {
                    let list = &values[*index];
                    values[*index] = quote! { rt::Spaced(#list) };
                    format!("{{{index}}}")
                }
            };
        }
        text += end;
        quote! { #text #(, #values)* }
    }
}

/// Whether `expr` is a part of an array, and no new value.
fn is_view(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::Apply(Operation::Element | Operation::Section, _))
}

fn tokens(text: &str) -> TokenStream {
    text.parse().expect("a number, an operator or a name")
}

fn float(value: f64, ty: &Type) -> TokenStream {
    let own = owned_type(ty);
    match value {
        f64::INFINITY => quote! { #own::INFINITY },
        f64::NEG_INFINITY => quote! { #own::NEG_INFINITY },
        _ if value.is_nan() => quote! { #own::NAN },
        _ if *ty == Type::Scalar(Scalar::F32) => tokens(&format!("{:?}f32", value as f32)),
        _ => tokens(&format!("{value:?}f64")),
    }
}
