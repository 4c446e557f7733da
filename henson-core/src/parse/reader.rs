//! The workflow so far, and what was wrong with it.

use super::keys::{Document, Value, expect_known};
use super::text::Parsed;
use super::vocabulary::Keys;
use crate::diagnostic::{Diagnostic, Span};
use crate::ir::{Name, Workflow};

pub struct Reader<'a> {
    pub source: &'a str,
    pub workflow: Workflow,
    pub errors: Vec<Diagnostic>,
}

impl<'a> Reader<'a> {
    pub fn keep<T>(&mut self, parsed: Parsed<T>) -> Option<T> {
        parsed.map_err(|error| self.errors.push(*error)).ok()
    }

    pub fn document(&mut self, span: Span, is_table: bool) -> Option<Document<'a>> {
        self.keep(Document::within(self.source, span, is_table))
    }

    /// Gives each key of a table to `read`, after checking that it is one of `known`.
    /// False if anything was wrong.
    pub fn keys<'v>(
        &mut self,
        table: Value<'v>,
        known: Keys,
        mut read: impl FnMut(&mut Self, &Name, Value<'v>) -> Parsed<()>,
    ) -> bool {
        let errors = self.errors.len();
        for (key, value) in self.keep(table.entries()).unwrap_or_default() {
            let outcome = expect_known(&key, known).and_then(|()| read(self, &key, value));
            self.keep(outcome);
        }
        self.errors.len() == errors
    }
}
