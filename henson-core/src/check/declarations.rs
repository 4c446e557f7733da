//! The rules for a workflow's declarations, apart from their statements.

use super::checker::{Callable, Checker};
use super::conversion::settled;
use super::ensemble::has_ensemble;
use crate::diagnostic::Diagnostic;
use crate::ir;
use crate::ir::Name;

use crate::plan::{Id, Param, ParamId, ParamRole, RoutineId};
use std::collections::{HashMap, HashSet};

impl<'a> Checker<'a> {
    pub(super) fn declarations(&mut self) {
        let workflow = self.workflow;
        self.shape();
        self.machines();
        self.has_ensemble = has_ensemble(workflow);
        let puppets = workflow
            .puppets
            .iter()
            .enumerate()
            .map(|(index, puppet)| (&puppet.name, Callable::Puppet(index)));
        let routines = workflow
            .steps
            .iter()
            .map(|step| &step.name)
            .chain(workflow.flows.iter().map(|flow| &flow.name));
        let callables: Vec<_> = puppets
            .chain(
                routines
                    .enumerate()
                    .map(|(index, name)| (name, Callable::Routine(RoutineId::new(index)))),
            )
            .collect();
        self.distinct(callables.iter().map(|callable| callable.0));
        self.distinct(workflow.params.iter().map(|param| &param.name));
        self.distinct(workflow.groups.iter().map(|group| &group.name));
        self.callables.extend(
            callables.into_iter().rev().map(|(name, callable)| (name.value.as_str(), callable)),
        );
        self.callables.extend(workflow.broken.iter().map(|name| (name.as_str(), Callable::Broken)));

        for param in &workflow.params {
            self.param(param);
        }
        for (name, value) in &workflow.fixed {
            self.fix_param(name, value);
        }
        let broken: HashSet<_> = workflow.broken.iter().collect();
        for puppet in &workflow.puppets {
            if broken.contains(&puppet.name.value) {
                self.has_broken_puppet = true;
            } else {
                self.puppet_keys(puppet);
            }
        }
    }

    fn shape(&mut self) {
        let workflow = self.workflow;
        let name = &workflow.name;
        if matches!(name.value.as_str(), "" | "." | "..")
            || name.value.contains(|letter: char| letter == '/' || letter.is_control())
        {
            self.errors.push(Diagnostic::new(name.span, "a workflow's name is the name of its executable, so it cannot be empty or hold a `/`"));
        }
        match (&workflow.run, workflow.groups.first()) {
            (Some(run), Some(group)) => self.errors.push(
                Diagnostic::new(run.span, "a workflow has either `run` or groups, not both")
                    .related(group.name.span, "a group"),
            ),
            (None, None) => self.errors.push(
                Diagnostic::new(name.span, "this workflow has nothing to run")
                    .help("add a group (`[groups.world]`, or `world while sim:` in HWL) or `run` (`#[main]` in Rust)"),
            ),
            _ => {}
        }
    }

    /// Reports each name that is malformed, or is there twice.
    pub(super) fn distinct<'n>(&mut self, names: impl Iterator<Item = &'n Name>) {
        let mut names: Vec<_> = names.collect();
        names.sort_by_key(|name| name.span);
        let mut seen = HashMap::new();
        for name in names {
            if !ir::is_name(&name.value) {
                let error = Diagnostic::new(name.span, format!("`{}` is not a name", name.value));
                self.errors.push(error.help("a name starts with a letter or `_`, and goes on with letters, digits, `_` and `-`"));
            } else if let Some(first) = seen.insert(&name.value, name.span) {
                let error =
                    Diagnostic::new(name.span, format!("`{}` is declared twice", name.value));
                self.errors.push(error.related(first, "first declared here"));
            }
        }
    }

    fn param(&mut self, param: &'a ir::Param) {
        let default = match &param.ty {
            Some(ty) => self.expr_as(&param.default, ty),
            None => self.expr(&param.default).map(settled),
        };
        match default {
            Some(default) => drop(self.add_param(
                &param.name.value,
                ParamRole::Declared { default, shown: param.default.as_argument() },
            )),
            None => drop(self.callables.insert(&param.name.value, Callable::Broken)),
        }
    }

    pub(super) fn add_param(&mut self, name: &str, role: ParamRole) -> ParamId {
        *self.params.entry(name.into()).or_insert_with(|| {
            self.plan.params.push(Param { name: name.into(), role, fixed: None })
        })
    }

    /// Notes that the build has used `value` for `$name`, so the command line cannot change it.
    pub(super) fn fix_param(&mut self, name: &str, value: &str) {
        let index = self.add_param(name, ParamRole::Substituted { required: false });
        self.plan.params[index].fixed = Some(value.into());
    }

    fn puppet_keys(&mut self, puppet: &ir::Puppet) {
        let name = &puppet.name;
        self.costs(&puppet.cost);
        if puppet.sources.is_empty() && puppet.own_build.is_none() && puppet.function.is_none() {
            self.errors.push(Diagnostic::new(
                name.span,
                format!("the puppet `{}` has no `sources`", name.value),
            ));
        }
        for list in [&puppet.reads, &puppet.writes].into_iter().flatten() {
            self.distinct(list.iter().map(|typed| &typed.name));
            for typed in list {
                self.require(typed.ty.is_plain(), typed.name.span, || {
                    "puppets cannot share a list of strings".into()
                });
            }
        }
        match (
            puppet.pure,
            puppet.builtin_name(),
            puppet.launch.settings.first().map(|(_, value)| value),
        ) {
            (Some(span), Some(builtin), _) => self
                .errors
                .push(Diagnostic::new(span, format!("the built-in `{builtin}` is not pure"))),
            (Some(_), _, Some(key)) | (_, Some(_), Some(key)) => {
                self.errors.push(Diagnostic::new(
                    key.span,
                    "a pure or built-in puppet has no folder, streams or time limit of its own",
                ));
            }
            _ => {}
        }
    }
}
