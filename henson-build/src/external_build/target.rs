//! What a workflow wants of a program's own build.

use crate::compiler::Compiler;
use crate::native::Role;
use henson_core::diagnostic::Diagnostic;
use henson_core::ir::{Name, OwnBuild};
use henson_project::error::{Error, Result};

/// One target of the build, as a puppet or a step wants it.
pub struct Target<'a> {
    pub declared: &'a OwnBuild,
    /// The puppet's or the step's name.
    pub name: &'a Name,
    pub role: Role,
    pub is_debug: bool,
    /// The family of compilers whose calls are recorded.
    pub family: &'a Compiler,
}

impl Target<'_> {
    /// An error at the target, or at the key if none is named.
    pub(super) fn error(&self, message: String) -> Diagnostic {
        let OwnBuild { system, target, .. } = self.declared;
        Diagnostic::new(target.as_ref().map_or(system.span, |target| target.span), message)
    }

    /// Chooses among `programs`: the one with the target's name, or the puppet's name, or the only
    /// one.
    pub(super) fn choose<'p, T>(&self, programs: &'p [(String, T)]) -> Result<&'p T> {
        let named = |name: &Name| programs.iter().find(|program| program.0 == name.value);
        let only = programs.first().filter(|_| programs.len() == 1);
        let found = self.declared.target.as_ref().and_then(named).or(named(self.name)).or(only);
        found.map(|program| &program.1).ok_or_else(|| {
            let names = henson_core::diagnostic::list(programs.iter().map(|each| &each.0), "and");
            Error::from(match programs {
                [] => self.error(format!("this build links no program with {}", self.family.name)),
                _ => self
                    .error(format!("this build links {names}"))
                    .help("give one of them as `target`"),
            })
        })
    }
}
