//! `henson graph`.

use henson_tests::{Case, root};
use roxmltree::{Document, Node};

/// The left, top, right and bottom of a node's outline.
fn outline(node: Node) -> [f64; 4] {
    let shape = node.children().find(|child| child.attribute("class") == Some("shape")).unwrap();
    let number = |name| shape.attribute(name).unwrap().parse::<f64>().unwrap();
    match shape.attribute("d").map(numbers).as_deref() {
        Some(&[x, y, corner, half, across, ..]) => {
            [x, y + half, x + across + 2.0 * corner, y - half]
        }
        _ => [
            number("x"),
            number("y"),
            number("x") + number("width"),
            number("y") + number("height"),
        ],
    }
}

fn numbers(path: &str) -> Vec<f64> {
    path.split(|letter: char| letter.is_alphabetic() || letter == ' ')
        .filter_map(|word| word.parse().ok())
        .collect()
}

fn overlap(a: [f64; 4], b: [f64; 4]) -> bool {
    a[0] + 0.5 < b[2] && b[0] + 0.5 < a[2] && a[1] + 0.5 < b[3] && b[1] + 0.5 < a[3]
}

/// Checks that no node lies on another, and that each arc goes from its node to its node through no third.
fn expect_tidy(svg: &str) -> usize {
    let document = Document::parse(svg).unwrap();
    let class = |node: &Node, class| {
        node.attribute("class").is_some_and(|all| all.split(' ').any(|each| each == class))
    };
    let nodes: Vec<_> =
        document.descendants().filter(|node| node.has_attribute("data-node")).collect();
    let leaves: Vec<_> =
        nodes.iter().filter(|node| class(node, "node")).map(|node| outline(*node)).collect();
    for (index, leaf) in leaves.iter().enumerate() {
        assert!(!leaves[..index].iter().any(|other| overlap(*leaf, *other)), "{leaf:?}");
    }
    for arc in document.descendants().filter(|node| node.has_attribute("data-from")) {
        let [line, tip] =
            [0, 1].map(|index| numbers(arc.children().nth(index).unwrap().attribute("d").unwrap()));
        for (end, point) in [("data-from", &line), ("data-to", &tip)] {
            let node = nodes
                .iter()
                .find(|node| node.attribute("data-node") == arc.attribute(end))
                .unwrap();
            assert!(
                overlap(
                    outline(*node),
                    [point[0] - 1.0, point[1] - 1.0, point[0] + 1.0, point[1] + 1.0]
                ),
                "{arc:?}"
            );
        }
        for ends in line.windows(4).step_by(2) {
            let stretch = [
                ends[0].min(ends[2]),
                ends[1].min(ends[3]),
                ends[0].max(ends[2]),
                ends[1].max(ends[3]),
            ];
            assert!(!leaves.iter().any(|leaf| overlap(*leaf, stretch)), "{arc:?} crosses a node");
        }
    }
    nodes.len()
}

#[test]
fn every_workflow_has_a_tidy_picture() {
    let case = Case::new(&[]);
    let files = case
        .shell(&format!("ls '{0}'/workflows/*/*.toml '{0}'/workflows/*/*.hwl", root().display()))
        .stdout;
    for (index, file) in files.lines().enumerate() {
        case.henson(&format!("graph '{file}' -o {index}.svg")).succeeds();
        assert!(expect_tidy(&case.read(&format!("{index}.svg"))) >= 3, "{file}");
    }
    let transit = case.henson(&format!("graph '{}/workflows/heat/transit.hwl'", root().display()));
    insta::assert_snapshot!("transit", transit.succeeds().stdout);
}

#[test]
fn a_hundred_nodes_stay_apart_on_a_page_of_ordinary_width() {
    let mut text = String::from(
        "pure f(x: i64, y: i64) -> z: i64 = ./f.c\nglobal save(x: i64) = ./f.c\nrun:\n    v0 = 1\n",
    );
    for i in 1..70 {
        let [a, b] = [7, 11].map(|step| i - 1 - (i * step) % i.min(9));
        text += &match i % 10 {
            3 => format!("    v{i} = 0\n    fan i in 0..9:\n        v{i} += f(f(v{a}, i), v{b})\n"),
            7 => format!(
                "    if v{a} > 0:\n        v{i} = 1\n    else:\n        save(v{b})\n        v{i} = 2\n"
            ),
            _ => format!("    v{i} = f(v{a}, v{b})\n"),
        };
    }
    let case = Case::new(&[("w.hwl", &text), ("f.c", "")]);
    let svg = case.henson("graph w.hwl --format svg").stdout;
    assert!(expect_tidy(&svg) > 100);
    let document = Document::parse(&svg).unwrap();
    assert!(document.root_element().attribute("width").unwrap().parse::<u32>().unwrap() < 1400);

    case.write("w.hwl", &format!("run:\n{}", "    x = 1\n".repeat(10_000)));
    case.henson("graph w.hwl -o w.svg").fails("a picture at most 10000");
    case.henson("graph w.hwl -o w.png").fails("must end in .svg, .dot or .mmd");
}

#[test]
fn names_and_strings_stay_text() {
    let text = r#"
        [workflow]
        run = ['print("]]></text><script>x</script>&lt; `a` %% #1; $$ \"] --> z")']
        "#;
    let case = Case::new(&[("w.toml", text)]);
    let svg = case.henson("graph w.toml --format svg").stdout;
    let document = Document::parse(&svg).unwrap();
    assert!(!document.descendants().any(|node| node.has_tag_name("script")));
    assert!(document.descendants().any(|node| {
        node.text().is_some_and(|text| text.contains("]]></text><script>x</script>&lt;"))
    }));
    let [dot, mermaid] =
        ["dot", "mmd"].map(|format| case.henson(&format!("graph w.toml --format {format}")).stdout);
    insta::assert_snapshot!("escaped", dot + &mermaid);
}
