//! Blocks and statements, in order or side by side as the schedule says.

use super::action::action;
use super::assignment::{assign, try_range};
use super::call::{Callee, call, command};
use super::expr::ExprWriter;
use super::inlining::Inlining;
use super::input::Input;
use super::puppet::{resume, run_pure};
use super::reduction::Reductions;
use super::rust::{relocated, rust_statement};
use super::spans::Spans;
use super::task::{TaskHeader, Tasks};
use super::tokens::{dispatch, number, runner};
use super::undo::UndoLogs;
use crate::plan::*;
use crate::schedule::{GraphNode, Segment};
use proc_macro2::TokenStream;
use quote::quote;
use std::mem::{replace, take};
use std::ops::Range;

/// A block is cut into closures of about this many statements, since rustc's time grows with the
/// square of a function's length.
const CHUNK: usize = 64;

/// What carries over from one generated function to the next.
pub struct ProgramState {
    pub spans: Spans,
    pub inlining: Inlining,
    pub reductions: Reductions,
    pub tasks: Tasks,
    /// Whether any code so far hands work to other threads.
    pub uses_threads: bool,
}

impl ProgramState {
    pub fn new(input: &Input) -> Self {
        Self {
            spans: Spans::new(input.plan, input.schedule),
            inlining: Inlining::default(),
            reductions: Reductions::default(),
            tasks: Tasks::default(),
            uses_threads: false,
        }
    }

    /// The static in which the runtime keeps what it learns about one parallel construct.
    /// `moves_steps` says that its steps may each go to another rank.
    pub fn cost_estimate(
        &mut self,
        is_recursive: bool,
        moves_steps: bool,
        is_explicit: bool,
    ) -> TokenStream {
        self.uses_threads = true;
        let explicit = is_explicit.then(|| quote! { , true });
        quote! { rt::cost_estimate!(#is_recursive, #moves_steps #explicit) }
    }
}

/// Writes the statements of one Rust function: that of a group, a flow or a task.
pub struct BodyWriter<'a, 'state> {
    pub input: &'a Input<'a>,
    pub state: &'state mut ProgramState,
    pub exprs: ExprWriter<'a>,
    pub undo: UndoLogs,
    /// The loops that are written now run in order, whatever their schedules allow.
    pub has_loops_in_order: bool,
}

impl<'a, 'state> BodyWriter<'a, 'state> {
    pub fn new(input: &'a Input<'a>, state: &'state mut ProgramState) -> Self {
        let exprs = ExprWriter::new(input.plan, input.setting.snippets);
        Self { input, state, exprs, undo: UndoLogs::default(), has_loops_in_order: false }
    }

    pub fn block(&mut self, block: &'a Block) -> TokenStream {
        let variables = self.exprs.variables.declare(&block.declares);
        let statements = self.scheduled(block);
        quote! { #variables #statements }
    }

    /// The statements of `block`, without the declarations of its variables.
    pub fn scheduled(&mut self, block: &'a Block) -> TokenStream {
        self.some_of(block, 0..block.statements.len())
    }

    /// The statements of `block` at these `positions`. Those of a segment that reaches beyond them run in order.
    pub fn some_of(&mut self, block: &'a Block, positions: Range<usize>) -> TokenStream {
        let mut chunks = Chunks::default();
        let mut next = positions.start;
        for segment in self.input.schedule.segments(block) {
            let Range { start, end } = segment.statements;
            if next <= start && end <= positions.end {
                self.in_order(&mut chunks, &block.statements[next..start]);
                let statements = &block.statements[start..end];
                chunks.add(statements, self.segment(statements, segment));
                next = end;
            }
        }
        self.in_order(&mut chunks, &block.statements[next..positions.end]);
        chunks.code()
    }

    fn in_order(&mut self, chunks: &mut Chunks, statements: &'a [Statement]) {
        for statement in statements {
            chunks.add(std::slice::from_ref(statement), self.statement(statement));
        }
    }

    /// Lets `write` generate code that may run often.
    pub fn repeated<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let outer = replace(&mut self.state.inlining.is_repeated, true);
        let code = write(self);
        self.state.inlining.is_repeated = outer;
        code
    }

    /// Makes the `closure` for `statements` a `move` closure, which is cheap to send to another
    /// thread. It declares `locals` itself.
    pub fn moving(
        &mut self,
        statements: &[Statement],
        locals: &[VariableId],
        closure: impl FnOnce(&mut Self) -> TokenStream,
    ) -> TokenStream {
        let outer = self.exprs.variables.copied.clone();
        let bindings = self.exprs.variables.bind_for_closure(statements, locals);
        let closure = closure(self);
        self.exprs.variables.copied = outer;
        quote! {{ #bindings move #closure }}
    }

    fn segment(&mut self, statements: &'a [Statement], segment: &Segment) -> TokenStream {
        self.state.uses_threads = true;
        let Segment { is_recursive, is_explicit, .. } = segment;
        let nodes = segment.nodes.iter().map(|GraphNode { runner: thread, after }| {
            let thread = runner(*thread);
            let after = after.iter().copied().map(number);
            quote! { rt::Node { runner: #thread, after: &[#(#after),*] } }
        });
        let closure = |writer: &mut Self| {
            let mut cases = statements.chunks(CHUNK).map(|chunk| {
                let cases = chunk.iter().map(|own| writer.statement(own)).collect();
                match statements.len() > CHUNK {
                    true => dispatch(quote! { task % #CHUNK }, cases),
                    false => dispatch(quote! { task }, cases),
                }
            });
            let cases = match statements.len() > CHUNK {
                true => {
                    let outlined = cases.map(|own| quote! { rt::outlined(|| { #own Ok(()) })?; });
                    dispatch(quote! { task / #CHUNK }, outlined.collect())
                }
                false => cases.next().unwrap_or_default(),
            };
            quote! { |task| { #cases Ok(()) } }
        };
        let count = number(statements.len());
        let run = if statements.len() <= CHUNK && self.state.inlining.inlines_construct() {
            let closure = self.moving(statements, &[], closure);
            quote! { run(#count, #closure) }
        } else {
            let closure = closure(self);
            quote! { run_apart(#count, &#closure) }
        };
        quote! {{
            static GRAPH: rt::Graph = rt::Graph::new(#is_recursive, #is_explicit, &[#(#nodes),*]);
            GRAPH.#run?;
        }}
    }

    /// The code of `statement`, with what must surround it: the saving of elements for undo logs,
    /// and its span in a trace.
    fn statement(&mut self, statement: &'a Statement) -> TokenStream {
        let Input { plan, setting, .. } = self.input;
        let outer_line = self.exprs.line.replace((setting.line_of)(statement.span));
        let mut code = self.undo.save_elements(&mut self.exprs, statement);
        code.extend(self.bare_statement(statement));
        self.exprs.line = outer_line;
        if self.input.schedule.branches_on_rank.contains(&statement.id) {
            code = quote! {{ let _apart = rt::Apart::begin(); #code }};
        }
        if let Some(places) = setting.places {
            code = relocated(plan, places, statement, code);
        }
        self.state.spans.around(statement, code)
    }

    fn bare_statement(&mut self, statement: &'a Statement) -> TokenStream {
        let Self { input, state, exprs, .. } = self;
        let is_placed = input.placement.calls.contains(&statement.id);
        let summary_of = |routine| input.schedule.effects.routines[routine];
        match &statement.kind {
            StatementKind::Set { place, value } => {
                let reduction = state.reductions.write(exprs, statement);
                reduction.unwrap_or_else(|| assign(exprs, place, value))
            }
            &StatementKind::Call { routine, ref arguments, ref results } => {
                state.inlining.count_call(routine);
                let sets_up_process = summary_of(routine).sets_up_process;
                call(exprs, Callee { routine, is_placed, sets_up_process }, arguments, results)
            }
            &StatementKind::Command { routine, ref launch, result } => {
                let header =
                    TaskHeader::of_call(&input.plan.routines[routine], summary_of(routine));
                let task = is_placed.then(|| state.tasks.command(routine, header));
                command(exprs, routine, launch, result, task)
            }
            StatementKind::Resume(own) => {
                let is_constant = !input.varying_puppets.contains(&own.puppet);
                resume(exprs, &mut state.inlining, own, is_constant)
            }
            StatementKind::RunPure { .. } => run_pure(exprs, &statement.kind),
            StatementKind::Rust(rust) => rust_statement(exprs, rust),
            StatementKind::Action { action: own, operands, result } => {
                action(exprs, own, operands, *result)
            }
            StatementKind::Print(format) => {
                let arguments = exprs.format(format, "\n");
                quote! { rt::print(format_args!(#arguments)); }
            }
            StatementKind::Fail(format) => {
                let arguments = exprs.format(format, "");
                let failure = exprs.propagate(quote! { rt::fail(format_args!(#arguments)) });
                quote! { #failure; }
            }
            StatementKind::Snapshot { snapshot, shared, op } => {
                let [snapshot, shared] = [*snapshot, *shared].map(|id| exprs.variables.name(id));
                match op {
                    SnapshotOp::Copy => quote! { #snapshot.copy_from(&#shared); },
                    SnapshotOp::Swap => quote! { #snapshot.swap(&#shared); },
                    SnapshotOp::SwapBack => {
                        quote! { #snapshot.swap(&#shared); #snapshot.detach(); }
                    }
                }
            }
            StatementKind::Drop(variable) => {
                let name = exprs.variables.name(*variable);
                quote! { #name.clear(); }
            }
            StatementKind::Uses { .. } => quote! {},
            StatementKind::Claim { claims, item, place, writes } => {
                let claims = exprs.variables.name(*claims);
                let item = exprs.value(item);
                let range = try_range(exprs, place);
                let claim = match exprs.plan.variables[place.variable].ty.dimensions() {
                    Some(_) => quote! { claim_cells },
                    None => quote! { claim },
                };
                let claim =
                    exprs.propagate(quote! { #claims.get_mut().#claim(#item, range, #writes) });
                quote! { if let Ok(range) = #range { #claim; } }
            }
            StatementKind::If { condition, then, otherwise } => {
                let condition = exprs.value(condition);
                let then = self.block(then);
                let otherwise = self.block(otherwise);
                let otherwise = (!otherwise.is_empty()).then(|| quote! { else { #otherwise } });
                quote! { if #condition { #then } #otherwise }
            }
            StatementKind::While(inner) => self.while_loop(inner, statement),
            StatementKind::Each(each) => self.each(each, statement),
            StatementKind::Pipe(pipe) => self.pipe(pipe, statement),
            StatementKind::Parallel { nodes: block, .. } | StatementKind::Sequence(block) => {
                self.block(block)
            }
            StatementKind::Choice { alternatives, attempts, first_new } => {
                self.choice(alternatives, *attempts, *first_new)
            }
        }
    }

    fn choice(
        &mut self,
        alternatives: &'a [Block],
        attempts: u32,
        first_new: VariableId,
    ) -> TokenStream {
        let log = self.undo.enter(first_new);
        let mut cases = Vec::new();
        for (index, block) in alternatives.iter().enumerate() {
            let mut code = self.undo.save_values(&mut self.exprs.variables, block, attempts > 1);
            let reductions = &mut self.state.reductions;
            let outer = reductions.caught.clone();
            if index + 1 < alternatives.len() {
                reductions.caught.extend(&reductions.active);
            }
            code.extend(self.block(block));
            self.state.reductions.caught = outer;
            cases.push(code);
        }
        self.undo.leave();
        let count = number(attempts as usize * alternatives.len());
        let cases = dispatch(quote! { alternative }, cases);
        let mut body = quote! {{ #cases Ok(()) }};
        // In an ensemble's own processes, even a puppet's crash counts as a failed attempt.
        let plan = self.input.plan;
        if plan.resumes_program(alternatives) && !plan.ensembles().is_empty() {
            body = quote! { rt::recoverable(alternative, || #body) };
        }
        let attempt =
            self.exprs.propagate(quote! { rt::attempt(#count, |alternative, #log| #body) });
        quote! { #attempt; }
    }
}

/// The code of consecutive statements, cut into pieces of about [`CHUNK`] statements.
#[derive(Default)]
struct Chunks {
    full: Vec<TokenStream>,
    last: TokenStream,
    /// The number of statements in `last`, at any depth.
    size: usize,
}

impl Chunks {
    fn add(&mut self, statements: &[Statement], code: TokenStream) {
        if self.size >= CHUNK {
            self.full.push(take(&mut self.last));
            self.size = 0;
        }
        statements.iter().for_each(|statement| statement.walk(&mut |_| self.size += 1));
        self.last.extend(code);
    }

    fn code(self) -> TokenStream {
        let Self { full, last, .. } = self;
        quote! { #(rt::outlined(|| { #full Ok(()) })?;)* #last }
    }
}
