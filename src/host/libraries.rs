//! The user's own shared libraries that have variables. A process has one copy of those, and no reset.

use crate::diagnostics::failure::{Outcome, bail};
use crate::system::sync::lock;
use std::collections::BTreeMap;
use std::ffi::CStr;
use std::sync::Mutex;

/// For each library's name, the puppet that has used it.
static USERS: Mutex<BTreeMap<&[u8], &str>> = Mutex::new(BTreeMap::new());

/// Fails if a run before this one of `puppet` has used one of `names`, which slashes separate.
pub(super) fn claim(names: &'static CStr, puppet: &'static str) -> Outcome {
    for name in names.to_bytes().split(|&byte| byte == b'/') {
        if let Some(user) = lock(&USERS).insert(name, puppet) {
            bail!("`{}` keeps its variables from a run of `{user}`", String::from_utf8_lossy(name));
        }
    }
    Ok(())
}
