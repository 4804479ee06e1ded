use turnout_dispatch::{EnvValue, Target};

use crate::{errors, file, only, valid};

fn ladder(rungs: &str) -> String {
    file("", &format!("pools: {{ medium: [acme/m] }}\nladders: {{ medium: [{rungs}] }}"))
}

#[test]
fn a_ladder_keeps_its_order_and_publishes_its_pins() {
    let rungs = "{ id: z, kind: cli, command: ./run, args: ['', '{task}'], env: { A: '', B: null, C: { from: KEY } } }, \
                 { id: b, kind: relay, spec: acme/s, enabled: false }, { id: a, kind: relay, spec: pool/medium }";
    let config = valid(&ladder(rungs), "");
    let rungs = config.dispatch.ladder("medium").unwrap();
    assert_eq!(
        rungs.iter().map(|it| (&*it.id, it.enabled)).collect::<Vec<_>>(),
        [("z", true), ("b", false), ("a", true)]
    );
    let Target::Cli(invoke) = &rungs[0].target else { panic!("{rungs:?}") };
    assert_eq!(invoke.command, "/etc/turnout/./run");
    let env = [EnvValue::Set(String::new()), EnvValue::Unset, EnvValue::Copy { from: "KEY".into() }];
    assert!(invoke.env.values().eq(&env));
    assert_eq!(config.snapshot.published.iter().map(ToString::to_string).collect::<Vec<_>>(), ["acme/s"]);
}

#[test]
fn a_bad_rung_fails_at_load() {
    let cli = |keys: &str| format!("{{ id: a, kind: cli, command: codex, {keys} }}");
    let env = |env: &str| cli(&format!("args: ['{{task}}'], env: {env}"));
    for (rungs, path, words) in [
        (String::new(), "", "at least one rung"),
        ("{ id: a, kind: relay, spec: pool/none }".into(), "[0].spec", "there is no pool"),
        ("{ id: a, kind: relay, spec: none/m }".into(), "[0].spec", "there is no provider"),
        ("{ id: a, kind: relay, spec: acme }".into(), "[0].spec", "is not provider/model"),
        ("{ id: a, kind: relay, spec: acme/m, args: [] }".into(), "[0].args", "a rung of kind cli"),
        ([env("{}"), env("{}")].join(", "), "[1]", "used twice"),
        (cli("args: [exec]"), "[0].args", "must hold {task}"),
        (cli("args: ['{task}', '{spec}']"), "[0]", "only in cli_lane"),
        (env("[A]"), "[0].env", "expected a map"),
        (env("{ A: 1 }"), "[0].env.A", "put it in quotes"),
        (env("{ 'A;B': x }"), "[0].env.A;B", "not a variable's name"),
        (env("{ A: '{task}' }"), "[0].env", "in args only"),
        (env("{ OPENAI_API_KEY: not-a-real-key-but-as-long }"), "[0].env.OPENAI_API_KEY", "{ from: VARIABLE }"),
    ] {
        only(&errors(&ladder(&rungs), ""), &format!("ladders.medium{path}"), words);
    }
}

#[test]
fn cli_lane_needs_the_task_and_the_spec() {
    let lane = "cli_lane: { command: claude, args: [-p, '{task}'] }";
    only(&errors(&file("", lane), ""), "cli_lane.args", "must hold {spec}");
}

#[test]
fn a_blank_list_of_roots_lifts_no_restriction() {
    only(&errors(&file("", "mcp: { allowed_roots: }"), ""), "mcp.allowed_roots", "at least one folder");
}

#[test]
fn only_a_subscription_without_a_key_has_a_cli() {
    let provider = |keys: &str| file(&format!("p: {{ impl: claude-code, models: {{ small: s }}, {keys} }}"), "");
    assert_eq!(valid(&provider(""), "").connections["p"].cli.as_ref().unwrap().invoke.command, "claude");
    only(&errors(&provider("api_key_env: KEY, cli: { command: claude }"), ""), "providers.p.cli", "and no key");
}
