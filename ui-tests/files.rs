//! Files and folders that hold no workflow that can be read, against the snapshot in `cases/`.
//! They are written here, since formatters and editors would mend most of them.

use henson_build::Script;
use std::fs;
use std::path::Path;

const WORKFLOW: &str = "#[henson::workflow]\nmod w {\n    #[main]\n    fn run() {}\n}\n";

#[test]
fn each_wrong_file_gets_its_message() {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("files");
    let nested = |depth| {
        let body = format!("{}println!();{}", "if rank == 0 {\n".repeat(depth), "}".repeat(depth));
        WORKFLOW.replace("{}", &format!("{{\n{body}}}"))
    };
    let chain = WORKFLOW.replace("{}", &format!("{{\nlet x = {}1;}}", "1 +\n".repeat(3000)));
    let files: [(&str, Vec<u8>); _] = [
        ("plain.rs", "fn main() {}\n".into()),
        ("two.rs", WORKFLOW.repeat(2).into()),
        ("syntax.rs", WORKFLOW.replace("{}", "{ let }").into()),
        ("unclosed.rs", WORKFLOW.replace("{}", "{ f( }").into()),
        ("blocks.rs", nested(33).into()),
        ("chain.rs", chain.into()),
        ("none/src/main.rs", "fn main() {}\n".into()),
        ("several/src/main.rs", WORKFLOW.into()),
        ("several/src/bin/other.rs", WORKFLOW.into()),
        ("driver.chai", "print(1)\n".into()),
        ("workflow.yaml", "run: []\n".into()),
        ("latin1.hwl", b"# caf\xe9\n".into()),
        ("huge.hwl", vec![b'\n'; (16 << 20) + 1]),
    ];
    for (name, bytes) in &files {
        fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
        fs::write(folder.join(name), bytes).unwrap();
    }
    std::env::set_current_dir(folder).unwrap();
    let mut names: Vec<_> = files.iter().filter_map(|(name, _)| name.split('/').next()).collect();
    names.dedup();
    names.push("missing.toml");
    let message = |name: &&str| match Script::read(Path::new(name)) {
        Ok(script) => script.check().err().expect(name).render(Some(&script.source), false),
        Err(error) => error.render(None, false),
    };
    let messages: Vec<_> = names.iter().map(message).collect();
    insta::with_settings!({ snapshot_path => "cases", prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!("files", messages.join("\n\n"));
    });
}
