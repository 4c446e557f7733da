//! Builds each file in `cases/`, and compares its errors with the snapshot beside it.
//! `INSTA_UPDATE=always cargo test -p henson-ui-tests` accepts changes.

use henson_build::{Error, MpiChoice, Options, Progress, Script};
use std::path::Path;

struct Quiet;

impl Progress for Quiet {
    fn begin(&self, _: &str) {}
    fn tick(&self, _: &str) {}
    fn show(&self, _: &str) {}
}

#[test]
fn each_wrong_workflow_gets_its_messages() {
    let scratch = Path::new(env!("CARGO_TARGET_TMPDIR"));
    // SAFETY: this program has one test, and has started no thread that reads the environment.
    unsafe { std::env::set_var("HENSON_CACHE", scratch.join("cache")) };
    let is_workflow = |path: &std::path::PathBuf| {
        path.extension().is_some_and(|form| form == "toml" || form == "hwl")
    };
    for path in Path::new("cases")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(is_workflow)
    {
        let script = Script::read(&path).unwrap();
        let target = scratch.join("never-built");
        let options = Options {
            mpi: if path.to_string_lossy().contains("mpi") {
                MpiChoice::Mpich
            } else {
                MpiChoice::None
            },
            ..Options::default()
        };
        let Err(Error::Workflow(errors)) = script
            .check()
            .and_then(|project| henson_build::build(&project, &target, &options, &Quiet))
        else {
            panic!("{} has no error at a line", path.display())
        };
        assert!(!target.exists());
        insta::with_settings!({ snapshot_path => "cases", prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(path.file_name().unwrap().to_str().unwrap(), script.source.render(&errors, false));
        });
    }
}
