//! Limits how much is inlined. Inlining saves a nanosecond or two each time that a statement runs,
//! but costs rustc time that grows faster than the number of such statements.

use crate::plan::RoutineId;
use proc_macro2::TokenStream;
use quote::quote;
use std::collections::HashMap;

const MOST_RESUMES: usize = 6;
const MOST_LOOPS: usize = 16;
const MOST_CALLS: usize = 32;

#[derive(Default)]
pub struct Inlining {
    /// The current statement is in a loop or a flow, so it may run often.
    pub is_repeated: bool,
    resumes: usize,
    loops: usize,
    calls: HashMap<RoutineId, usize>,
}

impl Inlining {
    /// Whether to inline the switch to a puppet at the current statement.
    pub fn inlines_resume(&mut self) -> bool {
        self.resumes += usize::from(self.is_repeated);
        self.is_repeated && self.resumes <= MOST_RESUMES
    }

    /// Whether to inline the runtime's code for a construct at the current statement.
    pub fn inlines_construct(&mut self) -> bool {
        self.loops += usize::from(self.is_repeated);
        self.is_repeated && self.loops <= MOST_LOOPS
    }

    /// The runtime's function for independent items, in its inlined form or not.
    pub fn each(&mut self) -> TokenStream {
        if self.inlines_construct() {
            quote! { rt::each }
        } else {
            quote! { rt::each_apart }
        }
    }

    pub fn count_call(&mut self, routine: RoutineId) {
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
