//! Looks a name up in a list that is written as one string, with spaces between its items.

/// Whether `name` is an item of `list`.
pub fn is_among(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|item| item == name)
}

/// Whether `name` starts with an item of `list`.
pub fn has_prefix(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|item| name.starts_with(item))
}

/// Whether `name` contains an item of `list`.
pub fn has_part(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|item| name.contains(item))
}
