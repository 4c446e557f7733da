//! Schedules and generated code. `INSTA_UPDATE=always cargo test snapshots` accepts changes.

use henson_core::diagnostic::Source;
use henson_core::generate::{self, Setting};
use henson_core::parse::{self, Spelling};
use henson_core::{Facts, compile, explain};
use henson_tests::root;

/// The schedule and the generated code of a workflow. Neither needs its sources.
fn compiled(file: &str) -> (String, String) {
    let source = Source::new(file, &std::fs::read_to_string(root().join(file)).unwrap());
    let spelling = if file.ends_with("toml") { Spelling::Toml } else { Spelling::Hwl };
    let (workflow, errors) = parse::parse(&source, spelling, "insitu");
    assert!(errors.is_empty(), "{}", source.render(&errors, false));
    let (plan, schedule) = compile(&workflow.unwrap(), &Facts::default())
        .unwrap_or_else(|errors| panic!("{}", source.render(&errors, false)));
    (
        explain(&plan, &schedule),
        generate::program(
            &plan,
            &schedule,
            &Setting {
                file,
                line_of: &|span| source.line(span),
                has_mpi: true,
                snippets: &[],
                places: None,
            },
            &[],
        ),
    )
}

#[test]
fn both_spellings_give_one_schedule() {
    for (name, file) in
        [("insitu", "workflows/decay/insitu"), ("constructs", "tests/schedules/constructs")]
    {
        let [toml, hwl] = ["toml", "hwl"].map(|spelling| compiled(&format!("{file}.{spelling}")).0);
        assert_eq!(toml, hwl);
        insta::assert_snapshot!(format!("{name}_schedule"), hwl);
    }
    insta::assert_snapshot!("groups_schedule", compiled("tests/schedules/groups.hwl").0);
}

#[test]
fn generated_code() {
    insta::assert_snapshot!("insitu_code", compiled("workflows/decay/insitu.hwl").1);
    insta::assert_snapshot!("groups_code", compiled("tests/schedules/groups.hwl").1);
}
