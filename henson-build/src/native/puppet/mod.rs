//! Makes a program into a puppet.

mod format_1;
mod glue;
mod mpi_use;
mod process_state;
mod python;
mod thread_level;

use super::compile::role::Role;
use super::inspect::elf::Symbols;
use super::purity::{ObjectCode, Rules};
use super::seal::{CodeFacts, SealInput, SealedUnit};
use super::settings::Settings;
use super::{Build, RustTools, demangled};
use crate::cache;
use glue::LinkedProgram;
use henson_core::diagnostic::Diagnostic;
use henson_core::generate::puppet_symbol;
use henson_core::ir::Puppet;
use henson_project::error::{Context, Result};
use henson_project::sources::{Language, SourceFile};
use std::collections::BTreeSet;

impl Build<'_> {
    /// Compiles, checks and seals a puppet. `rust` is needed if one of `files` is in Rust, and
    /// `is_member` says whether an ensemble uses it.
    pub fn puppet(
        &self,
        puppet: &Puppet,
        files: &[SourceFile],
        settings: &Settings,
        rust: Option<RustTools>,
        is_member: bool,
    ) -> Result<SealedUnit> {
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

        // All data is reset between an ensemble's items. A Rust program's data is either reset at
        // every start or never, so a member in Rust always starts afresh.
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
            let linked = folder.join("program.o");
            let options = ["-S"].into_iter().chain(puppet.pure.map(|_| "--unique"));
            let options: Vec<_> = options.map(Into::into).collect();
            self.partial_link(&inputs, &["main".into()], &options, &linked, &owner)?;
            let symbols = Symbols::read(&linked)?;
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
                let bytes = std::fs::read(&linked).cannot("read", &linked)?;
                let code = ObjectCode::new([(&bytes[..], linked.as_path())])?;
                code.check("main", Rules::Puppet)
                    .map_err(|violation| violation.at(span, name, "pure"))?;
            }
            let has_shared_library =
                settings.linked(self.is_static).count() > settings.sealed(self.is_static).count();
            let program = LinkedProgram {
                symbols: &symbols,
                is_rust,
                is_fresh,
                is_trusted: puppet.trust,
                sets_threads: puppet.launch.variables().any(|name| name.value == "OMP_NUM_THREADS"),
                has_shared_library,
                stateful_libraries: if has_shared_library {
                    stateful_libraries(settings)
                } else {
                    BTreeSet::new()
                },
                mpi_use: mpi_use::of(self, &linked, &symbols, settings),
            };
            // Rust's objects hold line numbers, so they are left out here, and their source text is digested
            // elsewhere.
            let digested =
                if is_rust { &inputs[..compiled] } else { std::slice::from_ref(&linked) };
            let libraries = settings.files(self.is_static);
            let digest = cache::contents(digested.iter().chain(&libraries))?;
            let mut facts = CodeFacts {
                name: name.clone(),
                digest,
                is_program: true,
                leftover_state: leftover_state(&program),
                // A script that needs MPI initialises it itself, as it does when it runs alone.
                uses_mpi: !program.is_python() && program.mpi_use & mpi_use::CALLS != 0,
                ..CodeFacts::default()
            };
            if let Some(text) = self.source_digest(files, &settings.compile, &inputs[..compiled])? {
                facts.use_source_digest(text ^ cache::contents(&libraries)?);
            }
            if self.has_format_1_journal
                && !is_rust
                && let Ok(former) =
                    self.format_1_digest(files, settings, Role::of(puppet), &options)
            {
                facts.format_1_digest = Some(former);
            }
            let unit = self.seal(SealInput {
                owner,
                folder: &folder,
                inputs: inputs.clone(),
                symbols: &symbols,
                is_captured: puppet.pure.is_some(),
                defines: program.defines(),
                glue: program.glue(self.toolchain.family),
                script: Some(program.linker_script()),
                exports: vec![["henson_program".into(), symbol.clone()]],
                facts: vec![facts],
            })?;
            let _ = std::fs::remove_file(&linked);
            Ok((unit, [inputs.clone(), libraries].concat()))
        })
    }
}

/// Why a run of the program may leave state in its process, if it may.
fn leftover_state(program: &LinkedProgram) -> Option<String> {
    let mut imports = program.symbols.undefined.iter();
    match imports.find(|name| !process_state::leaves_no_state(name)) {
        _ if program.is_python() => Some("is Python".into()),
        _ if program.is_rust => Some("is Rust".into()),
        _ if program.has_shared_library => Some("links a shared library".into()),
        unknown => unknown.map(|name| format!("uses `{}`", demangled(name))),
    }
}

/// The file names of the shared libraries whose variables a later run could notice.
fn stateful_libraries(settings: &Settings) -> BTreeSet<&str> {
    let shared = settings.libraries.iter().flat_map(|library| &library.shared);
    let stateful = shared
        .filter(|path| !process_state::is_reusable(path) && process_state::has_variables(path));
    stateful.flat_map(|path| path.file_name()?.to_str()).collect()
}
