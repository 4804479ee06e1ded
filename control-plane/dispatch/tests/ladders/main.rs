mod commands;
mod cooldowns;
mod hosts;
mod order;

use jiff::Timestamp;
use serde_json::{Value, from_value, json};
use turnout_dispatch::*;

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

struct Router;

impl Routing for Router {
    fn spec(&self, spec: &str) -> SpecFacts {
        SpecFacts {
            passthrough: spec == "max/opus",
            window: (spec == "pool/medium").then_some((1_048_576, WindowSource::Provider)),
            unmeasured_members: if spec == "pool/medium" { 2 } else { 0 },
            refusal: (spec == "pool/drained").then(|| "it has no members".to_owned()),
            ready_at: None,
        }
    }

    fn offloads(&self, client: &str) -> bool {
        client == "codex"
    }

    fn subagent_pool(&self) -> Option<&str> {
        Some("high")
    }
}

fn invoke(command: &str, args: &[&str]) -> Invoke {
    from_value(json!({ "command": command, "args": args, "env": {} })).unwrap()
}

fn rung(id: &str, target: Target, quota: Option<&str>) -> Rung {
    Rung { id: id.into(), target, enabled: true, quota: quota.map(Into::into), note: None, max_concurrent: None }
}

fn dispatch() -> Dispatch {
    let agy = || Target::Cli(invoke("agy", &["-p", TASK]));
    let medium = vec![
        rung("flash", agy(), Some("gemini")),
        rung("pro", agy(), Some("gemini")),
        rung("sonnet", agy(), Some("agy-claude")),
        rung("pool", Target::Relay("pool/medium".into()), None),
        rung("primary", Target::Relay("max/opus".into()), None),
    ];
    let low = vec![rung("cheap", Target::Relay("pool/low".into()), None), rung("lite", agy(), Some("gemini"))];
    let env = from_value(json!({ "CLAUDECODE": null, "WINDOW": CONTEXT_WINDOW })).unwrap();
    Dispatch {
        ladders: vec![("low".into(), low), ("medium".into(), medium)],
        cli_lane: Some(Invoke { env, ..invoke("claude", &["-p", TASK, "--model", SPEC]) }),
        settings: Settings::default(),
    }
}

fn look(dispatch: &Dispatch, cooldowns: &Cooldowns, query: Value) -> View {
    dispatch.view(&from_value(query).unwrap(), cooldowns, &Router, NOW)
}

fn view(query: Value) -> View {
    look(&dispatch(), &Cooldowns::default(), query)
}

fn after(changes: &[Value]) -> Cooldowns {
    let mut cooldowns = Cooldowns::default();
    for change in changes {
        cooldowns.apply(&from_value(change.clone()).unwrap(), &dispatch(), "medium", NOW).unwrap();
    }
    cooldowns
}
