//! Collects the declarations and the syntax errors of one workflow, for any of the three parsers.

use super::builtin_puppet;
use super::key_table::{Key, Keys, Table, expect_known, store};
use super::keys;
use super::text::Parsed;
use super::value::{Document, Value};
use crate::diagnostic::{Diagnostic, Span};
use crate::ir::{Machine, Name, Param, Puppet, Step, Workflow};

pub struct Reader<'a> {
    pub source: &'a str,
    pub workflow: Workflow,
    pub errors: Vec<Diagnostic>,
}

impl<'a> Reader<'a> {
    pub fn new(source: &'a str, name: Name) -> Self {
        Self { source, workflow: Workflow { name, ..Workflow::default() }, errors: Vec::new() }
    }

    pub fn finish(mut self) -> (Workflow, Vec<Diagnostic>) {
        builtin_puppet::parse_all(&mut self.workflow);
        (self.workflow, self.errors)
    }

    /// Records the error, if `parsed` is one.
    pub fn keep<T>(&mut self, parsed: Parsed<T>) -> Option<T> {
        parsed.map_err(|error| self.errors.push(*error)).ok()
    }

    /// Parses a part of the source as TOML: a table of keys, or one value.
    pub fn document(&mut self, span: Span, is_table: bool) -> Option<Document<'a>> {
        self.keep(Document::within(self.source, span, is_table))
    }

    /// Reports each key of `table` that is not `known`. Returns whether there was no error.
    pub fn check_keys(&mut self, table: Value, known: &[&Key]) -> bool {
        let errors = self.errors.len();
        for (key, _) in self.keep(table.entries()).unwrap_or_default() {
            self.keep(expect_known(&key, known));
        }
        self.errors.len() == errors
    }

    /// Stores in `target` those keys of `table` that `rows` have. Returns whether there was no
    /// error.
    pub fn store_keys<T>(&mut self, table: Value, rows: Table<T>, target: &mut T) -> bool {
        let errors = self.errors.len();
        for (key, value) in table.entries().unwrap_or_default() {
            self.keep(store(&key, value, rows, target));
        }
        self.errors.len() == errors
    }

    /// Checks and stores the keys of `table`, if there is one. Returns whether there was no error.
    pub fn read_keys<T>(&mut self, table: Option<Value>, rows: Table<T>, target: &mut T) -> bool {
        table.is_none_or(|table| {
            self.check_keys(table, &rows.keys()) & self.store_keys(table, rows, target)
        })
    }

    /// Reads keys that belong to the workflow as a whole.
    pub fn read_workflow_keys(&mut self, table: Option<Value>, rows: Table<Workflow>) {
        let mut workflow = std::mem::take(&mut self.workflow);
        self.read_keys(table, rows, &mut workflow);
        self.workflow = workflow;
    }

    pub fn add_param(&mut self, name: Name, value: Value) {
        match self.keep(value.literal()) {
            Some(default) => self.workflow.params.push(Param { name, default, ty: None }),
            None => self.workflow.broken.push(name.value),
        }
    }

    pub fn add_machine(&mut self, name: Name, table: Option<Value>) {
        let mut machine = Machine { name, ..Machine::default() };
        if self.read_keys(table, keys::MACHINE, &mut machine) && machine.hosts.is_empty() {
            let message = format!("the machine `{}` has no `hosts`", machine.name.value);
            let error = Diagnostic::new(machine.name.span, message);
            self.errors
                .push(error.help("give a pattern for their names, as in `hosts = \"gpu*\"`"));
        }
        self.workflow.machines.push(machine);
    }

    pub fn add_puppet(&mut self, mut puppet: Puppet, table: Option<Value>) {
        if !self.read_keys(table, keys::PUPPET, &mut puppet) {
            self.workflow.broken.push(puppet.name.value.clone());
        } else if let (Some(_), Some(table)) = (&puppet.launch.executable, table) {
            puppet.keeps_globals = false;
            let keys = table.entries().unwrap_or_default().into_iter().map(|(key, _)| key);
            for key in
                keys.filter(|key| key.value != "sources" && !keys::suits_executable(&key.value))
            {
                let message =
                    format!("an `executable` is a process of its own, and has no `{}`", key.value);
                self.errors.push(Diagnostic::new(key.span, message));
            }
        }
        self.workflow.puppets.push(puppet);
    }

    pub fn add_step(&mut self, mut step: Step, table: Option<Value>) {
        if !self.read_keys(table, keys::STEP, &mut step) {
            return self.workflow.broken.push(step.name.value);
        }
        if let Some(launch) = step.command.take_if(|launch| launch.words.is_empty())
            && let Some(key) = launch.keys().max_by_key(|key| key.span)
        {
            let message = format!("only a `command` step has `{}`", key.value);
            self.errors.push(Diagnostic::new(key.span, message));
        }
        self.workflow.steps.push(step);
    }
}
