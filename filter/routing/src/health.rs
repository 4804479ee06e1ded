//! What breakers, probes and context ceilings do to a chain. They never empty it: the provider has the last word.

use std::mem::take;

use serde::{Deserialize, Serialize};
use turnout_wire::{FailureClass, Operation};

use crate::gates::Gates;
use crate::pool::HEAD;
use crate::{Candidate, Circuit, Cooldown, Decision, Live, Name, OffloadSkip, Skip, Skipped};

/// The size of a prompt is an estimate, so it must be this many percent of a ceiling to count as over it.
const CLEARLY_OVER_PERCENT: u64 = 115;

/// Why a candidate that passed the gates is unlikely to serve the call, from the least reason to the greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Hindrance {
    Unreachable,
    Cooling(Cooldown),
    TooLong(std::cmp::Reverse<u32>),
}

impl Hindrance {
    fn skip(self) -> Skip {
        match self {
            Self::Unreachable => Skip::Unreachable,
            Self::Cooling(cooldown) => Skip::CoolingDown(cooldown),
            Self::TooLong(ceiling) => Skip::TooLong { ceiling: ceiling.0 },
        }
    }
}

/// The live state that changed one decision and is not told by its skips alone. With it, replay repeats the decision.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Influences {
    pub cooling: Vec<(Circuit, Cooldown)>,
    pub unreachable: Vec<Name>,
}

impl Influences {
    pub fn is_empty(&self) -> bool {
        self.cooling.is_empty() && self.unreachable.is_empty()
    }
}

impl Live {
    pub fn recall(&mut self, influences: Influences) {
        self.cooling.0.extend(influences.cooling);
        self.reachable.extend(influences.unreachable.into_iter().map(|provider| (provider, false)));
    }
}

impl Gates<'_> {
    /// A candidate is passed over only for a failure that the chain would have moved past anyway.
    fn moves_past(&self, class: FailureClass, pooled: bool) -> bool {
        pooled || self.snapshot.fallback.retry_on.contains(&class)
    }

    fn circuit(&self, candidate: &Candidate, slot: Option<&Name>) -> Circuit {
        Circuit::new(candidate, if candidate.passthrough { self.facts.caller.as_ref() } else { slot })
    }

    fn cooldown(&self, candidate: &Candidate, slot: Option<&Name>) -> Option<Cooldown> {
        let cooling = &self.live.cooling.0;
        if cooling.is_empty() { None } else { cooling.get(&self.circuit(candidate, slot)).copied() }
    }

    pub(crate) fn hindrance(&self, candidate: &Candidate) -> Option<Hindrance> {
        let pooled = candidate.pooled;
        let info = candidate.provider.model_info.get(&candidate.model);
        let prompt = self.facts.input_tokens.saturating_mul(100);
        if let Some(ceiling) = info.and_then(|info| info.learned_context.or(info.context_length))
            && prompt > u64::from(ceiling) * CLEARLY_OVER_PERCENT
            && !candidate.passthrough
            && !matches!(self.facts.operation, Operation::CountTokens | Operation::Embeddings)
            && self.moves_past(FailureClass::ContextExceeded, pooled)
        {
            return Some(Hindrance::TooLong(std::cmp::Reverse(ceiling)));
        }
        // `None` is the least, so one credential that is not cooling is enough.
        let soonest = credentials(candidate).map(|slot| self.cooldown(candidate, slot)).min().flatten();
        let unreachable = || pooled && self.live.reachable.get(&candidate.provider.id) == Some(&false);
        (soonest.filter(|it| self.moves_past(it.class, pooled)).map(Hindrance::Cooling))
            .or_else(|| unreachable().then_some(Hindrance::Unreachable))
    }

    /// Leaves the credentials that are not cooling, or else the one that recovers first.
    fn drop_cooling_slots(&self, candidate: &mut Candidate, influences: &mut Influences) {
        let known = influences.cooling.len();
        let cooling = |slot| self.cooldown(candidate, slot).map(|it| (self.circuit(candidate, slot), it));
        influences.cooling.extend(credentials(candidate).filter_map(cooling));
        let cooling = influences.cooling.get(known..).unwrap_or_default();
        let soonest = cooling.iter().min_by_key(|(_, cooldown)| cooldown.until_ms);
        match soonest.filter(|_| cooling.len() == candidate.slots.len()) {
            Some((soonest, _)) => candidate.slots.retain(|slot| *slot == soonest.credential),
            None => candidate.slots.retain(|slot| cooling.iter().all(|(it, _)| it.credential != *slot)),
        }
    }
}

fn credentials(candidate: &Candidate) -> impl Iterator<Item = Option<&Name>> {
    candidate.slots.iter().map(Some).chain(candidate.slots.is_empty().then_some(None))
}

impl Decision {
    /// A route's chain loses its hindered candidates, and a pool's moves them to the back.
    pub(crate) fn heed_health(&mut self, gates: &Gates<'_>) {
        if gates.live.cooling.0.is_empty() && self.chain.iter().all(|it| gates.hindrance(it).is_none()) {
            return;
        }
        let offload_target = self.offloaded_from.as_ref().and(self.chain.first()).map(|it| it.provider.id.clone());
        let mut hindered = Vec::new();
        for mut candidate in take(&mut self.chain) {
            let hindrance = gates.hindrance(&candidate);
            gates.drop_cooling_slots(&mut candidate, &mut self.influences);
            match hindrance {
                None => self.chain.push(candidate),
                Some(hindrance) => {
                    hindered.insert(hindered.partition_point(|(it, _)| *it <= hindrance), (hindrance, candidate))
                }
            }
        }
        for (hindrance, candidate) in hindered {
            if hindrance == Hindrance::Unreachable && !self.influences.unreachable.contains(&candidate.provider.id) {
                self.influences.unreachable.push(candidate.provider.id.clone());
            }
            match hindrance {
                Hindrance::Cooling(cooldown) if self.chain.is_empty() => self.all_cooling = Some(cooldown),
                _ if self.chain.is_empty() => {}
                Hindrance::Unreachable => {}
                Hindrance::Cooling(_) if candidate.pooled && self.all_cooling.is_none() => {}
                _ => {
                    let (provider, model) = (candidate.provider.id.clone(), Some(candidate.model));
                    self.skipped.push(Skipped { provider, model, reason: hindrance.skip() });
                    continue;
                }
            }
            self.chain.push(candidate);
        }
        if self.folded.is_some() {
            self.chain.truncate(HEAD);
        }
        if let Some(target) = offload_target {
            self.withdraw_offload(target);
        }
    }

    /// An offload target that was passed over leaves the route's own provider first, and no fallback.
    fn withdraw_offload(&mut self, target: Name) {
        let Some(skipped) = self.skipped.iter().find(|skip| skip.provider == target) else { return };
        self.offload_skipped = Some(OffloadSkip::TargetSkipped { target, reason: skipped.reason.clone() });
        self.offloaded_from = None;
        self.chain.iter_mut().for_each(|candidate| candidate.rank = candidate.rank.saturating_sub(1));
    }
}
