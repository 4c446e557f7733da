//! Reads from Fortran sources what the compiler does not tell: the order of modules, included
//! files, and the attributes of dummy arguments.

use serde::{Deserialize, Serialize};
use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

/// The modules that a source defines and uses, and the files that it includes.
#[derive(Default, Serialize, Deserialize)]
pub struct Outline {
    pub defines: Vec<String>,
    pub uses: Vec<String>,
    /// The source, and each place where a file that it includes is or may appear.
    pub texts: Vec<PathBuf>,
    /// Whether it passes a `matmul` to `henson_save`, which needs the compiler's `matmul_flag`.
    pub saves_product: bool,
}

impl Outline {
    /// The files that compiling `source` may read: its texts, and each place among `folders` or
    /// beside it where a module that it uses may be.
    pub fn inputs(&self, source: &Path, folders: &[PathBuf]) -> Vec<PathBuf> {
        let places = || folders.iter().map(PathBuf::as_path).chain(source.parent());
        let others = self.uses.iter().filter(|name| !self.defines.contains(name));
        let modules = others.flat_map(|name| {
            places().flat_map(move |place| {
                ["mod", "smod"].map(|extension| place.join(format!("{name}.{extension}")))
            })
        });
        self.texts.iter().cloned().chain(modules).collect()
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
    let mut joined = String::new();
    let mut goes_on = false;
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

/// Outlines `path`, and the files that it includes from its each folder or from `folders`.
pub fn outline(path: &Path, folders: &[PathBuf]) -> Outline {
    let mut outline = Outline { texts: vec![path.into()], ..Outline::default() };
    let mut pending = vec![path.to_owned()];
    let mut seen = HashSet::new();
    while let Some(file) = pending.pop() {
        for statement in statements(&file, is_fixed_form(path)) {
            let words = words(&statement);
            outline.saves_product |=
                ["henson_save", "matmul"].iter().all(|word| words.iter().any(|each| each == word));
            match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
                ["include", ..] => {
                    let Some(name) = statement.split(['"', '\'']).nth(1) else { continue };
                    // Only the preprocessor looks beside the file that it is reading.
                    let beside = file.parent().filter(|_| statement.starts_with('#'));
                    let others = folders.iter().map(PathBuf::as_path);
                    for folder in beside.into_iter().chain(path.parent()).chain(others) {
                        let place = folder.join(name);
                        outline.texts.extend((!place.is_dir()).then(|| place.clone()));
                        if place.is_file() {
                            pending.extend(seen.insert(place.canonicalize().ok()).then_some(place));
                            break;
                        }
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

/// Each statement outside interface blocks, with the name of the routine that it is in.
fn in_routines(path: &Path) -> impl Iterator<Item = (String, String)> {
    let mut routine = String::new();
    let mut interfaces = 0;
    statements(path, is_fixed_form(path)).into_iter().filter_map(move |statement| {
        let all = words(&statement);
        let heading = all.windows(2).find(|pair| ["subroutine", "function"].contains(&&*pair[0]));
        match (&all.iter().map(String::as_str).collect::<Vec<_>>()[..], heading) {
            (["interface", ..] | ["abstract", "interface"], _) => interfaces += 1,
            (["end", "interface", ..] | ["endinterface", ..], _) => interfaces -= 1,
            _ if interfaces > 0 => {}
            (["end", ..], _) => {}
            (_, Some(heading)) => routine = heading[1].clone(),
            _ => return Some((routine.clone(), statement)),
        }
        None
    })
}

/// By routine, the dummy arguments that have the `value` attribute, which debugging data does not show.
pub fn value_arguments(path: &Path) -> HashMap<String, Vec<String>> {
    let mut found = HashMap::<_, Vec<_>>::new();
    for (routine, statement) in in_routines(path) {
        let all = words(&statement);
        let names = match statement.split_once("::") {
            _ if all.first().is_some_and(|word| word == "value") && !statement.contains('=') => {
                all[1..].into()
            }
            Some((kind, names)) if words(kind).contains(&"value".into()) => words(names),
            _ => continue,
        };
        found.entry(routine).or_default().extend(names);
    }
    found
}

#[derive(Clone, Copy, PartialEq)]
pub enum Intent {
    Reads,
    Writes,
    /// The source gives both, in branches of the preprocessor or in two routines of one name.
    Either,
}

/// The intents of the dummy arguments of `routine`, which debugging data does not show either.
pub fn intents(path: &Path, routine: &str) -> HashMap<String, Intent> {
    let mut found = HashMap::new();
    for (_, statement) in in_routines(path).filter(|(name, _)| name == routine) {
        let statement = statement.to_lowercase().replace([' ', '\t'], "");
        let Some((before, rest)) = statement.split_once("intent(") else { continue };
        let Some((word, rest)) = rest.split_once(')') else { continue };
        let intent = match word {
            "in" => Intent::Reads,
            "out" | "inout" => Intent::Writes,
            _ => continue,
        };
        let names = match rest.split_once("::") {
            Some((_, names)) => names,
            None if before.is_empty() && !rest.contains('=') => rest,
            None => continue,
        };
        let mut depth = 0;
        let is_outside = |letter: &char| {
            depth += i32::from(*letter == '(') - i32::from(*letter == ')');
            depth == 0
        };
        for name in words(&names.chars().filter(is_outside).collect::<String>()) {
            let known = found.entry(name).or_insert(intent);
            if *known != intent {
                *known = Intent::Either;
            }
        }
    }
    found
}

/// The bounds with which `routine` declares its dummy argument `array`, as written and without blanks.
/// There are none if no declaration is found, or if several disagree.
pub fn bounds(path: &Path, routine: &str, array: &str) -> Option<Vec<String>> {
    const DECLARING: [&str; 7] =
        ["real", "double", "doubleprecision", "integer", "complex", "logical", "dimension"];
    let declared = |statement: String| {
        let statement = statement.to_lowercase();
        words(&statement).first().filter(|first| DECLARING.contains(&first.as_str()))?;
        let (attributes, names) = match statement.split_once("::") {
            None if statement.contains('=') => return None,
            parts => parts.unwrap_or(("", &statement)),
        };
        let own = bounds_after(array, names)?;
        Some(own).filter(|own| !own.is_empty()).or_else(|| bounds_after("dimension", attributes))
    };
    let own = in_routines(path).filter(|(name, _)| name == routine);
    let mut found = own.filter_map(|(_, statement)| declared(statement));
    found.next().filter(|first| found.all(|other| other == *first))
}

/// If `word` stands in `text` outside parentheses, the list in parentheses after it, which may be empty.
fn bounds_after(word: &str, text: &str) -> Option<Vec<String>> {
    let depth = |text: &str| text.matches('(').count() as i64 - text.matches(')').count() as i64;
    let is_letter = |letter: char| letter.is_alphanumeric() || letter == '_';
    let mut places =
        text.match_indices(word).map(|(at, _)| (&text[..at], &text[at + word.len()..]));
    let (_, rest) = places.find(|(before, after)| {
        !before.ends_with(is_letter) && !after.starts_with(is_letter) && depth(before) == 0
    })?;
    let rest = rest.replace([' ', '\t'], "");
    let Some(rest) = rest.strip_prefix('(') else { return Some(Vec::new()) };
    let mut bounds = Vec::new();
    let mut start = 0;
    for (at, separator) in rest.match_indices([',', ')']).filter(|(at, _)| depth(&rest[..*at]) == 0)
    {
        bounds.push(rest[start..at].to_owned());
        start = at + 1;
        if separator == ")" {
            break;
        }
    }
    Some(bounds)
}
