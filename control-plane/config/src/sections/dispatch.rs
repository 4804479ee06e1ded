//! `ladders` or `ladder`, `cli_lane`, `mcp` and `dispatch_walk`.

use std::collections::BTreeSet;
use std::path::Path;

use turnout_dispatch::{CONTEXT_WINDOW, Dispatch, EnvValue, Invoke, Rung, SPEC, Settings, TASK, Target};
use turnout_routing::{Destination, FgTransport, Spec};

use super::pools::{self, Rules};
use super::{Providers, commands, entries, items};
use crate::yaml::{Fields, Node};

const RUNG_KEYS: [&str; 10] =
    ["id", "kind", "enabled", "quota", "note", "max_concurrent", "spec", "command", "args", "env"];

struct Reader<'a> {
    providers: &'a Providers,
    pools: &'a Rules,
    dir: &'a Path,
    pins: BTreeSet<Spec>,
}

/// Also gives the pins that the ladders publish.
pub(super) fn read(top: &Fields<'_>, providers: &Providers, pools: &Rules, dir: &Path) -> (Dispatch, BTreeSet<Spec>) {
    let mut reader = Reader { providers, pools, dir, pins: BTreeSet::new() };
    let ladders = match top.one_of(&["ladders", "ladder"]) {
        Some(("ladder", node)) => vec![("default", node.clone())],
        written => entries(written.map(|(_, node)| node)),
    };
    let ladder = |(tier, node): (&str, Node<'_>)| Some((node.check_id(tier)?.to_string(), reader.ladder(&node)?));
    let ladders = ladders.into_iter().filter_map(ladder).collect();
    let cli_lane = top.get("cli_lane").and_then(|node| template(&node.fields(&commands::KEYS)?, &[TASK, SPEC], dir));
    (Dispatch { ladders, cli_lane, settings: settings(top, dir) }, reader.pins)
}

impl Reader<'_> {
    fn ladder(&mut self, node: &Node<'_>) -> Option<Vec<Rung>> {
        let (items, mut ids) = (node.items()?, BTreeSet::new());
        if items.is_empty() {
            return node.refuse("a ladder needs at least one rung");
        }
        let rung = |item: &Node<'_>| {
            let fields = item.fields(&RUNG_KEYS)?;
            let id = fields.require("id").and_then(Node::id);
            if let Some(id) = id.as_ref().filter(|id| !ids.insert((*id).clone())) {
                item.error(format!("the id \"{id}\" is used twice in this ladder"));
            }
            let quota = fields.get("quota").and_then(Node::id).map(|bucket| bucket.to_string());
            let note = fields.get("note").and_then(Node::text).map(str::to_owned);
            let max_concurrent = fields.get("max_concurrent").and_then(|node| node.whole(1..=1000));
            let (enabled, target) = (fields.flag("enabled", true), self.target(&fields)?);
            Some(Rung { id: id?.to_string(), target, enabled, quota, note, max_concurrent })
        };
        Some(items.iter().filter_map(rung).collect())
    }

    fn target(&mut self, fields: &Fields<'_>) -> Option<Target> {
        let relays = fields.require("kind")?.choice(&[("cli", false), ("relay", true)])?;
        let (foreign, other): (&[&str], _) = if relays { (&commands::KEYS, "cli") } else { (&["spec"], "relay") };
        for node in foreign.iter().filter_map(|key| fields.written(key)) {
            node.error(format!("this belongs to a rung of kind {other}"));
        }
        if relays {
            self.spec(fields.require("spec")?).map(Target::Relay)
        } else {
            template(fields, &[TASK], self.dir).map(Target::Cli)
        }
    }

    fn spec(&mut self, node: &Node<'_>) -> Option<String> {
        let text = node.text()?;
        let provider = self.providers.by_id.get(text);
        let destination = match provider.filter(|it| it.fg_transport == Some(FgTransport::AnthropicPassthrough)) {
            _ if ["auto", "fast", "best"].contains(&text) => return Some(text.to_owned()),
            _ if text.contains(['{', '}']) => return node.refuse("a spec cannot hold a brace"),
            // A passthrough may be named alone, because a subagent there keeps its own model.
            Some(it) => Destination::Pin(Spec { provider: it.id.clone(), model: it.models.values().last()?.clone() }),
            None => pools::destination(node, self.providers, self.pools)?,
        };
        if let Destination::Pin(spec) = &destination {
            self.pins.insert(spec.clone());
        }
        Some(destination.to_string())
    }
}

/// A command whose `args` hold each of `needed`.
fn template(fields: &Fields<'_>, needed: &[&str], dir: &Path) -> Option<Invoke> {
    let invoke = commands::read(fields, None, dir)?;
    let holds = |placeholder: &str| invoke.args.iter().any(|arg| arg.contains(placeholder));
    let in_env = |placeholder: &str| {
        invoke.env.values().any(|value| matches!(value, EnvValue::Set(text) if text.contains(placeholder)))
    };
    let at = |key| fields.written(key).unwrap_or(&fields.node);
    for missing in needed.iter().filter(|placeholder| !holds(placeholder)) {
        at("args").error(format!("one of the args must hold {missing}"));
    }
    if in_env(TASK) {
        at("env").error(format!("{TASK} is filled in args only"));
    }
    for stray in [SPEC, CONTEXT_WINDOW].iter().filter(|it| !needed.contains(&SPEC) && (holds(it) || in_env(it))) {
        fields.node.error(format!("{stray} is filled only in cli_lane"));
    }
    if invoke.args.iter().any(|arg| arg.contains(CONTEXT_WINDOW) && needed.iter().any(|it| arg.contains(it))) {
        at("args").error(format!("{CONTEXT_WINDOW} needs an argument of its own, to be left out when it is unknown"));
    }
    Some(invoke)
}

fn settings(top: &Fields<'_>, dir: &Path) -> Settings {
    let usual = Settings::default();
    let mcp = top.get("mcp").and_then(|node| node.fields(&["max_wait_ms", "allowed_roots"]));
    let walk = top.get("dispatch_walk").and_then(|node| node.fields(&["idle_ms", "max_lanes"]));
    let number = |section: &Option<Fields<'_>>, key, range| section.as_ref()?.get(key)?.whole::<u64>(range);
    let roots = mcp.as_ref().and_then(|mcp| mcp.written("allowed_roots"));
    let listed = items(roots);
    if let Some(node) = roots.filter(|_| listed.is_empty()) {
        node.error("list at least one folder, or leave this out to allow every folder");
    }
    Settings {
        max_wait_ms: number(&mcp, "max_wait_ms", 0..=3_600_000).unwrap_or(usual.max_wait_ms),
        allowed_roots: listed.iter().filter_map(Node::text).map(|root| dir.join(root)).collect(),
        idle_ms: number(&walk, "idle_ms", 1000..=86_400_000).unwrap_or(usual.idle_ms),
        max_lanes: number(&walk, "max_lanes", 1..=100).map_or(usual.max_lanes, |lanes| lanes as usize),
    }
}
