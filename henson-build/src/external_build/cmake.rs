//! A build by CMake, in a folder of the cache.

use super::history::{BuildOutcome, History};
use super::recorder::Recorder;
use crate::cache;
use crate::toolchain::tool::{self, items};
use henson_core::diagnostic::list;
use henson_project::error::{Error, Result};
use henson_project::sources::{self, Language};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::path::{Path, PathBuf};

/// What CMake's file API says of a target.
#[derive(Serialize, Deserialize)]
struct CMakeTarget {
    name: String,
    is_program: bool,
    /// Its own file, then the archives that it depends on.
    products: Vec<PathBuf>,
}

/// Builds the target. `names` is a digest of the names of the program's files: a `file(GLOB)` may
/// list them, so CMake configures again when it changes.
pub fn build(recorder: &Recorder, names: String) -> Result<BuildOutcome> {
    let folder = recorder.entry.join("build");
    let (targets, inputs): (Vec<CMakeTarget>, Vec<PathBuf>) =
        cache::remember(&recorder.entry.join("targets.json"), names, || {
            let found = configure(recorder, &folder)?;
            let inputs = found.1.clone();
            Ok((found, inputs))
        })?;
    let target = choose(recorder, &targets)?;
    let run = |history: &mut History, cleans_first: bool| {
        let mut command = recorder.command("cmake")?;
        command.arg("--build").arg(&folder).args(["--target", &target.name]);
        if std::env::var_os("CMAKE_BUILD_PARALLEL_LEVEL").is_none() {
            command.arg("--parallel").arg(rayon::current_num_threads().to_string());
        }
        command.args(cleans_first.then_some("--clean-first"));
        recorder.run(command, history)
    };
    let known = recorder.history().filter(|known| known.setup.are_unchanged());
    let is_known = known.is_some();
    let mut history = known.unwrap_or_default();
    if is_known {
        run(&mut history, false)?;
    }
    // CMake compares dates, so it misses a file that was replaced by an older one.
    if !is_known || !history.is_fresh() {
        recorder.forget();
        history = History::default();
        run(&mut history, true)?;
    }
    Ok(BuildOutcome { history, products: target.products.clone(), folder, inputs })
}

/// The target that the workflow names, or else the program that it must mean.
fn choose<'a>(recorder: &Recorder, targets: &'a [CMakeTarget]) -> Result<&'a CMakeTarget> {
    let Some(wanted) = &recorder.target.declared.target else {
        let programs = targets.iter().filter(|target| target.is_program);
        let programs: Vec<_> = programs.map(|target| (target.name.clone(), target)).collect();
        return recorder.target.choose(&programs).copied();
    };
    targets.iter().find(|target| target.name == wanted.value).ok_or_else(|| {
        let names = || targets.iter().map(|target| target.name.as_str());
        let error = recorder
            .target
            .error(format!("this project has no program or library `{}`", wanted.value));
        Error::from(
            error.help(format!("it has {}", list(names(), "and"))).suggest(&wanted.value, names()),
        )
    })
}

/// Configures the project. Returns its programs and libraries, and the files that CMake has read.
fn configure(recorder: &Recorder, folder: &Path) -> Result<(Vec<CMakeTarget>, Vec<PathBuf>)> {
    let api = folder.join(".cmake/api/v1");
    for query in ["codemodel-v2", "cmakeFiles-v1"] {
        cache::write(&api.join("query").join(query), "")?;
    }
    let mut command = recorder.command("cmake")?;
    command
        .args(["--no-warn-unused-cli", "-Wno-dev", "-S"])
        .arg(recorder.dir)
        .arg("-B")
        .arg(folder);
    command.arg(format!(
        "-DCMAKE_BUILD_TYPE={}",
        if recorder.target.is_debug { "Debug" } else { "Release" }
    ));
    for (name, language) in
        [("C", Language::C), ("CXX", Language::Cpp), ("Fortran", Language::Fortran)]
    {
        let wrapper = recorder.toolchain.mpi.as_ref().and_then(|mpi| mpi.wrapper(language));
        command.args(
            wrapper.map(|wrapper| format!("-DMPI_{name}_COMPILER={}", wrapper.path.display())),
        );
    }
    command.args(recorder.target.declared.options.iter().map(|option| &option.value));
    let what = format!("`{}` with cmake", recorder.target.name.value);
    recorder.toolchain.progress.begin(&format!("configuring {what}"));
    // A failed run leaves its wrong guesses in CMake's cache.
    tool::run(&mut command, &format!("cannot configure {what}")).inspect_err(|_| {
        let _ = std::fs::remove_file(folder.join("CMakeCache.txt"));
    })?;

    let replies = |pattern| {
        sources::below(&api.join("reply"), pattern).filter_map(|file| cache::load::<Value>(&file))
    };
    let all: Vec<_> = replies("target-*.json").collect();
    let product = |target: &Value| Some(folder.join(target["artifacts"][0]["path"].as_str()?));
    let is_archive = |target: &&Value| target["type"] == "STATIC_LIBRARY";
    let describe = |target: &Value| {
        let is_needed =
            |other: &&Value| items(&target["dependencies"]).any(|need| need["id"] == other["id"]);
        let needed =
            all.iter().filter(|_| is_archive(&target)).filter(is_archive).filter(is_needed);
        Some(CMakeTarget {
            name: target["name"].as_str().filter(|_| target["type"] != "OBJECT_LIBRARY")?.into(),
            is_program: target["type"] == "EXECUTABLE",
            products: [target].into_iter().chain(needed).map(product).collect::<Option<_>>()?,
        })
    };
    let lists = replies("cmakeFiles-*.json").next().unwrap_or_default();
    let read = items(&lists["inputs"]).filter(|input| input["isGenerated"] != true);
    let read = read.filter_map(|input| Some(recorder.dir.join(input["path"].as_str()?)));
    Ok((all.iter().filter_map(describe).collect(), read.collect()))
}
