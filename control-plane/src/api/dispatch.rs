//! `/dispatch`: it orders lanes and remembers what is spent. It hands commands back, and runs none.

use std::io::ErrorKind;
use std::sync::Arc;

use anyhow::Context;
use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use jiff::Timestamp;
use tokio::sync::Mutex;
use turnout_dispatch::{self as dispatch, Change, Cooldowns, Routing, SpecFacts, View};
use turnout_ledger::Role;
use turnout_routing::{
    self as routing, Choice, Circuit, Decision, Destination, Facts, FgTransport, Live, Snapshot, WindowSource, decide,
};
use turnout_wire::Operation;

use super::{Body, Query, Refusal, Visitor};
use crate::control::Control;
use crate::fleet::Documents;
use crate::state::StateDir;
use crate::watched::Watched;

const FILE: &str = "cooldowns.json";
const DOCUMENT: &str = "lanes";
const LONGEST_TASK: usize = 4096;

/// The lanes' cooldowns, which the state folder, or PostgreSQL, keeps across restarts.
pub struct Spent(Mutex<Cooldowns>);

impl Spent {
    pub fn open(state: &StateDir) -> anyhow::Result<Self> {
        let path = state.path().join(FILE);
        let read = match std::fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Cooldowns::default()),
            read => read.and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)),
        };
        let cooldowns = read.with_context(|| format!("cannot read {}; delete it to start afresh", path.display()))?;
        Ok(Self(Mutex::new(cooldowns)))
    }

    pub async fn follow(control: Arc<Control>, documents: Documents) {
        let mut following = documents.follow(DOCUMENT);
        loop {
            following.changed().await;
            let mut held = control.spent.0.lock().await;
            if let Some(cooldowns) = following.acted(documents.read(DOCUMENT).await) {
                *held = cooldowns;
            }
        }
    }
}

pub async fn ladder(
    State(control): State<Arc<Control>>,
    visitor: Visitor,
    Query(query): Query<dispatch::Query>,
) -> Result<Json<View>, Refusal> {
    visitor.caller_or_operator()?;
    if query.task.as_ref().is_some_and(|task| task.len() > LONGEST_TASK) {
        return Err(Refusal::invalid(format!("a task here has at most {LONGEST_TASK} bytes; use `turnout dispatch`")));
    }
    query.check().map_err(Refusal::invalid)?;
    let cooldowns = control.spent.0.lock().await.clone();
    Ok(Json(view(&control, &query, &cooldowns)))
}

pub async fn change(
    State(control): State<Arc<Control>>,
    visitor: Visitor,
    Body(change): Body<Change>,
) -> Result<Json<View>, Refusal> {
    visitor.operator(Role::Write)?;
    let query = dispatch::Query { tier: change.tier.clone(), client: change.client.clone(), ..Default::default() };
    let mut held = control.spent.0.lock().await;
    let config = control.plans.current().config.clone();
    let tier = view(&control, &query, &held).tier.unwrap_or_default();
    let apply = |cooldowns: &mut Cooldowns| {
        cooldowns.apply(&change, &config.dispatch, &tier, Timestamp::now()).map_err(Refusal::invalid)?;
        Ok::<_, Refusal>(cooldowns.clone())
    };
    *held = if let Some(documents) = &control.documents {
        documents.amend(DOCUMENT, apply).await??
    } else {
        let changed = apply(&mut held.clone())?;
        let saved = serde_json::to_vec(&changed).map_err(Into::into).and_then(|json| control.state.write(FILE, &json));
        saved.map_err(|error| {
            Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "STORE_UNAVAILABLE", format!("{error:#}"))
        })?;
        changed
    };
    Ok(Json(view(&control, &query, &held)))
}

fn view(control: &Control, query: &dispatch::Query, cooldowns: &Cooldowns) -> View {
    let config = control.plans.current().config.clone();
    let router = Router { snapshot: &config.snapshot, live: control.live_for(&config) };
    config.dispatch.view(query, cooldowns, &router, Timestamp::now())
}

struct Router<'a> {
    snapshot: &'a Snapshot,
    live: Live,
}

impl Router<'_> {
    /// A cooling candidate leads its chain only when all are cooling, and then it is the first to recover.
    fn ready_at(&self, decision: &Decision) -> Option<Timestamp> {
        let first = decision.chain.first()?;
        let cooldown = self.live.cooling.0.get(&Circuit::new(first, first.slots.first()))?;
        Timestamp::from_millisecond(cooldown.until_ms.try_into().ok()?).ok()
    }
}

/// What would keep every caller from a spec. What a route or a key allows is judged when the call is made.
fn refusal(decision: &Decision) -> Option<String> {
    match &decision.refusal {
        _ if matches!(decision.choice, Choice::Route { .. }) => {
            Some("it names no pool, provider or virtual model".to_owned())
        }
        Some(routing::Refusal::NameNotAllowed { .. }) => None,
        refusal => refusal.as_ref().map(ToString::to_string),
    }
}

impl Routing for Router<'_> {
    fn spec(&self, spec: &str) -> SpecFacts {
        let model = Some(spec.to_owned());
        let facts = Facts { operation: Operation::Messages, job: "fg-chat".to_owned(), model, ..Facts::default() };
        let decision = decide(self.snapshot, &self.live, &facts);
        let destination = Destination::parse(spec);
        let window = destination.as_ref().map(|it| self.snapshot.context_window(it)).unwrap_or_default();
        let source = window.source.map(|source| match source {
            WindowSource::Observed => dispatch::WindowSource::Observed,
            WindowSource::Provider => dispatch::WindowSource::Provider,
            WindowSource::Snapshot => dispatch::WindowSource::Snapshot,
        });
        let pinned = match &destination {
            Some(Destination::Pin(pin)) => self.snapshot.providers.get(&pin.provider),
            _ => None,
        };
        SpecFacts {
            passthrough: pinned.is_some_and(|it| it.fg_transport == Some(FgTransport::AnthropicPassthrough)),
            window: window.tokens.map(u64::from).zip(source),
            unmeasured_members: window.unknown_members,
            refusal: refusal(&decision),
            ready_at: self.ready_at(&decision),
        }
    }

    fn offloads(&self, client: &str) -> bool {
        self.snapshot.subagents.rule(client).enabled
    }

    fn subagent_pool(&self) -> Option<&str> {
        match self.snapshot.subagents.tiers.get("default")? {
            Destination::Pool(name) => Some(name),
            Destination::Pin(_) => None,
        }
    }
}
