//! The text, with what undo and redo bring back.

use std::collections::VecDeque;

/// The oldest versions are forgotten once all have this many bytes.
const MOST_BYTES: usize = 64 << 20;

#[derive(Default)]
pub struct History {
    pub text: String,
    /// It grows with each change.
    pub revision: u64,
    past: VecDeque<String>,
    future: Vec<String>,
    /// What made the last change. More of the same, such as typing in one field, is undone with it.
    gesture: Option<String>,
}

impl History {
    pub fn new(text: String) -> Self {
        Self { text, ..Self::default() }
    }

    pub fn change(&mut self, text: String, gesture: Option<String>) {
        if text == self.text {
            return;
        }
        let old = self.replace(text);
        if gesture.is_none() || gesture != self.gesture {
            self.past.push_back(old);
        }
        self.gesture = gesture;
        self.future.clear();
        while self.past.iter().map(String::len).sum::<usize>() > MOST_BYTES {
            self.past.pop_front();
        }
    }

    pub fn undo(&mut self) {
        let old = self.past.pop_back().map(|text| self.replace(text));
        self.future.extend(old);
        self.gesture = None;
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
