//! No two modules of a crate depend on each other, directly or through others, and the compiler's
//! stages depend on each other only as `STAGES` allows.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;
use syn::visit::{self, Visit};

const CRATES: [&str; 7] = [
    ".",
    "benches",
    "henson-build",
    "henson-cli",
    "henson-core",
    "henson-macros",
    "henson-project",
];

/// The compiler's stages in order, each with the earlier ones that it may import. Its other modules
/// hold data and helpers, and may import no stage.
const STAGES: &[(&str, &[&str])] = &[
    ("parse", &[]),
    ("lower", &["parse"]),
    ("check", &[]),
    ("schedule", &[]),
    ("rewrite", &["schedule"]),
    ("explain", &["schedule"]),
    ("graph", &["schedule", "explain"]),
    ("generate", &["schedule", "explain", "graph"]),
];

#[test]
fn the_compilers_stages_import_only_what_they_may() {
    let folder = Path::new("../henson-core/src");
    let mut modules = Crate::default();
    modules.read(folder, &folder.join("lib.rs"), Vec::new());
    let found = modules.forbidden_imports();
    assert!(found.is_empty(), "\n{}", found.join("\n"));
}

#[test]
fn an_import_of_the_wrong_stage_is_found() {
    let mut modules = Crate::default();
    for (name, text) in [
        ("", "mod check; mod ir; mod lower; mod parse; fn f() { check::g() }"),
        ("parse", "pub struct Text;"),
        ("lower", "use crate::parse::Text;"),
        ("check", "pub fn g(_: crate::parse::Text) {}"),
        ("ir", "use crate::check::g;"),
    ] {
        modules.add(name.split_terminator("::").map(String::from).collect(), text);
    }
    assert_eq!(modules.forbidden_imports(), ["check -> parse (Text)", "ir -> check (g)"]);
}

#[test]
fn no_crate_has_a_cycle() {
    let mut found = Vec::new();
    for name in CRATES {
        let folder = Path::new("..").join(name).join("src");
        let mut modules = Crate::default();
        let root = if name == "benches" { "main.rs" } else { "lib.rs" };
        modules.read(&folder, &folder.join(root), Vec::new());
        found.extend(modules.cycles().into_iter().map(|cycle| format!("{name}: {cycle}")));
    }
    assert!(found.is_empty(), "\n{}", found.join("\n"));
}

#[test]
fn a_cycle_is_found_through_a_reexport_and_between_folders() {
    let mut modules = Crate::default();
    for (name, text) in [
        ("", "mod a; mod b; pub use b::inner::*;"),
        ("a", "use crate::Thing; pub fn f() {}"),
        ("b", "pub mod inner; fn g() { crate::a::f() }"),
        ("b::inner", "pub struct Thing;"),
    ] {
        modules.add(name.split_terminator("::").map(String::from).collect(), text);
    }
    assert_eq!(modules.cycles(), ["a, b\n    a -> b::inner (Thing)\n    b -> a (f)"]);
}

type Name = Vec<String>;

#[derive(Default)]
struct Crate(BTreeMap<Name, Module>);

/// What one file declares and mentions.
#[derive(Default)]
struct Module {
    children: Vec<String>,
    items: BTreeSet<String>,
    globs: Vec<Name>,
    imports: BTreeMap<String, Name>,
    mentions: BTreeSet<Name>,
}

impl Crate {
    fn read(&mut self, folder: &Path, file: &Path, name: Name) {
        let text = std::fs::read_to_string(file)
            .unwrap_or_else(|error| panic!("{}: {error}", file.display()));
        for child in self.add(name.clone(), &text) {
            let inner = folder.join(&child);
            let file = if inner.join("mod.rs").exists() {
                inner.join("mod.rs")
            } else {
                inner.with_extension("rs")
            };
            self.read(&inner, &file, [name.clone(), vec![child]].concat());
        }
    }

    /// Returns the names of the module's children.
    fn add(&mut self, name: Name, text: &str) -> Vec<String> {
        let module = self.0.entry(name).or_default();
        module.visit_file(&syn::parse_file(text).unwrap());
        module.children.clone()
    }

    /// The module that defines what `path` means in module `from`, and the name that it has there.
    /// Globs may lead in a circle, so no more than `globs` of them are followed.
    fn resolve(&self, from: &[String], path: &[String], globs: u32) -> Option<(Name, String)> {
        let module = self.0.get(from)?;
        let (first, rest) = path.split_first()?;
        let is_child = module.children.contains(first);
        match (first.as_str(), module.imports.get(first)) {
            ("crate", _) => self.resolve(&[], rest, globs),
            ("self", _) => self.resolve(from, rest, globs),
            ("super", _) => self.resolve(from.split_last()?.1, rest, globs),
            _ if is_child && !rest.is_empty() => {
                self.resolve(&[from, &path[..1]].concat(), rest, globs)
            }
            _ if module.items.contains(first) => Some((from.to_vec(), first.clone())),
            (_, Some(import)) if import[0] != *first || (is_child && import.len() > 1) => {
                self.resolve(from, &[import, rest].concat(), globs)
            }
            _ => module
                .globs
                .iter()
                .find_map(|glob| self.resolve(from, &[glob, path].concat(), globs.checked_sub(1)?)),
        }
    }

    /// Each use of an item of another module: the module that uses it, the one that defines it, and a
    /// line that says so.
    fn dependencies(&self) -> impl Iterator<Item = (&Name, Name, String)> {
        self.0.iter().flat_map(move |(from, module)| {
            let resolved = module.mentions.iter().filter_map(|path| self.resolve(from, path, 2));
            resolved.filter(move |(to, _)| to != from).map(move |(to, item)| {
                let line = format!("{} -> {} ({item})", from.join("::"), to.join("::"));
                (from, to, line)
            })
        })
    }

    /// The dependencies that `STAGES` forbids. The crate's root runs the stages, so it may use all.
    fn forbidden_imports(&self) -> Vec<String> {
        let stage = |module: &str| STAGES.iter().find(|(stage, _)| *stage == module);
        let is_forbidden = |(from, to, _): &(&Name, Name, String)| {
            let (Some(from), Some(to)) = (from.first(), to.first()) else { return false };
            let is_allowed = stage(from).is_some_and(|(_, allowed)| allowed.contains(&to.as_str()));
            from != to && stage(to).is_some() && !is_allowed
        };
        self.dependencies().filter(is_forbidden).map(|(.., line)| line).collect()
    }

    /// Finds the cycles between files, and those between sibling modules, where a module includes
    /// all its descendants.
    fn cycles(&self) -> Vec<String> {
        let mut arcs: BTreeMap<(String, String), BTreeSet<String>> = BTreeMap::new();
        let mut between_siblings = arcs.clone();
        for (from, to, example) in self.dependencies() {
            if let Some(split) = from.iter().zip(&to).position(|(a, b)| a != b) {
                let siblings = (from[..=split].join("::"), to[..=split].join("::"));
                between_siblings.entry(siblings).or_default().insert(example.clone());
            }
            arcs.entry((from.join("::"), to.join("::"))).or_default().insert(example);
        }
        let found: BTreeSet<String> =
            [arcs, between_siblings].iter().flat_map(components).collect();
        found.into_iter().collect()
    }
}

/// Each set of modules that depend on one another, with the references that make the cycle.
fn components(arcs: &BTreeMap<(String, String), BTreeSet<String>>) -> Vec<String> {
    let graph: DiGraphMap<&str, ()> =
        arcs.keys().map(|(from, to)| (from.as_str(), to.as_str())).collect();
    let describe = |mut component: Vec<&str>| {
        component.sort();
        let inside = arcs.iter().filter(|((from, to), _)| {
            component.contains(&from.as_str()) && component.contains(&to.as_str())
        });
        inside
            .flat_map(|(_, examples)| examples)
            .fold(component.join(", "), |text, example| text + "\n    " + example)
    };
    tarjan_scc(&graph).into_iter().filter(|component| component.len() > 1).map(describe).collect()
}

impl Module {
    fn import(&mut self, tree: &syn::UseTree, mut path: Name, reexport: bool) {
        let (ident, alias) = match tree {
            syn::UseTree::Path(step) => {
                return self.import(
                    &step.tree,
                    [path, vec![step.ident.to_string()]].concat(),
                    reexport,
                );
            }
            syn::UseTree::Group(group) => {
                return group
                    .items
                    .iter()
                    .for_each(|tree| self.import(tree, path.clone(), reexport));
            }
            syn::UseTree::Name(name) => (name.ident.to_string(), None),
            syn::UseTree::Rename(rename) => {
                (rename.ident.to_string(), Some(rename.rename.to_string()))
            }
            syn::UseTree::Glob(_) => return self.globs.push(path),
        };
        path.extend((ident != "self").then_some(ident));
        self.imports.insert(alias.unwrap_or_else(|| path[path.len() - 1].clone()), path.clone());
        if !reexport {
            self.mentions.insert(path);
        }
    }
}

impl Visit<'_> for Module {
    fn visit_item(&mut self, item: &syn::Item) {
        let name = match item {
            syn::Item::Const(item) => Some(&item.ident),
            syn::Item::Enum(item) => Some(&item.ident),
            syn::Item::Fn(item) => Some(&item.sig.ident),
            syn::Item::Macro(item) => item.ident.as_ref(),
            syn::Item::Static(item) => Some(&item.ident),
            syn::Item::Struct(item) => Some(&item.ident),
            syn::Item::Trait(item) => Some(&item.ident),
            syn::Item::Type(item) => Some(&item.ident),
            _ => None,
        };
        self.items.extend(name.map(ToString::to_string));
        visit::visit_item(self, item);
    }

    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        // Modules written in place hold unit tests and re-exports.
        if item.content.is_none() {
            self.children.push(item.ident.to_string());
        }
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.import(&item.tree, Vec::new(), !matches!(item.vis, syn::Visibility::Inherited));
    }

    fn visit_path(&mut self, path: &syn::Path) {
        // A path of one lower-case word is most often a variable, not a module.
        let name: Name = path.segments.iter().map(|segment| segment.ident.to_string()).collect();
        if name.len() > 1 || name[0].starts_with(char::is_uppercase) {
            self.mentions.insert(name);
        }
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        let arguments = call.parse_body_with(
            syn::punctuated::Punctuated::<syn::Expr, syn::Token![,]>::parse_terminated,
        );
        arguments.into_iter().flatten().for_each(|argument| self.visit_expr(&argument));
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}
