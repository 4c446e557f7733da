//! The editor, driven with real clicks and keys.

use crate::browser::{Browser, CONTROL, ENTER, SHIFT, node};
use crate::servers::Editor;
use henson_tests::{Case, Mpi, root};

fn field(name: &str) -> String {
    format!("#inspector [name='{name}']")
}

fn declare(page: &Browser, table: &str, name: &str, keys: &[(&str, &str)]) {
    page.click(&format!("#new-{table}"));
    page.fill(&field("name"), &format!("{name}{ENTER}"));
    for (key, text) in keys {
        if *key == "effect" { page.press(&field(key), text) } else { page.fill(&field(key), text) }
    }
}

fn choose(page: &Browser, text: &str) {
    page.click(&format!("//button[starts-with(., '{text}')]"));
}

#[test]
#[cfg_attr(not(has = "chromium"), ignore = "needs Chromium")]
fn the_fractal_is_drawn_from_an_empty_file() {
    let case = Case::new(&[("drawn.toml", "")]);
    let original = root().join("workflows/fractal");
    for source in ["render.f90", "io.rs"] {
        std::fs::copy(original.join(source), case.folder.join(source)).unwrap();
    }
    let editor = Editor::open(&case, "drawn.toml");
    let page = Browser::open(&case, &editor.url);
    for (name, default) in [("width", "120"), ("height", "100")] {
        page.click("#add-param");
        page.fill(".pair:last-of-type > input[name=name]", &format!("{name}{ENTER}"));
        page.fill(&field(name), default);
    }
    let params = "row: i32\nwidth: i32\nheight: i32\nout pixels: [u8; width]";
    declare(
        &page,
        "steps",
        "render",
        &[("effect", "pure"), ("sources", "render.f90"), ("params", params)],
    );
    declare(&page, "steps", "write_pgm", &[("sources", "io.rs")]);

    page.click("#builtins summary");
    assert!(page.text("#builtins").contains("zeros(TYPE, "), "{}", page.text("#builtins"));
    page.click("#add-statement");
    page.fill(&field("statement"), "image = zeros(u8, width * height)");
    page.click("#call-render");
    assert!(page.text(".problem").contains("`row`"), "{}", page.text("#report"));
    assert_eq!(page.texts(".graph .wrong > title"), ["render"]);
    page.photograph("error");
    page.click("#wrap-fan");
    page.fill(&field("fan"), "row in 0..height");
    page.click(&node("render"));
    page.fill(&field("argument pixels"), "image[row * width..(row + 1) * width]");
    assert!(page.text("#schedule").contains("items in parallel"), "{}", page.text("#report"));

    // It is added inside the fan, and dragged out.
    page.click("#call-write_pgm");
    page.fill(&field("argument path"), "\"fractal.pgm\"");
    page.drag(&node("write_pgm"), &node("image"), 4);
    choose(&page, "Down");
    page.click(&node("render"));
    page.drag(".handle", &node("write_pgm"), 0);
    choose(&page, "Pass image as pixels");
    assert_eq!(page.texts(".arc text"), ["image", "row", "image"]);
    page.press("body", &format!("{CONTROL}s"));
    assert_eq!(page.text("#status"), "Saved");
    page.photograph("fractal");
    insta::assert_snapshot!("drawn_fractal", case.read("drawn.toml"));

    let picture = |file: &std::path::Path| {
        case.build(file, Mpi::None).run("width=120 height=100").succeeds();
        let picture = std::fs::read(case.folder.join("fractal.pgm")).unwrap();
        std::fs::remove_file(case.folder.join("fractal.pgm")).map(|()| picture).unwrap()
    };
    let drawn = picture("drawn.toml".as_ref());
    assert!(drawn == picture(&original.join("workflow.toml")));
    let pixels = drawn.strip_prefix(b"P5\n120 100\n255\n").unwrap();
    assert!(
        pixels[50 * 120 + 85] == 0 && pixels[0] > 0,
        "the middle is in the set, and the corner is not"
    );
}

#[test]
#[cfg_attr(not(has = "chromium"), ignore = "needs Chromium")]
fn nodes_are_wrapped_ordered_sent_and_costed() {
    let case = Case::new(&[
        ("f.c", ""),
        (
            "w.toml",
            r#"
            [steps.f]
            sources = ["f.c"]

            [groups.left]
            run = ["a = 1", "f", 'print("<img src=x onerror=alert(1)></script>")']

            [groups.right]
            run = ['print("{a}")']
            "#,
        ),
        ("measured.toml", "[steps.f.cost]\ngpu = 2.5\n"),
    ]);
    let editor = Editor::open(&case, "w.toml");
    let page = Browser::open(&case, &editor.url);
    assert_eq!(page.texts(".graph .wrong > title"), ["print(\"{a}\")"]);
    assert_eq!(page.evaluate("document.images.length"), 0);
    page.click(&node("a = 1"));
    page.drag(".handle", &node("group right"), 0);
    assert_eq!(page.texts(".transfer text"), ["a"], "{}", page.text("#report"));

    page.click(&node("f"));
    for construct in ["if", "while", "for", "fan", "pipe", "parallel", "choice", "sequence"] {
        page.click(&format!("#wrap-{construct}"));
        assert_eq!(page.texts(&format!(".block.{construct}.chosen")).len(), 1);
        assert_eq!(page.text(".problem"), "");
        choose(&page, "Unwrap");
    }
    page.click_with(Some(SHIFT), &node("print(\"<img"));
    page.click("#wrap-parallel");
    page.click(&node("print(\"<img"));
    page.drag(".handle", &node("f"), 0);
    assert_eq!(page.texts(".arc.order").len(), 1);
    page.photograph("groups");

    page.click("#remove");
    assert_eq!(page.texts(".arc.order").len(), 0);
    page.click("#undo");
    page.click("#redo");
    assert_eq!(page.texts(".arc.order").len(), 0);
    page.press("body", &format!("{CONTROL}z"));

    page.click("#tab-costs");
    page.click("#add-machine");
    page.fill("#costs [name=machine]", "never");
    page.fill("#costs [name=name]", &format!("gpu{ENTER}"));
    assert!(
        page.evaluate("document.querySelector('#text').value")
            .as_str()
            .unwrap()
            .contains("cost = { gpu = \"never\" }")
    );
    page.press("#measured", case.folder.join("measured.toml").to_str().unwrap());
    page.wait_until("document.querySelector('#costs [name=gpu]').value == '2.5'");
    page.photograph("costs");
    page.click("#save");
    insta::assert_snapshot!("drawn_groups", case.read("w.toml"));
    case.henson("check w.toml").succeeds();

    case.write("w.toml", "[workflow]\nrun = [oops\n");
    page.click("#save");
    assert!(page.text("#notice").contains("changed on disk"));
    page.click("#load");
    page.click(".problem");
    assert_eq!(page.evaluate("getSelection().toString()"), "run = [oops");
    page.fill("#text", "[workflow]\nrun = ['x = 1']");
    assert!(page.text("#schedule").contains("x = 1"));
}
