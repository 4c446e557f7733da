//! Resolves names, checks types, and translates the IR to a plan that is not yet scheduled.
//!
//! | Part | Job |
//! |---|---|
//! | [`diagnostics`] | Collects the errors |
//! | [`rules`] | One function for each rule about declarations. They see only the IR |
//! | [`declarations`] | What each name of a puppet, a step or a flow means |
//! | [`typing`] | The types of operators and conversions. It sees only expressions that have types |
//! | [`plan_builder`], [`channels`] | The plan so far, and what groups send to each other |
//! | [`body`] | The scopes, the loops and the statements so far of one group or flow |
//! | [`expr`], [`statement`] | Check expressions and statements into a body |
//! | [`routine`], [`flow`], [`group`] | Check whole declarations |
//!
//! Checking goes on after an error. A function that returns `None` has reported why, and whatever
//! it leaves unknown gives no further errors.

mod blocks;
mod body;
mod channels;
mod declarations;
mod diagnostics;
mod expr;
mod file_template;
mod flow;
mod group;
mod launch;
mod mentions;
mod plan_builder;
mod puppet;
mod routine;
mod rules;
mod statement;
mod typing;

use crate::diagnostic::Diagnostic;
use crate::ir;
use crate::plan::{Id, ParamRole, Plan, RoutineId};
use body::{BodyBuilder, BodyKind, Context};
use channels::{Channels, SentValues};
use declarations::Declarations;
use diagnostics::Diagnostics;
use expr::ExprChecker;
use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;
use plan_builder::PlanBuilder;
use std::collections::HashMap;

/// The longest chain of replies, each computed from the one before, whose types are worked out.
const MOST_REPLIES: usize = 32;

pub fn check(workflow: &ir::Workflow) -> (Plan, Vec<Diagnostic>) {
    // `receive` binds values with the types that another group sends, and that group may itself
    // have received them. So the workflow is checked in rounds, until those types no longer change.
    let as_declared = Vec::from_iter(0..workflow.groups.len());
    let mut last = round(workflow, SentValues::new(), &as_declared);
    // Between groups that answer each other, a round follows a value through one more reply.
    for _ in 0..workflow.groups.len() + MOST_REPLIES {
        if !last.channels.is_stale() {
            return (last.plan, last.errors);
        }
        let order = senders_first(workflow, &last.plan);
        let sent = round(workflow, last.channels.into_sent(), &order).channels.into_sent();
        last = round(workflow, sent, &as_declared);
    }
    if last.channels.is_stale() {
        let message = format!(
            "the types of what the groups send each other are not settled after {MOST_REPLIES} replies"
        );
        let error = Diagnostic::new(workflow.groups[0].name.span, message);
        last.errors.insert(0, error.help("set a variable that is sent before the first `receive`"));
    }
    (last.plan, last.errors)
}

struct Round {
    plan: Plan,
    errors: Vec<Diagnostic>,
    channels: Channels,
}

/// Checks the whole workflow once, with its groups in the given order.
fn round(workflow: &ir::Workflow, sent: SentValues, group_order: &[usize]) -> Round {
    let errors = Diagnostics::default();
    rules::check(workflow, &errors);

    let mut builder = PlanBuilder::new(workflow);
    let mut channels = Channels::new(sent);
    let mut declarations = Declarations::new(workflow);
    let broken = params(&mut Context {
        declarations: &declarations,
        errors: &errors,
        builder: &mut builder,
        channels: &mut channels,
    });
    declarations.finish(broken);

    let mut context = Context {
        declarations: &declarations,
        errors: &errors,
        builder: &mut builder,
        channels: &mut channels,
    };
    routine::add_signatures(&mut context);
    for (index, flow) in workflow.flows.iter().enumerate() {
        flow::check(&mut context, RoutineId::new(workflow.steps.len() + index), flow);
    }
    group::check_all(&mut context, group_order);
    blocks::check_loops(&builder.plan, &errors);
    channels.check_both_ends(&builder.plan, &errors);
    Round { plan: builder.plan, errors: errors.into_vec(), channels }
}

/// Adds the params to the plan, and returns the names of those whose default has an error.
fn params(context: &mut Context) -> Vec<String> {
    let workflow = context.declarations.workflow;
    let mut body = BodyBuilder::new(context, BodyKind::Signature, &[]);
    let mut broken = Vec::new();
    for ir::Param { name, default: written, ty } in &workflow.params {
        let default = match ty {
            Some(ty) => ExprChecker::new(&mut body).expr_as(written, ty),
            None => ExprChecker::new(&mut body).expr(written).map(typing::settled),
        };
        match default {
            Some(default) => {
                _ = body.builder.add_param(
                    &name.value,
                    ParamRole::Declared { default, shown: written.as_argument() },
                )
            }
            None => broken.push(name.value.clone()),
        }
    }
    body.builder.fix_params(&workflow.fixed);
    broken
}

/// An order of the groups in which one round follows a value through any number of them.
fn senders_first(workflow: &ir::Workflow, plan: &Plan) -> Vec<usize> {
    let indices: HashMap<_, _> =
        workflow.groups.iter().map(|group| &group.name.value).zip(0..).collect();
    let edges = plan.channels.iter().map(|channel| (indices[&channel.to], indices[&channel.from]));
    kosaraju_scc(&edges.collect::<DiGraphMap<usize, ()>>()).concat()
}
