//! The configurations that ship with the project, and those in its manual.

use std::path::Path;

use serde_yaml::Value;

use crate::{parse, valid};

pub const ACCOUNTS: &str = include_str!("../../../../filter/routing/tests/decisions/llm-routing.yaml");
const CHAINS: &str = include_str!("../../../../filter/routing/tests/decisions/llm-fallback.yaml");

#[test]
fn a_workstation_with_eight_accounts_loads_without_a_warning() {
    assert_eq!(valid(ACCOUNTS, CHAINS).warnings, []);
}

#[test]
fn the_starter_configuration_loads_without_a_warning() {
    let config = turnout_config::load(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../config")).unwrap();
    assert_eq!(config.warnings, []);
}

/// What the examples outside the reference take for granted.
const GIVEN: &str = "
providers:
  acme: &account { base_url: 'https://llm.example/v1', capabilities: { tools: true }, models: { small: a-mini, medium: a-std, high: a-max } }
  other: *account
  spare: *account
defaults: { fg-chat: { provider: acme, complexity: high }, background: { provider: acme } }
pools: { medium: [acme/a-std], high: [acme/a-max] }
";

fn add(whole: &mut Value, part: Value) {
    match (whole, part) {
        (whole @ Value::Mapping(_), Value::Mapping(part)) => {
            part.into_iter().for_each(|(key, value)| add(&mut whole[key], value));
        }
        (_, Value::Null) => {}
        (whole, part) => *whole = part,
    }
}

/// On a page, each example adds to those before it, unless its first line names another file than llm-routing.yaml.
#[test]
fn every_example_in_the_manual_loads_without_a_warning() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let pages = std::fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let (mut count, mut faults) = (0, Vec::new());
    for page in pages.filter(|path| path.extension().is_some_and(|it| it == "md")).chain([root.join("README.md")]) {
        let text = std::fs::read_to_string(&page).unwrap().replace("\"…\"", &"a".repeat(64));
        let given = if page.ends_with("configuration.md") { "" } else { GIVEN };
        let mut whole: Value = serde_yaml::from_str(given).unwrap();
        for example in text.split("```yaml\n").skip(1).filter_map(|rest| rest.split("```").next()) {
            let comment = example.lines().next().and_then(|line| line.strip_prefix("# "));
            let file = comment.filter(|it| !it.contains(' ') && (it.ends_with(".yaml") || it.ends_with(".yml")));
            let part = serde_yaml::from_str(example).unwrap_or_else(|error| panic!("{page:?}: {error}"));
            match file {
                None | Some("llm-routing.yaml") => add(&mut whole, part),
                Some("llm-fallback.yaml") => {}
                Some(_) => continue,
            }
            let fallback = if file == Some("llm-fallback.yaml") { example } else { "" };
            let loaded = parse(&serde_yaml::to_string(&whole).unwrap(), fallback);
            let problems = loaded.map_or_else(|errors| errors.0, |config| config.warnings);
            faults.extend(problems.iter().map(|problem| format!("{}: {problem}", page.display())));
            count += 1;
        }
    }
    assert!(faults.is_empty() && count > 20, "of {count} examples:\n{}", faults.join("\n"));
}
