//! `pipe`.

use super::body::BodyWriter;
use super::tokens::{dispatch, number, runner};
use crate::plan::*;
use crate::schedule::StageSchedule;
use proc_macro2::TokenStream;
use quote::quote;

impl<'a> BodyWriter<'a, '_> {
    pub fn pipe(&mut self, pipe: &'a Pipe, statement: &Statement) -> TokenStream {
        self.state.uses_threads = true;
        let schedule = self.input.schedule.pipe(statement);
        let frame = self.exprs.variables.names(pipe.frame.iter().copied());
        let stages = (0..pipe.stages.len()).map(|index| self.stage(pipe, index));
        let cases = dispatch(quote! { stage }, stages.collect());
        let stages = schedule.stages.iter().map(|stage: &StageSchedule| {
            let runner = runner(stage.runner);
            let lag = number(stage.lag);
            let waits_for = number(stage.waits_for);
            quote! { rt::Stage { runner: #runner, lag: #lag, waits_for: #waits_for } }
        });
        let depth = number(schedule.depth);
        let constructors = pipe.frame.iter().map(|&own| self.exprs.variables.constructor(own));
        let code = quote! {
            let frames: Vec<_> = (0..#depth).map(|_| unsafe { (#(#constructors,)*) }).collect();
            rt::pipe(&[#(#stages),*], &frames, |stage, item, (#(#frame,)*)| {
                #cases
                Ok(rt::Verdict::Next)
            })?;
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
