//! Tasks: the body of a `for` or a `fan` as a function of its cargo, for other ranks and the journal.

use super::generator::{Concurrency, Fold, Generator};
use super::names::{element_type, owned_type};
use super::tokens::{costs, number, optional};
use crate::graph::NodeId;
use crate::plan::{traits, *};
use crate::types::{Effect, Type};
use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote};
use std::collections::BTreeSet;
use std::mem::{replace, take};

/// What the runtime is told of a task.
#[derive(Default)]
pub struct Description {
    pub role: TokenStream,
    pub node: Option<NodeId>,
    pub folds: Vec<Literal>,
    pub cost: Costs,
    pub is_global: bool,
    pub code: [u128; 2],
    pub params: Vec<Literal>,
}

/// What runs a task.
pub enum Run {
    /// A function of the runtime's.
    Path(TokenStream),
    /// These statements, as a function.
    Body(TokenStream),
}

impl<'a> Generator<'a> {
    /// Adds a task, and gives the name of its static.
    pub(super) fn add_task(&mut self, description: Description, run: Run) -> Ident {
        let Description { role, node, folds, cost, is_global, code, params } = description;
        let (index, cost) = (number(self.tasks.len()), costs(&cost));
        let (task, function) = (format_ident!("TASK{index}"), format_ident!("task{index}"));
        let (run, definition) = match run {
            Run::Path(path) => (path, None),
            Run::Body(body) => (
                quote! { #function },
                Some(
                    quote! { unsafe fn #function(cargo: &[rt::Capture], depth: rt::Depth, ask: rt::TaskOp) -> rt::Outcome { #body Ok(()) } },
                ),
            ),
        };
        let node = optional(node);
        let definition = quote! {
            static #task: rt::Task = rt::Task { number: #index, node: #node, role: rt::Role::#role, run: #run, folds: &[#(#folds),*], cost: #cost, is_global: #is_global, code: [#(#code),*], params: &[#(#params),*] };
            #definition
        };
        self.tasks.push((task.clone(), definition));
        task
    }

    /// Runs the items in `range` as a task, if the loop can be one and that is of use.
    pub(super) fn task(&mut self, each: &'a Each) -> Option<TokenStream> {
        let cargo = each.spread.cargo.as_ref().ok()?;
        let moves = self.setting.has_mpi && each.ensemble.is_none() && self.plan.moves_items(each);
        if !each.is_fan && !moves {
            return None;
        }
        let reached = self.plan.reachable(&each.body);
        let first_fold = self.folds.len();
        let body = self.outlined(each, cargo, moves);
        let task = self.describe(each, cargo, &reached, (moves, first_fold));
        let task = self.add_task(task, Run::Body(body));
        if moves || each.ensemble.is_some() {
            self.placed.spreads |= self.setting.has_mpi;
            self.placed.carried.routines.extend(reached.routines);
            self.placed.carried.puppets.extend(reached.puppets);
        }

        let values: Vec<_> = cargo.iter().map(|value| self.loaded(value)).collect();
        let reduced: Vec<_> =
            each.spread.reductions.iter().map(|&variable| self.holder(variable)).collect();
        let (reduced, values) = (quote! { &[#(#reduced.reduced()),*] }, quote! { &[#(#values),*] });
        let Some(ensemble) = &each.ensemble else {
            let estimate = self.estimate(
                each.spread.is_recursive,
                !moves && !each.spread.is_tied,
                each.is_fan,
            );
            let call = self.tried(
                quote! { unsafe { rt::run_items(#estimate, &#task, depth, range, #reduced, #values) } },
            );
            return Some(quote! { if !range.is_empty() { (#call); } });
        };
        let widths = match self.borrowed(&ensemble.widths) {
            one if ensemble.widths.ty == Type::I64 => quote! { &[#one] },
            all => all,
        };
        let call = self.tried(
            quote! { unsafe { rt::ensemble(&#task, depth, range, #widths, #reduced, #values) } },
        );
        let (before, after): (TokenStream, TokenStream) =
            cargo.iter().map(|value| self.around_ensemble(value)).unzip();
        Some(quote! { #before (#call); #after })
    }

    fn describe(
        &self,
        each: &Each,
        cargo: &[Capture],
        reached: &Reachable,
        (moves, first_fold): (bool, usize),
    ) -> Description {
        let plan = self.plan;
        let role = match (&each.ensemble, each.is_fan, reached.has_fan) {
            (Some(_), ..) => {
                let is_pure = |puppet: &&PuppetId| {
                    matches!(plan.puppets[**puppet].body, PuppetBody::Program { is_pure: true })
                };
                let puppets = reached.puppets.iter().filter(|puppet| !is_pure(puppet));
                let loaded = puppets.clone().flat_map(|&puppet| &plan.puppets[puppet].reads);
                let names: BTreeSet<_> =
                    loaded.chain(reached.slots.iter().map(|&slot| &plan.slots[slot])).collect();
                let puppets = puppets.map(|&puppet| self.puppet_reference(puppet));
                let once = plan.called_once(each).into_iter().map(|id| self.puppet_reference(id));
                let isolation = match plan.isolation(each) {
                    Isolation::Always(_) => quote! { Always },
                    Isolation::IfCaught => quote! { IfCaught },
                    Isolation::Never => quote! { Never },
                    Isolation::Stays(_) | Isolation::Impossible(..) => quote! { Stays },
                };
                let uses_mpi = plan.item_uses_mpi(each);
                let pinned: Vec<_> = each
                    .body
                    .statements
                    .iter()
                    .filter(|statement| traits::of(plan, [*statement]).is_pinned)
                    .collect();
                let talks =
                    !matches!(pinned[..], [] | [Statement { kind: StatementKind::Resume(_), .. }]);
                quote! { Ensemble(rt::Members { puppets: &[#(#puppets),*], called_once: &[#(#once),*], names: &[#(#names),*], isolation: rt::Isolation::#isolation, uses_mpi: #uses_mpi, talks: #talks }) }
            }
            (_, true, _) => quote! { Fan { moves: #moves } },
            (.., holds_fan) => quote! { For { holds_fan: #holds_fan } },
        };
        let mut params: Vec<_> = reached.params.iter().copied().collect();
        params.sort_by_key(|&param| &plan.params[param].name);
        Description {
            role,
            node: self.spans.current,
            folds: self.folds_of(each, first_fold).map(|(index, _)| number(index)).collect(),
            cost: plan.total_cost(reached),
            is_global: traits::of(plan, &each.body.statements).effect == Effect::Global,
            code: if each.is_fan { plan.digests(each, cargo) } else { [0; 2] },
            params: params.into_iter().map(Id::index).map(number).collect(),
        }
    }

    /// The reductions from number `first` on that fold into variables outside `each`.
    fn folds_of<'s>(
        &'s self,
        each: &'s Each,
        first: usize,
    ) -> impl Iterator<Item = (usize, &'s Fold)> {
        self.folds
            .iter()
            .enumerate()
            .skip(first)
            .filter(|(_, fold)| each.spread.reductions.contains(&fold.variable))
    }

    /// `value` as cargo, where the loop is written.
    fn loaded(&mut self, cargo: &'a Capture) -> TokenStream {
        let Capture { variable, value, is_written, form } = cargo;
        let form = match form {
            CaptureMode::Reduced => {
                let holder = self.holder(*variable);
                return quote! { rt::Capture::reduced(#holder.by_ref()) };
            }
            CaptureMode::Whole => quote! { rt::CaptureMode::Whole },
            CaptureMode::Sliced { is_measured: true, .. } => quote! { rt::CaptureMode::Measured },
            CaptureMode::Sliced { .. } => quote! { rt::CaptureMode::Sliced },
        };
        if value.ty.element().is_some() && self.is_own(*variable) {
            let holder = self.holder(*variable);
            return quote! { rt::Capture::array(#holder.by_ref(), #form, #is_written) };
        }
        match (self.borrowed(value), &value.ty) {
            (text, Type::Str) => quote! { rt::Capture::text(#text) },
            (items, Type::Array(_)) => quote! { rt::Capture::items(#items, #form) },
            (scalar, _) => quote! { rt::Capture::value(#scalar) },
        }
    }

    /// Before an ensemble, what lets a `choice` undo it; and after it, what gives every rank its results.
    fn around_ensemble(&mut self, cargo: &Capture) -> (TokenStream, TokenStream) {
        let (holder, name) =
            (self.holder(cargo.variable), &self.plan.variables[cargo.variable].name);
        if let CaptureMode::Reduced = cargo.form {
            return (quote! {}, quote! { rt::share_value(#holder.by_ref()); });
        } else if !cargo.is_written {
            return Default::default();
        }
        let (undos, share) = (
            self.undos(cargo.variable),
            self.tried(quote! { rt::share_items(#name, #holder.by_ref()) }),
        );
        (quote! { #(#undos.keep_section(&#holder, 0..#holder.length());)* }, quote! { #share; })
    }

    /// The statements of a task's function. In it a scalar or a string is an argument, and an array is passed.
    fn outlined(&mut self, each: &'a Each, cargo: &'a [Capture], moves: bool) -> TokenStream {
        let storage = |cargo: &Capture| match (&cargo.form, &cargo.value.ty) {
            (CaptureMode::Reduced, _) => (cargo.variable, Storage::Local),
            (_, Type::Array(_)) => (cargo.variable, Storage::Passed),
            _ => (cargo.variable, Storage::Argument),
        };
        let beside = if moves || each.ensemble.is_some() {
            Concurrency::Nothing
        } else {
            Concurrency::Anything
        };
        let outer = (
            replace(&mut self.storages, cargo.iter().map(storage).collect()),
            take(&mut self.locals),
            replace(&mut self.placed.beside, beside),
            take(&mut self.attempts),
            take(&mut self.copies),
        );
        let unloaded: TokenStream =
            cargo.iter().enumerate().map(|(index, value)| self.unloaded(index, value)).collect();
        let first_fold = self.folds.len();
        let item = self.item(each, &each.body);
        let folds: Vec<_> = self
            .folds_of(each, first_fold)
            .map(|(index, fold)| {
                (index, fold.variable, fold.operand.clone(), fold.operation.clone())
            })
            .collect();
        let fold = |(position, (index, variable, operand, operation))| {
            let (position, index, holder): (_, _, Ident) =
                (number(position), number(index), self.holder(variable));
            let (operand, operation): (TokenStream, TokenStream) = (operand, operation);
            quote! { rt::TaskOp::Fold(#position, reader) => #holder.reduce(#index, reader.take::<#operand>(), #operation)?, }
        };
        let folds: TokenStream = folds.into_iter().enumerate().map(fold).collect();
        let reach = self.reach(each, cargo);
        (self.storages, self.locals, self.placed.beside, self.attempts, self.copies) = outer;
        quote! {
            #unloaded
            match ask {
                rt::TaskOp::Items(range) => for index in range { #item }
                #reach
                #folds
                _ => {}
            }
        }
    }

    fn unloaded(&mut self, index: usize, cargo: &Capture) -> TokenStream {
        let (holder, index, ty) = (self.holder(cargo.variable), number(index), &cargo.value.ty);
        let (own, element) = (owned_type(ty), element_type(ty));
        match (&cargo.form, ty) {
            (CaptureMode::Reduced, _) => quote! {
                let #holder = unsafe { rt::Var::<#own>::stand_in() };
                let #holder = unsafe { cargo[#index].get_reduced(&#holder) };
            },
            (_, Type::Array(_)) => {
                quote! { let #holder = unsafe { cargo[#index].get_array::<#element>() }; }
            }
            (_, Type::Str) => quote! { let #holder = unsafe { cargo[#index].get_text() }; },
            _ => quote! { let #holder: #own = cargo[#index].get(); },
        }
    }

    /// The arm that lists an item's sections.
    fn reach(&mut self, each: &Each, cargo: &'a [Capture]) -> Option<TokenStream> {
        let (span, mut parts) = (self.span.take(), Vec::new());
        self.storages.insert(each.index, Storage::Argument);
        for (index, value) in cargo.iter().enumerate() {
            let CaptureMode::Sliced { bounds, .. } = &value.form else { continue };
            for [start, end] in bounds {
                let (index, start, end) = (number(index), self.value(start), self.value(end));
                parts.push(quote! { (#index, #start..#end) });
            }
        }
        self.span = span;
        let index = self.holder(each.index);
        (!parts.is_empty())
            .then(|| quote! { rt::TaskOp::Reach(#index, parts) => parts.extend([#(#parts),*]), })
    }
}
