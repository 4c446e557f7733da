//! `pipe`.

use super::body::BodyWriter;
use super::tokens::{dispatch, number, runner};
use crate::plan::*;
use crate::schedule::PipeSchedule;
use proc_macro2::TokenStream;
use quote::quote;

impl<'a> BodyWriter<'a, '_> {
    pub fn pipe(&mut self, pipe: &'a Pipe, statement: &Statement) -> TokenStream {
        self.state.uses_threads = true;
        let schedule = self.input.schedule.pipe(statement);
        let frame = self.exprs.variables.names(pipe.frame.iter().copied());
        let stages = (0..pipe.stages.len()).map(|index| self.stage(pipe, index));
        let cases = dispatch(quote! { stage }, stages.collect());
        let pipeline = pipeline(schedule);
        let constructors = pipe.frame.iter().map(|&own| self.exprs.variables.constructor(own));
        let sized = pipe.frame.iter().zip(&frame).filter_map(|(&own, name)| {
            let Variable { ty, storage, .. } = &self.input.plan.variables[own];
            (matches!(storage, Storage::Snapshot(_)) || ty.element().is_some()).then_some(name)
        });
        let code = quote! {
            rt::pipe(
                &#pipeline,
                || unsafe { (#(#constructors,)*) },
                |(#(#frame,)*)| 0 #(+ #sized.array_bytes())*,
                |stage, item, (#(#frame,)*)| {
                    #cases
                    Ok(rt::Verdict::Next)
                },
            )?;
        };
        self.controlled(&pipe.control, None, code)
    }

    /// Runs one stage for an item, and then tells the runtime of any flag that this has raised.
    fn stage(&mut self, pipe: &'a Pipe, index: usize) -> TokenStream {
        let stage = &pipe.stages[index];
        let mut code = TokenStream::new();
        if index == 0 && pipe.counts_passes {
            code.extend(quote! { if item > 0 { rt::end_pass(); } rt::begin_pass(); });
        }
        code.extend(self.repeated(|writer| writer.block(stage)));
        let verdicts = [
            (Some(pipe.ended), quote! { End }),
            (pipe.last, quote! { Last }),
            (pipe.stop_requested, quote! { Recall }),
        ];
        for (flag, verdict) in verdicts {
            if let Some(flag) = flag.filter(|_| stage.may_raise(flag)) {
                let flag = self.exprs.variables.name(flag);
                code.extend(quote! { if *#flag.get() { return Ok(rt::Verdict::#verdict); } });
            }
        }
        code
    }
}

fn pipeline(schedule: &PipeSchedule) -> TokenStream {
    let optional = |value: Option<u64>| match value.map(number) {
        Some(value) => quote! { Some(#value) },
        None => quote! { None },
    };
    let stages = schedule.stages.iter().map(|stage| {
        let runner = runner(stage.runner);
        let lag = number(stage.lag);
        let waits_for = optional((!stage.takes_several()).then_some(stage.waits_for as u64));
        quote! { rt::Stage { runner: #runner, lag: #lag, waits_for: #waits_for } }
    });
    let least_depth = number(schedule.least_depth);
    let depth = optional(schedule.depth);
    let sized_after = number(schedule.sized_after);
    let sees_lag = schedule.sees_lag.is_some();
    let may_drain = schedule.may_drain;
    quote! {
        rt::Pipeline {
            stages: &[#(#stages),*],
            least_depth: #least_depth,
            depth: #depth,
            sized_after: #sized_after,
            sees_lag: #sees_lag,
            may_drain: #may_drain,
        }
    }
}
