//! Writes the glue of a puppet. Each part of it slows the switch to the puppet, so a program gets
//! only the parts that its imports call for.

use crate::compiler::{Compiler, SymbolKind};
use crate::native::inspect::elf::Symbols;
use crate::native::python::scripts::c_literal;
use crate::native::seal::enabled;
use std::collections::BTreeSet;

/// What the glue depends on, of a program whose objects have been linked into one.
pub struct LinkedProgram<'a> {
    pub symbols: &'a Symbols,
    pub is_rust: bool,
    /// Whether its static data is reset at each start.
    pub is_fresh: bool,
    pub is_trusted: bool,
    /// Whether its `env` has `OMP_NUM_THREADS`.
    pub sets_threads: bool,
    pub has_shared_library: bool,
    /// The file names of the shared libraries whose variables a fresh start cannot reset.
    pub stateful_libraries: BTreeSet<&'a str>,
    /// The bits of the runtime's `MpiUse`.
    pub mpi_use: u32,
}

impl LinkedProgram<'_> {
    pub fn is_python(&self) -> bool {
        self.symbols.imports_any(&["henson_python_main"])
    }

    /// The macros that the glue's headers test, without their prefix.
    pub fn defines(&self) -> Vec<&'static str> {
        let Self { symbols, is_rust, has_shared_library, .. } = *self;
        let imports = |prefixes: &[&str]| symbols.imports_prefix(prefixes);
        let sets_cpp_locale = imports(&["_ZNSt6locale6global"]);
        // Rust's standard library imports all that it could call, so its imports say little.
        let sets_locale = !is_rust && imports(&["setlocale"]);
        let sets_umask =
            !is_rust && (imports(&["umask"]) || symbols.imports_kind(SymbolKind::ChangesUmask));
        let has_tasks = symbols.imports_kind(SymbolKind::OpenMpTask)
            && !symbols.imports_kind(SymbolKind::OpenMpCancel);
        let has_threads = self.sets_threads && imports(&["GOMP_", "omp_"]);
        enabled([
            (imports(&["__gxx_personality"]), "EXCEPTIONS"),
            (symbols.imports_kind(SymbolKind::OpenMpDirective), "OPENMP"),
            (has_tasks, "OPENMP_TASKS"),
            (has_threads || symbols.imports(sets_openmp), "OPENMP_SETTINGS"),
            (has_shared_library || sets_cpp_locale || sets_locale, "LOCALE"),
            (sets_cpp_locale, "CPP_LOCALE"),
            (sets_umask, "UMASK"),
            (has_shared_library, "SHARED"),
            (self.uses_getopt(), "GETOPT"),
            (symbols.imports(|name| file_stream_type(name).is_some()), "FILE_STREAMS"),
            (symbols.is_large, "LARGE"),
            (is_rust && symbols.imports_any(&["MPI_Init_thread"]), "RUST_MPI"),
        ])
    }

    /// The C that hooks single imports by name, and describes the program to the runtime.
    pub fn glue(&self, family: &Compiler) -> String {
        let hook = |name: &String| match file_stream_type(name) {
            Some(ty) => Some(format!("CONSTRUCTS({ty}, {name})\n")),
            None => (family.parallel_region_hook)(name),
        };
        let hooks: String = self.symbols.undefined.iter().filter_map(hook).collect();
        let libraries = match Vec::from_iter(self.stateful_libraries.iter().copied()).join("/") {
            names if names.is_empty() => "0".into(),
            names => c_literal(names.as_bytes()),
        };
        format!(
            "#define STATEFUL_LIBRARIES {libraries}\n#include \"puppet.h\"\n{hooks}PROGRAM({}, {})\n",
            self.runtime_flags().join(" | "),
            self.mpi_use
        )
    }

    /// The constants of `glue/puppet.h` that tell the runtime what to save and restore at a switch.
    fn runtime_flags(&self) -> Vec<&'static str> {
        const FENV_CALLS: [&str; 9] = [
            "feset",
            "feget",
            "fetest",
            "feclear",
            "feraise",
            "fehold",
            "feupdate",
            "feenable",
            "fedisable",
        ];
        let Self { symbols, is_rust, has_shared_library, .. } = *self;
        let uses_floating_point_environment = symbols.imports_prefix(&FENV_CALLS)
            || symbols.imports_kind(SymbolKind::UsesFloatingPointEnvironment)
            || symbols.may_set_floating;
        let changes_folder = self.is_python()
            || symbols.imports_prefix(&["chdir", "fchdir", "_ZNSt10filesystem12current_path"])
            || symbols.imports_kind(SymbolKind::ChangesFolder);
        let replaces_new = ["_Znwm", "_Znam"].iter().any(|new| symbols.defined.contains_key(*new));
        let reads_environ = !is_rust && symbols.imports_any(&["environ", "__environ"]);
        enabled([
            (true, "0"),
            (self.is_fresh || is_rust, "FRESH"),
            (has_shared_library || uses_floating_point_environment, "FLOATING"),
            (!is_rust && changes_folder, "CHDIR"),
            // Code outside the unit may then free or keep what the program allocates.
            (has_shared_library || replaces_new, "SHARED"),
            (self.uses_getopt(), "GETOPT"),
            (has_shared_library || reads_environ, "ENVIRONMENT"),
            (self.is_trusted, "TRUSTED"),
        ])
    }

    fn uses_getopt(&self) -> bool {
        self.symbols.imports_prefix(&["getopt", "__posix_getopt"])
    }

    /// The linker script that puts each kind of static data between two symbols of `glue/puppet.h`, so that the runtime can reset it.
    pub fn linker_script(&self) -> String {
        // Rust's standard library must start afresh each time, even where the program's own data is kept.
        let reset = if self.is_fresh || !self.is_rust { "*" } else { "*libstd-*.rlib:*" };
        let sections = [
            (
                ".data.rel.ro.henson_init",
                "init",
                "*(.preinit_array) *(SORT_BY_INIT_PRIORITY(.init_array.*)) *(.init_array .ctors)"
                    .into(),
            ),
            (
                ".data.rel.ro.henson_fini",
                "fini",
                "*(SORT_BY_INIT_PRIORITY(.fini_array.*)) *(.fini_array .dtors)".into(),
            ),
            (".data.henson", "data", format!("{reset}(.data .data.*)")),
            (".bss.henson", "bss", format!("{reset}(.bss .bss.* COMMON) *glue.o(.bss .bss.*)")),
            (".tdata.henson", "tdata", "*(.tdata .tdata.*)".into()),
            (".tbss.henson", "tbss", "*(.tbss .tbss.*)".into()),
            (".ldata.henson", "ldata", "*(.ldata .ldata.*)".into()),
            (".lbss.henson", "lbss", "*(.lbss .lbss.* LARGE_COMMON)".into()),
        ];
        let section = |(name, mark, inputs): (&str, &str, String)| {
            format!(
                "  {name} 0 : {{ *(henson.henson_{mark}_start) {inputs} *(henson.henson_{mark}_end) }}\n"
            )
        };
        format!(
            "SECTIONS {{\n  .data.rel.ro 0 : {{ *(.data.rel.ro .data.rel.ro.*) }}\n{}}}\n",
            sections.map(section).concat()
        )
    }
}

fn sets_openmp(symbol: &str) -> bool {
    symbol.strip_prefix("omp_set_").is_some_and(|setting| !setting.contains("lock"))
}

/// The type that `symbol` constructs, if it is a constructor of something that writes a file.
fn file_stream_type(symbol: &str) -> Option<&'static str> {
    let (name, rest) = symbol.strip_prefix("_ZNSt1")?.split_once("IcSt11char_traitsIcEEC")?;
    let types = ["filebuf", "ofstream", "fstream"];
    let found = types.into_iter().find(|ty| name.get(1..) == Some(&format!("basic_{ty}")));
    found.filter(|_| rest.starts_with(['1', '2']))
}
