//! The names of declarations and variables.

use crate::diagnostic::Spanned;

pub type Name = Spanned<String>;

/// Whether all of `text` is one name. Names may hold hyphens.
pub fn is_name(text: &str) -> bool {
    !text.is_empty() && name_length(text) == text.len()
}

/// The length in bytes of the name at the start of `text`, which is 0 if there is none.
pub fn name_length(text: &str) -> usize {
    if !text.starts_with(|first: char| first.is_alphabetic() || first == '_') {
        return 0;
    }
    text.find(|letter: char| !letter.is_alphanumeric() && !"_-".contains(letter))
        .unwrap_or(text.len())
}
