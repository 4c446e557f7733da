//! Compiles each file in `rust/`, and compares rustc's errors with the file beside it.
//! `TRYBUILD=overwrite cargo test -p henson-ui-tests` accepts changes.

#[test]
fn each_wrong_module_gets_its_messages() {
    trybuild::TestCases::new().compile_fail("rust/*.rs");
}
