//! Decides which steps really share Fortran's units.
//!
//! Object code shows that a step does I/O, but not on which unit. So each such step starts out with
//! the units as a part of its state, and this module takes that away where it is safe.

use super::array_uses::GroupDumps;
use crate::compiler::{IoStatement, SymbolKind};
use crate::native::purity::{UNITS, closes_its_units};
use crate::native::seal::CodeFacts;

/// Standard error and standard output.
const STANDARD: [i32; 2] = [0, 6];
/// The numbers that gfortran gives to a string that is read or written as a file.
const INTERNAL: [i32; 2] = [-1, -2];

/// `routines` has the dumps of the sources, and the symbol, of each of `steps`.
pub fn narrow(steps: &mut [CodeFacts], routines: &[(&GroupDumps, &str)]) {
    // A step that closes the units which it opens needs only its lock, unless another leaves one open.
    if !steps.iter().any(|step| step.state.get(UNITS) == Some(&true)) {
        for step in steps.iter_mut().filter(|step| closes_its_units(&step.calls)) {
            step.state.remove(UNITS);
        }
    }
    let all_statements = |index: usize, is_safe: fn(&IoStatement) -> bool| {
        let (dumps, symbol) = routines[index];
        let statements = dumps.functions().io_statements(symbol, &steps[index].calls);
        statements.is_some_and(|statements| statements.iter().all(is_safe))
    };
    let connects = |index: usize| {
        let mut calls = steps[index].calls.iter();
        calls
            .any(|call| SymbolKind::OpensUnit.matches(call) || SymbolKind::ClosesUnit.matches(call))
    };
    // The dumps cost a second compilation, so none is made for a step that has other state anyway.
    let printers: Vec<_> = (0..steps.len())
        .filter(|&index| steps[index].state.keys().eq([UNITS]) && !connects(index))
        .filter(|&index| all_statements(index, only_prints))
        .collect();
    let is_harmless = |index| !connects(index) || all_statements(index, keeps_standard_units);
    if !printers.is_empty() && (0..steps.len()).all(is_harmless) {
        for index in printers {
            steps[index].state.remove(UNITS);
        }
    }
}

/// A line that is left unfinished is state: the next statement counts its columns from there.
fn only_prints(statement: &IoStatement) -> bool {
    let prints =
        ["write", "write_done", "flush"].contains(&&*statement.verb) && !statement.has_advance;
    statement
        .unit
        .is_some_and(|unit| INTERNAL.contains(&unit) || (prints && STANDARD.contains(&unit)))
}

/// After `open (6, file='log')`, printing writes to a file of that process alone.
fn keeps_standard_units(statement: &IoStatement) -> bool {
    !["open", "close"].contains(&&*statement.verb)
        || statement.unit.is_some_and(|unit| !STANDARD.contains(&unit))
}
