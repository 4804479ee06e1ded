//! `/api/llm/routing/resolve`: a question in the words of its query string, and the decision as JSON.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use turnout_wire::Operation;

use crate::{Account, Band, Choice, Claims, Decision, Facts, Live, Name, Network, Snapshot, decide};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Question {
    pub job: Option<String>,
    pub agent: Option<String>,
    /// A band, or a word for effort.
    pub complexity: Option<String>,
    pub model: Option<String>,
    pub tools: bool,
    pub images: bool,
    /// Judges the call as if on this network.
    pub network: Option<Network>,
    /// The endpoint called. It defaults to the agent's own.
    pub wire: Option<Operation>,
    /// The name of a turnout key.
    pub key: Option<String>,
    pub input_tokens: u64,
    pub max_output: Option<u64>,
    pub subagent: bool,
    /// `complexity`, or else `small`, is what the classifier lowered the call to.
    pub classified: bool,
    /// What follows `@relay:` in a subagent's prompt.
    pub directive: Option<String>,
    /// The fingerprint of the credentials that came with the question.
    #[serde(skip)]
    pub caller: Option<Name>,
}

impl Question {
    pub fn facts(&self, snapshot: &Snapshot) -> Result<Facts, String> {
        let named = |name: &String| snapshot.keys.get(name.as_str()).ok_or(format!("there is no key \"{name}\""));
        let key = self.key.as_ref().map(named).transpose()?.map(AsRef::as_ref);
        let band = |word: &String| {
            Band::from_effort(word).ok_or(format!("complexity \"{word}\" is not small, medium, high or an effort"))
        };
        let claims = Claims { header_agent: self.agent.as_deref(), ..Claims::default() };
        let agent = claims.agent(key);
        let operation = self.wire.unwrap_or(match agent {
            Some("claude") => Operation::Messages,
            Some("codex") => Operation::Responses,
            _ => Operation::Chat,
        });
        let asked_job = self.job.clone().filter(|job| !job.is_empty() && key.is_none_or(|key| key.job.is_none()));
        let band = self.complexity.as_ref().filter(|word| !word.is_empty()).map(band).transpose()?;
        Ok(Facts {
            operation,
            key: key.map(|key| key.name.clone()),
            job: asked_job.unwrap_or_else(|| claims.job(key, operation)),
            agent: agent.map(str::to_owned),
            band: if self.classified { Some(Band::High) } else { band },
            classified: self.classified.then(|| band.unwrap_or(Band::Small)),
            model: self.directive.clone().or_else(|| self.model.clone()),
            subagent: self.subagent || self.directive.is_some(),
            directive: self.directive.is_some(),
            caller: self.caller.clone(),
            tools: self.tools,
            images: self.images,
            own_credentials: true,
            input_tokens: self.input_tokens,
            max_output: self.max_output,
            ..Facts::default()
        })
    }
}

/// The error says what is wrong with the question.
pub fn explain(snapshot: &Snapshot, live: &Live, question: &Question) -> Result<Value, String> {
    Ok(explain_facts(snapshot, live, &question.facts(snapshot)?, question.network))
}

/// `network` judges the call as if on that network.
pub fn explain_facts(snapshot: &Snapshot, live: &Live, facts: &Facts, network: Option<Network>) -> Value {
    let elsewhere = network.filter(|it| Some(*it) != live.network).map(|it| moved(snapshot, live, it));
    let live = elsewhere.as_ref().unwrap_or(live);
    let mut decision = decide(snapshot, live, facts);
    let summary = decision.summary();
    decision.unfold(snapshot, live, facts);
    let chain = decision.chain.iter().map(|candidate| {
        json!({
            "provider": candidate.provider.id,
            "model": candidate.model,
            "impl": candidate.provider.preset,
            "available": live.reachable.get(&candidate.provider.id) != Some(&false),
            "wire": candidate.wire,
            "credentials": candidate.slots,
            "passthrough": candidate.passthrough,
            "timeoutMs": candidate.timeout_ms,
        })
    });
    let skipped = decision.skipped.iter().map(|skip| {
        json!({
            "provider": skip.provider,
            "model": skip.model,
            "reason": skip.reason.to_string(),
            "code": skip.reason.code(),
            "kind": skip.reason.kind(),
        })
    });
    let refusal = decision.refusal.as_ref().map(|refusal| {
        let (status, code) = refusal.status();
        json!({ "status": status, "code": code, "message": refusal.to_string() })
    });
    json!({
        "request": {
            "job": facts.job,
            "agent": facts.agent,
            "complexity": facts.band,
            "model": facts.model,
            "key": facts.key,
            "wire": facts.operation,
            "network": Network::name_or_unknown(live.network),
            "wantsTools": facts.tools,
        },
        "route": route(&decision, facts),
        "chain": chain.collect::<Value>(),
        "skipped": skipped.collect::<Value>(),
        "refusal": refusal,
        "summary": summary,
        "smart": Account::of(snapshot, &decision, facts, None),
        "configVersion": snapshot.version,
    })
}

/// The live state on another network. What cannot be probed from here is taken to answer there.
fn moved(snapshot: &Snapshot, live: &Live, network: Network) -> Live {
    let mut moved = Live { network: Some(network), ..live.clone() };
    let unprobed = snapshot.providers.values().filter(|provider| !provider.serves_network(live.network));
    moved.reachable.extend(unprobed.map(|provider| (provider.id.clone(), true)));
    moved
}

fn route(decision: &Decision, facts: &Facts) -> Value {
    let head = decision.chain.first();
    let profile = match &decision.choice {
        Choice::Route { model_profile, .. } => model_profile.as_deref(),
        _ => None,
    };
    json!({
        "provider": head.map(|head| &head.provider.id),
        "model": head.map(|head| &head.model),
        "complexity": decision.choice.band(),
        "complexitySource": decision.choice.band_source(),
        "matchedKey": decision.choice.route_key(),
        "step": decision.choice.step(),
        "class": facts.class().name(),
        "modelProfile": profile,
        "offloadedFrom": decision.offloaded_from,
        "offloadSkipped": decision.offload_skipped.as_ref().map(ToString::to_string),
    })
}
