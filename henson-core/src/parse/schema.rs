//! Makes a JSON Schema of TOML workflows from the table of keys.

use super::key_table::{Form, Key, Keys};
use super::keys::{BLOCKS, FILE, NODE};
use serde_json::{Map, Value, json};

pub fn schema() -> String {
    let mut root = table(&FILE.keys());
    root["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    root["title"] = json!("Henson workflow");
    root["definitions"] = json!({ "statement": statement(&[]), "node": statement(&NODE.keys()) });
    format!("{root:#}\n")
}

fn statement(more_keys: &[&Key]) -> Value {
    let sequence = json!({ "type": "array", "items": describe(&Form::Statement) });
    let blocks = BLOCKS.map(|keys| table(&[&keys.keys(), more_keys].concat()));
    json!({ "anyOf": ([&[describe(&Form::Text), sequence][..], &blocks].concat()) })
}

fn table(keys: &[&Key]) -> Value {
    let mut properties = Map::new();
    let mut required = Vec::new();
    for key in keys {
        let mut value = describe(&key.form);
        value["description"] = json!(key.about);
        properties.insert(key.name.into(), value);
        required.extend(key.is_required.then_some(key.name));
    }
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}

fn describe(form: &Form) -> Value {
    match form {
        Form::Text => json!({ "type": "string" }),
        Form::Boolean => json!({ "type": "boolean" }),
        Form::Number => json!({ "type": "number" }),
        Form::Integer(range) => {
            json!({ "type": "integer", "minimum": range.start(), "maximum": range.end() })
        }
        Form::Milliseconds => json!({ "type": "number", "minimum": 0 }),
        Form::Seconds => json!({ "type": "number", "minimum": 0.001, "exclusiveMaximum": 1e9 }),
        Form::Word(words) => json!({ "enum": words }),
        Form::List(item) => {
            json!({ "anyOf": [{ "type": "array", "items": describe(item) }, describe(item)] })
        }
        Form::Nested(nested) => table(&nested.keys()),
        Form::Map(value) => json!({ "type": "object", "additionalProperties": describe(value) }),
        Form::Either(forms) => json!({ "anyOf": forms.iter().map(describe).collect::<Value>() }),
        Form::Anything => json!({}),
        Form::Statement => json!({ "$ref": "#/definitions/statement" }),
        Form::Node => json!({ "$ref": "#/definitions/node" }),
    }
}
