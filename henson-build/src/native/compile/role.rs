//! What native code is compiled for, and the flags that follow from that.

use crate::compiler::Compiler;
use henson_core::ir::Puppet;
use std::path::{Path, PathBuf};

/// The purpose for which a source is compiled.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    /// An ordinary puppet, whose code is not checked.
    Puppet,
    /// A step or a pure puppet. Its object code is checked, and it may run on any thread.
    Checked,
    /// A step that also runs on several threads at once, so its local arrays must not be static.
    Reentrant,
    /// A step that is compiled only for the compiler's dump of it. The object is never linked.
    Analysed,
}

impl Role {
    pub fn of(puppet: &Puppet) -> Self {
        if puppet.pure.is_some() { Self::Checked } else { Self::Puppet }
    }

    pub fn is_checked(self) -> bool {
        self != Self::Puppet
    }

    /// The flags that go after the user's own, in every language.
    pub fn flags(self, family: &Compiler, is_debug: bool) -> Vec<&'static str> {
        if self == Self::Analysed {
            return family.dump.flags.into();
        }
        let mut flags = vec!["-fstack-clash-protection"];
        if is_debug {
            flags.extend(["-O0", "-g"]);
        }
        // The checks read debugging data, and need a relocation for every call.
        if self.is_checked() {
            flags.extend(["-g", "-ffunction-sections", "-fdata-sections"]);
        }
        flags
    }

    /// The flag that only Fortran gets.
    pub fn fortran_flag(self, family: &Compiler) -> Option<&'static str> {
        (self == Self::Reentrant).then_some(family.reentrant_flag)
    }

    /// The flag that writes the dump of `object`, if this role has one.
    pub fn dump_flag(self, family: &Compiler, object: &Path) -> Option<String> {
        (self == Self::Analysed).then(|| (family.dump.output_flag)(&Self::dump_file(object)))
    }

    /// The file that holds the dump of an analysed `object`.
    pub fn dump_file(object: &Path) -> PathBuf {
        object.with_extension("dump")
    }
}
