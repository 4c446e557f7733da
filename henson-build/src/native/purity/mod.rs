//! Checks that a routine is pure, by following the relocations of its object code to each import
//! and each writable variable that it can reach.

mod facts;
mod state;

pub use state::{UNITS, closes_its_units};

use super::inspect::dwarf::DebugInfo;
use super::inspect::elf::{self, Elf, demangled};
use super::inspect::imports::{self, Impurity};
use crate::compiler::SymbolKind;
use henson_core::diagnostic::{Diagnostic, Span};
use henson_project::error::Result;
use object::{
    Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionIndex, SectionKind, SymbolIndex,
    SymbolKind as ElfSymbolKind,
};
use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::path::Path;

/// What is being checked.
#[derive(Clone, Copy, PartialEq)]
pub enum Rules {
    Step,
    /// A pure puppet starts afresh and never runs on two threads at once, so it may have static
    /// data.
    Puppet,
}

/// The objects in which a routine's references are followed. Each function has a section of its own.
pub struct ObjectCode<'a> {
    files: Vec<ObjectFile<'a>>,
    globals: HashMap<&'a str, SymbolId>,
}

struct ObjectFile<'a> {
    elf: Elf<'a>,
    debug: DebugInfo,
    /// The named symbols of each section, by address.
    contents: HashMap<SectionIndex, Vec<(u64, &'a str)>>,
}

/// The index of a file, and a symbol in it.
type SymbolId = (usize, SymbolIndex);
/// The index of a file, and a section in it.
type SectionId = (usize, SectionIndex);

/// Something that a routine reaches, and that may make it impure: an import, or a writable variable
/// with the index of its file.
#[derive(Clone, Copy)]
enum Dependency<'a> {
    Import(&'a str),
    Variable(usize, &'a str),
}

/// Why a routine is not pure.
pub struct Violation {
    what: String,
    chain: Vec<String>,
    help: String,
}

impl Violation {
    /// The error for it, at the place where `name` is declared to have `effect`.
    pub fn at(self, span: Span, name: &str, effect: &str) -> Diagnostic {
        Diagnostic::new(span, format!("`{name}` is declared {effect}, but it {}", self.what))
            .note(self.chain.join(" → "))
            .help(self.help)
    }
}

impl<'a> ObjectCode<'a> {
    pub fn new(objects: impl IntoIterator<Item = (&'a [u8], &'a Path)>) -> Result<Self> {
        let mut code = Self { files: Vec::new(), globals: HashMap::new() };
        for (bytes, path) in objects {
            let elf = elf::parse(bytes, path)?;
            let mut contents: HashMap<_, Vec<_>> = HashMap::new();
            for symbol in elf.symbols().filter(|symbol| {
                !symbol.is_undefined()
                    && !matches!(symbol.kind(), ElfSymbolKind::Section | ElfSymbolKind::File)
            }) {
                let name = symbol.name().unwrap_or_default();
                if let Some(section) = symbol.section_index() {
                    contents.entry(section).or_default().push((symbol.address(), name));
                }
                if !symbol.is_local() {
                    code.globals.entry(name).or_insert((code.files.len(), symbol.index()));
                }
            }
            for symbols in contents.values_mut() {
                symbols.sort();
            }
            code.files.push(ObjectFile { debug: DebugInfo::read(&elf), elf, contents });
        }
        Ok(code)
    }

    pub fn globals(&self) -> impl Iterator<Item = &'a str> {
        self.globals.keys().copied()
    }

    pub fn debug_info(&self, symbol: &str) -> Option<&DebugInfo> {
        Some(&self.files[self.globals.get(symbol)?.0].debug)
    }

    /// Searches breadth first from `entry`, for the first dependency that `judge` objects to.
    /// Returns that verdict, and the chain of names that leads to it.
    fn search<T>(
        &self,
        entry: &'a str,
        mut judge: impl FnMut(&Dependency<'a>) -> Option<T>,
    ) -> Option<(T, Vec<String>)> {
        let Some(&(file, index)) = self.globals.get(entry) else {
            return judge(&Dependency::Import(entry)).map(|found| (found, Vec::new()));
        };
        let start = (file, self.files[file].elf.symbol_by_index(index).ok()?.section_index()?);
        let mut reached: HashMap<SectionId, (Option<SectionId>, &str)> =
            [(start, (None, entry))].into();
        let mut pending = VecDeque::from([start]);
        while let Some(from) = pending.pop_front() {
            for (_, relocation) in
                self.files[from.0].elf.section_by_index(from.1).ok()?.relocations()
            {
                let RelocationTarget::Symbol(index) = relocation.target() else { continue };
                let Some((section, name, dependency)) =
                    self.target((from.0, index), relocation.addend())
                else {
                    continue;
                };
                if let Some(found) = dependency.as_ref().and_then(&mut judge) {
                    let steps = std::iter::successors(reached.get(&from), |(before, _)| {
                        reached.get(&(*before)?)
                    });
                    let mut chain: Vec<_> = steps
                        .map(|(_, name)| demangled(name))
                        .filter(|name| !name.is_empty())
                        .collect();
                    chain.reverse();
                    chain.dedup();
                    return Some((found, chain));
                }
                if let Some(section) = section
                    && let Entry::Vacant(place) = reached.entry(section)
                {
                    place.insert((Some(from), name));
                    pending.push_back(section);
                }
            }
        }
        None
    }

    /// Every dependency of `entry`, nearest first. One that is referred to twice is listed twice.
    fn dependencies(&self, entry: &'a str) -> Vec<Dependency<'a>> {
        let mut found = Vec::new();
        self.search(entry, |dependency| {
            found.push(*dependency);
            None::<()>
        });
        found
    }

    /// Resolves a reference: the section to follow, the name of what is there, and the dependency
    /// that it is, if any.
    fn target(
        &self,
        (file, index): SymbolId,
        addend: i64,
    ) -> Option<(Option<SectionId>, &'a str, Option<Dependency<'a>>)> {
        let symbol = self.files[file].elf.symbol_by_index(index).ok()?;
        let name = symbol.name().unwrap_or_default();
        if symbol.is_undefined() {
            return self
                .globals
                .get(name)
                .map_or(Some((None, name, Some(Dependency::Import(name)))), |defined| {
                    self.target(*defined, 0)
                });
        }
        let Some(index) = symbol.section_index() else {
            return Some((None, name, Some(Dependency::Variable(file, name))));
        };
        let section = self.files[file].elf.section_by_index(index).ok()?;
        let name = match self.files[file].contents.get(&index) {
            // The addend of a reference from code is relative to the end of its instruction, four
            // bytes on.
            Some(symbols) if symbol.kind() == ElfSymbolKind::Section => {
                symbols[symbols.partition_point(|symbol| symbol.0 as i64 <= addend + 4).max(1) - 1]
                    .1
            }
            _ => name,
        };
        let is_data = matches!(
            section.kind(),
            SectionKind::Data
                | SectionKind::UninitializedData
                | SectionKind::Tls
                | SectionKind::UninitializedTls
        );
        let is_writable =
            is_data && !section.name().is_ok_and(|name| name.starts_with(".data.rel.ro"));
        Some((Some((file, index)), name, is_writable.then_some(Dependency::Variable(file, name))))
    }

    /// Checks that all which `entry` reaches is pure.
    pub fn check(&self, entry: &'a str, rules: Rules) -> Result<(), Violation> {
        let judge = |dependency: &Dependency| match *dependency {
            Dependency::Import(name) if rules == Rules::Puppet && is_for_programs(name) => None,
            Dependency::Import(name) => {
                imports::impurity(name).map(|why| import_violation(name, why))
            }
            Dependency::Variable(_, name) if imports::is_mpi(name) => None,
            Dependency::Variable(file, name) => {
                (rules == Rules::Step).then(|| self.variable_violation(file, name)).flatten()
            }
        };
        self.search(entry, judge).map_or(Ok(()), |(violation, chain)| {
            Err(Violation { chain: [chain, violation.chain].concat(), ..violation })
        })
    }

    /// Why a pure step may not reach the variable `symbol`, unless it is constant in effect.
    fn variable_violation(&self, file: usize, symbol: &str) -> Option<Violation> {
        // The compilers' own tables, and the guards of constants that are built at first use.
        let is_generated =
            ["DW.ref.", "_ZGV", "_ZTV", "_ZTI"].iter().any(|prefix| symbol.starts_with(prefix))
                || SymbolKind::TypeTable.matches(symbol);
        let name = demangled(symbol);
        let name = name.rsplit("::").next().unwrap_or_default();
        let known = self.files[file].debug.variable(name);
        if is_generated
            || is_library_cache(symbol)
            || known.is_some_and(|variable| variable.is_constant)
        {
            return None;
        }
        let (what, advice) = match known.is_some_and(|variable| variable.is_const_pointer) {
            true => ("writable memory behind", "point to `const`"),
            false => ("the writable variable", "`const` (a `parameter`)"),
        };
        Some(Violation {
            what: format!("reaches {what} `{name}`"),
            chain: vec![
                known.map_or(name.into(), |variable| format!("{name} ({})", variable.file)),
            ],
            help: format!(
                "make `{name}` a local variable, or {advice} if nothing writes it; or declare the step `global`"
            ),
        })
    }
}

/// Whether `symbol` is a static variable in a function of the C++ library's or Eigen's headers. Those
/// are set up once, safely for threads, and change no result.
fn is_library_cache(symbol: &str) -> bool {
    let Some(function) = symbol.strip_prefix("_ZZ") else { return false };
    let scope = function.trim_start_matches(['N', 'K']);
    ["St", "9__gnu_cxx", "5Eigen8internal"].iter().any(|known| scope.starts_with(known))
        && !scope.starts_with("St12experimental")
}

/// Whether `symbol` is allowed in a pure puppet, though not in a pure step.
fn is_for_programs(symbol: &str) -> bool {
    let is_api = imports::is_henson_api(symbol) && !symbol.contains("comm");
    is_api || ["atexit", "_exit"].contains(&symbol)
}

fn import_violation(symbol: &str, why: Impurity) -> Violation {
    // What an inlined stream leaves behind is a reference to its vtable.
    let name = if symbol.contains("fstream") || symbol.contains("filebuf") {
        "std::fstream".into()
    } else {
        demangled(symbol)
    };
    let (what, advice) = match why {
        Impurity::Files => {
            (format!("uses files, through `{name}`"), "pass the data in or out instead")
        }
        Impurity::Mpi => (
            format!("uses MPI, through `{name}`"),
            "combine results in the workflow, with `allreduce`",
        ),
        Impurity::Threads => (
            format!("uses OpenMP or threads of its own, through `{name}`"),
            "let a `fan` spread the work",
        ),
        Impurity::Random => (
            format!("draws from the process's one random generator, through `{name}`"),
            "pass in a seed for a generator of its own",
        ),
        Impurity::Process => {
            (format!("uses state of the whole process, through `{name}`"), "pass in what it needs")
        }
        Impurity::Unknown => (
            format!("calls `{name}`, which is in none of its sources"),
            "add its source, or set `trust = true` if you know it to be pure",
        ),
    };
    Violation { what, chain: vec![name], help: format!("{advice}; or declare it `global`") }
}
