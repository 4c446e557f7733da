//! Packs the runtime's sources, headers and lock file into this crate, so that no build needs the checkout.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs};
use toml::{Table, Value};

fn main() {
    let package = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").expect("cargo sets it"));
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    let root = package.parent().expect("this crate is in the workspace");
    fs::write(out.join("manifest.toml"), manifest(root)).expect("OUT_DIR is writable");

    let mut files = vec![
        ("Cargo.toml".to_owned(), out.join("manifest.toml")),
        ("Cargo.lock".to_owned(), root.join("Cargo.lock")),
    ];
    for (base, folder) in [(root, "src"), (root, "include"), (&package, "glue")] {
        println!("cargo::rerun-if-changed={}", base.join(folder).display());
        collect(base, folder, &mut files);
    }
    for file in ["Cargo.toml", "Cargo.lock"] {
        println!("cargo::rerun-if-changed={}", root.join(file).display());
    }
    files.sort();
    let mut hasher = DefaultHasher::new();
    files.iter().for_each(|(name, path)| {
        (name, fs::read(path).expect("a source is readable")).hash(&mut hasher)
    });
    let entries: String =
        files.iter().map(|(name, path)| format!("({name:?}, include_bytes!({path:?})),")).collect();
    let code = format!(
        "const FILES: &[(&str, &[u8])] = &[{entries}];\nconst DIGEST: &str = \"{:016x}\";",
        hasher.finish()
    );
    fs::write(out.join("packed.rs"), code).expect("OUT_DIR is writable");
}

fn collect(base: &Path, name: &str, files: &mut Vec<(String, PathBuf)>) {
    match fs::read_dir(base.join(name)) {
        Ok(entries) => entries.flatten().for_each(|entry| {
            collect(base, &format!("{name}/{}", entry.file_name().display()), files)
        }),
        Err(_) => files.push((name.into(), base.join(name))),
    }
}

/// The runtime's manifest, without the workspace and the macros.
fn manifest(root: &Path) -> String {
    let text = fs::read_to_string(root.join("Cargo.toml")).expect("the workspace has a manifest");
    let mut whole: Table = text.parse().expect("it is TOML");
    let mut take = |key: &str| {
        whole.remove(key).and_then(|value| value.try_into::<Table>().ok()).unwrap_or_default()
    };
    let (mut dependencies, mut features) = (take("dependencies"), take("features"));
    let mut package = take("workspace")["package"].as_table().cloned().unwrap_or_default();
    package.insert("name".into(), "henson".into());
    dependencies.remove("henson-macros");
    features.insert("macros".into(), Value::Array(Vec::new()));
    features.insert("mpi".into(), vec!["dep:mpi"].into());
    features.remove("default");
    let tables = [("package", package), ("dependencies", dependencies), ("features", features)];
    tables
        .into_iter()
        .map(|(key, table)| (key.to_owned(), Value::Table(table)))
        .collect::<Table>()
        .to_string()
}
