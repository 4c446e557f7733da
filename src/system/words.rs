//! Lists of words in which a NUL follows each, as arguments and environments are passed around.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

pub(crate) fn each(list: &[u8]) -> impl Iterator<Item = &OsStr> {
    list.split_inclusive(|&byte| byte == 0).map(|word| OsStr::from_bytes(&word[..word.len() - 1]))
}

pub(crate) fn join<W: AsRef<OsStr>>(words: impl IntoIterator<Item = W>) -> Vec<u8> {
    let mut list = Vec::new();
    for word in words {
        list.extend_from_slice(word.as_ref().as_bytes());
        list.push(0);
    }
    list
}

/// The value of `name` in a list of `NAME=VALUE`s.
pub(crate) fn value_of<'a>(name: &[u8], variables: &'a [u8]) -> Option<&'a OsStr> {
    let value = |variable: &'a OsStr| variable.as_bytes().strip_prefix(name)?.strip_prefix(b"=");
    each(variables).find_map(value).map(OsStr::from_bytes)
}

/// Whether `variables` give a value to the name of `variable`, which is `NAME=VALUE`.
pub(crate) fn overrides(variables: &[u8], variable: &[u8]) -> bool {
    let name = || variable.split(|&byte| byte == b'=').next().unwrap_or_default();
    !variables.is_empty() && value_of(name(), variables).is_some()
}

/// The variables of `first`, and those of `second` that it does not override.
pub(crate) fn merge(first: &[u8], second: &[u8]) -> Vec<u8> {
    let kept = each(second).filter(|variable| !overrides(first, variable.as_bytes()));
    join(each(first).chain(kept))
}
