//! Tests of the parsers and of `convert`, which need no compiler and no MPI.

mod convert;
mod limits;
mod random;
mod rules;
mod typed;

use henson_core::diagnostic::Source;
use henson_core::parse::{self, Spelling};
use std::path::{Path, PathBuf};

/// The IR of `text` without its spans, or the messages of its syntax errors.
fn read(text: &str, spelling: Spelling) -> Result<String, String> {
    let source = Source::new("w", text);
    match parse::parse(&source, spelling, "w") {
        (Some(workflow), errors) if errors.is_empty() => Ok(format!("{workflow:?}")),
        (_, errors) => Err(source.render(&errors, false)),
    }
}

#[track_caller]
fn refuses(text: &str, spelling: Spelling, message: &str) {
    let errors = read(text, spelling).expect_err(message);
    assert!(errors.contains(message), "expected `{message}` in:\n{errors}");
}

/// The TOML and HWL workflows in these folders of the checkout, and in the folders within them.
fn samples(folders: &[&str]) -> Vec<(PathBuf, String, Spelling)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let mut paths: Vec<_> = folders.iter().map(|folder| root.join(folder)).collect();
    let mut found = Vec::new();
    while let Some(path) = paths.pop() {
        paths.extend(path.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path()));
        if let Some(spelling) = Spelling::of(&path).filter(|_| !path.ends_with("Cargo.toml")) {
            found.push((path.clone(), std::fs::read_to_string(path).unwrap(), spelling));
        }
    }
    found.sort_by(|a, b| a.0.cmp(&b.0));
    assert!(found.len() > 10);
    found
}

/// The folders whose workflows have no syntax error.
const VALID_FOLDERS: &[&str] =
    &["workflows", "tests/schedules", "benches/programs", "henson-core/tests"];
