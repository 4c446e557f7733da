//! Where the code of a puppet or a step comes from: its sources, and a build of its own.

use crate::sources::{Language, SourceFile, SourceFinder};
use henson_core::diagnostic::Diagnostic;
use henson_core::ir::{BuildKeys, BuildSystem, Name, OwnBuild, Puppet, Step};
use std::path::Path;

type SourcesOrErrors = Result<Vec<SourceFile>, Vec<Diagnostic>>;

/// The sources of `puppet`. If they are in Python, the script to run comes first.
pub fn of_puppet(puppet: &Puppet, finder: &mut SourceFinder) -> SourcesOrErrors {
    let mut files = resolve(&puppet.sources, puppet.own_build.as_ref(), &puppet.build, finder)?;
    if !files.iter().any(is_python) {
        return Ok(files);
    }
    let name = &puppet.name;
    let error = |span, what: &str, help: &str| {
        Err(vec![Diagnostic::new(span, format!("`{}` {what}", name.value)).help(help)])
    };
    if !files.iter().all(is_python) || puppet.own_build.is_some() {
        return error(
            name.span,
            "has sources in Python and in other languages",
            "make two puppets of them",
        );
    } else if let Some(span) = puppet.pure {
        return error(
            span,
            "is in Python, so it cannot be pure",
            "Python puppets take turns on the main thread",
        );
    }
    let base = &finder.folder;
    let is_named = |file: &SourceFile| {
        let first = base.join(&puppet.sources[0].value);
        [first.with_added_extension("py"), first].contains(&base.join(&file.name))
    };
    let is_main =
        |file: &SourceFile| ["__main__.py", "main.py"].iter().any(|name| file.name.ends_with(name));
    let script = files.iter().position(is_named).or(files.iter().position(is_main));
    match script.or((files.len() == 1).then_some(0)) {
        Some(script) => files.swap(0, script),
        None => {
            return error(
                name.span,
                "has several sources in Python, and none is main.py",
                "list the script first",
            );
        }
    }
    Ok(files)
}

/// The sources of `step`. If they are in Python, the one with its function comes first.
pub fn of_step(step: &Step, finder: &mut SourceFinder) -> SourcesOrErrors {
    let mut files = resolve(&step.sources, step.own_build.as_ref(), &step.build, finder)?;
    let has_python = files.iter().any(is_python);
    if has_python
        && (step.python_module().is_none()
            || !files.iter().all(is_python)
            || step.own_build.is_some())
    {
        let error =
            Diagnostic::new(step.name.span, "a step in Python has only `.py` files as its sources");
        return Err(vec![error.help("list the function's own file first, by its whole name")]);
    }
    let script = step.python_module().and_then(|module| {
        files.iter().position(|file| file.name.file_stem().is_some_and(|stem| stem == module))
    });
    if let Some(script) = script {
        files.swap(0, script);
    }
    Ok(files)
}

fn is_python(file: &SourceFile) -> bool {
    file.language == Language::Python
}

fn resolve(
    listed: &[Name],
    own: Option<&OwnBuild>,
    keys: &BuildKeys,
    finder: &mut SourceFinder,
) -> SourcesOrErrors {
    let Some(own) = own else { return finder.resolve(listed) };
    let base = &finder.folder;
    let dir = base.join(&own.dir.value);
    // A puppet's line in HWL may have the path of the build or of its program, which is no source.
    let program = own.target.as_ref().map(|target| dir.join(&target.value));
    let is_own = |path| path == dir || Some(path) == program;
    let others: Vec<_> =
        listed.iter().filter(|source| !is_own(base.join(&source.value))).cloned().collect();
    check_own_build(own, &dir, Some(keys).filter(|_| others.is_empty()))
        .map_err(|error| vec![*error])?;
    finder.resolve(&others)
}

/// Checks a program's own build. `keys` are given if there are no other sources that they could
/// apply to.
fn check_own_build(
    own: &OwnBuild,
    dir: &Path,
    keys: Option<&BuildKeys>,
) -> Result<(), Box<Diagnostic>> {
    let is_cmake = own.system.value == BuildSystem::CMake;
    let files =
        if is_cmake { &["CMakeLists.txt"][..] } else { &["Makefile", "makefile", "GNUmakefile"] };
    let names_file = own.options.iter().any(|word| {
        ["-f", "--file", "--makefile"].iter().any(|start| word.value.starts_with(start))
    });
    if !dir.is_dir() || !(names_file || files.iter().any(|name| dir.join(name).is_file())) {
        let error = Diagnostic::new(
            own.dir.span,
            format!("there is no {} in `{}`", files[0], own.dir.value),
        );
        return Err(match dir.join("configure").is_file() {
            true => error.help("run its `./configure` first"),
            false => error.note("paths start at the workflow's own folder"),
        }
        .into());
    }
    let is_unfit = |target: &&Name| {
        target.value.is_empty() || target.value.starts_with('-') || target.value.contains('=')
    };
    if let Some(target) = own.target.as_ref().filter(is_unfit) {
        let error = Diagnostic::new(target.span, "this is no target's name");
        return Err(error.help("options and variables go in `options`").into());
    }
    let unused =
        keys.and_then(|keys| keys.include.iter().chain(&keys.define).chain(&keys.flags).next());
    let unused =
        unused.map(|word| word.span).or(keys.and_then(|keys| keys.openmp).map(|_| own.system.span));
    let Some(span) = unused else { return Ok(()) };
    let example = if is_cmake { "-DCMAKE_C_FLAGS=-O3" } else { "CFLAGS=-O3" };
    let error = Diagnostic::new(
        span,
        "`include`, `define`, `flags` and `openmp` are for `sources`, and a build chooses its own",
    );
    Err(error.help(format!("pass it `options`, as in `options = [\"{example}\"]`")).into())
}
