//! Follows each page of the manual, in a folder of its own.
//!
//! A block with `title="FILE"` is saved as that file. A `console` block is run, and must print its
//! other lines, where `…` stands for the rest of a line. Each whole workflow is built, and a part
//! of one is parsed. Sources that a page names but does not show are in this folder.

use henson_core::diagnostic::Source;
use henson_core::parse::{self, Spelling};
use henson_tests::{Case, command, root};
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use std::fs;
use std::path::{Path, PathBuf};

fn pages() -> Vec<PathBuf> {
    let docs = root().join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let others = ["README.md", "CHANGELOG.md"].map(|name| root().join(name));
    docs.filter(|path| path.extension().is_some_and(|end| end == "md")).chain(others).collect()
}

/// The text of each element of `page` whose tag `pick` gives a value, with that value.
fn elements<T>(page: &Path, pick: impl Fn(&Tag) -> Option<T>) -> Vec<(T, String)> {
    let text = fs::read_to_string(page).unwrap();
    let mut events = Parser::new(&text);
    let mut found = Vec::new();
    while let Some(event) = events.next() {
        if let Event::Start(tag) = event
            && let Some(value) = pick(&tag)
        {
            let inner = events.by_ref().take_while(|event| *event != Event::End(tag.to_end()));
            let words = inner.filter_map(|event| match event {
                Event::Text(text) | Event::Code(text) => Some(text.into_string()),
                _ => None,
            });
            found.push((value, words.collect()));
        }
    }
    found
}

#[test]
fn what_it_shows_builds_and_prints_as_shown() {
    let built = pages().into_iter().map(|page| {
        let name = format!("manual-{}", page.file_stem().unwrap().display());
        std::thread::Builder::new().name(name).spawn(move || follow(&page)).unwrap().join().unwrap()
    });
    assert!(built.sum::<usize>() >= 8);
}

/// Returns the number of workflows that it has built.
fn follow(page: &Path) -> usize {
    let case = Case::new(&[]);
    let mut built = 0;
    let root = root().display();
    let command = command();
    let sources = format!(
        "'{root}'/tests/manual/*.c '{root}'/workflows/decay/sim.f90 '{root}'/workflows/decay/stats.c"
    );
    // The manual's commands take the first `mpicc` on the path, which is not left to chance.
    let links = format!(
        "ln -s '{}' bin/henson && ln -s $(command -v mpicc.mpich) bin/mpicc",
        command.display()
    );
    case.shell(&format!("cp {sources} . && mkdir bin && {links}")).succeeds();
    let info = |tag: &Tag| match tag {
        Tag::CodeBlock(CodeBlockKind::Fenced(info)) => Some(info.to_string()),
        _ => None,
    };
    let mut blocks = Vec::new();
    for (index, (info, text)) in elements(page, info).into_iter().enumerate() {
        let (language, title) = info.split_once(" title=").unwrap_or((&info, ""));
        let file = match title.trim_matches('"') {
            "" => format!("shown{index}.{}", language.replace("rust", "rs")),
            title => title.into(),
        };
        case.write(&file, &text);
        blocks.push((file, text));
    }
    for (file, text) in blocks {
        if file.ends_with(".console") {
            type_in(&case, &text);
        } else if is_whole_workflow(&file, &text) {
            case.shell(&format!("PATH=\"$PWD/bin:$PATH\" henson build {file}")).succeeds();
            built += 1;
        }
    }
    built
}

fn is_whole_workflow(file: &str, text: &str) -> bool {
    let Some(spelling) = Spelling::of(Path::new(file)).filter(|_| file != "Cargo.toml") else {
        return text.starts_with("#[henson::workflow]");
    };
    let source = Source::new(file, text);
    let (workflow, errors) = parse::parse(&source, spelling, "shown");
    assert!(errors.is_empty(), "{}", source.render(&errors, false));
    workflow.is_some_and(|workflow| workflow.run.is_some() || !workflow.groups.is_empty())
}

fn type_in(case: &Case, block: &str) {
    let (typed, shown): (Vec<_>, Vec<_>) = block.lines().partition(|line| line.starts_with("$ "));
    let script: String = typed.iter().map(|line| format!("{}\n", &line[2..])).collect();
    let run = case.shell(&format!("set -e; PATH=\"$PWD/bin:$PATH\"\n{script}"));
    let mut printed: Vec<_> = run.succeeds().stdout.lines().collect();
    for (line, shown) in printed.iter_mut().zip(&shown) {
        if shown.strip_suffix('…').is_some_and(|start| line.starts_with(start)) {
            *line = shown;
        }
    }
    assert_eq!(printed, shown, "{script}");
}

#[test]
fn each_link_leads_somewhere() {
    let target = |tag: &Tag| match tag {
        Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } if !dest_url.contains("://") => {
            Some(dest_url.to_string())
        }
        _ => None,
    };
    let anchor = |(_, heading): ((), String)| {
        let is_dropped = |letter: char| !letter.is_alphanumeric() && !"-_".contains(letter);
        heading.to_lowercase().replace(' ', "-").replace(is_dropped, "")
    };
    let mut broken = Vec::new();
    for page in pages() {
        for (link, _) in elements(&page, target) {
            let (file, section) = link.split_once('#').unwrap_or((&link, ""));
            let path = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let headings =
                || elements(&path, |tag| matches!(tag, Tag::Heading { .. }).then_some(()));
            if !path.exists()
                || !section.is_empty()
                    && !headings().into_iter().map(anchor).any(|name| name == section)
            {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}
