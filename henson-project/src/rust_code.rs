//! What the text of Rust sources says about their steps: a digest, and whether they keep state.

use henson_core::ir::Module;
use henson_core::ir::{Name, Step, Workflow};
use henson_core::parse::crate_path;
use henson_core::types::{Effect, Scalar};
use henson_core::{Facts, StepState};
use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use xxhash_rust::xxh3::Xxh3;

/// The items of some files, and of the modules that they declare.
#[derive(Default)]
pub struct RustCode {
    digest: Xxh3,
    /// The tokens of each item, as text.
    items: Vec<Vec<String>>,
    /// For each name, the indices of the items that it may refer to.
    named: HashMap<String, Vec<usize>>,
    read: BTreeSet<PathBuf>,
}

/// The facts about the steps and puppets that are functions of `module`, which is in `file`.
pub fn module_facts(workflow: &Workflow, module: &Module, file: &Path) -> Facts {
    let mut code = RustCode::default();
    code.add_file(file);
    let manifest = file.ancestors().find(|folder| folder.join("Cargo.toml").is_file());
    let is_in = |package: &&Path| {
        ["src", "examples", "tests", "benches"].iter().any(|at| file.starts_with(package.join(at)))
    };
    if let Some(package) = manifest.filter(is_in) {
        code.add_package(package);
    }
    let mut facts = Facts { mpi_steps: module.mpi_steps(workflow).collect(), ..Facts::default() };
    for step in workflow.steps.iter().filter(|step| step.rust.is_some()) {
        code.describe(step, &step.name.value, &mut facts);
    }
    let puppets = workflow.puppets.iter().filter(|puppet| puppet.function.is_some());
    facts.code.extend(puppets.map(|puppet| (puppet.name.value.clone(), code.digest())));
    // Snippets use the module's items too, so the module's digest is stored under the empty name.
    facts.code.insert(String::new(), code.digest());
    facts
}

impl RustCode {
    /// The code of `files`, with the `crates` of `workflow`, whose paths start at `base`.
    pub fn of<'a>(files: impl Iterator<Item = &'a Path>, workflow: &Workflow, base: &Path) -> Self {
        let mut code = Self::default();
        files.for_each(|file| code.add_file(file));
        for (name, line) in crates(workflow) {
            code.digest.update(format!("{} = {line}\n", name.value).as_bytes());
            if let Some(path) = crate_path(line) {
                code.add_package(&base.join(path));
            }
        }
        code
    }

    pub fn digest(&self) -> u64 {
        self.digest.digest()
    }

    /// Adds the facts about `step`, which is this code's `function`.
    pub fn describe(&self, step: &Step, function: &str, facts: &mut Facts) {
        facts.code.insert(step.name.value.clone(), self.digest());
        if step.effect() != Effect::Global && !step.trust {
            return;
        }
        let items = self.reached(function);
        let names = |wanted: &[&str]| {
            items
                .iter()
                .flatten()
                .any(|words| words.iter().any(|word| wanted.contains(&word.as_str())))
        };
        // A step with no body here cannot be inspected, so it is assumed to keep state unless it is
        // pure.
        let has_variables = items.as_ref().map_or(step.effect() != Effect::Pure, |items| {
            items.iter().any(|words| has_variable(words))
        });
        let state = StepState {
            parts: has_variables.then(|| ("Rust's static data".into(), true)).into_iter().collect(),
            is_bound_to_thread: !step.trust && names(&["thread_local"]),
            sets_up: !step.trust && names(&["set_current_dir", "set_var", "remove_var"]),
        };
        facts.add_state(&step.name.value, state);
    }

    /// The tokens of every item that `function` reaches, or `None` if it has no body here.
    fn reached(&self, function: &str) -> Option<Vec<&[String]>> {
        let mut pending = self.named.get(function)?.clone();
        let mut seen = HashSet::from([function]);
        let mut found = Vec::new();
        while let Some(item) = pending.pop() {
            let words = &self.items[item];
            found.push(&words[..]);
            let new = words.iter().filter(|word| seen.insert(word));
            pending.extend(new.filter_map(|word| self.named.get(word)).flatten());
        }
        Some(found)
    }

    fn add_package(&mut self, folder: &Path) {
        crate::sources::below(&folder.join("src"), "**/*.rs").for_each(|file| self.add_file(&file));
        let lock = folder.ancestors().find_map(|folder| fs::read(folder.join("Cargo.lock")).ok());
        self.digest.update(&lock.unwrap_or_default());
    }

    fn add_file(&mut self, path: &Path) {
        let is_new = path.canonicalize().is_ok_and(|path| self.read.insert(path));
        let Some(bytes) = fs::read(path).ok().filter(|_| is_new) else { return };
        match syn::parse_file(&String::from_utf8_lossy(&bytes)) {
            Ok(file) if path.extension().is_some_and(|form| form == "rs") => {
                // Whether its modules are beside it or below it depends on how it was declared.
                self.add_items(&file.items, &[path.with_file_name(""), path.with_extension("")])
            }
            _ => self.digest.update(&bytes),
        }
    }

    fn add_items(&mut self, items: &[syn::Item], folders: &[PathBuf]) {
        for item in items {
            let below = |module: &syn::ItemMod| -> Vec<_> {
                folders.iter().map(|folder| folder.join(module.ident.to_string())).collect()
            };
            match item {
                syn::Item::Fn(function) if function.attrs.iter().any(is_workflow_body) => continue,
                syn::Item::Mod(module @ syn::ItemMod { content: Some((_, items)), .. }) => {
                    self.add_items(items, &[&folders[..1], &below(module)].concat());
                    continue;
                }
                syn::Item::Mod(module) => below(module)
                    .iter()
                    .flat_map(|path| [path.with_extension("rs"), path.join("mod.rs")])
                    .for_each(|file| self.add_file(&file)),
                _ => {}
            }
            let words = words(item.to_token_stream());
            self.digest.update(words.join(" ").as_bytes());
            for run in words.windows(4) {
                let text = match run.iter().map(String::as_str).collect::<Vec<_>>()[..] {
                    ["include" | "include_str" | "include_bytes", "!", _, text] => text,
                    ["[", "path", "=", text] => text,
                    _ => continue,
                };
                self.add_file(&folders[0].join(text.trim_matches('"')));
            }
            for name in names(item, &words) {
                self.named.entry(name).or_default().push(self.items.len());
            }
            self.items.push(words);
        }
    }
}

/// A function with such an attribute holds the workflow's statements, which are no step's code.
fn is_workflow_body(attribute: &syn::Attribute) -> bool {
    ["main", "flow", "group"].iter().any(|name| attribute.path().is_ident(name))
}

/// The tokens, without documentation. They are the same inside a macro and outside.
fn words(tokens: TokenStream) -> Vec<String> {
    let mut all: Vec<String> = Vec::new();
    for token in tokens {
        let TokenTree::Group(group) = token else {
            all.push(token.to_string().trim_start_matches("r#").into());
            continue;
        };
        let inner = words(group.stream());
        let mark = all.iter().rposition(|word| word != "!").filter(|at| all[*at] == "#");
        match mark.filter(|_| inner.first().is_some_and(|first| first == "doc")) {
            Some(at) => all.truncate(at),
            None => {
                let [open, close] = match group.delimiter() {
                    proc_macro2::Delimiter::Brace => ["{", "}"],
                    proc_macro2::Delimiter::Bracket => ["[", "]"],
                    _ => ["(", ")"],
                };
                all.extend([open.into()].into_iter().chain(inner).chain([close.into()]));
            }
        }
    }
    all
}

/// The names by which other code reaches `item`.
fn names(item: &syn::Item, all: &[String]) -> Vec<String> {
    let after = |keywords: &'static [&str]| {
        all.windows(2).filter(|pair| keywords.contains(&&*pair[0])).map(|pair| pair[1].clone())
    };
    match item {
        // A function with no body.
        syn::Item::Verbatim(_) => Vec::new(),
        syn::Item::Fn(_) => after(&["fn"]).take(1).collect(),
        syn::Item::Impl(block) => {
            let owner = words(block.self_ty.to_token_stream()).into_iter();
            let methods = after(&["fn"]).filter(|_| block.trait_.is_some());
            owner.filter(|word| word.starts_with(char::is_uppercase)).chain(methods).collect()
        }
        syn::Item::Macro(syn::ItemMacro { ident: Some(name), .. }) => vec![name.to_string()],
        _ => after(&["static", "mut", "ref", "const", "struct", "enum", "type", "trait", "as"])
            .collect(),
    }
}

/// Whether the words declare a `static` that is more than a table of numbers or text.
fn has_variable(words: &[String]) -> bool {
    let is_plain = |word: &String| {
        !word.starts_with(char::is_alphabetic)
            || Scalar::named(word).is_some()
            || ["str", "static"].contains(&word.as_str())
    };
    (0..words.len())
        .filter(|&at| words[at] == "static" && (at == 0 || words[at - 1] != "'"))
        .any(|at| !words.iter().skip(at + 2).take_while(|word| *word != "=").all(is_plain))
}

/// The `crates` of all Rust sources: each name, with its line in TOML.
pub fn crates(workflow: &Workflow) -> impl Iterator<Item = &(Name, String)> {
    let puppets = workflow.puppets.iter().map(|puppet| &puppet.build);
    let steps = workflow.steps.iter().map(|step| &step.build);
    puppets.chain(steps).chain([&workflow.build]).flat_map(|keys| &keys.crates)
}

#[cfg(test)]
mod tests {
    use super::*;
    use henson_core::diagnostic::Source;
    use henson_core::parse::{Spelling, parse};

    fn code(text: &str) -> RustCode {
        let mut code = RustCode::default();
        code.add_items(&syn::parse_file(text).unwrap().items, &[PathBuf::new()]);
        code
    }

    #[test]
    fn the_digest_follows_code_and_not_comments_or_the_workflow() {
        let digest = |text| code(text).digest();
        let plain = digest("fn f() -> i32 { 1 }");
        assert_eq!(plain, digest("/// One.\nfn f() -> i32 {\n  1 // one\n}\n#[main] fn run() {}"));
        assert_ne!(plain, digest("fn f() -> i32 { 2 }"));
    }

    #[test]
    fn the_digest_follows_a_crate_with_a_path() {
        let folder = std::env::temp_dir().join(format!("henson-crate-{}", std::process::id()));
        let text = Source::new("w", "[build]\ncrates = { own = { path = 'own' } }");
        let workflow = parse(&text, Spelling::Toml, "w").0.unwrap();
        fs::create_dir_all(folder.join("own/src")).unwrap();
        let [first, second] = [1, 2].map(|value| {
            fs::write(folder.join("own/src/lib.rs"), format!("pub const N: u8 = {value};"))
                .unwrap();
            RustCode::of([].into_iter(), &workflow, &folder).digest()
        });
        fs::remove_dir_all(folder).unwrap();
        assert_ne!(first, second);
    }

    #[test]
    fn only_a_function_that_reaches_a_variable_keeps_state() {
        let code = code(
            "static TABLE: [&'static str; 1] = [\"a\"];
             static mut COUNT: u8 = 0;
             thread_local! { static SEEN: Cell<u8> = Cell::new(0); }
             struct Meter;
             impl Meter { fn tick() { SEEN.set(1) } }
             fn table() -> &'static str { TABLE[0] }
             fn count() -> u8 { unsafe { COUNT } }
             fn meter() { Meter::tick() }
             fn forwarded();",
        );
        assert_eq!(
            ["table", "count", "meter", "forwarded"]
                .map(|name| code.reached(name).map(|items| items.into_iter().any(has_variable))),
            [Some(false), Some(true), Some(true), None]
        );
    }
}
