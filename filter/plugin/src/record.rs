//! A call's report, filled in as the call goes on and filed when it ends.

use std::sync::Arc;

use turnout_proto::{self as proto, CallReport, Outcome};
use turnout_routing::{
    Candidate, Decision, Demand, Facts, Key, Network, Price, SkipKind, Skipped, Snapshot, Throttled,
};
use turnout_wire::{Operation, Usage};
use uuid::Uuid;

use crate::answer::Answer;
use crate::headers::Headers;
use crate::{host, meters, worker};

const TRACEPARENT_BYTES: usize = 55;

pub struct Record {
    pub report: CallReport,
    pub uuid: Uuid,
    key: Option<Arc<Key>>,
    /// What the key's meter has counted in advance.
    admitted: Option<Demand>,
    tokens: u64,
}

impl Record {
    pub fn open(snapshot: &Snapshot, operation: Operation, key: Option<Arc<Key>>, headers: &Headers) -> Self {
        let now = host::now_ms();
        let caller = proto::Caller { key: text(key.as_ref().map(|key| &*key.name)), ..proto::Caller::default() };
        let uuid = worker::new_id(now);
        let report = CallReport {
            id: uuid.hyphenated().encode_lower(&mut Uuid::encode_buffer()).to_owned(),
            started_ms: now,
            config_version: snapshot.version.to_string(),
            operation: operation.name().to_owned(),
            caller: Some(caller),
            traceparent: text(headers.get("traceparent").filter(|it| it.len() == TRACEPARENT_BYTES)),
            ..CallReport::default()
        };
        Self { report, uuid, key, admitted: None, tokens: 0 }
    }

    pub fn id(&self) -> &str {
        &self.report.id
    }

    pub fn elapsed_ms(&self, now_ms: u64) -> u32 {
        u32::try_from(now_ms.saturating_sub(self.report.started_ms)).unwrap_or(u32::MAX)
    }

    pub fn decided(&mut self, decision: &Decision, facts: &Facts) {
        self.report.routing = Some(proto::Routing {
            route_key: text(Some(&decision.choice.route_key())),
            band: text(decision.choice.band().map(|band| band.name())),
            band_source: decision.choice.band_source().unwrap_or_default(),
            step: decision.choice.step().unwrap_or(0).into(),
            offloaded_from: text(decision.offloaded_from.as_deref()),
            offload_skipped: decision.offload_skipped.as_ref().map(ToString::to_string).unwrap_or_default(),
            skipped: Vec::new(),
            summary: decision.summary(),
            network: Network::name_or_unknown(decision.network).to_owned(),
            facts: serde_json::to_string(facts).unwrap_or_default(),
            live: (Some(&decision.influences).filter(|it| !it.is_empty()))
                .and_then(|influences| serde_json::to_string(influences).ok())
                .unwrap_or_default(),
            ..proto::Routing::default()
        });
        decision.skipped.iter().for_each(|skip| self.skipped(skip));
    }

    pub fn skipped(&mut self, skip: &Skipped) {
        self.report.routing.get_or_insert_default().skipped.push(proto::Skipped {
            provider: text(Some(&skip.provider)),
            model: text(skip.model.as_deref()),
            code: skip.reason.code().to_owned(),
            reason: skip.reason.to_string(),
            runtime: skip.reason.kind() == SkipKind::Runtime,
        });
    }

    /// Counts the call against its key's rates and budget.
    pub fn admit(&mut self, demand: Demand) -> Result<(), Throttled> {
        if let Some(key) = self.key.as_deref().filter(|key| key.is_metered()) {
            meters::admit(key, demand)?;
            self.admitted = Some(demand);
        }
        Ok(())
    }

    pub fn attempted(&mut self, candidate: &Candidate, mut attempt: proto::Attempt, usage: Option<Usage>) {
        if let Some(usage) = usage {
            attempt.cost_nano_usd = candidate.provider.price(&candidate.model).map(|price| price.cost(&usage));
            let charge = attempt.cost_nano_usd.unwrap_or_else(|| Price::STAND_IN.cost(&usage));
            self.report.charge_nano_usd = self.report.charge_nano_usd.saturating_add(charge);
            self.tokens =
                [usage.input, usage.cache_write, usage.output].into_iter().fold(self.tokens, u64::saturating_add);
            attempt.usage = Some(proto::Usage {
                input_tokens: usage.input,
                output_tokens: usage.output,
                cache_read_tokens: usage.cache_read,
                cache_write_tokens: usage.cache_write,
                reasoning_tokens: usage.reasoning,
                estimated: usage.estimated,
            });
        }
        self.report.attempts.push(attempt);
    }

    /// Says on a response how it was routed. `attempts` includes one that is still going on.
    pub fn label(&self, headers: &mut Headers, served_by: Option<&Candidate>, attempts: usize) {
        headers.push("x-turnout-request-id", self.id());
        if let Some(routing) = &self.report.routing {
            headers.push("x-turnout-route", &routing.route_key);
            headers.push("x-turnout-attempts", &attempts.to_string());
        }
        if let Some(candidate) = served_by {
            headers.push("x-turnout-served-by", &[&*candidate.provider.id, &candidate.model].join("/"));
        }
    }

    /// Notes that the plugin ends the call with an answer of its own, and labels the answer.
    pub fn answered(&mut self, answer: &mut Answer, served_by: Option<&Candidate>) {
        self.label(&mut answer.headers, served_by, self.report.attempts.len());
        self.report.status = answer.status.into();
        let outcome = match (answer.error.is_empty(), self.report.attempts.is_empty()) {
            (true, _) => Outcome::Completed,
            (false, true) => Outcome::Refused,
            (false, false) => Outcome::Failed,
        };
        self.ended(outcome, &answer.error);
    }

    pub fn ended(&mut self, outcome: Outcome, error: &str) {
        self.report.set_outcome(outcome);
        error.clone_into(&mut self.report.error);
    }

    /// Charges the key and hands the report on. A call with no outcome yet was abandoned.
    pub fn file(&mut self, now_ms: u64) {
        self.report.latency_ms = self.elapsed_ms(now_ms);
        if self.report.outcome() == Outcome::Unspecified {
            self.report.set_outcome(Outcome::Abandoned);
        }
        let (key, charge) = (self.key.as_deref(), self.report.charge_nano_usd);
        if let Some((key, demand)) = key.zip(self.admitted.take()) {
            meters::settle(key, demand, self.tokens, charge, now_ms);
        }
        let budget = key.filter(|key| key.budget.is_some() && charge > 0).map(|key| &*key.name);
        worker::report(std::mem::take(&mut self.report), budget);
    }
}

pub fn text(value: Option<&str>) -> String {
    value.unwrap_or_default().to_owned()
}
