//! How the editor changes and saves its file, and which requests it accepts.

use crate::servers::Editor;
use henson_tests::Case;
use serde_json::json;
use std::io::{Read, Write};

const COMMENTED: &str = r#"
    # What this is.
    [steps.old]
    sources = "f.c"

    [workflow]
    run = [ # the body
        # Set up.
        "a = 1",   # first
        "b = 2",   # second

        # Report.
        { if = "a < b", run = [
            "c = 3", # inner
        ] },
        "d = 4"    # last
    ]

    [params]
    n = 1_000   # cells
    x = 1.0

    [steps.f]   # a step
    params = [
      "n: i32",  # how many
      "x: f64",  # where
    ]
    sources = "f.c"
    "#;

#[test]
fn changes_keep_comments_and_order() {
    let case = Case::new(&[("w.toml", COMMENTED), ("f.c", "")]);
    let editor = Editor::open(&case, "w.toml");
    let before = case.read("w.toml");
    let run = |index: usize| json!(["workflow", "run", index]);
    let changes = [
        json!({ "change": "remove", "path": ["steps", "old"] }),
        json!({ "change": "insert", "path": run(1), "value": "print(\"'{a}'\")" }),
        json!({ "change": "move", "path": run(2), "to": ["workflow", "run", 3, "run", 0] }),
        json!({ "change": "wrap", "path": run(2), "count": 2, "block": { "for": "i in 0..n" }, "key": "run" }),
        json!({ "change": "set", "path": ["workflow", "run", 2, "commutative"], "value": [] }),
        json!({ "change": "set", "path": run(0), "value": "a = 0" }),
        json!({ "change": "literal", "path": ["params", "n"], "text": "2.0" }),
        json!({ "change": "rename", "path": ["params", "n"], "name": "cells" }),
        json!({ "change": "set", "path": ["steps", "f", "params"], "value": ["y: f64", "n: i32", "x: f64"] }),
        json!({ "change": "literal", "path": ["steps", "f", "cost", "gpu"], "text": "never" }),
        json!({ "change": "literal", "path": ["steps", "f", "cost", "cpu"], "text": "3" }),
    ];
    changes.iter().for_each(|change| _ = editor.change(change.clone()).unwrap());
    assert_eq!(case.read("w.toml"), before);
    editor.command("save");
    insta::assert_snapshot!("changed", case.read("w.toml"));

    let into_itself =
        json!({ "change": "move", "path": run(2), "to": ["workflow", "run", 2, "run", 0] });
    assert!(editor.change(into_itself).unwrap_err().contains("into itself"));
    assert!(editor.change(json!({ "change": "remove", "path": run(9) })).is_err());
    let stale = json!({ "command": "write", "revision": 0, "text": "" });
    assert_eq!(editor.post(stale).unwrap()["conflict"], "page");
    let undone = changes.map(|_| editor.command("undo"));
    assert_eq!(undone.last().unwrap()["text"], before);
}

#[test]
fn saving_replaces_only_what_was_read() {
    let case = Case::new(&[("real/w.toml", "\u{feff}[params]\r\nn = 1\r\n")]);
    case.shell("chmod 640 real/w.toml && ln -s real/w.toml link.toml && ln real/w.toml before")
        .succeeds();
    let editor = Editor::open(&case, "link.toml");
    let set = |text| {
        editor
            .change(json!({ "change": "literal", "path": ["params", "n"], "text": text }))
            .unwrap()
    };
    set("2");
    assert_eq!(editor.command("save")["isSaved"], true);
    assert_eq!(case.read("real/w.toml"), "\u{feff}[params]\r\nn = 2\r\n");
    assert!(case.read("before").contains("n = 1"), "it was written in place");
    case.shell("test -L link.toml && stat -c %a real/w.toml && ls -A real").prints("640\nw.toml");

    set("3");
    case.write("real/w.toml", "# theirs\n");
    assert_eq!(editor.command("save")["conflict"], "disk");
    assert_eq!(case.read("real/w.toml"), "# theirs\n");
    assert_eq!(editor.command("load")["text"], "# theirs\n");
    assert_eq!(editor.command("undo")["text"], "[params]\nn = 3\n");

    let editor = Editor::open(&case, "new.toml");
    assert!(!case.folder.join("new.toml").exists());
    editor
        .change(json!({ "change": "insert", "path": ["workflow", "run", 0], "value": "x = 1" }))
        .unwrap();
    editor.command("save");
    case.henson("check new.toml").succeeds();
    case.henson("edit old.hwl").fails("henson convert");
    case.henson("edit nowhere/w.toml").fails("cannot find nowhere");
}

#[test]
fn only_the_editors_own_page_gets_in() {
    let case = Case::new(&[("w.toml", "[params]\nsecret = 1\n")]);
    let editor = Editor::open(&case, "w.toml");
    let host = &editor.origin["http://".len()..];
    let path = &editor.url[editor.origin.len()..];
    assert!(host.starts_with("127.0.0.1:") && path.len() == 34);
    assert!(!Editor::open(&case, "w.toml").url.ends_with(path));
    let start = |head: &str| {
        let mut stream = std::net::TcpStream::connect(host).unwrap();
        stream.set_read_timeout(Some(std::time::Duration::from_secs(30))).unwrap();
        stream.write_all(head.replace('\n', "\r\n").as_bytes()).map(|()| stream).unwrap()
    };
    let status = |method: &str, path: &str, headers: &str| {
        let body = r#"{"command":"check"}"#;
        let mut answer = String::new();
        let request = format!(
            "{method} {path} HTTP/1.1\n{headers}\nConnection: close\nContent-Length: {}\n\n{body}",
            body.len()
        );
        start(&request).read_to_string(&mut answer).unwrap();
        assert_eq!(answer.contains("secret"), answer.contains(" 200 OK"));
        answer[9..12].to_owned()
    };
    let _stalled = start("POST / HTTP/1.1\nContent-Length: 100000\n\n");
    drop(start("POST / HTTP/1.1\nContent-Length: 1000000000000000\n\n"));
    let own = format!("Host: {host}\nOrigin: http://{host}");
    assert_eq!(status("POST", path, &own), "200");
    assert_eq!(status("POST", path, "Host: localhost:1\nOrigin: http://localhost:1"), "200");
    assert_eq!(status("GET", "/", &own), "403");
    assert_eq!(status("POST", &format!("/{}/", "0".repeat(32)), &own), "403");
    assert_eq!(status("POST", path, &format!("Host: {host}")), "403");
    assert_eq!(status("POST", path, &format!("Host: {host}\nOrigin: http://127.0.0.1:1")), "403");
    assert_eq!(status("GET", path, "Host: other.invalid"), "403");
    assert_eq!(status("GET", &format!("{path}../w.toml"), &own), "404");
}
