//! The description that each family of compilers fills in.

use super::dump::DumpFormat;
use super::symbols::SymbolKind;
use henson_project::sources::Language;

/// A family of compilers for C, C++ and Fortran.
pub struct Compiler {
    /// The family's name in messages.
    pub name: &'static str,
    pub c: Driver,
    pub cpp: Driver,
    pub fortran: Driver,
    /// The environment variables of its own that change what it makes.
    pub variables: &'static [&'static str],
    /// The flag that leaves a Fortran routine's large local arrays on the stack.
    pub reentrant_flag: &'static str,
    /// No release makes a local Fortran array static that has this many bytes or fewer.
    pub largest_stack_array: u64,
    /// The flag with which the result of `matmul` reaches `henson_save` as a temporary.
    pub matmul_flag: &'static str,
    /// The flag that lifts the limit on the length of a line of Fortran.
    pub long_lines_flag: &'static str,
    /// The value of `-x` for Fortran that is not preprocessed.
    pub plain_fortran: &'static str,
    /// The flag with which a partial link turns LTO objects into machine code.
    pub lto_to_machine_code_flag: &'static str,
    pub binutils: Binutils,
    pub libraries: Libraries,
    pub dump: DumpFormat,
    pub recording: Recording,
    /// The runtime's folder that holds the family's `fortran.h`, `openmp.h` and `record.sh`.
    pub glue_folder: &'static str,
    /// The routines of the Fortran library that `fortran.h` wraps with the linker's `--wrap`.
    pub wrapped_fortran_routines: &'static [&'static str],
    /// The line of glue, from `openmp.h`, that hooks a symbol if it starts a parallel region.
    pub parallel_region_hook: fn(&str) -> Option<String>,
    /// Whether a symbol is one of the family's own, of the given kind.
    pub(super) is_symbol: fn(SymbolKind, &str) -> bool,
    /// The Fortran module and the member of it that a symbol stands for.
    pub(super) module_member: fn(&str) -> Option<(&str, &str)>,
}

/// The command that compiles one language.
pub struct Driver {
    /// Its names, in order of preference. The first is also that of Debian's package.
    pub names: &'static [&'static str],
    /// The value of `-x` for source that is preprocessed.
    pub language: &'static str,
    /// The flags with which it accepts what old code was written for.
    pub legacy_flags: &'static [&'static str],
}

/// The tools that work on object files.
pub struct Binutils {
    /// Debian's package of them.
    pub package: &'static str,
    /// The names of a linker that can link partially with a script, in order of preference.
    pub linkers: &'static [&'static str],
    pub objcopy: &'static str,
    pub objdump: &'static str,
    pub ar: &'static str,
}

/// The libraries that come with the compilers, named as for `-l`.
pub struct Libraries {
    /// All of which an executable has one copy, whatever a puppet lists.
    pub all: &'static [&'static str],
    /// The compiler's helper routines, which every executable links.
    pub support: &'static str,
    pub fortran: &'static str,
    /// The library that `--coverage` needs.
    pub coverage: &'static str,
    /// Libraries that are linked only if an import starts with one of the given prefixes.
    pub on_demand: &'static [(&'static str, &'static [&'static str])],
}

/// How `record.sh` comes to see each compilation and link of an external build.
pub struct Recording {
    /// The variable that lists the folders in which the driver looks for its subprograms.
    pub path_variable: &'static str,
    /// The subprograms that compile, each with its language. The script takes their names.
    pub compilers: &'static [(&'static str, Language)],
    /// The subprogram that links. The script takes its name too.
    pub linker: &'static str,
    /// The options of a compiling subprogram whose values together name its output.
    pub output_options: &'static [&'static str],
}

impl Compiler {
    pub fn driver(&self, language: Language) -> &Driver {
        match language {
            Language::Cpp => &self.cpp,
            Language::Fortran => &self.fortran,
            _ => &self.c,
        }
    }

    /// The file name of the Fortran library's archive.
    pub fn fortran_archive(&self) -> String {
        format!("lib{}.a", self.libraries.fortran)
    }
}
