//! The configurations that ship with the project, and those in its manual.

use std::path::Path;

use crate::valid;

pub const ACCOUNTS: &str = include_str!("../../../../filter/routing/tests/decisions/llm-routing.yaml");
const CHAINS: &str = include_str!("../../../../filter/routing/tests/decisions/llm-fallback.yaml");
const MANUAL: &str = include_str!("../../../../docs/configuration.md");

#[test]
fn a_workstation_with_eight_accounts_loads_without_a_warning() {
    assert_eq!(valid(ACCOUNTS, CHAINS).warnings, []);
}

#[test]
fn the_starter_configuration_loads_without_a_warning() {
    let config = turnout_config::load(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../config")).unwrap();
    assert_eq!(config.warnings, []);
}

/// The first example is a whole file. Each later one adds to it, unless it starts by naming the fallback file.
#[test]
fn every_example_in_the_manual_loads() {
    let examples: Vec<&str> = MANUAL.split("```yaml\n").skip(1).filter_map(|rest| rest.split("```").next()).collect();
    assert!(examples.len() > 5);
    let mut whole = serde_yaml::Mapping::new();
    for example in examples {
        let is_fallback = example.starts_with("# llm-fallback.yaml");
        if !is_fallback {
            for (section, value) in serde_yaml::from_str::<serde_yaml::Mapping>(example).unwrap() {
                match (whole.get_mut(&section).and_then(|old| old.as_mapping_mut()), value) {
                    (Some(old), serde_yaml::Value::Mapping(new)) => old.extend(new),
                    (_, value) => drop(whole.insert(section, value)),
                }
            }
        }
        let config = valid(&serde_yaml::to_string(&whole).unwrap(), if is_fallback { example } else { "" });
        assert_eq!(config.warnings, [], "{example}");
    }
}
