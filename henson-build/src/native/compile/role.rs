//! What native code is compiled for.

use henson_core::ir::Puppet;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    Puppet,
    /// Steps and pure puppets: they are checked, and run on any thread.
    Checked,
    /// Steps that also run beside themselves, so that Fortran's large local arrays may not be static.
    Reentrant,
    /// Not to be linked: for the dump that shows what steps do with their inputs.
    Analysed,
}

impl Role {
    pub fn of(puppet: &Puppet) -> Self {
        if puppet.pure.is_some() { Self::Checked } else { Self::Puppet }
    }

    pub fn is_checked(self) -> bool {
        self != Self::Puppet
    }

    /// The flag that only Fortran gets.
    pub fn fortran_flag(self) -> Option<&'static str> {
        (self == Self::Reentrant).then_some("-frecursive")
    }

    /// Where the dump of an analysed `object` is.
    pub fn dump(object: &Path) -> PathBuf {
        object.with_extension("gimple")
    }

    pub fn dump_flag(self, object: &Path) -> Option<String> {
        let flag = || format!("-fdump-tree-optimized-asmname={}", Self::dump(object).display());
        (self == Self::Analysed).then(flag)
    }

    /// The flags that go after the user's own, in every language.
    pub fn flags(self, is_debug: bool) -> Vec<&'static str> {
        // Enough to inline C++'s iterators, and too little to address one array from another.
        if self == Self::Analysed {
            return vec!["-O1", "-fno-ivopts", "-fno-tree-vectorize", "-g0", "-w"];
        }
        let mut flags = vec!["-fstack-clash-protection"];
        flags.extend(is_debug.then_some(["-O0", "-g"]).into_iter().flatten());
        // The checks read debugging data, and need a relocation for every call.
        if self.is_checked() {
            flags.extend(["-g", "-ffunction-sections", "-fdata-sections"]);
        }
        flags
    }
}
