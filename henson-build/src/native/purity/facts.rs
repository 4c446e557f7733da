//! What a routine's object code says about where it may run, and about whether it has changed.

use super::{Dependency, Elf, ObjectCode, SectionId, imports};
use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget, SymbolKind};
use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;
use xxhash_rust::xxh3::{Xxh3, xxh3_64_with_seed};

impl<'a> ObjectCode<'a> {
    /// Whether `entry` may call MPI, itself or through a library that `library_has_mpi`.
    pub fn reaches_mpi(&self, entry: &'a str, library_has_mpi: bool) -> bool {
        self.calls(entry)
            .iter()
            .any(|name| imports::is_mpi(name) || (library_has_mpi && imports::is_unknown(name)))
    }

    /// What `entry` reaches that none of the objects defines.
    pub fn calls(&self, entry: &'a str) -> BTreeSet<String> {
        let import = |dependency| match dependency {
            Dependency::Import(name) => Some(name.to_owned()),
            Dependency::Variable(..) => None,
        };
        self.dependencies(entry).into_iter().filter_map(import).collect()
    }

    /// The writable variables of Fortran objects that `entry` reaches, each with its size.
    pub fn fortran_variables(&self, entry: &str) -> BTreeSet<(String, u64)> {
        let Some((entry, _)) = self.globals.get_key_value(entry) else { return BTreeSet::new() };
        let mut found = BTreeSet::new();
        for dependency in self.dependencies(entry) {
            if let Dependency::Variable(file, name) = dependency
                && self.files[file].debug.has_fortran
                && self.variable_violation(file, name).is_some()
            {
                let size =
                    self.files[file].elf.symbol_by_name(name).map_or(0, |symbol| symbol.size());
                found.insert((name.to_owned(), size));
            }
        }
        found
    }

    /// A digest of all the code and data that `entry` reaches. It includes `libraries` only if the code
    /// calls an unknown import.
    pub fn digest(&self, entry: &'a str, libraries: u64) -> u64 {
        let Some(start) = self.globals.get(entry).and_then(|&at| self.target(at, 0)?.0) else {
            return xxh3_64_with_seed(entry.as_bytes(), libraries);
        };
        // Sections are numbered in the order in which they are reached. Their names would not do,
        // since the compiler numbers local names through the whole file.
        let mut digest = Xxh3::new();
        let mut order = vec![start];
        let mut numbers = HashMap::from([(start, 0)]);
        let mut next = 0;
        while let Some(&(file, index)) = order.get(next) {
            next += 1;
            let elf = &self.files[file].elf;
            let Ok(section) = elf.section_by_index(index) else { continue };
            let mut number_of = |section: SectionId| {
                *numbers.entry(section).or_insert_with(|| (order.push(section), order.len()).1)
            };
            digest.update(&section.size().to_le_bytes());
            digest.update(section.data().unwrap_or_default());
            for (offset, relocation) in section.relocations() {
                let RelocationTarget::Symbol(at) = relocation.target() else { continue };
                let Ok(symbol) = elf.symbol_by_index(at) else { continue };
                let Some((target, name, dependency)) = self.target((file, at), 0) else { continue };
                (offset, relocation.addend()).hash(&mut digest);
                match (target, constant(elf, &symbol)) {
                    (_, Some(bytes)) => digest.update(bytes),
                    (Some(target), _) => (number_of(target), symbol.address()).hash(&mut digest),
                    (None, _) => {
                        (name, imports::is_unknown(name).then_some(libraries)).hash(&mut digest)
                    }
                }
                // A variable may get its value from a constructor.
                if let Some(Dependency::Variable(home, _)) = dependency {
                    for section in self.files[home].elf.sections() {
                        if section.name().is_ok_and(|name| name.starts_with(".init_array")) {
                            number_of((home, section.index()));
                        }
                    }
                }
            }
        }
        digest.digest()
    }
}

/// The bytes of a constant in a pool that all of a file's routines share. The rest of the pool must
/// not count.
fn constant<'a>(elf: &Elf<'a>, symbol: &impl ObjectSymbol<'a>) -> Option<&'a [u8]> {
    let index = symbol.section_index().filter(|_| symbol.kind() != SymbolKind::Section)?;
    let pool = elf.section_by_index(index).ok()?;
    let size: usize = pool.name().ok()?.strip_prefix(".rodata.cst")?.parse().ok()?;
    pool.data().ok()?.get(symbol.address() as usize..)?.get(..size)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compiler::Compiler;
    use crate::toolchain::tool;
    use henson_project::sources::Language;

    /// Compiles `source` as steps are.
    fn with_code<T>(source: &str, read: impl FnOnce(&ObjectCode) -> T) -> T {
        let folder = tempfile::tempdir().unwrap();
        let object = folder.path().join("steps.o");
        std::fs::write(object.with_extension("c"), source).unwrap();
        let mut command = Compiler::chosen().find(Language::C).unwrap().command();
        command.args(["-O2", "-g", "-ffunction-sections", "-fdata-sections", "-c", "steps.c"]);
        tool::run(command.current_dir(&folder), "cannot compile").unwrap();
        read(&ObjectCode::new([(&std::fs::read(&object).unwrap()[..], object.as_path())]).unwrap())
    }

    #[test]
    fn a_digest_follows_what_the_routine_reaches_and_nothing_else() {
        let digest = |other: &str, factor: &str, libraries| {
            let source = format!(
                "{other}\n__attribute__((noinline)) static double g(double x) {{ return {factor} * x; }}
                 double f(double x) {{ return g(x) + 1; }}"
            );
            with_code(&source, |code| code.digest("f", libraries))
        };
        let plain = digest("", "1.5", 0);
        assert_eq!(plain, digest("/* a\nb */ double h(double x) { return x * 0.3; }", "1.5", 1));
        assert_ne!(plain, digest("", "2.5", 0));
        let [one, other] = [0, 1].map(|libraries| digest("double k(void);", "k()", libraries));
        assert_ne!(one, other);
    }

    #[test]
    fn only_state_that_outlasts_a_call_ties_a_step_to_its_process() {
        let source = r#"
            #include <stdio.h>
            #include <stdlib.h>
            int counts(void) { static int n; return ++n; }
            int draws(void) { return rand(); }
            int reads(FILE* file) { return fgetc(file); }
            int writes(void) { FILE* file = fopen(getenv("F"), "w"); fputs("ab", file); return fclose(file); }
            int prints(void) { return printf("%d\n", 1); }"#;
        let steps = ["counts", "draws", "reads", "writes", "prints"];
        let found = with_code(source, |code| {
            steps.map(|step| !code.state(step, &[], false).parts.is_empty())
        });
        assert_eq!(found, [true, true, true, false, false]);
    }
}
