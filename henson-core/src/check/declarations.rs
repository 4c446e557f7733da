//! What the names of puppets, steps and flows mean. This does not change while bodies are checked.

use super::mentions::Mentions;
use crate::ir;
use crate::plan::{Id, RoutineId};
use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;
use std::collections::{BTreeSet, HashMap, HashSet};

/// A puppet's index among the IR's. The plan has only those that are used, under `PuppetId`s.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DeclaredPuppet(pub usize);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Callable {
    Puppet(DeclaredPuppet),
    Routine(RoutineId),
    /// Its declaration has an error, so its uses give no more.
    Broken,
}

pub struct Declarations<'a> {
    pub workflow: &'a ir::Workflow,
    callables: HashMap<String, Callable>,
    /// For each flow, the puppets that it resumes, itself or through other flows.
    resumed_by_flows: Vec<BTreeSet<DeclaredPuppet>>,
    /// Whether any body holds an ensemble.
    pub has_ensemble: bool,
    /// Whether any body holds a fan.
    pub has_fan: bool,
    /// Whether a puppet's declaration has an error, in which case it may save any name.
    pub has_broken_puppet: bool,
}

impl<'a> Declarations<'a> {
    pub fn new(workflow: &'a ir::Workflow) -> Self {
        let puppets = workflow
            .puppets
            .iter()
            .zip(0..)
            .map(|(puppet, index)| (&puppet.name, Callable::Puppet(DeclaredPuppet(index))));
        let steps = workflow.steps.iter().map(|step| &step.name);
        let routines = steps.chain(workflow.flows.iter().map(|flow| &flow.name)).zip(0..);
        let routines =
            routines.map(|(name, index)| (name, Callable::Routine(RoutineId::new(index))));
        let mut callables = HashMap::new();
        for (name, callable) in puppets.chain(routines) {
            callables.entry(name.value.clone()).or_insert(callable);
        }
        let broken: HashSet<_> = workflow.broken.iter().collect();
        Self {
            workflow,
            callables,
            resumed_by_flows: Vec::new(),
            has_ensemble: has_loop(workflow, |_, has_ranks| has_ranks),
            has_fan: has_loop(workflow, |is_fan, _| is_fan),
            has_broken_puppet: workflow
                .puppets
                .iter()
                .any(|puppet| broken.contains(&puppet.name.value)),
        }
    }

    /// Marks the declarations that have errors, and then finds which puppets each flow resumes.
    pub fn finish(&mut self, broken_params: Vec<String>) {
        let broken = self.workflow.broken.iter().cloned().chain(broken_params);
        self.callables.extend(broken.map(|name| (name, Callable::Broken)));

        let mentions: Vec<_> =
            self.workflow.flows.iter().map(|flow| Mentions::of(&flow.body)).collect();
        let mut calls = DiGraphMap::<usize, ()>::new();
        for (caller, mentions) in mentions.iter().enumerate() {
            calls.add_node(caller);
            calls.extend(self.called_flows(mentions).map(|callee| (caller, callee)));
        }
        // Components come callees first. Flows that call each other resume the same puppets.
        self.resumed_by_flows = vec![BTreeSet::new(); mentions.len()];
        for component in kosaraju_scc(&calls) {
            let puppets: BTreeSet<_> =
                component.iter().flat_map(|&flow| self.resumed(&mentions[flow])).collect();
            for flow in component {
                self.resumed_by_flows[flow] = puppets.clone();
            }
        }
    }

    pub fn callable(&self, name: &str) -> Option<Callable> {
        self.callables.get(name).copied()
    }

    pub fn callable_names(&self) -> impl Iterator<Item = &str> {
        self.callables.keys().map(String::as_str)
    }

    pub fn puppet(&self, puppet: DeclaredPuppet) -> &'a ir::Puppet {
        &self.workflow.puppets[puppet.0]
    }

    /// The puppet called `name`, unless it is pure and so never yields.
    pub fn coroutine(&self, name: &str) -> Option<DeclaredPuppet> {
        match self.callable(name)? {
            Callable::Puppet(puppet) if self.puppet(puppet).pure.is_none() => Some(puppet),
            _ => None,
        }
    }

    /// The step or flow called `name`.
    pub fn routine(&self, name: &str) -> Option<RoutineId> {
        match self.callable(name)? {
            Callable::Routine(routine) => Some(routine),
            _ => None,
        }
    }

    /// The declaration of `routine`, unless it is a flow.
    pub fn step(&self, routine: RoutineId) -> Option<&'a ir::Step> {
        self.workflow.steps.get(routine.index())
    }

    /// Whether a call of `routine` resumes any puppet.
    pub fn resumes_puppets(&self, routine: RoutineId) -> bool {
        self.flow_index(routine).is_some_and(|flow| !self.resumed_by_flows[flow].is_empty())
    }

    /// The puppets that a body resumes, itself or through flows.
    pub fn resumed(&self, mentions: &Mentions) -> BTreeSet<DeclaredPuppet> {
        let flows: BTreeSet<_> = self.called_flows(mentions).collect();
        let through_flows = flows.into_iter().flat_map(|flow| &self.resumed_by_flows[flow]);
        let own = mentions.called.iter().filter_map(|name| self.coroutine(name));
        own.chain(through_flows.copied()).collect()
    }

    fn called_flows(&self, mentions: &Mentions) -> impl Iterator<Item = usize> {
        mentions.called.iter().filter_map(|name| self.flow_index(self.routine(name)?))
    }

    fn flow_index(&self, routine: RoutineId) -> Option<usize> {
        routine.index().checked_sub(self.workflow.steps.len())
    }
}

/// Whether a `for` or a fan passes `test`, which is told whether it is a fan, and whether it has `ranks`.
fn has_loop(workflow: &ir::Workflow, test: fn(bool, bool) -> bool) -> bool {
    let run = workflow.run.iter().map(|run| &run.value);
    let run = run.chain(workflow.groups.iter().map(|group| &group.body));
    let mut found = false;
    for statement in run.chain(workflow.flows.iter().map(|flow| &flow.body)).flatten() {
        statement.walk(&mut |inner| {
            found |= matches!(inner.value, ir::StatementKind::For { is_fan, ref ranks, .. } if test(is_fan, ranks.is_some()))
        });
    }
    found
}
