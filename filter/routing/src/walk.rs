//! Walking a chain: which attempt follows which failure.

use turnout_wire::FailureClass;

use crate::{Candidate, Fallback};

/// One attempt's place in a chain.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Step {
    /// The index of the candidate.
    pub position: usize,
    /// The index into the candidate's credentials.
    pub slot: usize,
    /// How often this candidate has been tried again after a network error.
    pub retries: u8,
}

#[derive(Clone, Copy)]
pub struct Walk<'a> {
    pub chain: &'a [Candidate],
    pub policy: &'a Fallback,
}

impl Walk<'_> {
    /// The attempt to make after `step` has failed, or `None` if the failure goes to the caller.
    pub fn after(&self, step: Step, class: FailureClass) -> Option<Step> {
        let candidate = self.chain.get(step.position)?;
        let advances = (candidate.pooled || self.policy.retry_on.contains(&class)) && !class.blames_caller();
        let blames_credential = class == FailureClass::AuthFailed || class == FailureClass::QuotaExhausted && advances;
        if class == FailureClass::NetworkError && step.retries < self.policy.same_provider_retries {
            Some(Step { retries: step.retries + 1, ..step })
        } else if blames_credential && step.slot + 1 < candidate.slots.len() {
            Some(Step { slot: step.slot + 1, ..step })
        } else if candidate.pooled && class == FailureClass::NetworkError {
            // The members that follow it on the same provider are behind the same broken connection.
            let rest = self.chain.iter().skip(step.position + 1);
            let same = rest.take_while(|it| it.provider.id == candidate.provider.id).count();
            self.past(Step { position: step.position + same, ..step }).or_else(|| self.past(step))
        } else if advances {
            self.past(step)
        } else {
            None
        }
    }

    /// The attempt to make when a connection was dropped at once, which says nothing about the provider: a server may
    /// close a connection that it had kept open just as the request goes out on it. `None` if it has happened before.
    pub fn after_drop(&self, step: Step) -> Option<Step> {
        (step.position < self.chain.len() && step.retries == 0).then_some(Step { retries: 1, ..step })
    }

    /// The first attempt on the candidate after this one.
    pub fn past(&self, step: Step) -> Option<Step> {
        (step.position + 1 < self.chain.len()).then(|| Step { position: step.position + 1, ..Step::default() })
    }

    /// No walk makes more attempts than this.
    pub fn most_attempts(&self) -> usize {
        self.chain.iter().map(|candidate| candidate.slots.len().max(1) + self.most_retries()).sum()
    }

    /// Of one candidate.
    pub fn most_retries(&self) -> usize {
        self.policy.same_provider_retries.max(1).into()
    }
}
