//! The plan so far, with indices that find its params, slots and puppets.

use super::declarations::DeclaredPuppet;
use crate::ir;
use crate::plan::{Costs, Expr, Machine, Param, ParamId, ParamRole, Plan, PuppetId, SlotId};
use std::collections::HashMap;

pub struct PlanBuilder {
    pub plan: Plan,
    params: HashMap<String, ParamId>,
    slots: HashMap<String, SlotId>,
    /// The plan's puppets. `send` and `receive` have one for each group that uses them, by its
    /// index.
    pub instances: HashMap<(DeclaredPuppet, Option<usize>), PuppetId>,
}

impl PlanBuilder {
    pub fn new(workflow: &ir::Workflow) -> Self {
        let mut machines: Vec<_> = workflow.machines.iter().collect();
        // A host belongs to the first machine that matches it, in the order of the text.
        machines.sort_by_key(|machine| machine.name.span);
        let machine = |machine: &ir::Machine| Machine {
            name: machine.name.value.clone(),
            hosts: machine.hosts.iter().map(|host| host.value.clone()).collect(),
        };
        let machines = machines.into_iter().map(machine).collect();
        let plan = Plan { name: workflow.name.value.clone(), machines, ..Plan::default() };
        Self { plan, params: HashMap::new(), slots: HashMap::new(), instances: HashMap::new() }
    }

    pub fn slot(&mut self, name: &str) -> SlotId {
        *self.slots.entry(name.into()).or_insert_with(|| self.plan.slots.push(name.into()))
    }

    /// The param called `name`, which is added with `role` if it is new.
    pub fn add_param(&mut self, name: &str, role: ParamRole) -> ParamId {
        *self.params.entry(name.into()).or_insert_with(|| {
            self.plan.params.push(Param { name: name.into(), role, fixed: None })
        })
    }

    /// Records the values that the build has used for `$name`s, so that the command line cannot
    /// change them.
    pub fn fix_params(&mut self, fixed: &[(String, String)]) {
        for (name, value) in fixed {
            let param = self.add_param(name, ParamRole::Substituted { required: false });
            self.plan.params[param].fixed = Some(value.clone());
        }
    }

    /// The param that is declared as `name`, with its default.
    pub fn declared_param(&self, name: &str) -> Option<(ParamId, &Expr)> {
        let param = *self.params.get(name)?;
        match &self.plan.params[param].role {
            ParamRole::Declared { default, .. } => Some((param, default)),
            ParamRole::Substituted { .. } => None,
        }
    }

    /// The cost on every machine, and then on other hosts. Those that `given` leaves out get its
    /// highest.
    pub fn costs(&self, given: &[ir::Cost]) -> Costs {
        if given.is_empty() {
            return Costs::new();
        }
        let slowest =
            given.iter().filter_map(|cost| cost.milliseconds).reduce(f64::max).unwrap_or(1.0);
        let on = |machine: &Machine| {
            let cost = given.iter().find(|cost| cost.machine.value == machine.name);
            cost.map_or(slowest, |cost| cost.milliseconds.unwrap_or(f64::INFINITY))
        };
        self.plan.machines.iter().map(on).chain([slowest]).collect()
    }
}
