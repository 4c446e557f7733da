//! The control flow of a loop that runs by its dependences, which makes tasks of the other statements.

use super::body::BodyWriter;
use super::tokens::number;
use super::uses::uses;
use crate::plan::*;
use crate::schedule::{DependentLoop, Part};
use proc_macro2::TokenStream;
use quote::quote;
use std::mem::replace;
use std::ops::Range;

/// What all parts of one such loop need to know.
#[derive(Clone, Copy)]
struct Outer<'a> {
    arrays: &'a [VariableId],
    reductions: &'a [VariableId],
}

fn site() -> TokenStream {
    quote! {{ static SITE: rt::Site = rt::Site::new(); &SITE }}
}

fn has_loop(parts: &[Part]) -> bool {
    parts.iter().any(|part| match part {
        Part::Loop(..) => true,
        Part::If(_, blocks) => blocks.iter().any(|parts| has_loop(parts)),
        Part::Control(_) | Part::Task(_) => false,
    })
}

impl<'a> BodyWriter<'a, '_> {
    /// Runs the items in `range` as tasks, or by the code `in_order`.
    pub fn dependent_loop(
        &mut self,
        each: &'a Each,
        reductions: &'a [VariableId],
        DependentLoop { arrays, parts }: &'a DependentLoop,
        in_order: TokenStream,
    ) -> TokenStream {
        self.state.uses_threads = true;
        let outer = Outer { arrays, reductions };
        let item = self.repeated(|writer| writer.item_tasks(outer, each, parts));
        let reduced = self.exprs.variables.names(reductions.iter().copied());
        let arrays = number(arrays.len());
        // A journal, `--keep-going` and other ranks all need the inner loops as they were written.
        let is_placed = |inner: &Statement| {
            self.input.placement.tasks.contains_key(&inner.id)
                || matches!(&inner.kind, StatementKind::Each(each) if each.is_fan)
        };
        let may_use_tasks = match each.body.any(is_placed) {
            true => quote! { rt::items_stay_here() },
            false => quote! { true },
        };
        quote! {
            static LOOP: rt::DependentLoop = rt::DependentLoop::new(#arrays);
            LOOP.run(
                range,
                &[#(#reduced.reduced()),*],
                #may_use_tasks,
                |range| { #in_order Ok(()) },
                &|tasks, index| { #item Ok(()) },
            )?;
        }
    }

    /// Adds the tasks of the item of `each` whose number is in `index`.
    fn item_tasks(&mut self, outer: Outer, each: &'a Each, parts: &[Part]) -> TokenStream {
        let index = self.exprs.variables.name(each.index);
        self.exprs.variables.copied.insert(each.index);
        let parts = self.parts(outer, &each.body, parts);
        self.exprs.variables.copied.remove(&each.index);
        quote! { let #index = index; #parts }
    }

    fn parts(&mut self, outer: Outer, block: &'a Block, parts: &[Part]) -> TokenStream {
        let copied = self.exprs.variables.copied.clone();
        let code = parts.iter().map(|part| self.part(outer, block, part)).collect();
        self.exprs.variables.copied = copied;
        code
    }

    fn part(&mut self, outer: Outer, block: &'a Block, part: &Part) -> TokenStream {
        let (statement, blocks) = match part {
            Part::Task(range) => return self.task(outer, block, range),
            Part::Control(at) => (&block.statements[*at], &[][..]),
            Part::If(at, blocks) => (&block.statements[*at], &blocks[..]),
            Part::Loop(at, body) => (&block.statements[*at], std::slice::from_ref(body)),
        };
        let line = self.exprs.line.replace((self.input.setting.line_of)(statement.span));
        let code = match &statement.kind {
            StatementKind::Set { place, value } => {
                let value = self.exprs.value(value);
                let name = self.exprs.variables.name(place.variable);
                self.exprs.variables.copied.insert(place.variable);
                quote! { let #name = #value; }
            }
            StatementKind::If { condition, then, otherwise } => {
                let condition = self.exprs.value(condition);
                let then = self.parts(outer, then, &blocks[0]);
                let otherwise = self.parts(outer, otherwise, &blocks[1]);
                quote! { if #condition { #then } else { #otherwise } }
            }
            StatementKind::Each(each) => self.loop_tasks(outer, each, statement, &blocks[0]),
            _ => unreachable!("the control flow has only assignments, conditions and loops"),
        };
        self.exprs.line = line;
        code
    }

    /// Adds one task for the statements of `block` at these `positions`.
    fn task(&mut self, outer: Outer, block: &'a Block, positions: &Range<usize>) -> TokenStream {
        let statements = &block.statements[positions.clone()];
        let uses = uses(&mut self.exprs, outer.arrays, outer.reductions, statements, None);
        let mut locals = Vec::new();
        for statement in statements {
            statement.walk(&mut |inner| locals.extend(inner.replaced()));
        }
        let locals =
            Vec::from_iter(block.declares.iter().copied().filter(|own| locals.contains(own)));
        let closure = self.moving(statements, &locals, |writer| {
            let variables = writer.exprs.variables.declare(&locals);
            let statements = writer.some_of(block, positions.clone());
            quote! { || { #variables #statements Ok(()) } }
        });
        let site = site();
        quote! {{ #uses tasks.add(#site, 1, #closure); }}
    }

    /// Adds the tasks of an inner loop: one for several items, or those of each item's statements.
    fn loop_tasks(
        &mut self,
        outer: Outer,
        each: &'a Each,
        statement: &Statement,
        parts: &[Part],
    ) -> TokenStream {
        let range = self.exprs.range(&each.range[0], &each.range[1]);
        let item = self.item_tasks(outer, each, parts);
        let obstacle = self.input.schedule.each(statement).obstacle;
        let is_outer = obstacle.is_some() && has_loop(parts);
        let items = match obstacle {
            None => quote! { Independent },
            Some(_) if is_outer => quote! { Outer },
            Some(_) => quote! { Innermost },
        };
        // Other loops make enough tasks for all threads, so the loops in those need none.
        let was_in_order = replace(&mut self.has_loops_in_order, !is_outer);
        let task = self.items_task(outer, each, statement);
        self.has_loops_in_order = was_in_order;
        let add = quote! { if is_one_task { #task } else { let index = range.start; #item } };
        let site = site();
        quote! {{
            let site = #site;
            tasks.each(site, #range, rt::Items::#items, &mut |tasks, range, is_one_task| { #add Ok(()) })?;
        }}
    }

    /// Adds one task for the items in `range`.
    fn items_task(&mut self, outer: Outer, each: &'a Each, statement: &Statement) -> TokenStream {
        let Block { statements, declares, .. } = &each.body;
        let uses =
            uses(&mut self.exprs, outer.arrays, outer.reductions, statements, Some(each.index));
        let closure = self.moving(statements, declares, |writer| {
            let item = writer.item(each, &each.body);
            let items = quote! { for index in range.clone() { #item } };
            let items = writer.state.spans.around(statement, items);
            quote! { || { #items Ok(()) } }
        });
        quote! { #uses tasks.add(site, range.end.abs_diff(range.start), #closure); }
    }
}
