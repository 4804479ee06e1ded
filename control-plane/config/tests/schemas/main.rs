//! Keeps the JSON Schemas in step with the loader. Given something wrong, the loader's message lists what it would have
//! taken: the keys of a map, the words of a choice, the ends of a range. Each list must be the schema's.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use turnout_config::{FALLBACK_FILE, ROUTING_FILE};

const SHIPPED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../config");
/// Near to no key or word, so that the loader lists them all.
const WRONG: &str = "0000000";
/// The loader lists these, and then refuses them with a reason.
const NEVER_RETRIED: [&str; 2] = ["bad_request", "refusal"];

fn schema(file: &str) -> Value {
    serde_json::from_slice(&std::fs::read(Path::new(SHIPPED).join(file.replace("yaml", "schema.json"))).unwrap())
        .unwrap()
}

fn validate(file: &str, document: &Value) -> Result<(), String> {
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    compiler.add_resource("urn:schema", schema(file)).unwrap();
    let index = compiler.compile("urn:schema", &mut schemas).unwrap();
    schemas.validate(document, index).map_err(|error| format!("{error:#}"))
}

fn read(text: &str) -> Value {
    serde_json::to_value(turnout_config::expand(ROUTING_FILE, text).unwrap()).unwrap()
}

struct Comparison<'a> {
    schema: &'a Value,
    document: &'a Value,
    /// The loader's errors for a changed document.
    load: &'a dyn Fn(&Value) -> Vec<String>,
    /// JSON pointers into the schema.
    visited: &'a mut BTreeSet<String>,
}

impl Comparison<'_> {
    fn complaint(&self, at: &str, wrong: Value) -> String {
        let mut document = self.document.clone();
        *document.pointer_mut(at).unwrap() = wrong;
        let errors = (self.load)(&document);
        assert!(
            !errors.is_empty(),
            "{at}: the loader takes {}, and the schema does not",
            document.pointer(at).unwrap()
        );
        errors.join("\n")
    }

    fn assert_lists<'w>(&self, at: &str, wrong: Value, words: impl Iterator<Item = &'w str>) {
        let complaint = self.complaint(at, wrong);
        let list =
            complaint.lines().find_map(|it| it.split_once("the keys here are ").or(it.split_once("is not one of ")));
        let listed =
            list.unwrap_or_else(|| panic!("{at}: {complaint}")).1.split(", ").filter(|it| !NEVER_RETRIED.contains(it));
        assert_eq!(words.collect::<BTreeSet<_>>(), listed.collect(), "{at}: the schema's, then the loader's");
    }

    /// `place` is in the schema, and `at` in the document.
    fn compare(&mut self, place: &str, at: &str) {
        let (schema, value) = (self.schema.pointer(place).unwrap(), self.document.pointer(at).unwrap());
        let is_new = self.visited.insert(place.to_owned());
        if let Some(target) = schema["$ref"].as_str() {
            return self.compare(&target[1..], at);
        } else if schema["allOf"].is_array() {
            return self.compare(&format!("{place}/allOf/0"), at);
        } else if let Some(forms) = schema["anyOf"].as_array() {
            let kind = match value {
                Value::Object(_) => "object",
                Value::Array(_) => "array",
                Value::String(_) => "string",
                Value::Bool(_) => "boolean",
                _ => "integer",
            };
            let form = forms.iter().position(|form| form["type"].to_string().contains(kind)).unwrap();
            return self.compare(&format!("{place}/anyOf/{form}"), at);
        }
        if is_new {
            self.compare_rules(schema, value, at);
        }
        for (key, _) in value.as_object().into_iter().flatten() {
            let inner = if schema["properties"].is_object() {
                format!("properties/{key}")
            } else {
                "additionalProperties".into()
            };
            self.compare(&format!("{place}/{inner}"), &format!("{at}/{key}"));
        }
        (0..value.as_array().map_or(0, Vec::len))
            .for_each(|index| self.compare(&format!("{place}/items"), &format!("{at}/{index}")));
    }

    fn compare_rules(&self, schema: &Value, value: &Value, at: &str) {
        if let Some(properties) = schema["properties"].as_object() {
            let mut wrong = value.clone();
            wrong[WRONG] = json!({});
            self.assert_lists(at, wrong, properties.keys().map(String::as_str));
        }
        for key in schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str) {
            let mut wrong = value.clone();
            wrong.as_object_mut().unwrap().remove(key);
            self.complaint(at, wrong);
        }
        if let Some(words) = schema["enum"].as_array() {
            self.assert_lists(at, WRONG.into(), words.iter().filter_map(Value::as_str));
        }
        if let Some((least, most)) = schema["minimum"].as_f64().zip(schema["maximum"].as_f64()) {
            let complaint = self.complaint(at, json!(most as u64 + 1));
            assert!(
                complaint.contains(&format!("from {least} to {most},")),
                "{at}: {least} to {most}, but {complaint}"
            );
        }
    }
}

/// Every place in a schema that describes a value.
fn places(schema: &Value, place: String, found: &mut BTreeSet<String>) {
    for key in ["properties", "definitions"] {
        for (name, inner) in schema[key].as_object().into_iter().flatten() {
            places(inner, format!("{place}/{key}/{name}"), found);
        }
    }
    for key in ["allOf", "anyOf"] {
        for (index, inner) in schema[key].as_array().into_iter().flatten().enumerate() {
            places(inner, format!("{place}/{key}/{index}"), found);
        }
    }
    for key in ["items", "additionalProperties"].into_iter().filter(|key| schema[key].is_object()) {
        places(&schema[key], format!("{place}/{key}"), found);
    }
    found.insert(place);
}

#[test]
fn the_schemas_have_the_loaders_keys_choices_and_ranges() {
    let (folder, weights) = (tempfile::tempdir().unwrap(), turnout_signals::Weights::shipped().as_bytes());
    std::fs::write(folder.path().join("weights.bin"), weights).unwrap();
    let examples = read(&include_str!("every-key.yaml").replace("DIGEST", &hex::encode(Sha256::digest(weights))));
    for (file, names) in [(ROUTING_FILE, &["routing", "other_routing"][..]), (FALLBACK_FILE, &["fallback"])] {
        let load = |document: &Value| {
            let (routing, fallback) =
                if file == ROUTING_FILE { (document, &Value::Null) } else { (&examples["routing"], document) };
            let loaded = turnout_config::parse(folder.path(), &routing.to_string(), Some(&fallback.to_string()));
            loaded
                .err()
                .into_iter()
                .flat_map(|problems| problems.0)
                .map(|problem| problem.to_string())
                .collect::<Vec<_>>()
        };
        let (schema, mut visited, mut all) = (schema(file), BTreeSet::new(), BTreeSet::new());
        for document in names.iter().map(|name| &examples[name]) {
            assert_eq!((load(document), validate(file, document)), (Vec::new(), Ok(())));
            Comparison { schema: &schema, document, load: &load, visited: &mut visited }.compare("", "");
        }
        places(&schema, String::new(), &mut all);
        assert_eq!(all.difference(&visited).collect::<Vec<_>>(), [""; 0], "every-key.yaml does not use these");
    }
}

#[test]
fn the_starter_files_pass_and_a_misspelt_key_does_not() {
    for file in [ROUTING_FILE, FALLBACK_FILE] {
        let text = std::fs::read_to_string(Path::new(SHIPPED).join(file)).unwrap();
        assert_eq!(validate(file, &read(&format!("{text}\nx-shared: 1"))), Ok(()));
        assert!(validate(file, &read(&text.replace("provider:", "provder:"))).unwrap_err().contains("provder"));
    }
}
