//! A call as [`turnout_ledger::Ledger::decisions`] gives it.

use std::borrow::Cow;

use serde::Deserialize;
use turnout_ledger::Tokens;
use turnout_routing::{Candidate, Facts, Influences, Live, Network, Skip, Snapshot};
use turnout_wire::{FailureClass, Operation, Usage};

#[derive(Deserialize)]
pub(crate) struct Recorded<'a> {
    #[serde(borrow)]
    pub id: Cow<'a, str>,
    #[serde(borrow)]
    pub config_version: Cow<'a, str>,
    network: &'a str,
    #[serde(borrow)]
    pub summary: Cow<'a, str>,
    /// The caller got content, so a failure after that could not have fallen back.
    committed: bool,
    pub facts: Facts,
    trail: Trail<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Trail<'a> {
    #[serde(borrow)]
    attempts: Vec<Attempt<'a>>,
    skipped: Vec<Skipped<'a>>,
    live: Option<Influences>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Attempt<'a> {
    provider: &'a str,
    #[serde(borrow)]
    model: Cow<'a, str>,
    error: &'a str,
    tokens: Option<Tokens>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Skipped<'a> {
    provider: &'a str,
    #[serde(borrow)]
    model: Cow<'a, str>,
    code: &'a str,
}

impl Recorded<'_> {
    pub fn network(&self) -> Option<Network> {
        Network::ALL.into_iter().find(|network| network.name() == self.network)
    }

    /// Changes a live state in which all is well into the one that the call met.
    pub fn recall(&self, snapshot: &Snapshot, live: &mut Cow<'_, Live>) {
        for skip in &self.trail.skipped {
            let Some(provider) = snapshot.providers.get(skip.provider) else { continue };
            if skip.code == Skip::Unreachable.code() {
                live.to_mut().reachable.insert(provider.id.clone(), false);
            } else if skip.code == Skip::MissingKey.code() {
                let slots =
                    provider.slots.iter().filter(|it| it.models.as_ref().is_none_or(|it| it.contains(&*skip.model)));
                let missing = live.to_mut().missing_keys.entry(provider.id.clone()).or_default();
                missing.extend(slots.map(|slot| slot.label.clone()));
            }
        }
        if let Some(influences) = &self.trail.live {
            live.to_mut().recall(influences.clone());
        }
    }

    /// How the candidate failed this call, if it did. A fault of the request's own would follow it anywhere.
    pub fn failure(&self, candidate: &Candidate) -> Option<FailureClass> {
        let attempts = &self.trail.attempts;
        let (index, attempt) = attempts
            .iter()
            .enumerate()
            .rfind(|(_, it)| *it.provider == *candidate.provider.id && *it.model == *candidate.model)?;
        let class = FailureClass::ALL.into_iter().find(|class| class.name() == attempt.error)?;
        (!(class.blames_caller() || self.committed && index + 1 == attempts.len())).then_some(class)
    }

    /// Of the attempt that answered.
    pub fn usage(&self) -> Usage {
        let billable = !matches!(self.facts.operation, Operation::CountTokens | Operation::StoredResponse);
        let tokens = self.trail.attempts.last().and_then(|it| it.tokens).filter(|_| billable).unwrap_or_default();
        let [input, output, cache_read, cache_write] =
            [tokens.input, tokens.output, tokens.cache_read, tokens.cache_write].map(i64::unsigned_abs);
        Usage { input, output, cache_read, cache_write, ..Usage::default() }
    }
}
