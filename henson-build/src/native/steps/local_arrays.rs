//! Decides where the large local arrays of steps in Fortran go.
//!
//! The compiler makes them static, and old code counts on their starting as zeros and keeping their
//! values between calls, so global steps get that. Other steps may run on several threads at once,
//! and need the arrays on the stack.

use super::source_groups::entry;
use crate::compiler::{Compiler, SymbolKind};
use crate::native::compile::role::Role;
use crate::native::inspect::elf::{self, demangled};
use crate::native::purity::ObjectCode;
use henson_core::diagnostic::Diagnostic;
use henson_core::ir::Step;
use henson_core::types::Effect;
use henson_project::error::{Context, Result};
use object::{Object, ObjectSymbol};
use std::path::PathBuf;

/// Builds the code that `steps` share, for the role that suits them all. `objects` lists what was built.
pub fn build<T>(
    family: &Compiler,
    steps: &[&Step],
    build: impl Fn(Role) -> Result<T>,
    objects: impl Fn(&T) -> Vec<PathBuf>,
) -> Result<T> {
    let is_global = |step: &Step| step.effect() == Effect::Global;
    if !steps.iter().any(|step| is_global(step)) {
        return build(Role::Reentrant);
    }
    let plain = build(Role::Checked)?;
    if steps.iter().all(|step| is_global(step)) {
        return Ok(plain);
    }
    let before = static_locals(steps, &objects(&plain))?;
    let needs_stack = |(step, locals): &(&&Step, &Vec<_>)| !is_global(step) && !locals.is_empty();
    let Some((other, _)) = steps.iter().zip(&before).find(needs_stack) else { return Ok(plain) };
    let reentrant = build(Role::Reentrant)?;
    let after = static_locals(steps, &objects(&reentrant))?;
    for ((step, before), after) in steps.iter().zip(before).zip(after) {
        let count =
            |all: &[StaticLocal], one: &StaticLocal| all.iter().filter(|each| *each == one).count();
        let has_moved = |one: &&StaticLocal| {
            one.1 > family.largest_stack_array && count(&after, one) < count(&before, one)
        };
        if let Some((array, _)) = before.iter().find(has_moved).filter(|_| is_global(step)) {
            let name = &step.name;
            let other = &other.name.value;
            let message = format!(
                "`{}` has the large local array `{array}`, which {} makes static, but it shares \
                 its sources with `{other}`, which needs such arrays on the stack",
                name.value, family.fortran.names[0]
            );
            let help = format!(
                "give `{array}` the `save` attribute if it must keep its values; if not, declare its routine `recursive`"
            );
            return Err(Diagnostic::new(name.span, message).help(help).into());
        }
    }
    Ok(reentrant)
}

/// The name of a static local variable, and its size in bytes.
type StaticLocal = (String, u64);

/// For each step, the static local variables of Fortran that it reaches.
fn static_locals(steps: &[&Step], objects: &[PathBuf]) -> Result<Vec<Vec<StaticLocal>>> {
    let mut files = Vec::new();
    let mut has_any = false;
    for path in objects {
        let bytes = std::fs::read(path).cannot("read", path)?;
        // An archive is prebuilt, and so the same for each role.
        let Ok(object) = elf::parse(&bytes, path) else { continue };
        has_any |= object.symbols().any(|symbol| {
            symbol.name().is_ok_and(|name| SymbolKind::StaticLocal.matches(name))
                && symbol.size() > 0
        });
        files.push((bytes, path));
    }
    let files = files.iter().filter(|_| has_any);
    let code = ObjectCode::new(files.map(|(bytes, path)| (&bytes[..], path.as_path())))?;
    let functions = code.globals().map(String::from).collect();
    let of_step = |step: &&Step| {
        // A missing routine is reported later, when the group is linked.
        let Ok(entry) = entry(step, &functions) else { return Vec::new() };
        let locals = code
            .fortran_variables(&entry)
            .into_iter()
            .filter(|(name, _)| SymbolKind::StaticLocal.matches(name));
        locals.map(|(name, size)| (demangled(&name), size)).collect()
    };
    Ok(steps.iter().map(of_step).collect())
}
