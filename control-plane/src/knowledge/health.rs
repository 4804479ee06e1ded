//! Learning from calls and probes, and what that does to the fleet's breakers.

use std::collections::BTreeMap;
use std::sync::Arc;

use turnout_catalog::{Listing, Probes};
use turnout_config::Config;
use turnout_proto::{Attempt, CallReport, Outcome};
use turnout_routing::{Breaker, Breakers, Circuit, Name, Secrets, Setback, Spec};
use turnout_wire::{FailureClass, Operation};

use super::{Inner, Knowledge, now_ms, quota};

/// A caller that may name any model must not be able to grow the tables without end.
const MOST_TRACKED: usize = 8192;

#[derive(Default)]
pub struct Probe {
    /// 0 if no answer came.
    pub status: u16,
    pub ms: f64,
    pub listed: Option<BTreeMap<Name, Listing>>,
}

impl Knowledge {
    /// A new key or a new address gets a fresh start.
    pub(super) fn follow(&self, config: &Config, secrets: &Secrets) {
        let mut inner = self.lock();
        let moved = inner.learned.follow(&config.snapshot);
        let before = std::mem::replace(&mut inner.secrets, secrets.clone());
        let is_new = |Circuit { provider, credential, .. }: &Circuit| {
            let rotated = |old| secrets.credential(provider, credential) != Some(old);
            moved.contains(provider) || before.credential(provider, credential).is_some_and(rotated)
        };
        inner.policy = config.snapshot.breakers;
        inner.quotas.retain(|circuit, _| !is_new(circuit));
        inner.recent.probes.retain(|provider, _| !moved.contains(provider));
        inner.recent.traffic.retain(|spec, _| !moved.contains(&spec.provider));
        self.breakers.send_if_modified(|breakers| breakers.end_cooldowns(now_ms(), |circuit, _| is_new(circuit)));
    }

    pub fn merge_breakers(&self, table: &[u8]) {
        let theirs: Breakers = serde_json::from_slice(table).unwrap_or_default();
        self.breakers.send_if_modified(|breakers| breakers.merge(&theirs, now_ms()));
    }

    /// A good probe ends the cooldowns of a provider that was down, and those that have lasted the shortest cooldown.
    /// It cannot see a rate limit or a model's access, so a stated reset and a refused key stand.
    pub fn note_probe(&self, provider: &Name, probe: Probe) {
        let (mut inner, now) = (self.lock(), now_ms());
        let probes = inner.recent.probes.entry(provider.clone()).or_default();
        let was_down = probes.last().is_some_and(|(status, _)| matches!(status, 0 | 500..));
        probes.note(probe.status, probe.ms);
        if Probes::is_good(probe.status) {
            let served = |it: &Breaker| now.saturating_sub(it.changed_ms) >= inner.policy.cooldown_ms;
            let recovered = |circuit: &Circuit, it: &Breaker| {
                let stands = it.stated || it.class == FailureClass::AuthFailed;
                circuit.provider == *provider && !stands && (was_down || served(it))
            };
            self.breakers.send_if_modified(|breakers| breakers.end_cooldowns(now, recovered));
        }
        if let Some((lessons, listed)) = inner.learned.of(provider).zip(probe.listed)
            && lessons.listed.as_deref() != Some(&listed)
        {
            (lessons.listed, inner.unsaved) = (Some(Arc::new(listed)), true);
            self.news.notify_one();
        }
    }

    /// Returns once calls have found the provider down after `since_ms`, so that its probe can watch for its return.
    pub async fn outage(&self, provider: &Name, since_ms: u64) {
        let is_down = |(circuit, it): (&Circuit, &Breaker)| {
            let class =
                matches!(it.class, FailureClass::NetworkError | FailureClass::Timeout | FailureClass::Gateway5xx);
            circuit.provider == *provider && class && it.changed_ms > since_ms && it.is_open(since_ms)
        };
        let _ = self.breakers.subscribe().wait_for(|breakers| breakers.iter().any(is_down)).await;
    }

    pub fn note_calls(&self, calls: &[CallReport]) {
        let mut inner = self.lock();
        let unbilled = [Operation::CountTokens, Operation::StoredResponse].map(Operation::name);
        for call in calls.iter().filter(|call| !unbilled.contains(&&*call.operation)) {
            call.attempts.iter().for_each(|attempt| self.note_attempt(&mut inner, call, attempt));
        }
    }

    fn note_attempt(&self, inner: &mut Inner, call: &CallReport, attempt: &Attempt) {
        let spec = Spec { provider: attempt.provider.as_str().into(), model: attempt.model.as_str().into() };
        let ended_ms = call.started_ms + u64::from(attempt.started_ms) + u64::from(attempt.duration_ms);
        if let Some((tokens, lessons)) = attempt.context_limit.zip(inner.learned.of(&spec.provider))
            && lessons.note_ceiling(&spec.model, tokens, ended_ms)
        {
            (inner.unsaved, inner.unshared) = (true, true);
            self.news.notify_one();
        }

        let first_content_ms = call.first_token_ms.map(|ms| ms.saturating_sub(attempt.started_ms));
        let latency_ms = match FailureClass::ALL.into_iter().find(|class| class.name() == attempt.error) {
            Some(class) => Setback::counts(class).then_some(None),
            None => (call.outcome() != Outcome::Abandoned).then_some(first_content_ms.or(Some(attempt.duration_ms))),
        };
        let traffic = &mut inner.recent.traffic;
        if let Some(latency_ms) = latency_ms.filter(|_| traffic.len() < MOST_TRACKED || traffic.contains_key(&spec)) {
            traffic.entry(spec.clone()).or_default().note(latency_ms, ended_ms);
        }

        // Headers come with the start of a response, however long its stream goes on.
        let answered_ms = first_content_ms.filter(|_| attempt.error.is_empty()).unwrap_or(attempt.duration_ms);
        let quotas =
            quota::read(&attempt.rate_limits, ended_ms - u64::from(attempt.duration_ms) + u64::from(answered_ms));
        if quotas.is_empty() {
            return;
        }
        let Spec { provider, model } = spec;
        let (circuit, now) = (Circuit { provider, model, credential: attempt.credential.as_str().into() }, now_ms());
        let spent = quotas.iter().filter(|quota| quota.remaining == Some(0)).filter_map(|quota| quota.resets_at).max();
        if let Some(wait_ms) = spent.and_then(|resets_ms| resets_ms.checked_sub(now)) {
            let (class, status) = (FailureClass::QuotaExhausted, attempt.status as u16);
            let setback = Setback { class, status, retry_after_ms: Some(wait_ms), local: false };
            self.breakers.send_if_modified(|breakers| {
                let told = breakers.get(&circuit).is_some_and(|it| it.stated && it.is_open(now));
                !told && breakers.fail(&circuit, setback, inner.policy, now)
            });
        }
        if inner.quotas.len() < MOST_TRACKED || inner.quotas.contains_key(&circuit) {
            inner.quotas.insert(circuit, quotas);
        }
    }
}
