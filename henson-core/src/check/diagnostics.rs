//! The errors that the checker has found.

use crate::diagnostic::{Diagnostic, MOST_SHOWN, Span};
use std::cell::RefCell;

/// Every part of the checker holds a shared reference to this.
#[derive(Default)]
pub struct Diagnostics(RefCell<Vec<Diagnostic>>);

impl Diagnostics {
    pub fn into_vec(self) -> Vec<Diagnostic> {
        self.0.into_inner()
    }

    pub fn push(&self, error: Diagnostic) {
        self.0.borrow_mut().push(error);
    }

    /// Records `error`, and returns `None` for the caller to pass on.
    pub fn report<T>(&self, error: Diagnostic) -> Option<T> {
        self.push(error);
        None
    }

    pub fn error<T>(&self, span: Span, message: impl Into<String>) -> Option<T> {
        self.report(Diagnostic::new(span, message))
    }

    /// Reports an error unless `holds`.
    pub fn require(&self, holds: bool, span: Span, message: impl FnOnce() -> String) -> Option<()> {
        if holds { Some(()) } else { self.error(span, message()) }
    }

    /// Reports `error` with the one of `known` that is nearest to `typed`. That search is slow, so
    /// it is skipped once there are more errors than are shown.
    pub fn misspelt<'n, T>(
        &self,
        error: Diagnostic,
        typed: &str,
        known: impl IntoIterator<Item = &'n str>,
    ) -> Option<T> {
        let is_shown = self.0.borrow().len() <= MOST_SHOWN;
        self.report(if is_shown { error.suggest(typed, known) } else { error })
    }

    /// Runs `check`, and gives `note` to each error that it reports without one.
    pub fn with_note<T>(&self, note: impl Fn() -> String, check: impl FnOnce() -> T) -> T {
        let first = self.0.borrow().len();
        let result = check();
        for error in &mut self.0.borrow_mut()[first..] {
            error.note.get_or_insert_with(&note);
        }
        result
    }
}
