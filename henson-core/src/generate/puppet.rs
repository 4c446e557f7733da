//! The statements that run puppets.

use super::assignment::store;
use super::expr::ExprWriter;
use super::inlining::Inlining;
use super::launch::launch;
use super::names;
use super::statics::puppet_cost_check;
use super::tokens::{load, save};
use crate::plan::*;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};

/// If the puppet's command line `is_constant`, the runtime need build it only once.
pub fn resume(
    exprs: &mut ExprWriter,
    inlining: &mut Inlining,
    resume: &Resume,
    is_constant: bool,
) -> TokenStream {
    let puppet = names::puppet(exprs.plan, resume.puppet);
    let is_condition = resume.is_condition;
    let start = start(exprs, resume.puppet, &resume.launch);
    let constant = is_constant.then(|| quote! { start.is_constant = true; });
    let fill = quote! { |start| { #start #constant Ok(()) } };
    let join_stop_pass = resume.stopping.as_ref().map(|stopping| {
        let stopping = exprs.value(stopping);
        quote! { #puppet.join_stop_pass(#stopping); }
    });
    let call = exprs.propagate(match exprs.plan.puppets[resume.puppet].body {
        PuppetBody::Executable { is_trusted } => quote! {
            #puppet.run_executable(#is_condition, &|ok_codes| {
                let start = &mut rt::Start::new();
                #start
                rt::executable(start, ok_codes, #is_trusted)
            })
        },
        _ if inlining.inlines_resume() => quote! { #puppet.resume(#is_condition, #fill) },
        _ => quote! { #puppet.resume_outlined(#is_condition, &#fill) },
    });
    let mut code = quote! { #join_stop_pass #call; };

    // If the first pass is the stop pass, the statements that set the arguments have never run.
    let mut arguments: Vec<_> = resume.launch.variables().collect();
    arguments.retain(|&variable| exprs.variables.is_var(variable));
    if !arguments.is_empty() {
        let arguments = exprs.variables.names(arguments);
        code = quote! { if #puppet.is_suspended() || #(#arguments.peek().is_some())&&* { #code } };
    }
    if let Some((flag, must_agree)) = resume.ends {
        let flag = exprs.variables.name(flag);
        let agree = exprs.propagate(quote! { rt::agree_on_lost_arrays() });
        let agree = must_agree.then(|| quote! { #agree; });
        code.extend(quote! { if #puppet.ends_loop() && !*#flag.get() { #flag.set(true); #agree } });
    }
    code
}

/// The code of a [`StatementKind::RunPure`].
pub fn run_pure(exprs: &mut ExprWriter, statement: &StatementKind) -> TokenStream {
    let StatementKind::RunPure { puppet, launch, is_condition, reads, writes, code } = statement
    else {
        unreachable!("the caller has matched the kind");
    };
    let start = start(exprs, *puppet, launch);
    let puppet = names::puppet(exprs.plan, *puppet);
    // Arrays are bound before the run begins, so that they outlive it.
    let mut arrays = TokenStream::new();
    let mut steps = TokenStream::new();
    for (index, (name, value)) in reads.iter().enumerate() {
        if value.ty.element().is_some() {
            let input = format_ident!("input{index}");
            let items = exprs.borrowed(value);
            arrays.extend(quote! { let #input = #items; });
            steps.extend(match value.ty.dimensions() {
                Some(count) => {
                    let field = exprs.field(value);
                    quote! { unsafe { run.lend_shaped(#name, #input, &#field, #count) }; }
                }
                None => quote! { unsafe { run.lend(#name, #input) }; },
            });
        } else {
            steps.extend(save(quote! { run.slot(#name) }, &value.ty, exprs.value(value)));
        }
    }
    let call = exprs.propagate(quote! { run.run(#is_condition, |start| { #start Ok(()) }) });
    steps.extend(store(exprs, *code, call));
    for (name, variable) in writes {
        let read = load(quote! { slot }, &exprs.plan.variables[*variable].ty);
        let value = exprs.propagate(quote! { run.result(#name, |slot| #read) });
        steps.extend(store(exprs, *variable, value));
    }
    quote! {{ #arrays let mut run = #puppet.begin(); #steps }}
}

fn start(exprs: &mut ExprWriter, puppet: PuppetId, how: &Launch) -> TokenStream {
    let check = puppet_cost_check(exprs.plan, puppet);
    let launch = launch(exprs, how);
    quote! { #check #launch }
}
