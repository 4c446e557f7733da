//! What must hold for any text at all. The fuzzer uses this too.

use henson_core::diagnostic::Source;
use henson_core::generate::{self, Setting};
use henson_core::parse::{self, Spelling};
use henson_core::{Facts, compile, explain};

/// Checks that nothing panics, and that converting `text` there and back keeps its schedule.
/// Returns the conversion.
pub fn check(text: &str, spelling: Spelling) -> Result<String, String> {
    let source = Source::new("w", text);
    let expected = schedule(&source, spelling);
    let there =
        parse::convert(&source, spelling).map_err(|errors| source.render(&errors, false))?;
    let other = Source::new("converted", &there);
    let back = parse::convert(&other, spelling.other())
        .unwrap_or_else(|errors| panic!("no way back:\n{}", other.render(&errors, false)));
    if expected.is_some() {
        assert_eq!(schedule(&other, spelling.other()), expected, "{there}");
        assert_eq!(schedule(&Source::new("back", &back), spelling), expected, "{back}");
    }
    Ok(there)
}

/// Compiles `source` and generates its code. Returns its schedule, or `None` if it has errors.
pub fn schedule(source: &Source, spelling: Spelling) -> Option<String> {
    let (workflow, errors) = parse::parse(source, spelling, "w");
    let compiled = compile(&workflow?, &Facts::default());
    let compiled = compiled.map_err(|errors| source.render(&errors, false)).ok();
    let (plan, schedule) = compiled.filter(|_| errors.is_empty())?;
    let line_of = &|span| source.line(span);
    let setting = Setting { file: "w", line_of, has_mpi: true, snippets: &[], places: None };
    generate::program(&plan, &schedule, &setting, &[]);
    Some(explain(&plan, &schedule))
}
