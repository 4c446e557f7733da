//! A build by CMake, in a folder of the cache.

use super::history::{History, Outcome};
use super::recorder::Watch;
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
struct Described {
    name: String,
    is_program: bool,
    /// Its own file, then the archives that it depends on.
    products: Vec<PathBuf>,
}

/// `names` is a digest of the names of the program's files, which a pattern may have listed.
pub fn build(watch: &Watch, names: String) -> Result<Outcome> {
    let folder = watch.entry.join("build");
    let (targets, inputs): (Vec<Described>, Vec<PathBuf>) =
        cache::remember(&watch.entry.join("targets.json"), names, || {
            let found = configure(watch, &folder)?;
            let inputs = found.1.clone();
            Ok((found, inputs))
        })?;
    let target = choose(watch, &targets)?;
    let run = |history: &mut History, is_anew: bool| {
        let mut command = watch.command("cmake")?;
        command.arg("--build").arg(&folder).args(["--target", &target.name]);
        if std::env::var_os("CMAKE_BUILD_PARALLEL_LEVEL").is_none() {
            command.arg("--parallel").arg(rayon::current_num_threads().to_string());
        }
        command.args(is_anew.then_some("--clean-first"));
        watch.run(command, history)
    };
    let known = watch.history().filter(|known| known.setup.hold());
    let is_known = known.is_some();
    let mut history = known.unwrap_or_default();
    if is_known {
        run(&mut history, false)?;
    }
    // CMake goes by dates, and misses a file that was put back as it was before.
    if !is_known || !history.is_fresh() {
        watch.forget();
        history = History::default();
        run(&mut history, true)?;
    }
    Ok(Outcome { history, products: target.products.clone(), folder, inputs })
}

fn choose<'a>(watch: &Watch, targets: &'a [Described]) -> Result<&'a Described> {
    let Some(wanted) = &watch.target.declared.target else {
        let programs = targets.iter().filter(|target| target.is_program);
        let programs: Vec<_> = programs.map(|target| (target.name.clone(), target)).collect();
        return watch.target.choose(&programs).copied();
    };
    targets.iter().find(|target| target.name == wanted.value).ok_or_else(|| {
        let names = || targets.iter().map(|target| target.name.as_str());
        let error = watch
            .target
            .error(format!("this project has no program or library `{}`", wanted.value));
        Error::from(
            error.help(format!("it has {}", list(names(), "and"))).suggest(&wanted.value, names()),
        )
    })
}

/// The project's programs and libraries, and the files that describe them.
fn configure(watch: &Watch, folder: &Path) -> Result<(Vec<Described>, Vec<PathBuf>)> {
    let api = folder.join(".cmake/api/v1");
    for query in ["codemodel-v2", "cmakeFiles-v1"] {
        cache::write(&api.join("query").join(query), "")?;
    }
    let mut command = watch.command("cmake")?;
    command.args(["--no-warn-unused-cli", "-Wno-dev", "-S"]).arg(watch.dir).arg("-B").arg(folder);
    command.arg(format!(
        "-DCMAKE_BUILD_TYPE={}",
        if watch.target.is_debug { "Debug" } else { "Release" }
    ));
    for (name, language) in
        [("C", Language::C), ("CXX", Language::Cpp), ("Fortran", Language::Fortran)]
    {
        let wrapper = watch.toolchain.mpi.as_ref().and_then(|mpi| mpi.wrapper(language));
        command.args(
            wrapper.map(|wrapper| format!("-DMPI_{name}_COMPILER={}", wrapper.path.display())),
        );
    }
    command.args(watch.target.declared.options.iter().map(|option| &option.value));
    let what = format!("`{}` with cmake", watch.target.name.value);
    watch.toolchain.progress.begin(&format!("configuring {what}"));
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
        Some(Described {
            name: target["name"].as_str().filter(|_| target["type"] != "OBJECT_LIBRARY")?.into(),
            is_program: target["type"] == "EXECUTABLE",
            products: [target].into_iter().chain(needed).map(product).collect::<Option<_>>()?,
        })
    };
    let lists = replies("cmakeFiles-*.json").next().unwrap_or_default();
    let read = items(&lists["inputs"]).filter(|input| input["isGenerated"] != true);
    let read = read.filter_map(|input| Some(watch.dir.join(input["path"].as_str()?)));
    Ok((all.iter().filter_map(describe).collect(), read.collect()))
}
