//! The rules about declarations that need no statement to be checked. Each is one function.

use super::diagnostics::Diagnostics;
use crate::diagnostic::{Diagnostic, Spanned};
use crate::ir::{Cost, Mode, Name, Puppet, Signature, Step, Typed, Workflow, is_name};
use crate::types::{Effect, Type};
use std::collections::{HashMap, HashSet};

pub fn check(workflow: &Workflow, errors: &Diagnostics) {
    name_is_a_file_name(workflow, errors);
    has_either_run_or_groups(workflow, errors);
    declarations_are_distinct(workflow, errors);
    let broken: HashSet<_> = workflow.broken.iter().collect();
    for puppet in workflow.puppets.iter().filter(|puppet| !broken.contains(&puppet.name.value)) {
        costs_name_machines(&puppet.cost, workflow, errors);
        puppet_has_code(puppet, errors);
        puppet_shares_plain_values(puppet, errors);
        builtin_puppet_is_not_pure(puppet, errors);
        only_a_coroutine_has_settings(puppet, errors);
        linked_puppet_starts_in_the_job(puppet, errors);
    }
    for step in &workflow.steps {
        costs_name_machines(&step.cost, workflow, errors);
        if step.command.is_some() {
            command_has_no_sources(step, errors);
            command_is_global(step, errors);
            command_has_only_inputs(step, errors);
            command_returns_one_value(step, errors);
        } else if step.python_module().is_some() {
            python_step_is_global(step, errors);
            python_step_changes_only_arrays(step, errors);
        } else {
            step_has_code(step, workflow, errors);
            strings_can_be_passed(step, errors);
            native_step_returns_one_number(step, errors);
        }
    }
    let steps = workflow.steps.iter().map(|step| (&step.name, &step.signature, &step.effect));
    let flows = workflow.flows.iter().map(|flow| (&flow.name, &flow.signature, &flow.effect));
    for (name, signature, effect) in steps.chain(flows) {
        parameters_are_distinct(signature, errors);
        pure_routine_has_no_inout(name, signature, effect.as_ref(), errors);
        only_inputs_are_computed(signature, errors);
    }
}

/// Reports each name that is malformed, or is there twice.
pub fn names_are_distinct<'n>(names: impl Iterator<Item = &'n Name>, errors: &Diagnostics) {
    let mut names: Vec<_> = names.collect();
    names.sort_by_key(|name| name.span);
    let mut seen = HashMap::new();
    for name in names {
        if !is_name(&name.value) {
            let error = Diagnostic::new(name.span, format!("`{}` is not a name", name.value));
            let help =
                "a name starts with a letter or `_`, and goes on with letters, digits, `_` and `-`";
            errors.push(error.help(help));
        } else if let Some(first) = seen.insert(&name.value, name.span) {
            let error = Diagnostic::new(name.span, format!("`{}` is declared twice", name.value));
            errors.push(error.related(first, "first declared here"));
        }
    }
}

fn name_is_a_file_name(workflow: &Workflow, errors: &Diagnostics) {
    let Name { value: name, span } = &workflow.name;
    let is_valid = !matches!(name.as_str(), "" | "." | "..")
        && !name.contains(|letter: char| letter == '/' || letter.is_control());
    errors.require(is_valid, *span, || {
        "a workflow's name is the name of its executable, so it cannot be empty or hold a `/`"
            .into()
    });
}

fn has_either_run_or_groups(workflow: &Workflow, errors: &Diagnostics) {
    match (&workflow.run, workflow.groups.first()) {
        (Some(run), Some(group)) => {
            let error =
                Diagnostic::new(run.span, "a workflow has either `run` or groups, not both");
            errors.push(error.related(group.name.span, "a group"));
        }
        (None, None) => {
            let error = Diagnostic::new(workflow.name.span, "this workflow has nothing to run");
            errors.push(error.help("add a group (`[groups.world]`, or `world while sim:` in HWL) or `run` (`#[main]` in Rust)"));
        }
        _ => {}
    }
}

/// Puppets, steps and flows share one namespace. Params, groups and machines each have their own.
fn declarations_are_distinct(workflow: &Workflow, errors: &Diagnostics) {
    let puppets = workflow.puppets.iter().map(|puppet| &puppet.name);
    let steps = workflow.steps.iter().map(|step| &step.name);
    let flows = workflow.flows.iter().map(|flow| &flow.name);
    names_are_distinct(puppets.chain(steps).chain(flows), errors);
    names_are_distinct(workflow.params.iter().map(|param| &param.name), errors);
    names_are_distinct(workflow.groups.iter().map(|group| &group.name), errors);
    names_are_distinct(workflow.machines.iter().map(|machine| &machine.name), errors);
}

fn costs_name_machines(costs: &[Cost], workflow: &Workflow, errors: &Diagnostics) {
    let known = workflow.machines.iter().map(|machine| machine.name.value.as_str());
    for Cost { machine: Name { value: name, span }, .. } in costs {
        if !known.clone().any(|known| known == name) {
            let error = Diagnostic::new(*span, format!("there is no machine named `{name}`"))
                .help("declare it, with a pattern for the names of its hosts as `hosts`");
            errors.misspelt::<()>(error, name, known.clone());
        }
    }
}

fn puppet_has_code(puppet: &Puppet, errors: &Diagnostics) {
    let has_code =
        !puppet.sources.is_empty() || puppet.own_build.is_some() || puppet.function.is_some();
    errors.require(has_code != puppet.launch.executable.is_some(), puppet.name.span, || {
        let fault = if has_code { "both code and an `executable`" } else { "no `sources`" };
        format!("the puppet `{}` has {fault}", puppet.name.value)
    });
}

fn puppet_shares_plain_values(puppet: &Puppet, errors: &Diagnostics) {
    for list in [&puppet.reads, &puppet.writes].into_iter().flatten() {
        names_are_distinct(list.iter().map(|typed| &typed.name), errors);
        for typed in list {
            errors.require(typed.ty.is_plain(), typed.name.span, || {
                "puppets cannot share a list of strings".into()
            });
        }
    }
}

fn builtin_puppet_is_not_pure(puppet: &Puppet, errors: &Diagnostics) {
    if let (Some(span), Some(builtin)) = (puppet.pure, puppet.builtin_name()) {
        errors.push(Diagnostic::new(span, format!("the built-in `{builtin}` is not pure")));
    }
}

fn only_a_coroutine_has_settings(puppet: &Puppet, errors: &Diagnostics) {
    // A puppet that is both pure and built in has its error already.
    if puppet.pure.is_some() != puppet.builtin.is_some()
        && let Some(key) = puppet.launch.keys().next()
    {
        let message = format!("a pure or built-in puppet has no `{}`", key.value);
        errors.push(Diagnostic::new(key.span, message));
    }
}

/// The process of a puppet that is linked in has started, and loaded its libraries, before the puppet does.
fn linked_puppet_starts_in_the_job(puppet: &Puppet, errors: &Diagnostics) {
    const READ_EARLY: &str =
        "LD_ GLIBC_ MALLOC_ OMP_ GOMP_ OPENBLAS_ OMPI_ MPICH_ MPIR_ I_MPI_ UCX_ FI_ PYTHON";
    if puppet.launch.executable.is_some() {
        return;
    }
    if let Some(key) = puppet.launch.keys().find(|key| key.value == "launcher") {
        errors
            .push(Diagnostic::new(key.span, "only an `executable` or a command has a `launcher`"));
    }
    for Spanned { value: name, span } in puppet.launch.variables() {
        if name != "OMP_NUM_THREADS" && READ_EARLY.split(' ').any(|start| name.starts_with(start)) {
            let message = format!(
                "`{name}` is read when the job starts, before any puppet that is linked in"
            );
            let help = "set it for the whole job, or run the program as an `executable`";
            errors.push(Diagnostic::new(span, message).help(help));
        }
    }
}

fn command_has_no_sources(step: &Step, errors: &Diagnostics) {
    errors.require(!step.has_code(), step.name.span, || {
        format!("`{}` has both `sources` and `command`", step.name.value)
    });
}

fn command_is_global(step: &Step, errors: &Diagnostics) {
    if let Some(effect) = &step.effect {
        errors.require(effect.value == Effect::Global || step.trust, effect.span, || {
            "a command is global, unless `trust = true` vouches for it".into()
        });
    }
}

fn command_has_only_inputs(step: &Step, errors: &Diagnostics) {
    let params = &step.signature.params;
    let others = params.iter().filter(|param| param.mode != Mode::In || param.computed.is_some());
    for name in others.map(|param| &param.name) {
        errors.push(Diagnostic::new(name.span, "a command has only plain inputs"));
    }
}

fn command_returns_one_value(step: &Step, errors: &Diagnostics) {
    for (index, Typed { name, ty, .. }) in step.signature.returns.iter().enumerate() {
        let is_read = ty.is_integer() || ty.is_float() || *ty == Type::BOOL || *ty == Type::Str;
        if index > 0 || !is_read {
            let message = "a command returns what it prints, as one number, `bool` or `str`";
            errors.push(Diagnostic::new(name.span, message).help("take a `str`, and `split` it"));
        }
    }
}

fn python_step_is_global(step: &Step, errors: &Diagnostics) {
    if let Some(effect) =
        step.effect.as_ref().filter(|effect| effect.value != Effect::Global && !step.trust)
    {
        let error = Diagnostic::new(
            effect.span,
            "a step in Python is global, unless `trust = true` vouches for it",
        );
        errors.push(
            error.help("declare it `global`; the items of a `fan` still spread over the ranks"),
        );
    }
}

fn python_step_changes_only_arrays(step: &Step, errors: &Diagnostics) {
    for param in step.signature.params.iter().filter(|param| param.mode != Mode::In) {
        if param.ty.element().is_none_or(|element| *element == Type::Str) {
            let error = Diagnostic::new(
                param.name.span,
                "a Python function can change only an array of numbers",
            );
            errors.push(error.help("return this as a result"));
        }
    }
}

fn step_has_code(step: &Step, workflow: &Workflow, errors: &Diagnostics) {
    let has_library = [&step.build, &workflow.build]
        .iter()
        .any(|keys| !keys.libs.is_empty() || !keys.pkg_config.is_empty());
    if !step.has_code() && step.rust.is_none() && !(step.abi.is_some() && has_library) {
        let message = format!("the step `{}` has nothing to call", step.name.value);
        let help = "give it `sources` or a `command`; a library's routine has `libs` and `abi`";
        errors.push(Diagnostic::new(step.name.span, message).help(help));
    }
}

/// Any step may read a string. Only a Rust step may take a list of them.
fn strings_can_be_passed(step: &Step, errors: &Diagnostics) {
    for param in &step.signature.params {
        let can_be_passed = match &param.ty {
            Type::Str => param.mode == Mode::In,
            ty => ty.element() != Some(&Type::Str) || step.rust.is_some(),
        };
        errors.require(can_be_passed, param.name.span, || {
            "only one string, as an input, can be passed to this step".into()
        });
    }
}

fn native_step_returns_one_number(step: &Step, errors: &Diagnostics) {
    for (index, result) in step.signature.returns.iter().enumerate() {
        if step.rust.is_none() && (index > 0 || result.ty.scalar().is_none()) {
            let message = "a C, C++ or Fortran routine returns one number";
            errors.push(
                Diagnostic::new(result.name.span, message).help("make this an `out` parameter"),
            );
        }
    }
}

/// A result may have the name of an input, but not of another output.
fn parameters_are_distinct(signature: &Signature, errors: &Diagnostics) {
    names_are_distinct(signature.params.iter().map(|param| &param.name), errors);
    let results = signature.returns.iter().map(|result| &result.name);
    let outputs =
        signature.params.iter().filter(|param| param.mode != Mode::In).map(|param| &param.name);
    let clashes =
        outputs.filter(|output| results.clone().any(|result| result.value == output.value));
    names_are_distinct(
        results.clone().filter(|result| !result.value.is_empty()).chain(clashes),
        errors,
    );
}

fn pure_routine_has_no_inout(
    name: &Name,
    signature: &Signature,
    effect: Option<&Spanned<Effect>>,
    errors: &Diagnostics,
) {
    let Some(effect) = effect.filter(|effect| effect.value == Effect::Pure) else { return };
    for param in signature.params.iter().filter(|param| param.mode == Mode::InOut) {
        let message =
            format!("`{}` is declared pure, but it changes `{}`", name.value, param.name.value);
        let error =
            Diagnostic::new(param.name.span, message).related(effect.span, "declared pure here");
        errors.push(
            error.help(
                "declare it `local`; or, if it only writes that, mark the parameter as `out`",
            ),
        );
    }
}

fn only_inputs_are_computed(signature: &Signature, errors: &Diagnostics) {
    for param in signature.params.iter().filter(|param| param.computed.is_some()) {
        errors.require(param.mode == Mode::In, param.name.span, || {
            "only an input can be computed".into()
        });
    }
}
