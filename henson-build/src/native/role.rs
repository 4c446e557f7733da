//! What native code is compiled for.

use henson_core::ir::Puppet;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    Puppet,
    /// Steps and pure puppets: they are checked, and run on any thread.
    Checked,
}

impl Role {
    pub fn of(puppet: &Puppet) -> Self {
        if puppet.pure.is_some() { Self::Checked } else { Self::Puppet }
    }

    /// The flags that go after the user's own, in every language.
    pub fn flags(self, is_debug: bool) -> Vec<&'static str> {
        let mut flags = vec!["-fstack-clash-protection"];
        flags.extend(is_debug.then_some(["-O0", "-g"]).into_iter().flatten());
        // The checks read debugging data, and need a relocation for every call.
        if self == Self::Checked {
            flags.extend(["-g", "-ffunction-sections", "-fdata-sections"]);
        }
        flags
    }
}
