//! Decides between a static and a dynamic executable, and puts its link line together.

use crate::compiler::{Libraries, SymbolKind};
use crate::native::seal::SealedUnit;
use crate::native::settings::Settings;
use crate::toolchain::libraries::{self, Library};
use crate::toolchain::mpi::Mpi;
use crate::toolchain::{Toolchain, tool, wrappers};
use crate::{cache, file_wrappers};
use henson_project::error::Result;
use henson_project::sources::Language;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// Whether any of `units` imports a name that starts with one of `prefixes`.
fn any_imports(units: &[SealedUnit], prefixes: &[&str]) -> bool {
    let mut names = units.iter().flat_map(|unit| &unit.imports);
    names.any(|name| prefixes.iter().any(|prefix| name.starts_with(prefix)))
}

/// The linker's arguments for MPI, with its bindings for each language in which `units` call it.
fn mpi_words(mpi: &Mpi, units: &[SealedUnit], is_static: bool) -> Vec<String> {
    let imports = |prefixes: &[&str]| any_imports(units, prefixes);
    let uses_module =
        units.iter().flat_map(|unit| &unit.imports).any(|name| SymbolKind::MpiModule.matches(name));
    let languages = [
        (Language::Fortran, imports(&["mpi_", "pmpi_", "ompi_f08"]) || uses_module),
        (Language::Cpp, imports(&["_ZN3MPI", "_ZNK3MPI", "_ZTVN3MPI", "ompi_mpi_cxx"])),
        (Language::C, true),
    ];
    let wrappers = languages
        .into_iter()
        .filter(|language| language.1)
        .filter_map(|(language, _)| mpi.wrapper(language));
    wrappers
        .flat_map(|wrapper| &wrapper.link)
        .chain(mpi.private.iter().filter(|_| is_static))
        .cloned()
        .collect()
}

/// Each library that `words` name, with its files if they exist. `glue/udev.c` stands in for
/// libudev.
fn find_libraries(words: &[String], system: &[PathBuf]) -> Vec<(String, Option<Library>)> {
    let folders = libraries::folders(words, Path::new("/"));
    let names: BTreeSet<_> = libraries::names(words)
        .filter(|name| !libraries::is_system(name) && *name != "udev")
        .collect();
    names
        .into_iter()
        .map(|name| (name.to_owned(), Library::find(name, folders.iter().chain(system))))
        .collect()
}

/// Why the executable cannot be static, if it cannot.
pub fn why_dynamic<'a>(
    mpi: Option<&Mpi>,
    mut settings: impl Iterator<Item = &'a Settings>,
    system: &[PathBuf],
) -> Option<String> {
    if let Some(why_dynamic) = settings.find_map(|settings| settings.why_dynamic.clone()) {
        return Some(why_dynamic);
    }
    if system.iter().all(|folder| !folder.join("libc.a").is_file()) {
        return Some("the C library has no static form here".into());
    }
    if let Some(mpi) = mpi {
        let lacks_archive = |words: &[String]| {
            find_libraries(words, system)
                .into_iter()
                .find(|(_, found)| found.as_ref().is_none_or(|found| found.archive.is_none()))
        };
        if lacks_archive(&mpi.c.link).is_some() {
            return Some(format!("{} has no static libraries here", mpi.name));
        } else if mpi.private.is_empty() {
            return Some(format!("pkg-config does not say what a static {} needs", mpi.name));
        } else if let Some((name, _)) = lacks_archive(&mpi.private) {
            return Some(format!("{} needs lib{name}, which has no static form here", mpi.name));
        }
    }
    None
}

/// What the linker needs beyond the Rust code.
pub struct LinkLine {
    pub words: Vec<String>,
    /// The files that those arguments name.
    pub inputs: Vec<PathBuf>,
    /// A folder for rustc to search first. The mpi crate names MPI's library, and must find only its archive.
    pub archives: Option<PathBuf>,
}

impl LinkLine {
    /// A digest that changes when any of its files does.
    pub fn stamp(&self) -> String {
        cache::digest(self.inputs.iter().map(|path| cache::fingerprint(path)).collect::<Vec<_>>())
    }
}

/// Puts the link line together, and compiles the wrappers that it needs.
pub fn line<'a>(
    toolchain: &Toolchain,
    units: &[SealedUnit],
    settings: impl Iterator<Item = &'a Settings>,
    is_static: bool,
    has_rust_steps: bool,
) -> Result<LinkLine> {
    let system = &toolchain.system;
    let mut line = LinkLine {
        words: vec!["-Wl,--no-demangle".into()],
        inputs: units.iter().map(|unit| unit.object.clone()).collect(),
        archives: None,
    };
    for settings in settings {
        line.words.extend(settings.link.iter().cloned());
        for shared in settings
            .linked(is_static)
            .filter(|_| !is_static)
            .filter_map(|library| library.shared.as_ref())
        {
            if line.inputs.contains(shared) {
                continue;
            }
            line.inputs.push(shared.clone());
            if let Some(folder) = shared.parent().filter(|folder| !is_searched(folder)) {
                let folder = folder.display().to_string();
                line.words.extend(["-Xlinker", "-rpath", "-Xlinker", &folder].map(String::from));
            }
        }
    }
    if !units.is_empty() || has_rust_steps {
        line.inputs.push(file_wrappers::object(toolchain, is_static)?);
        line.words.push(file_wrappers::link_option(is_static));
    }
    let mut libraries = Vec::new();
    if let Some(mpi) = &toolchain.mpi {
        let words = mpi_words(mpi, units, is_static);
        let folder = toolchain
            .shared_folder("wrappers", (&mpi.identity, toolchain.compiler(Language::C)?))?;
        let _lock = cache::lock(&folder)?;
        let source = folder.join(if is_static { "static-wrappers.c" } else { "wrappers.c" });
        let wrappers = wrappers::generate(&mpi.calls, mpi.is_open_mpi, is_static);
        cache::write(&source, wrappers.source)?;
        line.inputs.push(compile_support_file(toolchain, &source, &folder)?);
        if mpi.name.starts_with("MPICH") {
            line.inputs.push(compile_support_file(
                toolchain,
                &toolchain.runtime.join("glue/ucx.c"),
                &folder,
            )?);
            line.words.push(match is_static {
                true => "-Wl,--wrap=ucp_disconnect_nb".into(),
                false => "-Wl,--defsym=ucp_disconnect_nb=__wrap_ucp_disconnect_nb".into(),
            });
        }
        if !is_static {
            // Libraries that are opened at run time, as mpi4py is, must find the wrappers too.
            let exported = ["MPI*", "PMPI*", "mpi_*_", "pmpi_*_", "ompi_*_f", "pthread_create"];
            line.words.extend(exported.map(|names| format!("-Wl,--export-dynamic-symbol={names}")));
        } else {
            line.words.push(format!("-Wl,--wrap={}", wrappers.wrapped.join(",--wrap=")));
            line.inputs.push(compile_support_file(
                toolchain,
                &toolchain.runtime.join("glue/udev.c"),
                &folder,
            )?);
            let archives = cache::folder(folder.join("archives"))?;
            for archive in
                find_libraries(&words, system).into_iter().filter_map(|(_, found)| found?.archive)
            {
                let _ = std::os::unix::fs::symlink(
                    &archive,
                    archives.join(archive.file_name().unwrap_or_default()),
                );
                line.inputs.push(archive);
            }
            line.archives = Some(archives);
        }
        libraries.extend(words.into_iter().filter(|word| {
            !is_static || word.starts_with("-Wl,--undefined") || word.starts_with("-Wl,-u")
        }));
    }
    let needs = |prefixes: &[&str]| any_imports(units, prefixes);
    let Libraries { on_demand, fortran, support, .. } = toolchain.family.libraries;
    let needed = on_demand.iter().filter(|(_, prefixes)| needs(prefixes));
    libraries.extend(needed.map(|(name, _)| format!("-l{name}")));
    if is_static {
        // MPI's Fortran bindings call the Fortran library. That library's references to the thread
        // functions are weak, and would stay null unless the link asks for them.
        libraries.extend(needs(&["mpi_"]).then(|| format!("-l{fortran}")));
        let imports = units.iter().flat_map(|unit| &unit.imports);
        let threads: BTreeSet<_> = imports.filter(|name| name.starts_with("pthread_")).collect();
        line.words.extend(threads.into_iter().map(|name| format!("-Wl,-u,{name}")));
    }
    line.words.extend(
        [if is_static { "-Wl,-Bstatic" } else { "-Wl,-Bdynamic" }, "-Wl,--start-group"]
            .map(String::from),
    );
    line.words.extend(line.inputs.iter().map(|path| path.display().to_string()).chain(libraries));
    line.words.extend(
        ["-lm", "-lpthread", "-lc", &format!("-l{support}"), "-Wl,--end-group"].map(String::from),
    );
    Ok(line)
}

/// Whether the dynamic loader searches `folder` by itself. The linker's list would not do, since it
/// includes `LIBRARY_PATH`.
fn is_searched(folder: &Path) -> bool {
    const FOLDERS: [&str; 3] = ["/usr/lib", "/usr/lib64", "/usr/lib/x86_64-linux-gnu"];
    folder.canonicalize().is_ok_and(|folder| FOLDERS.iter().any(|known| folder == Path::new(known)))
}

/// Compiles one of Henson's own C files, which may include MPI's header, into `folder`.
fn compile_support_file(toolchain: &Toolchain, source: &Path, folder: &Path) -> Result<PathBuf> {
    let compiler = toolchain.compiler(Language::C)?;
    let object = folder.join(source.with_extension("o").file_name().unwrap_or_default());
    cache::make(&object, (), || {
        let mut command = compiler.command();
        command
            .args(["-O1", "-w", "-fno-pie", "-ffunction-sections", "-fdata-sections", "-c", "-I"])
            .arg(toolchain.runtime.join("glue"))
            .arg(source)
            .arg("-o")
            .arg(&object);
        tool::run(&mut command, "cannot compile the wrappers around MPI")
            .map(|_| vec![source.to_owned()])
    })?;
    Ok(object)
}
