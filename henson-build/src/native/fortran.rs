//! Reads from Fortran sources what the build needs before, or beyond, what the compiler says.

use std::fs;
use std::path::{Path, PathBuf};

/// The modules that a source defines and uses, and the files that it includes.
#[derive(Default)]
pub struct Outline {
    pub defines: Vec<String>,
    pub uses: Vec<String>,
    pub includes: Vec<PathBuf>,
}

impl Outline {
    /// Its `source`, what that includes, and each place among `folders` where a module that it uses may be.
    pub fn inputs(&self, source: &Path, folders: &[PathBuf]) -> Vec<PathBuf> {
        let places = || folders.iter().map(PathBuf::as_path).chain(source.parent());
        let others = self.uses.iter().filter(|name| !self.defines.contains(name));
        let modules = others.flat_map(|name| {
            places().flat_map(move |place| {
                ["mod", "smod"].map(|form| place.join(format!("{name}.{form}")))
            })
        });
        [source.into()].into_iter().chain(self.includes.clone()).chain(modules).collect()
    }
}

pub fn is_fixed_form(path: &Path) -> bool {
    path.extension().is_some_and(|extension| {
        ["f", "for", "ftn", "f77"].iter().any(|fixed| extension.eq_ignore_ascii_case(fixed))
    })
}

/// The statements of a source, without comments, and with continued lines joined.
fn statements(path: &Path, is_fixed: bool) -> Vec<String> {
    let bytes = fs::read(path).unwrap_or_default();
    let (mut joined, mut goes_on) = (String::new(), false);
    for line in String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').lines() {
        let code = line.split('!').next().unwrap_or_default().trim_end();
        if code.is_empty() || (is_fixed && line.starts_with(['c', 'C', '*'])) {
            continue;
        }
        match code.strip_prefix("     ").filter(|rest| is_fixed && !rest.starts_with([' ', '0'])) {
            Some(rest) => joined.extend(rest.chars().skip(1)),
            None => {
                joined += &format!(
                    "{}{}",
                    if goes_on { "" } else { ";" },
                    code.trim_start().trim_matches('&')
                )
            }
        }
        goes_on = code.ends_with('&');
    }
    joined.split(';').map(|statement| statement.trim().to_owned()).collect()
}

fn words(statement: &str) -> Vec<String> {
    statement
        .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

/// Outlines `path`, and the files that it includes from its own folder or from `folders`.
pub fn outline(path: &Path, folders: &[PathBuf]) -> Outline {
    let (mut outline, mut pending) = (Outline::default(), vec![path.to_owned()]);
    while let Some(file) = pending.pop() {
        for statement in statements(&file, is_fixed_form(path)) {
            let words = words(&statement);
            match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
                ["include", ..] => {
                    let name = statement.split(['"', '\'']).nth(1).unwrap_or_default();
                    let places = [file.parent(), path.parent()]
                        .into_iter()
                        .flatten()
                        .chain(folders.iter().map(PathBuf::as_path));
                    let found = places
                        .map(|folder| folder.join(name))
                        .find(|found| found.is_file())
                        .and_then(|found| found.canonicalize().ok());
                    if let Some(found) = found.filter(|found| !outline.includes.contains(found)) {
                        outline.includes.push(found.clone());
                        pending.push(found);
                    }
                }
                _ if statement.contains('=')
                    && !statement.contains("=>")
                    && !statement.contains("(=")
                    && !statement.contains("=)") => {}
                ["module", name] => outline.defines.push(name.into()),
                ["submodule", module, name] => {
                    outline.uses.push(module.into());
                    outline.defines.push(format!("{module}@{name}"));
                }
                ["submodule", module, parent, name] => {
                    outline.uses.push(format!("{module}@{parent}"));
                    outline.defines.push(format!("{module}@{name}"));
                }
                ["use", "intrinsic", ..] => {}
                ["use", "non_intrinsic", name, ..] | ["use", name, ..] => {
                    outline.uses.push(name.into())
                }
                _ => {}
            }
        }
    }
    outline
}

/// The dummy arguments of `routine` that have the `value` attribute, which debugging data does not show.
pub fn value_arguments(path: &Path, routine: &str) -> Vec<String> {
    let (mut found, mut is_inside, mut interfaces) = (Vec::new(), false, 0);
    for statement in statements(path, is_fixed_form(path)) {
        let all = words(&statement);
        let names = all
            .windows(2)
            .find(|pair| ["subroutine", "function"].contains(&pair[0].as_str()))
            .map(|pair| &pair[1]);
        match all.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["interface", ..] | ["abstract", "interface"] => interfaces += 1,
            ["end", "interface", ..] | ["endinterface", ..] => interfaces -= 1,
            _ if interfaces > 0 => {}
            ["end", ..] => {}
            _ if names.is_some() => is_inside = names.is_some_and(|name| name == routine),
            ["value", ..] if is_inside && !statement.contains('=') => {
                found.extend_from_slice(&all[1..])
            }
            _ => {
                let declared = statement.split_once("::").filter(|(attributes, _)| {
                    is_inside && words(attributes).contains(&"value".into())
                });
                found.extend(declared.into_iter().flat_map(|(_, names)| words(names)));
            }
        }
    }
    found
}
