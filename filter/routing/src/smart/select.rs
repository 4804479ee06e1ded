//! Ranks the eligible models and offers them, best first, to the gates that every candidate passes.

use std::sync::Arc;

use turnout_signals::Tier;
use turnout_wire::Operation;

use super::score::Need;
use super::{Experience, Mode, Scorecard, Signals};
use crate::gates::{Gates, Proposal};
use crate::pool::HEAD;
use crate::{Candidate, Decision, ModelInfo, Name, Price, Provider, Reach, Refusal, Skip, Skipped, Spec};

/// Below this reliability, a model loses even the tool loop that it is in.
const KEEPS_A_LOOP: f64 = 0.6;

/// How a virtual model was resolved.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selection {
    /// After any verdict, floor and cap.
    pub complexity: f64,
    pub quality_weight: f64,
    /// What the call would cost on a frontier model, in dollars.
    pub baseline_cost: f64,
    /// What gave way, or held the choice in place.
    pub notes: Vec<&'static str>,
    /// In order of rank. Without diagnostics, only those of the chain.
    pub scorecards: Vec<(Spec, Scorecard)>,
}

/// The two preferences that graceful degradation gives up.
#[derive(Clone, Copy)]
struct Relaxed {
    assignments: bool,
    output_room: bool,
}

struct Entrant<'a> {
    provider: &'a Arc<Provider>,
    model: &'a Name,
    info: &'a ModelInfo,
    experience: &'a Experience,
    incumbent: bool,
    card: Scorecard,
}

impl Decision {
    pub(crate) fn offer_smart(&mut self, gates: &Gates<'_>, mode: Mode) -> Result<(), Refusal> {
        let (settings, facts) = (&gates.snapshot.smart_routing, gates.facts);
        if settings.members.is_empty() {
            return Err(Refusal::NoEligibleModels(mode));
        }
        // A question with no request behind it gives the tier as a band.
        let unread = Signals { verdict: facts.band.map(Tier::from), ..Signals::default() };
        let signals = facts.smart.as_deref().unwrap_or(&unread);
        let complexity = signals.assessment.complexity(signals.verdict);
        let need = Need::new(mode, settings.mode_weights, complexity, facts);
        let tries = [(false, false), (false, true), (true, false), (true, true)];
        for (assignments, output_room) in tries.into_iter().take(if settings.graceful_degradation { 4 } else { 1 }) {
            let notes = [(assignments, "degraded=mode-assignment"), (output_room, "degraded=context-window")];
            let mut selection = Selection {
                complexity,
                quality_weight: need.weight,
                baseline_cost: need.cost(&Price::STAND_IN, 0.0),
                notes: notes.into_iter().filter_map(|(relaxed, note)| relaxed.then_some(note)).collect(),
                scorecards: Vec::new(),
            };
            self.skipped.clear();
            let untried = Experience::default();
            let mut entrants = self.enter(gates, need, Relaxed { assignments, output_room }, &untried);
            self.rank(gates, need, signals, &mut entrants, &mut selection);
            self.offer_ranked(gates, &entrants, &mut selection);
            self.smart = Some(Box::new(selection));
            if !self.chain.is_empty() {
                break;
            }
        }
        Ok(())
    }

    /// The members that meet smart routing's own constraints, scored.
    fn enter<'a>(
        &mut self,
        gates: &Gates<'a>,
        need: Need,
        relaxed: Relaxed,
        untried: &'a Experience,
    ) -> Vec<Entrant<'a>> {
        let Gates { snapshot, live, facts, .. } = *gates;
        let members = &snapshot.smart_routing.members;
        let mut entrants = Vec::with_capacity(members.values().map(Vec::len).sum());
        let mut surplus = [0.0f32; 3];
        for (provider, models) in members.iter().filter_map(|(id, models)| Some((snapshot.providers.get(id)?, models)))
        {
            let learned = live.experience.models.get(&provider.id);
            let seat = facts.seat.as_ref().filter(|seat| seat.provider == provider.id);
            for (model, info) in models.iter().filter_map(|model| Some((model, provider.model_info.get(model)?))) {
                if let Err(reason) = check(gates, info, need, relaxed) {
                    self.skipped.push(Skipped { provider: provider.id.clone(), model: Some(model.clone()), reason });
                    continue;
                }
                let experience = learned.and_then(|models| models.get(model)).unwrap_or(untried);
                let highest = info.quality().serves().pick(surplus.each_mut());
                *highest = highest.max(need.tier.pick(experience.surplus));
                let incumbent = seat.is_some_and(|seat| seat.model == *model);
                entrants.push(Entrant { provider, model, info, experience, incumbent, card: Scorecard::default() });
            }
        }
        // A rating of `strong` speaks for the tier just below.
        let [_, balanced, premium] = surplus.map(f64::from);
        for it in &mut entrants {
            let overkill = it.info.quality().serves().pick([balanced, premium, 0.0]);
            it.card = need.score(it.info, it.experience, it.incumbent, overkill);
        }
        entrants
    }

    fn rank(
        &mut self,
        gates: &Gates<'_>,
        need: Need,
        signals: &Signals,
        entrants: &mut Vec<Entrant<'_>>,
        selection: &mut Selection,
    ) {
        let best = self.best_quality(gates, entrants);
        let mut random = signals.seed.filter(|_| !signals.tool_step).map(|seed| fastrand::Rng::with_seed(seed.into()));
        let floor = Tier::of(signals.assessment.complexity(Some(Tier::Simple)));
        for it in entrants.iter_mut() {
            it.card.below_quality_gate = it.card.predicted_quality < best * need.quality_gate();
            if let Some(random) = random.as_mut().filter(|_| !it.card.below_quality_gate && !it.incumbent) {
                need.explore(&mut it.card, it.experience, random);
            }
        }
        let holds = |it: &Entrant<'_>| {
            signals.tool_step
                && it.incumbent
                && it.card.reliability >= KEEPS_A_LOOP
                && it.info.quality().serves() >= floor
        };
        selection.notes.extend(entrants.iter().any(holds).then_some("held=tool-loop"));
        // The sort is on small keys, and moves each entrant once.
        entrants.sort_by_cached_key(|it| (!holds(it), it.card.below_quality_gate, (it.card.total * -1e9) as i64));
    }

    /// The gates are asked only as far as the first model that passes. Those before it leave the field.
    fn best_quality(&mut self, gates: &Gates<'_>, entrants: &mut Vec<Entrant<'_>>) -> f64 {
        let quality = |entrant: &Entrant<'_>| entrant.card.predicted_quality;
        while let Some((index, best)) = entrants.iter().enumerate().max_by(|a, b| quality(a.1).total_cmp(&quality(b.1)))
        {
            match best.admit(gates, 0) {
                Ok(_) => return quality(best),
                Err(skipped) => self.skipped.push(skipped),
            }
            entrants.swap_remove(index);
        }
        0.0
    }

    /// As a pool does: only the head, until an attempt has failed.
    fn offer_ranked(&mut self, gates: &Gates<'_>, entrants: &[Entrant<'_>], selection: &mut Selection) {
        let (mut healthy, diagnostics) = (0, gates.snapshot.smart_routing.diagnostics);
        for it in entrants {
            if healthy == HEAD && !gates.whole_pool {
                self.folded = Some(Reach {
                    credentials: entrants.iter().map(|it| it.provider.slots.len().max(1)).sum(),
                    longest_timeout_ms: entrants
                        .iter()
                        .map(|it| it.provider.timeouts.default)
                        .max()
                        .unwrap_or_default(),
                });
                break;
            }
            match it.admit(gates, self.chain.len()) {
                Ok(candidate) => {
                    healthy += usize::from(gates.hindrance(&candidate).is_none());
                    self.chain.push(candidate);
                    selection.scorecards.extend((!diagnostics).then(|| it.scorecard()));
                }
                Err(skipped) => self.skipped.push(skipped),
            }
        }
        if diagnostics {
            selection
                .scorecards
                .extend(entrants.iter().filter(|it| it.admit(gates, 0).is_ok()).map(Entrant::scorecard));
        }
    }
}

impl Entrant<'_> {
    fn admit(&self, gates: &Gates<'_>, rank: usize) -> Result<Candidate, Skipped> {
        let proposal = Proposal { provider: self.provider, model: Some(self.model.clone()), guard: None };
        let mut candidate = gates.admit(proposal, rank, true)?;
        if let Some(slot) = gates.facts.seat.as_ref().filter(|_| self.incumbent).and_then(|seat| seat.slot.as_ref()) {
            candidate.slots.sort_by_key(|label| label != slot);
        }
        Ok(candidate)
    }

    fn scorecard(&self) -> (Spec, Scorecard) {
        (Spec { provider: self.provider.id.clone(), model: self.model.clone() }, self.card)
    }
}

fn check(gates: &Gates<'_>, info: &ModelInfo, need: Need, relaxed: Relaxed) -> Result<(), Skip> {
    let facts = gates.facts;
    if !relaxed.assignments && info.routing_assignments.as_ref().is_some_and(|modes| !modes.contains(&need.mode)) {
        return Err(Skip::NotAssigned(need.mode));
    }
    if facts.images && info.supports_images != Some(true) {
        return Err(Skip::LacksImages);
    }
    let output = facts.max_output.unwrap_or(need.output_tokens).min(info.traits.max_output.map_or(u64::MAX, u64::from));
    let needed = facts.input_tokens.saturating_add(if relaxed.output_room { 0 } else { output });
    match info.learned_context.or(info.context_length).filter(|_| facts.operation != Operation::CountTokens) {
        Some(context_length) if needed > context_length.into() => Err(Skip::NoRoom { needed, context_length }),
        _ => Ok(()),
    }
}
