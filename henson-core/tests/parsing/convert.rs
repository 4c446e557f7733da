//! Converts workflows from HWL to TOML, and back.

use crate::{VALID_FOLDERS, rules, samples};
use henson_core::parse::Spelling::{Hwl, Toml};

#[test]
fn every_construct_there_and_back() {
    let toml = rules::check(include_str!("everything.hwl"), Hwl).unwrap();
    insta::assert_snapshot!("as_toml", toml);
    insta::assert_snapshot!("back_as_hwl", rules::check(&toml, Toml).unwrap());
}

#[test]
fn every_workflow_of_the_checkout_converts() {
    for (path, text, spelling) in samples(VALID_FOLDERS) {
        let converted = rules::check(&text, spelling)
            .unwrap_or_else(|errors| panic!("{}\n{errors}", path.display()));
        let tails = text.lines().filter_map(|line| Some(line.split_once("# ")?.1));
        for comment in tails.filter(|tail| !tail.contains('"')) {
            assert!(converted.contains(comment), "{}: `{comment}` is lost", path.display());
        }
    }
}

#[test]
fn what_only_toml_can_spell_so_is_spelt_another_way() {
    let toml = r#"
        [puppets.sim]
        sources = "sim.c"
        args = "$n-th #1"
        [puppets.sim.cost]  # a table of its own
        gpu = "never"
        [groups.world]
        run = ["ranks = 2", """x = max(1,
                                      2)""", ["sim"], { parallel = { id = "a", if = "sim", run = "sim" } }]"#;
    insta::assert_snapshot!("awkward_as_hwl", rules::check(toml, Toml).unwrap());
}

#[test]
fn what_would_change_its_meaning_is_refused() {
    for (toml, message) in [
        ("[groups.run]\nrun = 'x = 1'", "HWL cannot say this\n --> w:1:9"),
        ("[groups.'a b']\nrun = 'x = 1'", "HWL cannot say this\n --> w:1:9"),
        ("workflow.run = { if = 'sim', run = [] }", "HWL has no block without statements"),
        ("workflow.run = 'x = '", "expected an expression"),
    ] {
        let errors = rules::check(toml, Toml).unwrap_err();
        assert!(errors.contains(message), "{errors}");
    }
    let chain = format!("run:\n if a:\n  b\n{}", " else if a:\n  b\n".repeat(40));
    assert!(rules::check(&chain, Hwl).unwrap_err().contains("TOML cannot say this"));
}
