//! The table of tasks. A task is a step or a loop's body as a function of its captures, which
//! another rank can run and a journal can record.

use super::input::Input;
use super::statics::puppet_reference;
use super::tokens::{costs, number, optional};
use crate::graph::NodeId;
use crate::plan::*;
use crate::schedule::{EffectSummary, EnsembleSchedule, Isolation, LoopTask, TaskKind};
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use std::collections::HashMap;

#[derive(Default)]
pub struct Tasks {
    /// The name of each task's static. The runtime knows a task by its position here.
    pub names: Vec<Ident>,
    pub definitions: TokenStream,
    commands: HashMap<RoutineId, Ident>,
}

/// The fields of an `rt::Task` that describe it.
#[derive(Default)]
pub struct TaskHeader {
    role: TokenStream,
    node: Option<NodeId>,
    /// The positions of its reductions into variables outside it.
    folds: Vec<usize>,
    cost: Costs,
    is_global: bool,
    row_ids: Option<usize>,
    digests: [u128; 2],
    params: Vec<ParamId>,
}

impl Tasks {
    /// Adds a task whose function has the statements `body`, and returns the name of its static.
    pub fn add(&mut self, header: TaskHeader, body: TokenStream) -> Ident {
        let function = format_ident!("task{}", self.names.len());
        let task = self.add_static(header, quote! { #function });
        self.definitions.extend(quote! {
            unsafe fn #function(task_captures: &[rt::Capture], depth: rt::Depth, task_op: rt::TaskOp) -> rt::Outcome {
                #body
                Ok(())
            }
        });
        task
    }

    /// The task that all calls of the command `id` share. The runtime has its function.
    pub fn command(&mut self, id: RoutineId, header: TaskHeader) -> Ident {
        if !self.commands.contains_key(&id) {
            let task = self.add_static(header, quote! { rt::COMMAND });
            self.commands.insert(id, task);
        }
        self.commands[&id].clone()
    }

    fn add_static(&mut self, header: TaskHeader, function: TokenStream) -> Ident {
        let TaskHeader { role, node, folds, cost, is_global, row_ids, digests, params } = header;
        let index = number(self.names.len());
        let task = format_ident!("TASK{index}");
        let node = optional(node);
        let row_ids = row_ids.map(number).map_or(quote! { None }, |at| quote! { Some(#at) });
        let folds = folds.into_iter().map(number);
        let cost = costs(&cost);
        let params = params.into_iter().map(Id::index).map(number);
        self.definitions.extend(quote! {
            static #task: rt::Task = rt::Task {
                number: #index,
                node: #node,
                kind: rt::TaskKind::#role,
                run: #function,
                folds: &[#(#folds),*],
                cost: #cost,
                is_global: #is_global,
                row_ids: #row_ids,
                code: [#(#digests),*],
                params: &[#(#params),*]
            };
        });
        self.names.push(task.clone());
        task
    }
}

impl TaskHeader {
    pub fn of_call(step: &Routine, summary: EffectSummary) -> Self {
        let is_global = summary.is_global();
        Self { role: quote! { Call }, cost: step.cost.clone(), is_global, ..Self::default() }
    }

    /// The header for the loop `each`, which is the graph's `node` and has the reductions `folds`.
    pub fn of_loop(
        input: &Input,
        (each, statement): (&Each, &Statement),
        task: &LoopTask,
        node: Option<NodeId>,
        folds: Vec<usize>,
    ) -> Self {
        let plan = input.plan;
        let schedule = input.schedule.each(statement);
        let moves = input.placement.tasks[&statement.id] == TaskKind::Movable;
        let holds_fan = task.reachable.has_fan;
        let role = match &schedule.ensemble {
            Some(ensemble) => ensemble_role(plan, ensemble),
            None if each.is_fan => quote! { Fan { moves: #moves } },
            None => quote! { For { holds_fan: #holds_fan } },
        };
        // A journal's keys hold the params' values, and must not depend on the order of
        // declaration.
        let mut params: Vec<_> = task.reachable.params.iter().copied().collect();
        params.sort_by_key(|&param| &plan.params[param].name);
        let is_global = schedule.effects.is_global();
        Self {
            role,
            node,
            folds,
            cost: task.cost.clone(),
            is_global,
            row_ids: task.captures.iter().position(|own| Some(own.variable) == each.row_ids()),
            digests: input.schedule.digests(plan, statement).unwrap_or_default(),
            params,
        }
    }
}

fn ensemble_role(plan: &Plan, ensemble: &EnsembleSchedule) -> TokenStream {
    let EnsembleSchedule { shared_names, uses_mpi, communicates, .. } = ensemble;
    let puppets = ensemble.puppets.iter().map(|&id| puppet_reference(plan, id));
    let resumed_once = ensemble.resumed_once.iter().map(|&id| puppet_reference(plan, id));
    let isolation = match ensemble.isolation {
        Isolation::Always(_) => quote! { Always },
        Isolation::IfCaught => quote! { IfCaught },
        Isolation::Never | Isolation::Needless => quote! { Never },
        Isolation::Stays(_) | Isolation::Impossible(..) => quote! { Stays },
    };
    quote! {
        Ensemble(rt::Members {
            puppets: &[#(#puppets),*],
            called_once: &[#(#resumed_once),*],
            names: &[#(#shared_names),*],
            isolation: rt::Isolation::#isolation,
            uses_mpi: #uses_mpi,
            communicates: #communicates
        })
    }
}
