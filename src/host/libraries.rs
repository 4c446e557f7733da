//! Guards the user's shared libraries that have variables. A process has only one copy of those
//! variables, and a fresh start cannot reset them.

use crate::diagnostics::failure::{Outcome, bail};
use crate::system::sync::lock;
use std::collections::BTreeMap;
use std::ffi::CStr;
use std::sync::Mutex;

/// For each library's name, the puppet that has used it.
static USERS: Mutex<BTreeMap<&[u8], &str>> = Mutex::new(BTreeMap::new());

/// Records that `puppet` uses the libraries in `names`, which slashes separate. Fails if an earlier
/// run of any puppet has used one of them.
pub(super) fn claim(names: &'static CStr, puppet: &'static str) -> Outcome {
    for name in names.to_bytes().split(|&byte| byte == b'/') {
        if let Some(user) = lock(&USERS).insert(name, puppet) {
            bail!("`{}` keeps its variables from a run of `{user}`", String::from_utf8_lossy(name));
        }
    }
    Ok(())
}
