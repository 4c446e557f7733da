//! Expressions and statements as text, the same from every spelling.

use super::Plan;
use super::action::{Action, ReduceOp, Table};
use super::expr::{Expr, ExprKind, Format, FormatPiece, Operation, Place, Subscript};
use super::field::FieldAction;
use super::ids::{Id, SnippetId, VariableId};
use super::statement::{Argument, Over, Resume, Statement, StatementKind, While};

use super::variable::Storage;
use crate::builtins::Builtin;
use crate::ir::Binary;

/// A temporary is shown as its id between two of these characters, and whoever prints the text
/// replaces that with a name. Text from the user is escaped, so it never contains one.
pub const TEMPORARY: char = '\u{1}';

impl Plan {
    pub fn show_variable(&self, variable: VariableId) -> String {
        match self.variables[variable].name.as_str() {
            "" => format!("{TEMPORARY}{}{TEMPORARY}", variable.index()),
            name => name.into(),
        }
    }

    fn show_all<'a>(&self, exprs: impl IntoIterator<Item = &'a Expr>) -> String {
        exprs.into_iter().map(|expr| self.show(expr)).collect::<Vec<_>>().join(", ")
    }

    pub fn show(&self, expr: &Expr) -> String {
        match &expr.kind {
            ExprKind::Int { value, .. } => value.to_string(),
            ExprKind::Float { value, .. } => format!("{value:?}"),
            ExprKind::Bool(value) => value.to_string(),
            ExprKind::Str(text) => format!("{text:?}"),
            ExprKind::Variable(variable) => self.show_variable(*variable),
            ExprKind::Substitution(param, _) => format!("${}", self.params[*param].name),
            ExprKind::Puppet(puppet, question) => {
                format!("{}({})", question.name(), self.puppets[*puppet].name)
            }
            ExprKind::Item => "item".into(),
            ExprKind::Format(format) => format!("format({})", self.show_format(format)),
            ExprKind::Apply(operation, operands) => self.show_operation(*operation, operands, expr),
        }
    }

    fn show_operation(&self, operation: Operation, operands: &[Expr], whole: &Expr) -> String {
        let operand = |index: usize, least: u8| match self.show(&operands[index]) {
            text if precedence(&operands[index]) < least => format!("({text})"),
            text => text,
        };
        match operation {
            Operation::Negate => format!("-{}", operand(0, u8::MAX)),
            Operation::Not => format!("!{}", operand(0, u8::MAX)),
            Operation::Binary(operator) => {
                format!(
                    "{} {} {}",
                    operand(0, precedence(whole)),
                    operator.sign(),
                    operand(1, precedence(whole) + 1)
                )
            }
            Operation::Move | Operation::Reshape => operand(0, 0),
            Operation::Pick(ranges) => {
                let subscript = Subscript::Axes(ranges.axes(&operands[1..]));
                format!("{}[{}]", operand(0, u8::MAX), self.show_subscript(&subscript))
            }
            Operation::ExpectShape(_) => format!("check shape({})", operand(0, 0)),
            Operation::Extent(axis) => format!("shape({})[{axis}]", operand(0, 0)),
            Operation::Convert if is_implicit(whole) => operand(0, 0),
            Operation::Convert => format!("{} as {}", operand(0, u8::MAX), whole.ty),
            Operation::Element => format!("{}[{}]", operand(0, u8::MAX), operand(1, 0)),
            Operation::Section => {
                format!("{}[{}..{}]", operand(0, u8::MAX), operand(1, 0), operand(2, 0))
            }
            Operation::List => format!("[{}]", self.show_all(operands)),
            Operation::Zeros => {
                let element = whole.ty.element().unwrap_or(&whole.ty);
                format!("zeros({element}, {})", self.show_all(operands))
            }
            Operation::Call(Builtin::Parse) => format!("parse({}, {})", whole.ty, operand(0, 0)),
            Operation::Rust { code, .. } => self.show_rust(code, operands),
            Operation::Field(operation) => {
                format!("{}({})", operation.name(), self.show_all(operands))
            }
            Operation::Rank => "rank".into(),
            Operation::Size => "size".into(),
            function => {
                let builtin = function.builtin().expect("the other operations are built-ins");
                format!("{}({})", builtin.name(), self.show_all(operands))
            }
        }
    }

    /// A snippet of inline Rust, followed by the temporaries for the calls that were hoisted out of
    /// it.
    fn show_rust<'a>(&self, code: SnippetId, uses: impl IntoIterator<Item = &'a Expr>) -> String {
        let hoisted: Vec<_> = uses
            .into_iter()
            .filter(|value| {
                value.variables().iter().any(|&variable| self.variables[variable].name.is_empty())
            })
            .collect();
        match &hoisted[..] {
            [] => self.snippet_texts[&code].clone(),
            _ => format!("{} with {}", self.snippet_texts[&code], self.show_all(hoisted)),
        }
    }

    fn show_format(&self, format: &Format) -> String {
        let piece = |piece: &FormatPiece| match piece {
            FormatPiece::Text(text) => {
                text.escape_debug().to_string().replace('{', "{{").replace('}', "}}")
            }
            FormatPiece::Value(index, spec) if !spec.is_empty() => {
                format!("{{{}:{spec}}}", self.show(&format.values[*index]))
            }
            FormatPiece::Value(index, _) | FormatPiece::Spaced(index) => {
                format!("{{{}}}", self.show(&format.values[*index]))
            }
        };
        format!("\"{}\"", format.pieces.iter().map(piece).collect::<String>())
    }

    fn show_place(&self, place: &Place) -> String {
        let name = self.show_variable(place.variable);
        match &place.subscript {
            Subscript::Whole => name,
            subscript => format!("{name}[{}]", self.show_subscript(subscript)),
        }
    }

    /// The text between an array's brackets.
    fn show_subscript(&self, subscript: &Subscript) -> String {
        let Subscript::Axes(axes) = subscript else {
            let indices: Vec<_> = subscript.indices().iter().map(|at| self.show(at)).collect();
            return indices.join("..");
        };
        let show = |(axis, own): (u8, &Subscript)| match own {
            Subscript::Section(start, Expr { kind: ExprKind::Apply(end, _), .. })
                if *start == Expr::int(0) && *end == Operation::Extent(axis) =>
            {
                "..".into()
            }
            _ => self.show_subscript(own),
        };
        (0..).zip(axes).map(show).collect::<Vec<_>>().join(", ")
    }

    /// The text of a statement, or its first line if it has blocks.
    pub fn show_statement(&self, statement: &Statement) -> String {
        use StatementKind::*;
        let assigning = |results: Vec<String>, call: String| match &results[..] {
            [] => call,
            [one] => format!("{one} = {call}"),
            several => format!("({}) = {call}", several.join(", ")),
        };
        let variable = |variable: &VariableId| self.show_variable(*variable);
        match &statement.kind {
            Set { place, .. } if self.variables[place.variable].storage == Storage::Flag => {
                variable(&place.variable)
            }
            Set { place, value } => format!("{} = {}", self.show_place(place), self.show(value)),
            Call { routine, arguments, results } => {
                let mut results: Vec<_> = results.iter().flatten().map(variable).collect();
                let mut passed = Vec::new();
                for argument in arguments {
                    match argument {
                        Argument::In(value) => passed.push(self.show(value)),
                        Argument::InPlace(place) => passed.push(self.show_place(place)),
                        Argument::Fresh(fresh) => results.push(variable(fresh)),
                    }
                }
                assigning(
                    results,
                    format!("{}({})", self.routines[*routine].name, passed.join(", ")),
                )
            }
            Command { routine, .. } => self.routines[*routine].name.clone(),
            Resume(self::Resume { puppet, .. }) => self.puppets[*puppet].name.clone(),
            RunPure { puppet, reads, writes, .. } => {
                let call = format!(
                    "{}({})",
                    self.puppets[*puppet].name,
                    self.show_all(reads.iter().map(|read| &read.1))
                );
                assigning(writes.iter().map(|write| variable(&write.1)).collect(), call)
            }
            Rust(rust) => assigning(
                rust.results.iter().map(variable).collect(),
                self.show_rust(rust.code, rust.uses.iter().map(|(value, _)| value)),
            ),
            Print(format) => format!("print({})", self.show_format(format)),
            Fail(format) => format!("fail({})", self.show_format(format)),
            Action { action: self::Action::Table(_), operands, .. } => {
                format!("read the table {}", self.show_all(operands))
            }
            Action { action: self::Action::Record(header), operands, .. } => {
                let cell = |(name, value): (&str, &Expr)| match self.show(value) {
                    shown if shown == name => format!(", {name}"),
                    shown => format!(", {name} = {shown}"),
                };
                let cells: String = header.split(',').zip(&operands[1..]).map(cell).collect();
                format!("record({}{cells})", self.show(&operands[0]))
            }
            Action { action, operands, result } => {
                assigning(result.iter().map(variable).collect(), self.show_action(action, operands))
            }
            Snapshot { shared, .. } => format!("copy {}", variable(shared)),
            Drop(dropped) => format!("drop {}", variable(dropped)),
            Uses { shared, .. } => format!("use {}", variable(shared)),
            Claim { place, .. } => format!("claim {}", self.show_place(place)),
            If { condition, .. } => format!("if {}", self.show(condition)),
            While(self::While { control: Some(control), .. }) => {
                format!("while {}", self.puppets[control.controller].name)
            }
            While(self::While { condition, .. })
                if let [flag, written] = condition.operands()
                    && flag.variables().iter().any(|&own| self.variables[own].is_break_flag()) =>
            {
                format!("while {}", self.show(written))
            }
            While(self::While { condition, .. }) => format!("while {}", self.show(condition)),
            Each(each) => {
                let keyword = if each.is_fan { "fan" } else { "for" };
                let items = match (&each.over, &each.range) {
                    (Some(over), _) => self.show_over(over),
                    (None, [start, end]) => format!(
                        "{} in {}..{}",
                        variable(&each.index),
                        self.show(start),
                        self.show(end)
                    ),
                };
                let ranks = each.ensemble.as_ref().map(|own| format!(" ranks {}", own.shown));
                format!("{keyword} {items}{}", ranks.unwrap_or_default())
            }
            Pipe(pipe) => format!("pipe {}", pipe.title),
            Parallel { .. } => "parallel".into(),
            Choice { attempts: 1, .. } => "choice".into(),
            Choice { attempts, .. } => format!("up to {attempts} attempts"),
            Sequence(_) => "in order".into(),
        }
    }

    /// The head of a loop after its keyword, as in `x in list`.
    pub fn show_over(&self, Over { variables, source, row_ids }: &Over) -> String {
        let names: Vec<_> =
            variables.iter().map(|&variable| self.show_variable(variable)).collect();
        match row_ids.is_some() {
            true => format!("({}) in table({})", names.join(", "), self.show(source)),
            false => format!("{} in {}", names.concat(), self.show(source)),
        }
    }

    /// The name that a call of `action` has as its first argument, the header of its table, or else an
    /// empty name. Digests hold it too.
    pub(super) fn action_subject<'a>(&'a self, action: &'a Action) -> &'a str {
        match action {
            Action::Table(Table { header, .. }) | Action::Record(header) => header,
            Action::Allreduce(ReduceOp::Sum) => "sum",
            Action::Allreduce(ReduceOp::Min) => "min",
            Action::Allreduce(ReduceOp::Max) => "max",
            Action::Field(FieldAction::Reduce(how)) => how,
            Action::Gather | Action::Broadcast | Action::Field(_) | Action::Call(_) => "",
            Action::CreateQueue(slot)
            | Action::Push(slot)
            | Action::Pop(slot)
            | Action::IsEmpty(slot) => &self.slots[*slot],
            Action::Stop(puppet) => &self.puppets[*puppet].name,
            Action::Send { channel, .. } | Action::Close(channel) => &self.channels[*channel].to,
            Action::Receive { channel, .. } => &self.channels[*channel].from,
        }
    }

    fn show_action(&self, action: &Action, operands: &[Expr]) -> String {
        let name = action.name();
        if let Action::Field(FieldAction::Write { is_step, .. }) = action {
            let path = match &operands[0].kind {
                ExprKind::Format(path) => self.show_format(path),
                _ => self.show(&operands[0]),
            };
            let fields = operands[..operands.len() - usize::from(*is_step)].iter().step_by(2);
            return format!("{name}({path}, {})", self.show_all(fields.skip(1)));
        }
        let first = self.action_subject(action).to_owned();
        let arguments: Vec<_> =
            [first, self.show_all(operands)].into_iter().filter(|text| !text.is_empty()).collect();
        format!("{name}({})", arguments.join(", "))
    }
}

/// Whether a conversion is one that needs no `as`.
fn is_implicit(conversion: &Expr) -> bool {
    conversion.ty.is_float() == conversion.operands()[0].ty.is_float()
}

/// The precedence of an expression's outermost operator. A higher one binds more tightly.
fn precedence(expr: &Expr) -> u8 {
    match expr.kind {
        ExprKind::Apply(Operation::Convert, _) if is_implicit(expr) => {
            precedence(&expr.operands()[0])
        }
        ExprKind::Apply(Operation::Convert, _) => 10,
        ExprKind::Apply(Operation::Binary(operator), _) => match operator {
            Binary::Mul | Binary::Div | Binary::Rem => 9,
            Binary::Add | Binary::Sub => 8,
            Binary::Shl | Binary::Shr => 7,
            Binary::BitAnd => 6,
            Binary::BitXor => 5,
            Binary::BitOr => 4,
            Binary::And => 2,
            Binary::Or => 1,
            _ => 3,
        },
        _ => u8::MAX,
    }
}
