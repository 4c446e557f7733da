//! What is worth compiling in place. That saves a nanosecond or two at each run of a statement,
//! and costs rustc time that grows faster than the number of such statements.

use crate::plan::RoutineId;
use proc_macro2::TokenStream;
use quote::quote;
use std::collections::HashMap;

const MOST_RESUMES: usize = 6;
const MOST_LOOPS: usize = 16;
const MOST_CALLS: usize = 32;

#[derive(Default)]
pub struct Inlining {
    /// The statement at hand is in a loop or a flow, so it may run often.
    pub repeats: bool,
    resumes: usize,
    loops: usize,
    calls: HashMap<RoutineId, usize>,
}

impl Inlining {
    /// Whether the switch to a puppet is compiled here.
    pub fn takes_resume(&mut self) -> bool {
        self.resumes += usize::from(self.repeats);
        self.repeats && self.resumes <= MOST_RESUMES
    }

    /// The function that runs some independent items from here.
    pub fn each(&mut self) -> TokenStream {
        self.loops += usize::from(self.repeats);
        if self.repeats && self.loops <= MOST_LOOPS {
            quote! { rt::each }
        } else {
            quote! { rt::each_apart }
        }
    }

    pub fn note_call(&mut self, routine: RoutineId) {
        *self.calls.entry(routine).or_default() += 1;
    }

    /// The attribute of a step's function, once all its calls are known.
    pub fn attribute(&self, step: RoutineId) -> TokenStream {
        if self.calls.get(&step).is_some_and(|&calls| calls > MOST_CALLS) {
            quote! { #[inline(never)] }
        } else {
            quote! { #[inline] }
        }
    }
}
