//! The state of its process that a step's object code uses.

use super::{Code, End, demangled, imports};
use crate::toolchain::libraries::Library;
use henson_core::StepState;
use object::{Object, ObjectSection, ObjectSymbol, SectionKind, SymbolKind};
use std::cell::RefCell;
use std::collections::BTreeSet;

/// Calls that change what every later step, command and thread must find.
const SETS_UP: &str = "chdir fchdir setenv putenv unsetenv clearenv umask setlocale \
    fesetround fesetenv feupdateenv feenableexcept fedisableexcept";
const SETS_UP_PREFIXES: [&str; 3] =
    ["_gfortran_chdir", "_gfortran_umask", "_ZNSt10filesystem12current_pathERK"];

/// The inline functions that change a stream's format, which leave only their names, for the debugger.
const SETS_FORMAT: [&str; 4] =
    ["8ios_base9precisionEl", "8ios_base4setfE", "8ios_base5flagsESt", "4fillEc"];

pub const UNITS: &str = "Fortran's units";

/// Whether a step with these `calls` both opens and closes Fortran's units.
pub fn closes_its_units(calls: &BTreeSet<String>) -> bool {
    calls.contains("_gfortran_st_open") && calls.contains("_gfortran_st_close")
}

impl<'a> Code<'a> {
    /// What `entry` uses. Any unknown call may use the state of `libraries`. A trusted step is taken to
    /// leave its thread and its process as it has found them.
    pub fn state(&self, entry: &'a str, libraries: &[Library], is_trusted: bool) -> StepState {
        let calls = self.calls(entry);
        let found = RefCell::new(StepState::default());
        let uses_cout = RefCell::new(false);
        self.search(entry, |end| {
            match *end {
                End::Import(name) => {
                    *uses_cout.borrow_mut() |= name.contains("henson_cout") || name == "_ZSt4cout"
                }
                End::Variable(_, name) if imports::is_mpi(name) => {}
                End::Variable(file, name) => {
                    if let Some(fault) = self.variable_fault(file, name) {
                        let symbol = self.files[file].elf.symbol_by_name(name);
                        let state = &mut *found.borrow_mut();
                        state.is_bound_to_thread |=
                            symbol.is_some_and(|own| own.kind() == SymbolKind::Tls);
                        state.parts.insert(format!("the variable {}", fault.chain.concat()), true);
                    }
                }
            }
            None::<()>
        });
        let mut state = found.into_inner();
        let calls_any = |is_it: &dyn Fn(&str) -> bool| calls.iter().any(|call| is_it(call));
        let calls_one =
            |names: &str| calls_any(&|call| imports::is_among(names, imports::bare(call)));

        for call in calls.iter().filter(|call| imports::keeps_state(call) && !sets_up(call)) {
            let part = match imports::impurity(call) {
                Some(imports::Impurity::Random) => "the state of random numbers".into(),
                _ => format!("the state behind `{}`", demangled(call)),
            };
            state.parts.insert(part, true);
        }
        if calls_any(&imports::is_foreign) && !is_trusted {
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
        if calls_any(&|call| call.starts_with("_gfortran_st_")) {
            state.parts.insert(
                UNITS.into(),
                calls.contains("_gfortran_st_open") && !closes_its_units(&calls),
            );
        }
        if uses_cout.into_inner() && self.may_set_format() {
            state.parts.insert("the format of `std::cout`".into(), true);
            state.is_bound_to_thread = true;
        }
        state.sets_up = calls_any(&sets_up) || self.reaches_code(entry, loads_floating_control);
        state
    }

    fn may_set_format(&self) -> bool {
        let has = |names: &[u8]| {
            let mut names = names.split(|&byte| byte == 0).flat_map(str::from_utf8);
            names.any(|name| SETS_FORMAT.iter().any(|part| name.contains(part)))
        };
        self.files.iter().any(|file| {
            let names = file.elf.section_by_name(".debug_str").and_then(|names| names.data().ok());
            // Without those names, nothing shows that it does not.
            names.is_none_or(has)
                || file
                    .elf
                    .symbols()
                    .flat_map(|own| own.name())
                    .any(|name| name.contains("St13_Setprecision"))
        })
    }

    fn reaches_code(&self, entry: &'a str, is_it: fn(&[u8]) -> bool) -> bool {
        self.sections(entry).into_iter().any(|(file, index)| {
            let section = self.files[file].elf.section_by_index(index);
            section.is_ok_and(|own| own.kind() == SectionKind::Text && own.data().is_ok_and(is_it))
        })
    }

    /// Every section that `entry` reaches.
    fn sections(&self, entry: &'a str) -> Vec<super::Section> {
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
    imports::is_among(SETS_UP, symbol)
        || SETS_UP_PREFIXES.iter().any(|start| symbol.starts_with(start))
}

/// Whether `code` has x86's `ldmxcsr` from the stack, as `_MM_SET_FLUSH_ZERO_MODE` and its kin do.
fn loads_floating_control(code: &[u8]) -> bool {
    let is_it = |bytes: &[u8]| {
        matches!(
            bytes,
            [0x0f | 0xf8, 0xae, 0x14 | 0x54 | 0x94, 0x24] | [0x0f, 0xae, 0x55, 0x80..=0xff]
        )
    };
    cfg!(target_arch = "x86_64") && code.windows(4).any(is_it)
}
