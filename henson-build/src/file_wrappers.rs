//! Compiles the wrappers through which the journal sees files: once for the executable, and once as
//! the library that its child processes preload. `glue/files.h` and `glue/preload.h` hold their code.

use crate::cache;
use crate::toolchain::{Toolchain, tool};
use henson_project::error::Result;
use henson_project::sources::Language;
use std::path::{Path, PathBuf};

/// The calls that are wrapped, by their macros in `glue/files.h`.
const CALLS: [(&str, &[&str]); 25] = [
    ("OPEN", &["open", "__open_2", "__open64_2"]),
    ("OPENAT", &["openat", "openat64", "__openat_2", "__openat64_2"]),
    ("CREAT", &["creat", "creat64"]),
    ("FOPEN", &["fopen", "fopen64"]),
    ("FREOPEN", &["freopen", "freopen64"]),
    ("UNLINK", &["unlink", "remove"]),
    ("UNLINKAT", &["unlinkat"]),
    ("RENAMEAT", &["renameat", "renameat2"]),
    ("ACCESS", &["access", "eaccess", "euidaccess"]),
    ("ACCESSAT", &["faccessat"]),
    ("STAT", &["stat", "stat64", "lstat", "lstat64"]),
    ("XSTAT", &["__xstat", "__xstat64", "__lxstat", "__lxstat64"]),
    ("FDOPENDIR", &["fdopendir"]),
    ("SCANDIR", &["scandir", "scandir64"]),
    ("GLOB", &["glob", "glob64"]),
    ("OPAQUE", &["ftw", "ftw64", "nftw", "nftw64", "fts_open", "fts64_open", "fexecve"]),
    ("EXECVE", &["execve", "execvpe"]),
    ("EXECV", &["execv"]),
    ("EXECVP", &["execvp"]),
    ("EXECL", &["execl"]),
    ("EXECLP", &["execlp"]),
    ("EXECLE", &["execle"]),
    ("SPAWN", &["posix_spawn", "posix_spawnp"]),
    ("SYSTEM", &["system"]),
    ("POPEN", &["popen"]),
];

/// The calls that the runtime defines itself, in `files/calls.rs`.
const RUNTIME_CALLS: [&str; 3] = ["open64", "rename", "opendir"];

fn calls() -> impl Iterator<Item = (&'static str, &'static str)> {
    CALLS.into_iter().flat_map(|(kind, names)| names.iter().map(move |name| (kind, *name)))
}

/// The object with the executable's wrappers.
pub fn object(toolchain: &Toolchain, is_static: bool) -> Result<PathBuf> {
    let lines: String = calls().map(|(kind, name)| format!("{kind}({name})\n")).collect();
    let folder = toolchain.shared_folder("wrappers", (&lines, toolchain.compiler(Language::C)?))?;
    let _lock = cache::lock(&folder)?;

    // With no C library on its link line, it asks for no symbol versions, and so loads on any host.
    // Before glibc 2.34, `dlsym` is in libdl.
    let options = ["-shared", "-fPIC", "-s", "-nostdlib", "-Wl,--no-as-needed", "-l:libdl.so.2"];
    let source = format!("#include \"preload.h\"\n{lines}");
    compile(toolchain, &folder.join("preload.so"), &source, &options)?;

    let mode = if is_static { "#define HENSON_STATIC\n" } else { "" };
    let source = format!("{mode}#include \"files.h\"\n{lines}EMBED_LIBRARY(\"preload.so\")\n");
    let options = ["-c", "-fno-pie", "-ffunction-sections", "-fdata-sections"];
    let object = folder.join(if is_static { "static-files.o" } else { "files.o" });
    compile(toolchain, &object, &source, &options).map(|()| object)
}

/// The option that makes all code in the process reach those wrappers.
pub fn link_option(is_static: bool) -> String {
    let wrapped = calls().map(|(_, name)| name);
    let options: String = match is_static {
        true => wrapped.map(|name| format!(",--wrap={name}")).collect(),
        false => {
            let names = wrapped.chain(RUNTIME_CALLS);
            names.map(|name| format!(",--export-dynamic-symbol={name}")).collect()
        }
    };
    format!("-Wl,-u,henson_wraps_files{options}")
}

fn compile(toolchain: &Toolchain, output: &Path, text: &str, options: &[&str]) -> Result<()> {
    let compiler = toolchain.compiler(Language::C)?;
    let source = output.with_extension("c");
    cache::write(&source, text)?;
    cache::make(output, (), || {
        let mut command = compiler.command();
        command.current_dir(output.parent().unwrap_or(output));
        command.args(["-O1", "-w", "-U_FORTIFY_SOURCE", "-I"]).arg(toolchain.runtime.join("glue"));
        command.arg(&source).args(options).arg("-o").arg(output);
        tool::run(&mut command, "cannot compile the wrappers around files")?;
        Ok(vec![source.clone()])
    })
}
