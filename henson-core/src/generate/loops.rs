//! `while`, `for` and `fan`.

use super::body::BodyWriter;
use super::capture;
use super::names;
use super::needs;
use super::task::TaskHeader;
use super::tokens::number;
use crate::plan::*;
use crate::schedule::{LoopSchedule, LoopTask, TaskKind};
use crate::types::{Scalar, Type};
use proc_macro2::{Ident, TokenStream};
use quote::quote;

impl<'a> BodyWriter<'a, '_> {
    pub fn while_loop(&mut self, inner: &'a While, statement: &Statement) -> TokenStream {
        // The variables are declared outside the loop, so that each pass reuses the last one's
        // arrays.
        let variables = self.exprs.variables.declare(&inner.body.declares);
        let test = self.repeated(|writer| writer.block(&inner.test));
        let mut body = self.repeated(|writer| writer.scheduled(&inner.body));
        if inner.counts_passes {
            let end = inner.control.is_some().then(|| quote! { rt::end_pass(); });
            body = quote! { rt::begin_pass(); #body #end };
        }
        let exit = self.exit_flag(&inner.body);
        body.extend(exit.as_ref().map(|flag| quote! { if *#flag.get() { break; } }));
        let is_traced = self.state.spans.node(statement).is_some();
        let code = if test.is_empty() && !is_traced {
            let condition = self.exprs.value(&inner.condition);
            quote! { #variables while #condition { #body } }
        } else {
            // The spans inside a traced loop carry the number of their pass.
            let head = match is_traced {
                true => quote! { for loop_pass in 0_i64.. },
                false => quote! { loop },
            };
            let ends = self.exprs.negated(&inner.condition);
            quote! { #variables #head { #test if #ends { break; } #body } }
        };
        let left = exit.zip(inner.control.as_ref()).map(|(flag, control)| {
            let ends = |statement: &Statement| match &statement.kind {
                StatementKind::Resume(own) if own.puppet == control.controller => own.ends,
                _ => None,
            };
            let must_agree = inner.body.any(|statement| ends(statement).is_some_and(|ends| ends.1));
            let controller = names::puppet(self.input.plan, control.controller);
            let leave = self.exprs.propagate(quote! { #controller.leave_loop(#must_agree) });
            // A revisit in the same pass may still have begun the stop pass.
            let goes_on = self.exprs.value(&inner.condition.operands()[1]);
            quote! { if *#flag.get() && #goes_on { #leave; } else }
        });
        self.controlled(&inner.control, left, code)
    }

    /// The flag that a `break` sets to leave the loop with this `body`. The loop tests it after each
    /// pass, since the `break` itself may be in a closure.
    fn exit_flag(&mut self, body: &Block) -> Option<Ident> {
        let is_flag = |own: &VariableId| self.input.plan.variables[*own].is_break_flag();
        // A pass lies under a guard that tests the flag, and that comes before any inner loop's.
        let flag = body.find_map(|statement| statement.variables().into_iter().find(is_flag))?;
        let mut inner = body.declares.iter().copied().collect();
        body.statements.iter().for_each(|statement| statement.add_declared(&mut inner));
        (!inner.contains(&flag)).then(|| self.exprs.variables.name(flag))
    }

    /// Puts `code` between the calls that begin and end a loop, if that has a controller.
    /// `left` is the branch that takes the place of the end after a `break`.
    pub fn controlled(
        &self,
        control: &Option<LoopControl>,
        left: Option<TokenStream>,
        code: TokenStream,
    ) -> TokenStream {
        let Some(LoopControl { controller, others }) = control else { return quote! {{ #code }} };
        let controller = names::puppet(self.input.plan, *controller);
        let others = others.iter().map(|&other| names::puppet(self.input.plan, other));
        let begin = self.exprs.propagate(quote! { #controller.begin_loop() });
        let mut end = quote! { rt::end_loop(&#controller, &[#(&#others),*]); };
        if let Some(left) = left {
            end = quote! { #left { #end } };
        }
        quote! {{ #begin; #code #end }}
    }

    pub fn each(&mut self, each: &'a Each, statement: &Statement) -> TokenStream {
        let schedule = self.input.schedule.each(statement);
        let range = self.exprs.range(&each.range[0], &each.range[1]);
        let progress = self.state.spans.report_range(statement);
        let claims = self.claims(each);
        let needs = needs::check(&mut self.exprs, each, &schedule.needs);
        let outer = self.state.reductions.active.clone();
        self.state.reductions.active.extend(&schedule.reductions);
        let mut items = self.catching_overflow(each, schedule, |writer| {
            match (&schedule.task, writer.input.placement.tasks.get(&statement.id)) {
                _ if writer.has_loops_in_order => {
                    let item = writer.item(each, &each.body);
                    writer.in_order_loop(each, item)
                }
                (Ok(task), Some(&kind)) => writer.items_as_task(each, statement, task, kind),
                _ => writer.items_inline(each, schedule),
            }
        });
        if let Some(dependent) = self.input.schedule.dependent_loop(statement) {
            items = self.dependent_loop(each, &schedule.reductions, dependent, items);
        }
        self.state.reductions.active = outer;
        quote! {{ let range = #range; #progress #needs #claims #items }}
    }

    /// Declares the records of a fan's claims, and runs its inspector if it has one.
    fn claims(&mut self, each: &'a Each) -> TokenStream {
        let mut code = TokenStream::new();
        let claims = self.exprs.variables.names(each.claimed.iter().map(|claimed| claimed.claims));
        for (name, ClaimedArray { array, .. }) in claims.iter().zip(&each.claimed) {
            let whole = self.input.plan.read(*array);
            let extents = match whole.ty.dimensions() {
                Some(_) => self.exprs.extents(&whole),
                None => {
                    let length = self.exprs.length(*array);
                    quote! { rt::Index::filled(1, #length) }
                }
            };
            let shown = &self.input.plan.variables[*array].name;
            code.extend(quote! {
                let #name = unsafe { rt::Var::new() };
                #name.set(rt::Claims::new(#shown, #extents, range.start));
            });
        }
        if let Some(inspector) = &each.inspector {
            let inspector = self.item(each, inspector);
            // Only a conflict ends the fan here. The item itself reports any other failure, in its
            // turn.
            code.extend(quote! {
                for index in range.clone() {
                    let outcome = (|| -> rt::Outcome { #inspector Ok(()) })();
                    if #(#claims.get().has_conflict())||* { outcome?; }
                }
                #(drop(#claims);)*
            });
        }
        code
    }

    /// Wraps the `items` of a loop in what it takes for a `choice` in them to catch a reduction's
    /// overflow.
    fn catching_overflow(
        &mut self,
        each: &Each,
        schedule: &LoopSchedule,
        items: impl FnOnce(&mut Self) -> TokenStream,
    ) -> TokenStream {
        if !schedule.is_repeatable {
            return items(self);
        }
        let reduced = self.reduced(schedule);
        let log = self.undo.enter(each.index);
        let items = items(self);
        self.undo.leave();
        quote! {
            rt::repeatable(|#log| {
                #(#log.keep(&#reduced);)*
                let range = range.clone();
                #items
                Ok(())
            })?;
        }
    }

    fn reduced(&mut self, schedule: &LoopSchedule) -> Vec<Ident> {
        self.exprs.variables.names(schedule.reductions.iter().copied())
    }

    /// Runs `block` for the item of `each` whose number is in `index`.
    pub fn item(&mut self, each: &Each, block: &'a Block) -> TokenStream {
        let variables = self.exprs.variables.declare(&block.declares);
        let index = self.exprs.variables.name(each.index);
        let mut statements = self.repeated(|writer| writer.scheduled(block));
        // The runtime names an ensemble's row, since a member may fail by crashing.
        if let Some(row_ids) = each.row_ids().filter(|_| each.ensemble.is_none()) {
            let operands = [row_ids, each.index].map(|variable| self.input.plan.read(variable));
            let id = Expr::apply(Operation::Element, operands, Type::Scalar(Scalar::U64));
            let id = self.exprs.value(&id);
            statements = quote! { rt::RowId(#id).naming((|| { #statements Ok(()) })())?; };
        }
        quote! { #variables #index.set(index); #statements }
    }

    fn in_order_loop(&mut self, each: &Each, item: TokenStream) -> TokenStream {
        let exit = self.exit_flag(&each.body).map(|flag| quote! { if *#flag.get() { break; } });
        quote! { for index in range { #item #exit } }
    }

    /// Runs the items in `range` as a plain loop or a closure, on this rank.
    fn items_inline(&mut self, each: &'a Each, schedule: &LoopSchedule) -> TokenStream {
        let item = |writer: &mut Self| match writer.item(each, &each.body) {
            body if each.is_fan => quote! { failed.run(index, || { #body Ok(()) })?; },
            body => body,
        };
        let items = if schedule.obstacle.is_some() {
            let item = item(self);
            self.in_order_loop(each, item)
        } else {
            let reduced = self.reduced(schedule);
            let summary = schedule.effects;
            let estimate = self.state.cost_estimate(
                summary.is_recursive,
                !summary.is_bound_to_rank,
                each.is_fan,
            );
            let closure = self.moving(&each.body.statements, &each.body.declares, |writer| {
                let item = item(writer);
                quote! { |index| { #item Ok(()) } }
            });
            let run = self.state.inlining.each();
            quote! { #run(#estimate, range, &[#(#reduced.reduced()),*], #closure)?; }
        };
        // A fan is inline only if it cannot be a task. It then warns that no journal records it.
        let (Err(failure), true) = (&schedule.task, each.is_fan) else { return items };
        let reason = self.input.wording.capture_failure(*failure).replace(TEMPORARY, "");
        let line = self.exprs.line.map(number);
        let outcome = self.exprs.propagate(quote! { failures.outcome() });
        quote! {
            static WARNED: ::std::sync::Once = ::std::sync::Once::new();
            rt::unrecorded(&WARNED, #line, depth, #reason);
            let mut failures = rt::FailedItems::default();
            let failed = &failures;
            #items
            #outcome;
        }
    }

    /// Makes the body a task, and hands the items in `range` to the runtime.
    fn items_as_task(
        &mut self,
        each: &'a Each,
        statement: &Statement,
        task: &LoopTask,
        kind: TaskKind,
    ) -> TokenStream {
        let schedule = self.input.schedule.each(statement);
        let (body, folds) = self.task_function(each, schedule, task);
        let node = self.state.spans.node(statement);
        let header = TaskHeader::of_loop(self.input, (each, statement), task, node, folds);
        let name = self.state.tasks.add(header, body);

        let captures = capture::pack(&mut self.exprs, &task.captures);
        let reduced = self.reduced(schedule);
        let values = quote! { &[#(#reduced.reduced()),*], &[#(#captures),*] };
        let Some(ensemble) = &each.ensemble else {
            let summary = schedule.effects;
            let moves_steps = kind == TaskKind::Local && !summary.is_bound_to_rank;
            let estimate = self.state.cost_estimate(summary.is_recursive, moves_steps, each.is_fan);
            let call =
                quote! { unsafe { rt::run_items(#estimate, &#name, depth, range, #values) } };
            let call = self.exprs.propagate(call);
            return quote! { if !range.is_empty() { (#call); } };
        };
        let rank_counts = match self.exprs.borrowed(&ensemble.rank_counts) {
            one if ensemble.rank_counts.ty == Type::I64 => quote! { &[#one] },
            all => all,
        };
        let call = quote! { unsafe { rt::ensemble(&#name, depth, range, #rank_counts, #values) } };
        let call = self.exprs.propagate(call);
        let around = |own| capture::around_ensemble(&mut self.exprs, &self.undo, own);
        let (before, after): (TokenStream, TokenStream) = task.captures.iter().map(around).unzip();
        quote! { #before (#call); #after }
    }

    /// The statements of a task's function, and the positions of its reductions into outer
    /// variables.
    fn task_function(
        &mut self,
        each: &'a Each,
        schedule: &LoopSchedule,
        task: &LoopTask,
    ) -> (TokenStream, Vec<usize>) {
        let first_fold = self.state.reductions.next_position();
        let mut writer = BodyWriter::new(self.input, self.state);
        let bindings = capture::unpack(&mut writer.exprs, &task.captures);
        let item = writer.item(each, &each.body);
        let reductions = &writer.state.reductions;
        let folds = reductions.positions(first_fold, &schedule.reductions);
        let replay = reductions.replay_arms(&mut writer.exprs.variables, &folds);
        let sections = capture::sections_arm(&mut writer.exprs, each.index, &task.captures);
        let body = quote! {
            #bindings
            match task_op {
                rt::TaskOp::Items(range) => for index in range { #item }
                #sections
                #replay
                _ => {}
            }
        };
        (body, folds)
    }
}
