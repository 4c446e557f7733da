//! `while`, `for`, `fan` and `pipe`.

use super::generator::{Concurrency, Generator};
use super::tokens::{dispatch, number, runner};
use crate::plan::*;
use proc_macro2::TokenStream;
use quote::quote;

impl<'a> Generator<'a> {
    /// `inner`, between what starts and ends a loop with a controller.
    fn controlled(&self, control: &Option<LoopControl>, inner: TokenStream) -> TokenStream {
        let Some(LoopControl { controller, others }) = control else { return quote! {{ #inner }} };
        let (controller, others) =
            (self.puppet(*controller), others.iter().map(|&other| self.puppet(other)));
        let begin = self.tried(quote! { #controller.begin_loop() });
        quote! {{ #begin; #inner rt::end_loop(&#controller, &[#(&#others),*]); }}
    }

    fn repeated<T>(&mut self, generate: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.inlining.repeats, true);
        let code = generate(self);
        self.inlining.repeats = outer;
        code
    }

    fn opposite(&mut self, condition: &'a Expr) -> TokenStream {
        if let ExprKind::Apply(Operation::Not, operands) = &condition.kind {
            return self.value(&operands[0]);
        }
        let condition = self.value(condition);
        quote! { !#condition }
    }

    pub(super) fn while_loop(&mut self, inner: &'a While) -> TokenStream {
        // Outside the loop, so that each pass reuses the arrays of the last.
        let variables = self.declarations(&inner.body.declares);
        let (test, mut body) = self
            .repeated(|generator| (generator.block(&inner.test), generator.schedule(&inner.body)));
        if inner.counts_passes {
            let end = inner.control.is_some().then(|| quote! { rt::end_pass(); });
            body = quote! { rt::begin_pass(); #body #end };
        }
        let code = if test.is_empty() && self.spans.current.is_none() {
            let condition = self.value(&inner.condition);
            quote! { #variables while #condition { #body } }
        } else {
            let head = match self.spans.current {
                Some(_) => quote! { for loop_pass in 0_i64.. },
                None => quote! { loop },
            };
            let ends = self.opposite(&inner.condition);
            quote! { #variables #head { #test if #ends { break; } #body } }
        };
        self.controlled(&inner.control, code)
    }

    pub(super) fn each(&mut self, each: &'a Each) -> TokenStream {
        let (start, end) = (self.value(&each.range[0]), self.value(&each.range[1]));
        let expect = self.spans.expect_range();
        let mut code = quote! { let range = #start..#end; #expect };
        for &(claims, array) in &each.spread.claims {
            let (holder, length, name) =
                (self.holder(claims), self.length(array), &self.plan.variables[array].name);
            code.extend(quote! { let #holder = unsafe { rt::Var::new() }; #holder.set(rt::Claims::new(#name, #length, range.start)); });
        }
        if let Some(inspector) = &each.spread.inspector {
            let (inspector, claims) = (
                self.item(each, inspector),
                each.spread.claims.iter().map(|claim| self.holder(claim.0)).collect::<Vec<_>>(),
            );
            // Any other failure is the item's to report, in its turn.
            code.extend(quote! {
                for index in range.clone() {
                    let outcome = (|| -> rt::Outcome { #inspector Ok(()) })();
                    if #(#claims.get().has_conflict())||* { outcome?; }
                }
                #(drop(#claims);)*
            });
        }
        let mut reduced = each.spread.reductions.clone();
        reduced.retain(|&variable| self.reduced.insert(variable));
        let items = self.guarding_reductions(each, |generator| {
            generator.task(each).unwrap_or_else(|| generator.items_in_place(each))
        });
        reduced.iter().for_each(|variable| _ = self.reduced.remove(variable));
        quote! {{ #code #items }}
    }

    fn items_in_place(&mut self, each: &'a Each) -> TokenStream {
        let item = |generator: &mut Self| match generator.item(each, &each.body) {
            body if each.is_fan => {
                quote! { failed.run(index, || { #body Ok(()) })?; }
            }
            body => body,
        };
        let items = if each.spread.obstacle.is_some() {
            let item = item(self);
            quote! { for index in range { #item } }
        } else {
            let reduced: Vec<_> =
                each.spread.reductions.iter().map(|&variable| self.holder(variable)).collect();
            let estimate =
                self.estimate(each.spread.is_recursive, !each.spread.is_tied, each.is_fan);
            let items = self.sendable(&each.body.statements, &each.body.declares, |generator| {
                let item = generator.with_beside(
                    if each.is_fan { Concurrency::Anything } else { Concurrency::Pure },
                    item,
                );
                quote! { |index| { #item Ok(()) } }
            });
            let run = self.inlining.each();
            quote! { #run(#estimate, range, &[#(#reduced.reduced()),*], #items)?; }
        };
        let (Err(reason), true) = (&each.spread.cargo, each.is_fan) else { return items };
        let (line, outcome) = (self.line(), self.tried(quote! { failures.outcome() }));
        let reason = reason.replace(TEMPORARY, "");
        quote! {
            static WARNED: ::std::sync::Once = ::std::sync::Once::new();
            rt::unrecorded(&WARNED, #line, depth, #reason);
            let mut failures = rt::Failed::default();
            let failed = &failures;
            #items
            #outcome;
        }
    }

    pub(super) fn item(&mut self, each: &Each, block: &'a Block) -> TokenStream {
        let (variables, index) = (self.declarations(&block.declares), self.holder(each.index));
        let statements = self.repeated(|generator| generator.schedule(block));
        quote! { #variables #index.set(index); #statements }
    }

    pub(super) fn pipe(&mut self, pipe: &'a Pipe) -> TokenStream {
        self.is_parallel = true;
        let holders: Vec<_> = pipe.frame.iter().map(|&variable| self.holder(variable)).collect();
        let constructors: Vec<_> =
            pipe.frame.iter().map(|&variable| self.constructor(variable)).collect();
        let stage = |(index, stage): (usize, &'a Block)| {
            let mut code = TokenStream::new();
            if index == 0 && pipe.counts_passes {
                code.extend(quote! { if item > 0 { rt::end_pass(); } rt::begin_pass(); });
            }
            code.extend(self.repeated(|generator| generator.block(stage)));
            let verdicts = [
                (Some(pipe.ended), quote! { End }),
                (pipe.last, quote! { Last }),
                (pipe.recalls, quote! { Recall }),
            ];
            for (flag, verdict) in verdicts.into_iter().filter(|(flag, _)| stage.may_raise(*flag)) {
                let flag = flag.map(|flag| self.holder(flag));
                code.extend(quote! { if *#flag.get() { return Ok(rt::Verdict::#verdict); } });
            }
            code
        };
        let cases = dispatch(quote! { stage }, pipe.stages.iter().enumerate().map(stage).collect());
        let stages = pipe.stages.iter().map(|Block { timing, .. }| {
            let (runner, lag, waits_for) =
                (runner(timing.runner), number(timing.lag), number(timing.waits_for));
            quote! { rt::Stage { runner: #runner, lag: #lag, waits_for: #waits_for } }
        });
        let depth = number(pipe.depth.unwrap_or(1));
        let code = quote! {
            let frames: Vec<_> = (0..#depth).map(|_| unsafe { (#(#constructors,)*) }).collect();
            rt::pipe(&[#(#stages),*], &frames, |stage, item, (#(#holders,)*)| { #cases Ok(rt::Verdict::Next) })?;
        };
        self.controlled(&pipe.control, code)
    }
}
