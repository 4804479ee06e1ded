//! A ladder as one host sees it, and the lane to use next.

use std::fmt::Write;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    Cooldowns, Dispatch, Host, Lane, LaneState, Platform, Rung, Settings, SpecFacts, Target, WindowSource, check_task,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// The lane's own harness, with its tools.
    Agent,
    /// One direct call, where the lane is a relay rung.
    Answer,
}

/// The parameters of `GET /dispatch`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Query {
    pub task: Option<String>,
    pub lane: Option<String>,
    pub after: Option<String>,
    /// A spec to use in place of the ladder.
    pub model: Option<String>,
    pub tier: Option<String>,
    pub client: Option<String>,
    pub host: Option<Host>,
    pub mode: Option<Mode>,
    pub platform: Option<Platform>,
}

impl Query {
    pub fn check(&self) -> Result<(), String> {
        if [&self.lane, &self.after, &self.model].into_iter().flatten().count() > 1 {
            return Err("give only one of lane, after and model".to_owned());
        }
        // A spec is filled into a command before the task is.
        let fits = |spec: &str| {
            (1..=256).contains(&spec.len())
                && !spec.starts_with('-')
                && !spec.contains(|c: char| c.is_control() || "{}".contains(c))
        };
        if !self.model.as_deref().is_none_or(fits) {
            return Err("a model is pool/NAME, PROVIDER/MODEL or a virtual model".to_owned());
        }
        self.task.as_deref().map_or(Ok(()), check_task)
    }

    /// The caller chose the lane, so no other is tried.
    pub fn is_forced(&self) -> bool {
        self.lane.is_some() || self.model.is_some()
    }
}

/// What a ladder needs to know of the rest of the router.
pub trait Routing {
    fn spec(&self, spec: &str) -> SpecFacts;
    /// Whether that client's subagents are rerouted without a directive.
    fn offloads(&self, client: &str) -> bool;
    /// The pool that `subagents.default` names.
    fn subagent_pool(&self) -> Option<&str>;
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct View {
    pub tier: Option<String>,
    pub tiers: Vec<String>,
    pub offload: bool,
    pub client: String,
    pub host: Host,
    pub ladder: Vec<Lane>,
    /// The ids of the lanes to try, `next` first.
    pub order: Vec<String>,
    pub next: Option<Lane>,
    pub reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    pub settings: Settings,
}

impl Dispatch {
    pub fn tier<'a>(&'a self, asked: Option<&'a str>, routing: &'a impl Routing) -> Option<&'a str> {
        asked.or_else(|| self.default_tier(routing.subagent_pool()))
    }

    /// `query` has been checked.
    pub fn view(&self, query: &Query, cooldowns: &Cooldowns, routing: &impl Routing, now: Timestamp) -> View {
        let client = query.client.clone().unwrap_or_else(|| "claude".to_owned());
        let (offload, tier) = (routing.offloads(&client), self.tier(query.tier.as_deref(), routing));
        let named = query.model.clone().map(|spec| {
            let target = Target::Relay(spec.clone());
            [Rung { id: spec, target, enabled: true, quota: None, note: None, max_concurrent: None }]
        });
        let rungs = named.as_ref().map(|it| it.as_slice()).or_else(|| self.ladder(tier?)).unwrap_or_default();
        let lane = |(index, rung): (usize, &Rung)| {
            let mut lane = Lane { ad_hoc: named.is_some(), ..Lane::new(rung, index + 1) };
            if let Target::Relay(spec) = &rung.target {
                lane.adapt(routing.spec(spec), query, self.cli_lane.as_ref(), offload);
            }
            lane.invoke = lane.invoke.map(|invoke| invoke.on(query.platform.unwrap_or_default()));
            lane
        };
        let mut view = View {
            tier: tier.map(str::to_owned),
            tiers: self.ladders.iter().map(|(tier, _)| tier.clone()).collect(),
            host: query.host.unwrap_or_default(),
            ladder: rungs.iter().enumerate().map(lane).collect(),
            settings: self.settings.clone(),
            offload,
            client,
            ..View::default()
        };
        view.cool(cooldowns, now);
        query.task.iter().for_each(|task| view.fill(task));
        view.choose(query);
        view
    }
}

impl View {
    /// Puts the task into every command. Choose again afterwards.
    pub fn fill(&mut self, task: &str) {
        self.ladder.iter_mut().flat_map(|lane| &mut lane.invoke).for_each(|invoke| *invoke = invoke.with_task(task));
        self.task = Some(task.to_owned());
    }

    /// Choose again afterwards.
    pub fn cool(&mut self, cooldowns: &Cooldowns, now: Timestamp) {
        for lane in &mut self.ladder {
            lane.ready_at = lane.ready_at.max(cooldowns.ready_at(&lane.id, lane.quota.as_deref(), now));
            if lane.state == LaneState::Ready && lane.ready_at.is_some() {
                lane.state = LaneState::Exhausted;
            }
        }
    }

    /// Settles `order`, `next` and `reason`. A host calls it again once it has ruled out what it cannot run.
    pub fn choose(&mut self, query: &Query) {
        let (order, reason) = self.eligible(query).unwrap_or_else(|reason| (Vec::new(), reason));
        (self.next, self.order, self.reason) =
            (order.first().copied().cloned(), order.iter().map(|lane| lane.id.clone()).collect(), reason);
    }

    fn eligible(&self, query: &Query) -> Result<(Vec<&Lane>, String), String> {
        let tier = self.tier.as_deref().unwrap_or_default();
        if self.ladder.is_empty() {
            return Err(match self.tiers.join(", ") {
                tiers if tiers.is_empty() => "no ladder is configured, so turnout has no opinion".to_owned(),
                tiers => format!("there is no ladder for tier {tier:?}; the tiers are {tiers}"),
            });
        }
        let find = |id: &String| {
            self.ladder.iter().find(|lane| lane.id == *id).ok_or_else(|| {
                let ids: Vec<&str> = self.ladder.iter().map(|lane| lane.id.as_str()).collect();
                format!("tier {tier} has no lane {id:?}; its lanes are {}", ids.join(", "))
            })
        };
        if let Some(lane) = query.lane.as_ref().or(query.model.as_ref()).map(find).transpose()? {
            return match (lane.state, lane.obstacle()) {
                (_, None) => Ok((vec![lane], "you named it".to_owned())),
                (LaneState::Exhausted, Some(why)) => Ok((vec![lane], format!("you named it, though it is {why}"))),
                (_, Some(why)) => Err(format!("lane {:?} cannot be used: {why}", lane.id)),
            };
        }
        let after = query.after.as_ref().map(find).transpose()?;
        let rest = &self.ladder[after.map_or(0, |lane| lane.position)..];
        let place = after.map_or_else(|| format!("in tier {tier}"), |lane| format!("after {}", lane.id));
        let passed: String = rest.iter().map_while(|it| Some(format!("; {}: {}", it.id, it.obstacle()?))).collect();
        let ready: Vec<&Lane> = rest.iter().filter(|lane| lane.state == LaneState::Ready).collect();
        let lead = if ready.is_empty() { "no lane is ready" } else { "the first ready lane" };
        Ok((ready, format!("{lead} {place}{passed}")))
    }

    /// The whole ladder for a reader, ending in a `use:` line.
    pub fn survey(&self, platform: Platform) -> String {
        let offload = if self.offload { "on" } else { "off" };
        let (tier, host) = (self.tier.as_deref().unwrap_or("none"), self.host.name());
        let mut text = format!("tier: {tier}\nhost: {host}\noffload: {offload} for {}\n", self.client);
        for lane in &self.ladder {
            let state = match lane.state {
                LaneState::Ready => "ready",
                LaneState::Exhausted => "exhausted",
                LaneState::Disabled => "disabled",
                LaneState::NotServable => "unreachable",
            };
            let spec = lane.spec.clone().filter(|_| lane.invoke.is_none() && lane.unreachable.is_none());
            let details = [
                ("reason", lane.obstacle().filter(|_| lane.state != LaneState::Disabled)),
                ("quota", lane.quota.clone()),
                ("note", lane.note.as_ref().map(|note| note.trim().replace(char::is_control, " "))),
                ("run", lane.invoke.as_ref().map(|it| it.command_line(platform).unwrap_or_else(|error| error))),
                ("target", spec),
                ("hint", lane.hint()),
                ("context", lane.transposed.then(|| context(lane))),
            ];
            let _ = writeln!(text, "\n{}. {} [{state}]", lane.position, lane.id);
            text.extend(details.into_iter().filter_map(|(key, value)| Some(format!("   {key}: {}\n", value?))));
        }
        text + &format!("\nuse: {} ({})", self.next.as_ref().map_or("none", |lane| &lane.id), self.reason)
    }
}

fn context(lane: &Lane) -> String {
    let Some((tokens, source)) = lane.context_window.zip(lane.context_window_source) else {
        return "not published anywhere for this spec; the variable is omitted and the CLI uses its own default".into();
    };
    let source = match source {
        WindowSource::Observed => "stated by the deployment when it refused a longer request",
        WindowSource::Provider => "published by the serving provider",
        WindowSource::Snapshot => "synced snapshot, same model id on another host",
    };
    let digits = tokens.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    let gap = lane.context_window_unknown_members.map(|count| format!("; pool members unmeasured: {count}"));
    format!("{} tokens ({source}{})", groups.join(","), gap.unwrap_or_default())
}
