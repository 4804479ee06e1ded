//! One configuration, and where a recorded call lands under it.

use std::borrow::Cow;
use std::sync::Arc;

use turnout_routing::{Auth, Decision, Experiences, Facts, Live, Name, Network, Snapshot, Spec, Step, Walk, decide};
use turnout_wire::Usage;

use crate::recorded::Recorded;

const NO_KEY: &str = "invalid_api_key";

pub(crate) struct Side {
    pub snapshot: Arc<Snapshot>,
    /// For each network and for an unknown one: every key is there, and every provider answers.
    healthy: Vec<Live>,
}

pub(crate) struct Outcome {
    pub route: Name,
    /// The code of a refusal, or the class of the failure that ends the chain.
    pub served_by: Result<Spec, &'static str>,
    /// In billionths of a dollar. `None` when the model has no price.
    pub cost: Option<u64>,
    /// The decision was compared with the recorded one, and differs.
    pub strays: bool,
}

impl Side {
    pub fn new(snapshot: Arc<Snapshot>) -> Self {
        let networks = Network::ALL.map(Some).into_iter().chain([None]);
        Self { healthy: networks.map(|network| Live { network, ..Live::assumed(&snapshot) }).collect(), snapshot }
    }

    pub fn replay(&self, call: &Recorded<'_>, experience: Option<&Arc<Experiences>>, compare: bool) -> Outcome {
        let snapshot = &*self.snapshot;
        let network = snapshot.network.or(call.network());
        let mut live = self.healthy.iter().find(|it| it.network == network).map(Cow::Borrowed).unwrap_or_default();
        call.recall(snapshot, &mut live);
        if let Some(experience) = experience {
            live.to_mut().experience = experience.clone();
        }
        let (facts, admitted) = self.identify(&call.facts);
        let decision = decide(snapshot, &live, &facts);
        let (route, strays) = (decision.choice.route_key(), compare && decision.summary() != call.summary);
        let served_by = if admitted { self.walk(decision, call, &live, &facts) } else { Err(NO_KEY) };
        let usage = call.usage();
        let cost = match &served_by {
            Ok(spec) if usage != Usage::default() => snapshot
                .providers
                .get(&spec.provider)
                .and_then(|it| it.price(&spec.model))
                .map(|price| price.cost(&usage)),
            _ => Some(0),
        };
        Outcome { route, served_by, cost, strays }
    }

    /// The facts with the agent and job that the caller's key now fixes, and whether the caller is still let in.
    fn identify<'a>(&self, recorded: &'a Facts) -> (Cow<'a, Facts>, bool) {
        let mut facts = Cow::Borrowed(recorded);
        let key = recorded.key.as_ref().and_then(|name| self.snapshot.keys.get(name));
        if let Some(job) = key.and_then(|key| key.job.as_deref()).filter(|job| *job != recorded.job) {
            job.clone_into(&mut facts.to_mut().job);
        }
        if let Some(agent) =
            key.and_then(|key| key.agent.as_deref()).filter(|it| Some(*it) != recorded.agent.as_deref())
        {
            facts.to_mut().agent = Some(agent.to_owned());
        }
        (facts, key.is_some() || self.snapshot.auth != Auth::Keys)
    }

    /// A candidate that failed this call fails it again, and any other serves it.
    fn walk(
        &self,
        mut decision: Decision,
        call: &Recorded<'_>,
        live: &Live,
        facts: &Facts,
    ) -> Result<Spec, &'static str> {
        let mut step = Step::default();
        while let Some(candidate) = decision.chain.get(step.position) {
            let Some(class) = call.failure(candidate) else {
                return Ok(Spec { provider: candidate.provider.id.clone(), model: candidate.model.clone() });
            };
            decision.unfold(&self.snapshot, live, facts);
            step = Walk { chain: &decision.chain, policy: &self.snapshot.fallback }
                .after(step, class)
                .ok_or(class.name())?;
        }
        Err(decision.refusal.map_or("PROVIDER_UNAVAILABLE", |refusal| refusal.status().1))
    }
}
