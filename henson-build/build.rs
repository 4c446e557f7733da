//! Packs the runtime's sources, headers and lock file into this crate, so that no build needs the checkout.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs};
use toml::{Table, Value};

fn main() {
    let path = |name| PathBuf::from(env::var_os(name).expect("cargo sets it"));
    // The runtime is the checkout's root, or a package that Cargo has unpacked.
    let package = path("CARGO_MANIFEST_DIR");
    let out = path("OUT_DIR");
    let root = path("DEP_HENSON_ROOT");
    fs::write(out.join("manifest.toml"), manifest(&root)).expect("OUT_DIR is writable");

    let mut files = vec![
        ("Cargo.toml".to_owned(), out.join("manifest.toml")),
        ("Cargo.lock".to_owned(), root.join("Cargo.lock")),
    ];
    for (base, folder) in [(&root, "src"), (&root, "include"), (&package, "glue")] {
        println!("cargo::rerun-if-changed={}", base.join(folder).display());
        collect(base, folder, &mut files);
    }
    for file in ["Cargo.toml", "Cargo.lock"] {
        println!("cargo::rerun-if-changed={}", root.join(file).display());
    }
    files.sort();
    let mut hasher = DefaultHasher::new();
    for (name, path) in &files {
        (name, fs::read(path).expect("a source is readable")).hash(&mut hasher);
    }
    let entries: String =
        files.iter().map(|(name, path)| format!("({name:?}, include_bytes!({path:?})),")).collect();
    let code = format!(
        "const FILES: &[(&str, &[u8])] = &[{entries}];\nconst DIGEST: &str = \"{:016x}\";",
        hasher.finish()
    );
    fs::write(out.join("packed.rs"), code).expect("OUT_DIR is writable");
}

/// Adds the file `name`, or all that is below the folder `name`, to `files`.
fn collect(base: &Path, name: &str, files: &mut Vec<(String, PathBuf)>) {
    match fs::read_dir(base.join(name)) {
        Ok(entries) => {
            for entry in entries.flatten() {
                collect(base, &format!("{name}/{}", entry.file_name().display()), files);
            }
        }
        Err(_) => files.push((name.into(), base.join(name))),
    }
}

/// The runtime's manifest, without the workspace and the macros.
fn manifest(root: &Path) -> String {
    let text = fs::read_to_string(root.join("Cargo.toml")).expect("the runtime has a manifest");
    let whole: Table = text.parse().expect("it is TOML");
    let table = |key: &str| whole[key].as_table().cloned().unwrap_or_default();
    let mut dependencies = table("dependencies");
    let mut features = table("features");
    let workspace = whole.get("workspace");
    let own = workspace.map_or(&whole["package"], |workspace| &workspace["package"]);
    let mut package: Table = ["version", "edition", "rust-version"]
        .into_iter()
        .map(|key| (key.into(), own[key].clone()))
        .collect();
    package.insert("name".into(), "henson".into());
    dependencies.remove("henson-macros");
    features.remove("default");
    for list in features.iter_mut().filter_map(|(_, list)| list.as_array_mut()) {
        list.retain(|item| !item.to_string().contains("henson-macros"));
    }
    let tables = [("package", package), ("dependencies", dependencies), ("features", features)];
    tables
        .into_iter()
        .map(|(key, table)| (key.to_owned(), Value::Table(table)))
        .collect::<Table>()
        .to_string()
}
