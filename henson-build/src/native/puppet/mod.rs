//! Makes a program into a puppet.

pub mod format_1;
mod glue;
mod mpi_use;
mod process_state;
mod python;
mod thread_level;

use super::compile::role::Role;
use super::inspect::elf::Symbols;
use super::purity::{Code, Rules};
use super::seal::{self, Content, Parts, Unit};
use super::settings::Settings;
use super::{Build, RustTools, demangled};
use crate::cache;
use henson_core::diagnostic::Diagnostic;
use henson_core::generate::puppet_symbol;
use henson_core::ir::Puppet;
use henson_project::error::{Context, Result};
use henson_project::sources::{Language, SourceFile};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

impl Build<'_> {
    /// `rust` is needed if one of `files` is in Rust. A puppet `is_member` if an ensemble uses it.
    pub fn puppet(
        &self,
        puppet: &Puppet,
        files: &[SourceFile],
        settings: &Settings,
        rust: Option<RustTools>,
        is_member: bool,
    ) -> Result<Unit> {
        let name = &puppet.name.value;
        let symbol = puppet_symbol(&puppet.name.value);
        let folder = self.part(&symbol)?;
        let mut inputs = self.objects(files, &settings.compile, Role::of(puppet))?;
        let compiled = inputs.len();
        let is_rust = files.iter().any(|file| file.language == Language::Rust);
        if let Some(tools) = rust.filter(|_| is_rust) {
            inputs.extend(self.rust_program(puppet, files, &folder, tools)?);
        }
        inputs.extend(settings.sealed(self.is_static).cloned());

        // Between an ensemble's items all data is reset, and a Rust program's can only be reset always.
        let is_fresh = !puppet.keeps_globals || puppet.pure.is_some() || (is_rust && is_member);
        let key = (
            &inputs,
            is_fresh,
            puppet.pure.is_some(),
            puppet.trust,
            settings,
            self.has_format_1_journal,
        );
        cache::remember(&folder.join("unit.json"), key, || {
            self.toolchain.progress.begin(&format!("sealing {name}"));
            let owner = format!("puppet `{name}`");
            let whole = folder.join("program.o");
            let options = ["-S"].into_iter().chain(puppet.pure.map(|_| "--unique"));
            let options: Vec<_> = options.map(Into::into).collect();
            seal::join(&inputs, &["main".into()], &options, &whole, &owner)?;
            let symbols = Symbols::read(&whole)?;
            if !symbols.defined.contains_key("main") {
                let error = Diagnostic::new(
                    puppet.name.span,
                    format!("the sources of `{name}` have no main program"),
                );
                return Err(error
                    .help("a puppet is a whole program; for one routine, declare a step")
                    .into());
            }
            self.expect_one_mpi(&owner, puppet.name.span, &symbols, settings)?;
            if let Some(span) = puppet.pure.filter(|_| !puppet.trust && !is_rust) {
                let bytes = std::fs::read(&whole).cannot("read", &whole)?;
                let code = Code::new([(&bytes[..], whole.as_path())])?;
                code.check("main", Rules::Puppet).map_err(|fault| fault.at(span, name, "pure"))?;
            }
            let has_shared =
                settings.linked(self.is_static).count() > settings.sealed(self.is_static).count();
            let outside = (has_shared, mpi_use::of(&whole, &symbols, settings, self.is_static));
            let mut parts =
                parts(puppet, &symbols, &folder, inputs.clone(), (is_rust, is_fresh), outside);
            let library = stateful_libraries(settings).filter(|_| has_shared);
            let library = library.map_or("0".into(), |name| python::c_literal(name.as_bytes()));
            parts.glue.insert_str(0, &format!("#define STATEFUL_LIBRARIES {library}\n"));
            // Rust's objects hold line numbers, so its part of the digest is taken from its text.
            let own = if is_rust { &inputs[..compiled] } else { std::slice::from_ref(&whole) };
            let libraries = settings.files(self.is_static);
            let digest = cache::contents(own.iter().chain(&libraries))?;
            let mut contents =
                vec![Content { name: name.clone(), digest, ..examine(&symbols, is_rust, outside) }];
            if let Some(text) = self.text_digest(files, &settings.compile, &inputs[..compiled])? {
                contents[0].prefer(text ^ cache::contents(&libraries)?);
            }
            if self.has_format_1_journal
                && !is_rust
                && let Ok(former) =
                    self.format_1_digest(files, settings, Role::of(puppet), &options)
            {
                contents[0].format_1_digest = Some(former);
            }
            let exports = vec![["henson_program".into(), symbol.clone()]];
            let unit = self.seal(Parts { owner, exports, contents, ..parts })?;
            let _ = std::fs::remove_file(&whole);
            Ok((unit, [inputs.clone(), libraries].concat()))
        })
    }
}

/// The names of the shared libraries whose variables a later run could notice, with slashes between them.
fn stateful_libraries(settings: &Settings) -> Option<String> {
    let shared = settings.libraries.iter().flat_map(|library| &library.shared);
    let stateful = shared
        .filter(|path| !process_state::is_reusable(path) && process_state::has_variables(path));
    let names: BTreeSet<_> = stateful.flat_map(|path| path.file_name()?.to_str()).collect();
    (!names.is_empty()).then(|| Vec::from_iter(names).join("/"))
}

/// What the imports of a program say about it.
fn examine(symbols: &Symbols, is_rust: bool, (has_shared, mpi): (bool, u32)) -> Content {
    let is_python = symbols.imports_any(&["henson_python_main"]);
    let unknown = symbols.undefined.iter().find(|name| !process_state::leaves_nothing(name));
    let lasting = match unknown {
        _ if is_python => Some("is Python".into()),
        _ if is_rust => Some("is Rust".into()),
        _ if has_shared => Some("links a shared library".into()),
        unknown => unknown.map(|name| format!("uses `{}`", demangled(name))),
    };
    // A script that needs MPI starts it, as it does alone.
    let uses_mpi = !is_python && mpi & mpi_use::CALLS != 0;
    Content { is_program: true, lasting, uses_mpi, ..Content::default() }
}

fn parts<'a>(
    puppet: &Puppet,
    symbols: &'a Symbols,
    folder: &'a Path,
    inputs: Vec<PathBuf>,
    (is_rust, is_fresh): (bool, bool),
    (has_shared, mpi): (bool, u32),
) -> Parts<'a> {
    let chosen = |options: &[(bool, &'static str)]| {
        options.iter().filter(|option| option.0).map(|option| option.1).collect::<Vec<_>>()
    };
    let mut defines = glue::defines(symbols, is_rust, has_shared);
    defines.extend((is_rust && symbols.imports_any(&["MPI_Init_thread"])).then_some("RUST_MPI"));
    // A switch costs only what the program can need. Fortran's STOP reports the floating-point flags.
    let is_fenv = |name: &str| {
        [
            "feset",
            "feget",
            "fetest",
            "feclear",
            "feraise",
            "fehold",
            "feupdate",
            "feenable",
            "fedisable",
        ]
        .iter()
        .any(|prefix| name.starts_with(prefix))
    };
    let sees_floating = symbols.imports(is_fenv)
        || symbols.imports_prefix(&[
            "__ieee_",
            "_gfortran_ieee",
            "_gfortran_set_fpe",
            "_gfortran_stop",
            "_gfortran_error_stop",
        ]);
    let flags = chosen(&[
        (true, "0"),
        (is_fresh || is_rust, "FRESH"),
        (sees_floating || symbols.may_set_floating || has_shared, "FLOATING"),
        (
            !is_rust
                && symbols.imports_prefix(&[
                    "henson_python_main",
                    "chdir",
                    "fchdir",
                    "_gfortran_chdir",
                    "_ZNSt10filesystem12current_path",
                ]),
            "CHDIR",
        ),
        // Code outside the unit may then free or keep what it allocates.
        (
            has_shared || ["_Znwm", "_Znam"].iter().any(|new| symbols.defined.contains_key(*new)),
            "SHARED",
        ),
        (symbols.imports_prefix(&["getopt", "__posix_getopt"]), "GETOPT"),
        (has_shared || (!is_rust && symbols.imports_any(&["environ", "__environ"])), "ENVIRONMENT"),
        (puppet.trust, "TRUSTED"),
    ]);
    // Rust's standard library must start afresh each time, even where the program's own data is kept.
    let reset = if is_fresh || !is_rust { "*" } else { "*libstd-*.rlib:*" };
    Parts {
        owner: String::new(),
        folder,
        inputs,
        symbols,
        is_captured: puppet.pure.is_some(),
        defines,
        glue: format!(
            "#include \"puppet.h\"\n{}PROGRAM({}, {mpi})\n",
            glue::wrappers(symbols),
            flags.join(" | ")
        ),
        script: Some(script(reset)),
        exports: Vec::new(),
        contents: Vec::new(),
    }
}

/// Gathers each kind of data between its marks. `reset` is the files whose data a fresh start resets.
fn script(reset: &str) -> String {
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
