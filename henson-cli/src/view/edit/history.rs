//! The text that is being edited, with its undo and redo history.

use std::collections::VecDeque;

/// The oldest versions are dropped once the history has this many bytes.
const MAX_HISTORY_BYTES: usize = 64 << 20;

#[derive(Default)]
pub struct History {
    pub text: String,
    /// A number that grows with each change.
    pub revision: u64,
    past: VecDeque<String>,
    future: Vec<String>,
    /// The group of the last change. Consecutive changes in one group, such as typing in one field,
    /// are undone together.
    undo_group: Option<String>,
}

impl History {
    pub fn new(text: String) -> Self {
        Self { text, ..Self::default() }
    }

    pub fn change(&mut self, text: String, undo_group: Option<String>) {
        if text == self.text {
            return;
        }
        let old = self.replace(text);
        if undo_group.is_none() || undo_group != self.undo_group {
            self.past.push_back(old);
        }
        self.undo_group = undo_group;
        self.future.clear();
        while self.past.iter().map(String::len).sum::<usize>() > MAX_HISTORY_BYTES {
            self.past.pop_front();
        }
    }

    pub fn undo(&mut self) {
        let old = self.past.pop_back().map(|text| self.replace(text));
        self.future.extend(old);
        self.undo_group = None;
    }

    pub fn redo(&mut self) {
        let old = self.future.pop().map(|text| self.replace(text));
        self.past.extend(old);
    }

    pub fn can_undo(&self) -> bool {
        !self.past.is_empty()
    }

    pub fn can_redo(&self) -> bool {
        !self.future.is_empty()
    }

    fn replace(&mut self, text: String) -> String {
        self.revision += 1;
        std::mem::replace(&mut self.text, text)
    }
}
