//! The state of its process that a step's object code uses.

use super::{Dependency, ObjectCode, demangled, imports};
use crate::compiler::SymbolKind;
use crate::name_lists::is_among;
use crate::toolchain::libraries::Library;
use henson_core::StepState;
use object::{Object, ObjectSection, ObjectSymbol, SectionKind};
use std::collections::BTreeSet;

/// Calls that change what every later step, command and thread must find.
const SETS_UP: &str = "chdir fchdir setenv putenv unsetenv clearenv umask setlocale \
    fesetround fesetenv feupdateenv feenableexcept fedisableexcept";

/// The functions that change a stream's format. They are inlined, so their names appear only in the
/// debugging data.
const SETS_FORMAT: [&str; 4] =
    ["8ios_base9precisionEl", "8ios_base4setfE", "8ios_base5flagsESt", "4fillEc"];

/// The name of the part of a step's state that stands for all of Fortran's units.
pub const UNITS: &str = "Fortran's units";

/// Whether a step with these `calls` both opens and closes Fortran's units.
pub fn closes_its_units(calls: &BTreeSet<String>) -> bool {
    calls_kind(calls, SymbolKind::OpensUnit) && calls_kind(calls, SymbolKind::ClosesUnit)
}

fn calls_kind(calls: &BTreeSet<String>, kind: SymbolKind) -> bool {
    calls.iter().any(|call| kind.matches(call))
}

impl<'a> ObjectCode<'a> {
    /// The state that `entry` uses. An unknown call may use that of any of `libraries`. A trusted
    /// step is assumed to leave its thread and its process as it found them.
    pub fn state(&self, entry: &'a str, libraries: &[Library], is_trusted: bool) -> StepState {
        let calls = self.calls(entry);
        let mut state = StepState::default();
        for dependency in self.dependencies(entry) {
            if let Dependency::Variable(file, name) = dependency
                && !imports::is_mpi(name)
                && let Some(violation) = self.variable_violation(file, name)
            {
                let symbol = self.files[file].elf.symbol_by_name(name);
                state.is_bound_to_thread |=
                    symbol.is_some_and(|symbol| symbol.kind() == object::SymbolKind::Tls);
                state.parts.insert(format!("the variable {}", violation.chain.concat()), true);
            }
        }
        let calls_any = |predicate: &dyn Fn(&str) -> bool| calls.iter().any(|call| predicate(call));
        let calls_one = |names: &str| calls_any(&|call| is_among(names, imports::base_name(call)));

        for call in calls.iter().filter(|call| imports::keeps_state(call) && !sets_up(call)) {
            let part = match imports::impurity(call) {
                Some(imports::Impurity::Random) => "the state of random numbers".into(),
                _ => format!("the state behind `{}`", demangled(call)),
            };
            state.parts.insert(part, true);
        }
        if calls_any(&imports::is_unknown) && !is_trusted {
            state
                .parts
                .extend(libraries.iter().map(|one| (format!("the library `{}`", one.name), true)));
        }
        let leaves_open = calls_one("fopen fdopen open openat creat popen socket")
            && !calls_one("fclose close pclose");
        if leaves_open || (calls_any(&imports::uses_open_file) && !calls_any(&imports::opens_file))
        {
            state.parts.insert("open files".into(), leaves_open);
        }
        if is_trusted {
            return StepState { is_bound_to_thread: false, ..state };
        }
        // Object code does not show which unit a statement uses, and two threads may open the same one.
        if calls_kind(&calls, SymbolKind::IoStatement) {
            state.parts.insert(
                UNITS.into(),
                calls_kind(&calls, SymbolKind::OpensUnit) && !closes_its_units(&calls),
            );
        }
        let uses_cout = calls_any(&|call| call.contains("henson_cout") || call == "_ZSt4cout");
        if uses_cout && self.may_set_format() {
            state.parts.insert("the format of `std::cout`".into(), true);
            state.is_bound_to_thread = true;
        }
        state.sets_up = calls_any(&sets_up) || self.reaches_code(entry, loads_floating_control);
        state
    }

    /// Whether any of the objects may change a C++ stream's format.
    fn may_set_format(&self) -> bool {
        let has = |names: &[u8]| {
            let mut names = names.split(|&byte| byte == 0).flat_map(str::from_utf8);
            names.any(|name| SETS_FORMAT.iter().any(|part| name.contains(part)))
        };
        self.files.iter().any(|file| {
            let names = file.elf.section_by_name(".debug_str").and_then(|names| names.data().ok());
            // Without debugging data, assume that it does.
            names.is_none_or(has)
                || file
                    .elf
                    .symbols()
                    .flat_map(|symbol| symbol.name())
                    .any(|name| name.contains("St13_Setprecision"))
        })
    }

    /// Whether `predicate` holds for the machine code of any function that `entry` reaches.
    fn reaches_code(&self, entry: &'a str, predicate: fn(&[u8]) -> bool) -> bool {
        self.sections(entry).into_iter().any(|(file, index)| {
            let section = self.files[file].elf.section_by_index(index);
            section.is_ok_and(|symbol| {
                symbol.kind() == SectionKind::Text && symbol.data().is_ok_and(predicate)
            })
        })
    }

    /// Every section that `entry` reaches.
    fn sections(&self, entry: &'a str) -> Vec<super::SectionId> {
        let start = self.globals.get(entry).and_then(|&symbol| self.target(symbol, 0)?.0);
        let mut found = Vec::from_iter(start);
        let mut seen = std::collections::HashSet::new();
        let mut next = 0;
        while let Some(&(file, index)) = found.get(next) {
            let section = self.files[file].elf.section_by_index(index);
            for (_, relocation) in section.iter().flat_map(|section| section.relocations()) {
                if let object::RelocationTarget::Symbol(symbol) = relocation.target() {
                    let target = self.target((file, symbol), 0).and_then(|target| target.0);
                    found.extend(target.filter(|target| seen.insert(*target)));
                }
            }
            next += 1;
        }
        found
    }
}

fn sets_up(symbol: &str) -> bool {
    is_among(SETS_UP, symbol)
        || symbol.starts_with("_ZNSt10filesystem12current_pathERK")
        || SymbolKind::ChangesFolder.matches(symbol)
        || SymbolKind::ChangesUmask.matches(symbol)
}

/// Whether `code` has x86's `ldmxcsr` from the stack, as `_MM_SET_FLUSH_ZERO_MODE` and its kin do.
fn loads_floating_control(code: &[u8]) -> bool {
    let predicate = |bytes: &[u8]| {
        matches!(
            bytes,
            [0x0f | 0xf8, 0xae, 0x14 | 0x54 | 0x94, 0x24] | [0x0f, 0xae, 0x55, 0x80..=0xff]
        )
    };
    cfg!(target_arch = "x86_64") && code.windows(4).any(predicate)
}
