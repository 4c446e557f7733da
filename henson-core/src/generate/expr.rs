//! Expressions. Each result binds tightly enough to be the operand of a binary operator.

use super::names::{self, element_type, owned_type};
use super::table::table;
use super::tokens::number;
use super::variables::Variables;
use crate::builtins::Builtin;
use crate::ir::{Binary, Snippet, Usage};
use crate::plan::*;
use crate::types::{Scalar, Type};
use proc_macro2::TokenStream;
use quote::quote;

/// Writes the expressions of one Rust function.
pub struct ExprWriter<'a> {
    pub plan: &'a Plan,
    pub snippets: &'a [Snippet],
    pub variables: Variables<'a>,
    /// The workflow's line that failures are to name.
    pub line: Option<u32>,
    /// Inside a reduction's closure, the variable and the operand that are its two parameters.
    folding: Option<(VariableId, &'a Expr)>,
}

impl<'a> ExprWriter<'a> {
    pub fn new(plan: &'a Plan, snippets: &'a [Snippet]) -> Self {
        Self { plan, snippets, variables: Variables::new(plan), line: None, folding: None }
    }

    /// Applies `?` to `call`, and adds the current line to its failure.
    pub fn propagate(&self, call: TokenStream) -> TokenStream {
        match self.line.map(number) {
            Some(line) => quote! { #call.at(#line)? },
            None => quote! { #call? },
        }
    }

    /// Lets `write` generate code whose failures name no line.
    pub fn without_line<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let line = self.line.take();
        let code = write(self);
        self.line = line;
        code
    }

    /// The value of the reduction `expr`, with `*total` for `variable` and `operand` for its
    /// operand.
    pub fn folded(&mut self, expr: &Expr, variable: VariableId, operand: &'a Expr) -> TokenStream {
        self.folding = Some((variable, operand));
        let value = self.value(expr);
        self.folding = None;
        value
    }

    pub fn range(&mut self, start: &Expr, end: &Expr) -> TokenStream {
        let start = self.value(start);
        let end = self.value(end);
        quote! { #start..#end }
    }

    pub fn negated(&mut self, condition: &Expr) -> TokenStream {
        if let ExprKind::Apply(Operation::Not, operands) = &condition.kind {
            return self.value(&operands[0]);
        }
        let condition = self.value(condition);
        quote! { !#condition }
    }

    /// The value of `expr`, owned.
    pub fn value(&mut self, expr: &Expr) -> TokenStream {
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
            ExprKind::Puppet(puppet, query) => match (names::puppet(self.plan, *puppet), query) {
                (puppet, PuppetQuery::Status) => quote! { #puppet.status() },
                (puppet, PuppetQuery::Running) => quote! { #puppet.is_suspended() },
                (puppet, PuppetQuery::TotalTime) => quote! { #puppet.total_time().as_secs_f64() },
            },
            ExprKind::Apply(Operation::Rust { code, .. }, operands) => {
                let value = self.rust_value(*code, operands, false);
                let ty = owned_type(&expr.ty);
                quote! { ::core::convert::identity::<#ty>(#value) }
            }
            ExprKind::Format(format) => {
                let arguments = self.format(format, "");
                quote! { format!(#arguments) }
            }
            ExprKind::Variable(variable) if expr.ty.scalar().is_some() => {
                let name = self.variables.name(*variable);
                let ty = owned_type(&expr.ty);
                match self.variables.storage(*variable) {
                    _ if self.variables.copied.contains(variable) => quote! { #name },
                    Storage::Param(_) => quote! { *#name },
                    Storage::Argument | Storage::Alias(_) => quote! { #name },
                    Storage::Shared(_) | Storage::Snapshot(_) => {
                        self.propagate(quote! { #name.get::<#ty>() })
                    }
                    _ => quote! { *#name.get() },
                }
            }
            ExprKind::Apply(Operation::Move, operands) => {
                let name = operands[0].variable().map(|variable| self.variables.name(variable));
                quote! { #name.take() }
            }
            ExprKind::Apply(Operation::Pick(_), operands) if expr.ty.scalar().is_some() => {
                let cell = self.cell(&operands[0], &operands[1..]);
                quote! { *#cell }
            }
            ExprKind::Apply(operation, operands) if !is_view(expr) => {
                self.operation(*operation, operands, &expr.ty)
            }
            ExprKind::Apply(Operation::Element, operands) if expr.ty.scalar().is_some() => {
                let element = self.element(&operands[0], &operands[1]);
                quote! { *#element }
            }
            _ if expr.ty.dimensions().is_some() => self.shaped_copy(expr),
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

    /// The value of a scalar, or else a reference that lasts until the statement ends. A shaped
    /// array is seen flat.
    pub fn borrowed(&mut self, expr: &Expr) -> TokenStream {
        match &expr.kind {
            _ if expr.ty.scalar().is_some() => self.value(expr),
            _ if expr.ty.dimensions().is_some() => self.flat(expr),
            _ if let Some(table) = table(expr) => table,
            ExprKind::Apply(Operation::Reshape, operands) => self.borrowed(&operands[0]),
            ExprKind::Str(text) => quote! { #text },
            ExprKind::Substitution(param, default) => {
                let param = number(param.index());
                quote! { rt::param::<String>(#param).map_or(#default, String::as_str) }
            }
            ExprKind::Variable(variable) => {
                let name = self.variables.name(*variable);
                let element = element_type(&expr.ty);
                match (self.variables.storage(*variable), &expr.ty) {
                    (Storage::Shared(_) | Storage::Snapshot(_), Type::Str) => {
                        self.propagate(quote! { #name.text() })
                    }
                    (Storage::Shared(_) | Storage::Snapshot(_), _) => {
                        self.propagate(quote! { &*#name.view::<#element>() })
                    }
                    (Storage::Argument, Type::Rust(_)) => quote! { &#name },
                    (Storage::Alias(_), Type::Rust(_)) => quote! { #name },
                    (Storage::Passed, Type::Rust(_)) => quote! { &**#name.get() },
                    (Storage::Param(_) | Storage::Argument | Storage::Alias(_), _) => {
                        quote! { &#name[..] }
                    }
                    (_, Type::Array(_) | Type::Str)
                        if self.plan.variables[*variable].ty.is_inferred() =>
                    {
                        quote! { &#name.get()[..] }
                    }
                    (_, Type::Array(_)) => quote! { #name.items() },
                    (_, Type::Str) => quote! { #name.get().as_str() },
                    _ => quote! { #name.get() },
                }
            }
            ExprKind::Apply(Operation::Element, operands) => {
                let element = self.element(&operands[0], &operands[1]);
                quote! { #element.as_str() }
            }
            ExprKind::Apply(Operation::Section, operands) => {
                let range = self.range(&operands[1], &operands[2]);
                self.part_of(&operands[0], "section", range)
            }
            ExprKind::Apply(Operation::Rust { code, is_place }, operands) => {
                let value = self.rust_value(*code, operands, *is_place);
                match (is_place, &expr.ty) {
                    (true, Type::Rust(_)) => value,
                    (false, Type::Rust(_)) => quote! { &#value },
                    _ => quote! { &#value[..] },
                }
            }
            _ => self.borrowed_copy(expr),
        }
    }

    /// A reference to an owned array or string, which therefore aliases no variable.
    pub fn borrowed_copy(&mut self, expr: &Expr) -> TokenStream {
        let value = self.value(expr);
        quote! { &(#value)[..] }
    }

    fn element(&mut self, array: &Expr, index: &Expr) -> TokenStream {
        let index = self.value(index);
        self.part_of(array, "element", index)
    }

    /// An element or a section of `array`. For a variable this makes no reference to the whole
    /// array, since other threads may be writing the rest.
    fn part_of(&mut self, array: &Expr, method: &str, index: TokenStream) -> TokenStream {
        let function = tokens(method);
        let call = match array.variable().filter(|&variable| self.variables.is_var(variable)) {
            Some(variable) => {
                let name = self.variables.name(variable);
                quote! { #name.#function(#index) }
            }
            None if let Some(slot) = self.slot_of(array) => {
                let slot = self.variables.name(slot);
                let element = element_type(&array.ty);
                let part = self.propagate(quote! { #slot.view_part::<#element>(#index) });
                return if method == "element" {
                    quote! { &#part[0] }
                } else {
                    quote! { &*#part }
                };
            }
            None => {
                let items = self.borrowed(array);
                quote! { rt::#function(#items, #index) }
            }
        };
        self.propagate(call)
    }

    pub fn length(&mut self, variable: VariableId) -> TokenStream {
        let name = self.variables.name(variable);
        let is_array = self.plan.variables[variable].ty.element().is_some();
        match self.variables.storage(variable) {
            Storage::Shared(_) | Storage::Snapshot(_) if is_array => {
                self.propagate(quote! { #name.length() })
            }
            Storage::Local | Storage::Passed => quote! { #name.length() },
            _ => quote! { (#name.len() as i64) },
        }
    }

    fn operation(&mut self, operation: Operation, operands: &[Expr], ty: &Type) -> TokenStream {
        if let Some(value) = self.shaped_operation(operation, operands, ty) {
            return value;
        }
        if operation == Operation::Len
            && operands[0].ty != Type::Str
            && let Some(array) = operands[0].variable()
        {
            return self.length(array);
        }
        let owned = owned_type(ty);
        let element = element_type(ty);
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
        let first = values.first();
        let pick = tokens(if operation == Operation::Min { "least" } else { "greatest" });
        match operation {
            Operation::Negate if ty.is_float() => quote! { (-#first) },
            Operation::Negate => self.propagate(quote! { #owned::minus(0, #first) }),
            Operation::Not => quote! { !#first },
            Operation::Binary(operator) => self.binary(operator, operands, &values),
            Operation::Convert => self.conversion(&operands[0].ty, ty, &values[0]),
            Operation::List => quote! { Vec::<#element>::from([#(#values),*]) },
            Operation::Len => quote! { ((#first).len() as i64) },
            Operation::Zeros => self.propagate(quote! { rt::zeros::<#element>(#first) }),
            Operation::Concat => quote! { [#(#values),*].concat() },
            Operation::Min | Operation::Max if values.len() == 1 => {
                self.propagate(quote! { rt::extreme(#first, #owned::#pick) })
            }
            Operation::Min | Operation::Max => quote! { #owned::#pick(#(#values),*) },
            Operation::Call(builtin) => self.builtin_call(builtin, &values, ty),
            Operation::Rank => quote! { rt::rank() },
            Operation::Size => quote! { rt::size() },
            Operation::Move
            | Operation::Element
            | Operation::Section
            | Operation::Pick(_)
            | Operation::Reshape
            | Operation::Shape
            | Operation::Extent(_)
            | Operation::ExpectShape(_)
            | Operation::Field(_)
            | Operation::Rust { .. } => {
                unreachable!("`value` and `shaped_operation` handle these")
            }
        }
    }

    /// A call of the function that the row of `builtin` names.
    pub fn builtin_call(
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
        if code.is_fallible { self.propagate(call) } else { call }
    }

    /// Integer arithmetic is checked, and integers of different types are compared as `i128`.
    fn binary(&self, operator: Binary, operands: &[Expr], values: &[TokenStream]) -> TokenStream {
        let left = &values[0];
        let right = &values[1];
        let [a, b] = [&operands[0].ty, &operands[1].ty].map(owned_type);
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
            Some(method) => self.propagate(quote! { #a::#method(#left, #right) }),
            None if operands[0].ty != operands[1].ty => {
                quote! { (#a::wide(#left) #sign #b::wide(#right)) }
            }
            None => quote! { (#left #sign #right) },
        }
    }

    pub(super) fn conversion(&self, from: &Type, to: &Type, value: &TokenStream) -> TokenStream {
        let [source, target] = [from, to].map(element_type);
        match to {
            _ if from.is_inferred() => self.propagate(quote! { rt::fitted::<#target>(*#value) }),
            Type::Array(_) => {
                let items = quote! { (#value).iter().map(|&x| #source::to::<#target>(x)) };
                self.propagate(quote! { #items.collect::<rt::Outcome<Vec<_>>>() })
            }
            _ if to.is_float() || *from == Type::BOOL => quote! { (#value as #target) },
            _ if from.is_float() => {
                self.propagate(quote! { rt::truncate::<#target>(f64::from(#value)) })
            }
            _ => self.propagate(quote! { #source::to::<#target>(#value) }),
        }
    }

    /// The arguments of a formatting macro. The user's text is only ever inside the string.
    pub fn format(&mut self, format: &Format, end: &str) -> TokenStream {
        let mut values: Vec<_> = (format.values.iter().enumerate())
            .map(|(index, value)| match value.ty {
                Type::Shaped(..) if !format.pieces.contains(&FormatPiece::Spaced(index)) => {
                    self.view(value)
                }
                _ => self.borrowed(value),
            })
            .collect();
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

    /// The value of an [`Operation::Rust`], or a reference to the place that it is if
    /// `by_reference`.
    fn rust_value(
        &mut self,
        code: SnippetId,
        operands: &[Expr],
        by_reference: bool,
    ) -> TokenStream {
        let snippet = &self.snippets[code.index()].code;
        if operands.is_empty() {
            return quote! { (#snippet) };
        }
        let reference = by_reference.then(|| quote! { & });
        let uses = operands.iter().map(|value| (value, Usage::Reads));
        self.run_snippet(code, uses, quote! { #reference #snippet }, !by_reference)
    }

    /// Runs `body` with the snippet's names bound to pointers to `uses`. If the result `is_owned`,
    /// the pointers live only as long as the statement, so that rustc refuses a result that
    /// borrows.
    pub fn run_snippet<'e>(
        &mut self,
        code: SnippetId,
        uses: impl Iterator<Item = (&'e Expr, Usage)>,
        body: TokenStream,
        is_owned: bool,
    ) -> TokenStream {
        let pointers: Vec<_> =
            uses.map(|(value, usage)| self.pointer(value, usage, is_owned)).collect();
        let names = &self.snippets[code.index()].names;
        let text = &self.plan.snippet_texts[&code];
        let call = self.propagate(quote! {{
            static CODE: rt::Callee = rt::Callee::new("the code", #text, true);
            rt::named(&CODE, || rt::rust(&CODE, || #body))
        }});
        let run = quote! { match (#(#pointers,)*) { (#(mut #names,)*) => #call } };
        match is_owned {
            true => quote! { ({ let statement = (); let value = #run; value }) },
            false => quote! { (#run) },
        }
    }

    /// The pointer through which a snippet uses `value`. One that `is_scoped` cannot outlive the
    /// statement.
    fn pointer(&mut self, value: &Expr, usage: Usage, is_scoped: bool) -> TokenStream {
        if value.ty.dimensions().is_some() {
            return self.shaped_pointer(value, usage, is_scoped);
        }
        let variable =
            value.variable().map(|id| (self.variables.name(id), self.variables.storage(id)));
        let reference = match (variable, usage) {
            (Some((name, Storage::Local)), Usage::Changes) => quote! { #name.get_mut() },
            (Some((name, _)), Usage::Changes) if value.ty.element().is_some() => {
                quote! { #name.items_mut() }
            }
            (Some((name, _)), Usage::Changes) => quote! { &mut **#name.get_mut() },
            (None, _) if is_scoped => {
                // Only a box lets the code move a value out from behind a pointer.
                let value = self.value(value);
                return quote! { Box::new(#value) };
            }
            _ if value.ty.scalar().is_some() => {
                let value = self.value(value);
                quote! { &#value }
            }
            (Some((name, Storage::Local)), _) => quote! { #name.get() },
            (Some((name, Storage::Param(_))), _) => quote! { &*#name },
            _ => self.borrowed(value),
        };
        match (is_scoped, usage) {
            (false, _) => reference,
            (true, Usage::Changes) => quote! { rt::lent_mut(&statement, #reference) },
            (true, _) => quote! { rt::lent(&statement, #reference) },
        }
    }
}

/// Whether `expr` is a part of an array, and no new value.
fn is_view(expr: &Expr) -> bool {
    use Operation::*;
    matches!(expr.kind, ExprKind::Apply(Element | Section | Pick(_) | Reshape, _))
}

fn tokens(text: &str) -> TokenStream {
    text.parse().expect("a number, an operator or a name")
}

fn float(value: f64, ty: &Type) -> TokenStream {
    let owned = owned_type(ty);
    match value {
        f64::INFINITY => quote! { #owned::INFINITY },
        f64::NEG_INFINITY => quote! { #owned::NEG_INFINITY },
        _ if value.is_nan() => quote! { #owned::NAN },
        _ if *ty == Type::Scalar(Scalar::F32) => tokens(&format!("{:?}f32", value as f32)),
        _ => tokens(&format!("{value:?}f64")),
    }
}
