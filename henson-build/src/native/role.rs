//! What native code is compiled for.

use henson_core::ir::Puppet;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    Puppet,
    /// Steps and pure puppets: they are checked, and run on any thread.
    Checked,
    /// Steps that also run beside themselves, so that Fortran's large local arrays may not be static.
    Reentrant,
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

    /// The flags that go after the user's own, in every language.
    pub fn flags(self, is_debug: bool) -> Vec<&'static str> {
        let mut flags = vec!["-fstack-clash-protection"];
        flags.extend(is_debug.then_some(["-O0", "-g"]).into_iter().flatten());
        // The checks read debugging data, and need a relocation for every call.
        if self.is_checked() {
            flags.extend(["-g", "-ffunction-sections", "-fdata-sections"]);
        }
        flags
    }
}
