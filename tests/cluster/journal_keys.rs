//! The keys by which a journal knows an item again.

use henson_core::diagnostic::Source;
use henson_core::parse::{self, Spelling};

use henson_core::{Facts, compile};
use henson_tests::{Case, Mpi, root};

/// A change to one of these digests makes the items of every stored journal run again.
#[test]
fn the_digests_of_fans_never_change() {
    let folder = root().join("tests/cluster");
    let read = |name| std::fs::read_to_string(folder.join(name)).unwrap();
    let mut found = String::new();
    for name in ["format-1/stored.hwl", "format-1/retried.hwl", "keys/puppets.hwl"] {
        let (workflow, _) = parse::parse(&Source::new(name, &read(name)), Spelling::Hwl, "w");
        let facts = Facts {
            code: [("model".into(), 2)].into(),
            format_1_code: [("model".into(), 1)].into(),
            ..Facts::default()
        };
        let (plan, schedule) = compile(&workflow.unwrap(), &facts).unwrap();
        plan.groups[0].body.walk(&mut |statement| {
            if let Some([now, former]) = schedule.digests(&plan, statement) {
                found += &format!("{name} {now:032x} {former:032x}\n");
            }
        });
    }
    assert!(found == read("keys/digests.txt"), "{found}");
}

#[test]
fn comments_retry_and_a_move_keep_the_journal() {
    let workflow = "c = ./c.c\nf = ./f.f90\nglobal say(i: i32) = say.f90\n trust = true\nrun:\n fan i in 0..2 ranks 1:\n  c\n  f\n fan i in 0..2:\n  say(i)";
    let case = Case::new(&[
        ("a/w.hwl", workflow),
        ("a/c.c", "#include <assert.h>\n#include \"n.h\"\nint main(int n) { assert(n == N); }"),
        ("a/n.h", "#define N 1"),
        ("a/f.f90", "program f\n open(10, file='out'); write(10, *) 1\nend"),
        ("a/say.f90", "subroutine say(i)\n character(9) text\n write(text, '(i9)') i\nend"),
    ]);
    let resume = |folder: &str, edit: &str| {
        case.shell(&format!(
            "{edit} && cd {folder} && \"$HENSON\" build w.hwl --mpi none -o w && ./w --journal j --resume"
        ))
    };
    resume("a", "true").succeeds();
    let edits = "mv a b && sed -i '1i /* A note. */' b/c.c b/n.h && sed -i '1i ! A note.' b/*.f90 \
        && sed -i '/^[cg]/a\\ retry = 2' b/w.hwl";
    resume("b", edits).succeeds().says("reused 4 of 4");
    resume("b", "sed -i 's/N 1/N (2 - 1)/' b/n.h").succeeds().says("reused 2 of 4");
    resume("b", "sed -i s/i9/i8/ b/say.f90").succeeds().says("reused 2 of 4");
}

/// The first release wrote the journal and the trace. Its keys counted `retry`.
#[test]
fn what_the_first_release_wrote_still_opens() {
    let case = Case::new(&[]);
    let stored = root().join("tests/cluster/format-1");
    case.shell(&format!("cp -r '{}'/. .", stored.display())).succeeds();
    let run = case.build("retried.hwl", Mpi::None).run("--journal retried --resume");
    run.prints(&case.read("retried.txt")).says("reused 2 of 2");
    assert!(!case.folder.join("ran").exists());
    assert!(case.henson("trace trace.json").succeeds().stdout.contains("note"));
}
