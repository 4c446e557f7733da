//! The schema against the parser, as a JSON Schema validator reads it.

use henson_core::diagnostic::Source;
use henson_core::parse::{self, Spelling};
use henson_project::sources;
use henson_tests::root;
use serde_json::{Value, json};
use std::path::PathBuf;
use std::process::{Command, Stdio};

/// Reads a schema and some TOML texts as JSON, and prints which of the texts are valid.
const VALIDATE: &str = "
import json, jsonschema, sys, tomllib
schema, texts = json.load(sys.stdin)
jsonschema.Draft7Validator.check_schema(schema)
validator = jsonschema.Draft7Validator(schema)
json.dump([validator.is_valid(tomllib.loads(text)) for text in texts], sys.stdout)
";

fn schema() -> Value {
    serde_json::from_str(&parse::schema()).unwrap()
}

fn parses(toml: &str) -> bool {
    let (workflow, errors) = parse::parse(&Source::new("w", toml), Spelling::Toml, "w");
    workflow.is_some() && errors.is_empty()
}

fn validate(texts: &[String]) -> Vec<bool> {
    // The distribution's package of the validator is for the system's Python.
    let mut python = Command::new("/usr/bin/python3");
    let mut child =
        python.args(["-c", VALIDATE]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    serde_json::to_writer(child.stdin.take().unwrap(), &json!([schema(), texts])).unwrap();
    serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap()
}

#[test]
#[cfg_attr(not(has = "jsonschema"), ignore = "needs Python's jsonschema")]
fn every_workflow_of_the_checkout_is_valid() {
    let folders = ["workflows", "tests/schedules", "benches/programs", "henson-core/tests"];
    let files = folders.iter().flat_map(|folder| sources::below(&root().join(folder), "**/*"));
    let as_toml = |file: PathBuf| {
        let spelling = Spelling::of(&file).filter(|_| !file.ends_with("Cargo.toml"))?;
        let text = std::fs::read_to_string(file).unwrap();
        Some(match spelling {
            Spelling::Toml => text,
            Spelling::Hwl => parse::convert(&Source::new("w", &text), spelling).unwrap(),
        })
    };
    let texts: Vec<_> = files.filter_map(as_toml).collect();
    assert!(texts.len() > 10);
    for (text, is_valid) in texts.iter().zip(validate(&texts)) {
        assert!(is_valid, "{text}");
    }
}

/// Sample strings. Each key that takes a string accepts at least one of them.
const STRINGS: [&str; 9] =
    ["'x'", "'x: i32'", "'i in x'", "'1M'", "'pure'", "'local'", "'keep'", "'c'", "'$x'"];
const OTHERS: [&str; 11] = [
    "true",
    "-1",
    "0",
    "2",
    "65536",
    "0.5",
    "[1]",
    "[true]",
    "{ dir = 'x' }",
    "{ m = 1 }",
    "{ m = 'never' }",
];

/// A TOML text for each key of each table. It has `@` in place of that key's value, and the other
/// keys that the table requires.
fn places() -> Vec<String> {
    let schema = schema();
    let mut places = Vec::new();
    let mut add = |around: &str, table: &Value, needs: &[(&str, &str)]| {
        let required =
            table["required"].as_array().unwrap().iter().map(|key| key.as_str().unwrap());
        let value = |key| if ["for", "fan", "pipe"].contains(&key) { "'i in x'" } else { "'x'" };
        let needs: Vec<_> =
            required.map(|key| (key, value(key))).chain(needs.iter().copied()).collect();
        for key in
            table["properties"].as_object().unwrap().keys().map(String::as_str).chain(["unknown"])
        {
            let others = needs.iter().filter(|(name, _)| *name != key);
            let others: String =
                others.map(|(name, value)| format!(", {name} = {value}")).collect();
            places.push(around.replace('@', &format!("{{ {key} = @{others} }}")));
        }
    };
    for (name, table) in schema["properties"].as_object().unwrap() {
        match (name.as_str(), &table["additionalProperties"]) {
            ("params", _) => {}
            (_, Value::Bool(_)) => add(&format!("{name} = @"), table, &[]),
            ("steps", each) => add("steps.a = @", each, &[("command", "'x'")]),
            (_, each) => add(&format!("{name}.a = @"), each, &[]),
        }
    }
    let puppet = &schema["properties"]["puppets"]["additionalProperties"];
    add("puppets.a.make = @", &puppet["properties"]["make"], &[]);
    for (kind, around) in
        [("statement", "workflow.run = [@]"), ("node", "workflow.run = { parallel = [@] }")]
    {
        let forms = schema["definitions"][kind]["anyOf"].as_array().unwrap();
        forms
            .iter()
            .filter(|form| form["type"] == "object")
            .for_each(|block| add(around, block, &[]));
    }
    places.push("params.a = @".into());
    places
}

#[test]
#[cfg_attr(not(has = "jsonschema"), ignore = "needs Python's jsonschema")]
fn each_key_takes_the_same_values_in_both() {
    let values = [&STRINGS[..], &OTHERS].concat();
    let places = places();
    let texts: Vec<_> = places
        .iter()
        .flat_map(|place| values.iter().map(|value| place.replace('@', value)))
        .collect();
    let verdicts: Vec<_> = texts
        .iter()
        .zip(validate(&texts))
        .map(|(text, is_valid)| (text, is_valid, parses(text)))
        .collect();
    assert!(places.len() > 100);
    for of_one_key in verdicts.chunks(values.len()) {
        // Only the parser reads what a string says, so it may refuse more of those.
        let (strings, others) = of_one_key.split_at(STRINGS.len());
        for (text, is_valid, is_read) in others {
            assert_eq!(is_valid, is_read, "{text}");
        }
        assert!(strings.iter().all(|(_, is_valid, is_read)| is_valid >= is_read), "{strings:?}");
        assert_eq!(
            strings.iter().any(|verdict| verdict.1),
            strings.iter().any(|verdict| verdict.2),
            "{strings:?}"
        );
    }
}
