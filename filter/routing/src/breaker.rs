//! One breaker per credential and model.
//!
//! Every Envoy and the control plane hold a table. Tables merge by taking each breaker's latest change, so they agree
//! in whatever order and however often they meet.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use turnout_wire::FailureClass;

use crate::{Candidate, Name};

const MOST_BREAKERS: usize = 1024;
const SECOND_MS: u64 = 1000;
const LONGEST_STATED_MS: u64 = 15 * 60 * SECOND_MS;
/// How long a closed breaker remembers its failures.
const MEMORY_MS: u64 = 15 * 60 * SECOND_MS;
/// A server on this machine says 429 when it is busy, not when a quota is spent.
const LOCAL_RATE_LIMIT_MS: u64 = 5 * SECOND_MS;

// Cooldowns, in multiples of the policy's, by the number of failures in a row.
const AFTER_RATE_LIMIT: [u64; 4] = [2, 10, 60, 1440];
const AFTER_SPENT_CREDIT: [u64; 4] = [60, 60, 60, 1440];
const AFTER_BAD_CREDENTIAL: [u64; 1] = [5];
const AFTER_OUTAGE: [u64; 6] = [0, 1, 10, 60, 360, 1440];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BreakerPolicy {
    pub enabled: bool,
    /// The first cooldown after an outage. The others are multiples of it.
    pub cooldown_ms: u64,
}

impl Default for BreakerPolicy {
    fn default() -> Self {
        Self { enabled: true, cooldown_ms: 60 * SECOND_MS }
    }
}

/// What a breaker guards.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Circuit {
    pub provider: Name,
    pub model: Name,
    /// A slot's label, a passthrough caller's fingerprint, or empty where no key is sent.
    pub credential: Name,
}

impl Circuit {
    pub fn new(candidate: &Candidate, credential: Option<&Name>) -> Self {
        let (provider, model) = (candidate.provider.id.clone(), candidate.model.clone());
        Self { provider, model, credential: credential.cloned().unwrap_or_default() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Breaker {
    /// First, so that the later change compares greater.
    pub changed_ms: u64,
    /// It is open until then.
    pub until_ms: u64,
    /// Failures in a row.
    pub failures: u32,
    pub class: FailureClass,
    /// Of the last failure; 0 if the provider sent none.
    pub status: u16,
    /// The provider named the time, so no probe knows better.
    pub stated: bool,
}

impl Breaker {
    pub fn is_open(&self, now_ms: u64) -> bool {
        self.until_ms > now_ms
    }

    /// Clocks differ between machines, and a change must still outrank what it changed.
    fn touch(&mut self, now_ms: u64) {
        self.changed_ms = now_ms.max(self.changed_ms.saturating_add(1));
    }

    fn forgotten_ms(&self) -> u64 {
        self.until_ms.max(self.changed_ms).saturating_add(MEMORY_MS)
    }
}

/// A failed attempt, as a breaker sees it.
#[derive(Clone, Copy, Debug)]
pub struct Setback {
    pub class: FailureClass,
    pub status: u16,
    pub retry_after_ms: Option<u64>,
    /// The provider is on this machine.
    pub local: bool,
}

impl Setback {
    /// An overflow is the request's size, and says nothing of the provider's health.
    pub fn counts(class: FailureClass) -> bool {
        !class.blames_caller() && class != FailureClass::ContextExceeded
    }

    fn cooldown_ms(&self, failures: u32, policy: BreakerPolicy) -> u64 {
        let steps: &[u64] = match (self.class, self.status) {
            (FailureClass::AuthFailed, _) => &AFTER_BAD_CREDENTIAL,
            (FailureClass::QuotaExhausted, 400 | 402 | 403) => &AFTER_SPENT_CREDIT,
            (FailureClass::QuotaExhausted, _) if self.local => return LOCAL_RATE_LIMIT_MS,
            (FailureClass::QuotaExhausted, _) => &AFTER_RATE_LIMIT,
            _ => &AFTER_OUTAGE,
        };
        let step = steps.get(failures.saturating_sub(1) as usize).or(steps.last());
        policy.cooldown_ms.saturating_mul(step.copied().unwrap_or_default())
    }
}

/// Each method that changes the table says whether it did.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<(Circuit, Breaker)>", into = "Vec<(Circuit, Breaker)>")]
pub struct Breakers(BTreeMap<Circuit, Breaker>);

impl From<Vec<(Circuit, Breaker)>> for Breakers {
    fn from(entries: Vec<(Circuit, Breaker)>) -> Self {
        let mut breakers = Self::default();
        entries.into_iter().for_each(|(circuit, breaker)| _ = breakers.0.insert(circuit, breaker));
        breakers
    }
}

impl From<Breakers> for Vec<(Circuit, Breaker)> {
    fn from(breakers: Breakers) -> Self {
        breakers.0.into_iter().collect()
    }
}

impl Breakers {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, circuit: &Circuit) -> Option<&Breaker> {
        self.0.get(circuit)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Circuit, &Breaker)> {
        self.0.iter()
    }

    pub fn fail(&mut self, circuit: &Circuit, setback: Setback, policy: BreakerPolicy, now_ms: u64) -> bool {
        let Setback { class, status, retry_after_ms, .. } = setback;
        if !policy.enabled || !Setback::counts(class) {
            return false;
        }
        let stated_ms = retry_after_ms.map(|wait| now_ms.saturating_add(wait.clamp(SECOND_MS, LONGEST_STATED_MS)));
        let before = self.0.get(circuit).filter(|it| it.forgotten_ms() > now_ms).copied();
        // Calls that were in flight together fail together. They are one failure, unless one brings news of the reset.
        let open = before.filter(|it| it.is_open(now_ms));
        let is_news =
            |open: Breaker| stated_ms.is_some_and(|ms| !open.stated || ms.abs_diff(open.until_ms) > SECOND_MS);
        if open.is_some_and(|open| !is_news(open)) {
            return false;
        }
        let is_quota = |class| class == FailureClass::QuotaExhausted;
        let streak = before.filter(|it| is_quota(it.class) == is_quota(class)).map_or(0, |it| it.failures);
        let failures = streak.saturating_add(open.is_none().into()).max(1);
        let until_ms = stated_ms.unwrap_or_else(|| match setback.cooldown_ms(failures, policy) {
            0 => 0,
            wait => now_ms.saturating_add(wait),
        });
        let changed_ms = before.map_or(0, |it| it.changed_ms);
        let mut breaker = Breaker { changed_ms, until_ms, failures, class, status, stated: stated_ms.is_some() };
        breaker.touch(now_ms);
        self.0.insert(circuit.clone(), breaker);
        self.prune(now_ms);
        true
    }

    /// An attempt that began before the last failure proves nothing about it.
    pub fn succeed(&mut self, circuit: &Circuit, started_ms: u64, now_ms: u64) -> bool {
        let breaker = self.0.get_mut(circuit).filter(|it| it.failures > 0 && it.changed_ms <= started_ms);
        let Some(breaker) = breaker else { return false };
        (breaker.failures, breaker.until_ms) = (0, 0);
        breaker.touch(now_ms);
        true
    }

    /// Ends the chosen cooldowns. Their failures still count, so one more opens them again.
    pub fn end_cooldowns(&mut self, now_ms: u64, chosen: impl Fn(&Circuit, &Breaker) -> bool) -> bool {
        let mut changed = false;
        for (_, breaker) in self.0.iter_mut().filter(|(circuit, it)| it.is_open(now_ms) && chosen(circuit, it)) {
            breaker.until_ms = 0;
            breaker.touch(now_ms);
            changed = true;
        }
        changed
    }

    pub fn merge(&mut self, other: &Self, now_ms: u64) -> bool {
        let before = self.clone();
        for (circuit, theirs) in &other.0 {
            let ours = self.0.entry(circuit.clone()).or_insert(*theirs);
            *ours = (*ours).max(*theirs);
        }
        self.prune(now_ms);
        *self != before
    }

    fn prune(&mut self, now_ms: u64) {
        self.0.retain(|_, breaker| breaker.forgotten_ms() > now_ms);
        while self.0.len() > MOST_BREAKERS {
            let oldest = self.0.iter().min_by_key(|(_, it)| it.changed_ms).map(|(circuit, _)| circuit.clone());
            oldest.and_then(|circuit| self.0.remove(&circuit));
        }
    }

    pub fn cooling(&self, now_ms: u64) -> Cooling {
        let mut cooling = Cooling::default();
        for (circuit, breaker) in self.0.iter().filter(|(_, breaker)| breaker.is_open(now_ms)) {
            cooling.0.insert(circuit.clone(), Cooldown { until_ms: breaker.until_ms, class: breaker.class });
        }
        cooling
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Cooldown {
    pub until_ms: u64,
    pub class: FailureClass,
}

/// The breakers that are open. A decision needs no clock, because whoever holds this renews it as they close.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cooling(pub BTreeMap<Circuit, Cooldown>);

impl Cooling {
    /// When this next needs renewing.
    pub fn expires_ms(&self) -> Option<u64> {
        self.0.values().map(|cooldown| cooldown.until_ms).min()
    }
}
