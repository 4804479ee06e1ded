//! Building each attempt afresh from the caller's request.

use std::mem::replace;

use proxy_wasm::types::{Action, BufferType, MapType};
use turnout_proto::names::{
    CLI_PATH, CONTROL_CLUSTER, HOP_CLUSTER, HOP_CLUSTER_HEADER, HOP_TIMEOUT_HEADER, NEXT_CLUSTER,
};
use turnout_routing::{Refusal, Secret, Skip, Skipped, Step, issuer};
use turnout_wire::{ApiError, ModelTraits, Operation, Prepared, Target, Unfit, Wire};

use super::{Call, Flight, Leg, Progress, Source, Stage, refused};
use crate::answer::Answer;
use crate::memory::Lease;
use crate::{caller, host};

impl Call {
    /// Prepares the first attempt from `step` on that the request can be written for, or else the call's ending.
    pub(super) fn queue(&mut self, mut step: Option<Step>) {
        let operation = self.order.facts.operation;
        let mut unfit = Vec::new();
        while let Some((leg, source)) = step.and_then(|step| self.leg(step)).zip(self.order.source.as_ref()) {
            if operation == Operation::CountTokens && (leg.candidate.wire != Wire::Messages || leg.candidate.by_cli()) {
                break;
            }
            match prepare(source, &leg, self.takes_untagged(&leg)) {
                Ok(prepared) => {
                    self.stage = Stage::Queued(Box::new((leg, prepared)));
                    return;
                }
                // A fallback that reads more of the request must not hide why the provider before it failed.
                Err(Unfit::Invalid(_)) if self.last_failure.is_some() => {}
                Err(Unfit::Invalid(error)) => {
                    self.stage = Stage::Ending(Box::new(Answer::error(&error, operation)));
                    return;
                }
                Err(Unfit::Untranslatable(feature)) => {
                    let skipped = Skipped {
                        provider: leg.candidate.provider.id.clone(),
                        model: Some(leg.candidate.model.clone()),
                        reason: Skip::Untranslatable { feature, wire: leg.candidate.wire },
                    };
                    self.record.skipped(&skipped);
                    unfit.push(skipped);
                }
            }
            self.unfold();
            step = self.walk().past(leg.step);
        }
        let answer = self.last_word().unwrap_or_else(|| {
            let error = match unfit.is_empty() {
                true => ApiError::new(503, "router_error", "Envoy could not start an attempt; try again"),
                false => refused(&Refusal::AllSkipped(unfit)),
            };
            Answer::error(&error, operation)
        });
        self.stage = Stage::Ending(Box::new(answer));
    }

    fn leg(&self, step: Step) -> Option<Leg> {
        let candidate = self.order.decision.chain.get(step.position)?.clone();
        let issuer = issuer(&candidate.provider.id, candidate.slots.get(step.slot).map(AsRef::as_ref));
        let hops = candidate.timeout_ms < self.longest_timeout_ms || candidate.by_cli();
        Some(Leg { step, issuer, hops, candidate })
    }

    fn takes_untagged(&self, leg: &Leg) -> bool {
        let slot = leg.candidate.slots.get(leg.step.slot);
        leg.candidate.passthrough
            || self.order.facts.owner.is_some()
            || leg.candidate.is_written_first(slot, &self.order.decision.choice, &self.state.snapshot)
    }

    pub(super) fn point_at_next_cluster(&self) {
        if let Stage::Queued(queued) = &self.stage {
            host::set_property(NEXT_CLUSTER, queued.0.cluster());
        }
    }

    /// The router has begun another attempt, on `cluster`.
    pub fn retry(&mut self, context: u32, cluster: &str) -> Action {
        // With a cluster missing from its table, the router stays on the last one, which must not get this key.
        if !matches!(&self.stage, Stage::Queued(queued) if queued.0.cluster() == cluster) {
            return self.give_up();
        }
        self.write_headers(&[]);
        self.take_off(context)
    }

    /// The queued attempt has begun, and its headers are written.
    pub fn take_off(&mut self, context: u32) -> Action {
        let (leg, mut prepared) = match replace(&mut self.stage, Stage::Answered) {
            Stage::Queued(queued) => *queued,
            stage => {
                self.stage = stage;
                return self.give_up();
            }
        };
        let (started_ms, rate_limits, left_out) = (host::now_ms(), Vec::new(), prepared.left_out);
        prepared.reply.now = started_ms / 1000;
        let (body, progress) = (Some(prepared.body), Progress::Asked(Some(prepared.reply)));
        self.stage = Stage::Flying(Box::new(Flight {
            leg,
            context,
            started_ms,
            body,
            left_out,
            status: 0,
            unread: None,
            rate_limits,
            progress,
            lease: Lease::default(),
        }));
        Action::Continue
    }

    /// Attempts share one header map, so each replaces all of it. No provider is sent `steering`.
    pub(super) fn write_headers(&self, steering: &[(&str, &str)]) {
        let Stage::Queued(queued) = &self.stage else { return };
        let (leg, prepared) = &**queued;
        match leg.candidate.by_cli() {
            true => self.write_cli_headers(leg, prepared, steering),
            false => self.write_provider_headers(leg, prepared, steering),
        }
    }

    fn write_provider_headers(&self, leg: &Leg, prepared: &Prepared, steering: &[(&str, &str)]) {
        let Some(source) = &self.order.source else { return };
        let (candidate, provider) = (&leg.candidate, &leg.candidate.provider);
        let endpoint = &provider.endpoint;
        let same_wire = candidate.wire == self.order.facts.operation.wire();
        let query = if same_wire { caller::target(&source.headers).1 } else { "" };
        let mut path = [&endpoint.path, prepared.path].concat();
        if let Some((id, action)) = source.stored_id.as_deref().zip(source.action) {
            path.extend(["/responses/", id, action]);
        }
        for (index, part) in [endpoint.query.as_str(), query].into_iter().filter(|it| !it.is_empty()).enumerate() {
            path.extend([if index == 0 { "?" } else { "&" }, part]);
        }

        let method = source.headers.get(":method").unwrap_or("POST");
        let (length, timeout) = (prepared.body.len().to_string(), leg.hops.then(|| candidate.timeout_ms.to_string()));
        let key = self.credential(leg).map(|key| provider.auth.header(key.expose()));
        let forwarded = prepared.headers(&source.headers.iter().collect::<Vec<_>>());
        let configured = self.state.secrets.headers.get(&provider.id).into_iter().flatten();
        let mut headers = Vec::with_capacity(forwarded.len() + 12);
        headers.extend([
            (":method", method),
            (":scheme", if endpoint.tls { "https" } else { "http" }),
            (":authority", &endpoint.authority),
            (":path", &path),
            ("accept-encoding", "identity"),
        ]);
        headers.extend((method == "POST").then_some(("content-length", length.as_str())));
        headers.extend(forwarded.iter().map(|(name, value)| (*name, value.as_ref())));
        let overrides = configured
            .map(|(name, value)| (name.as_str(), value.expose()))
            .chain(key.iter().map(|(name, value)| (*name, value.as_str())))
            .chain(source.own_credentials.iter().filter(|_| candidate.passthrough));
        for (name, value) in overrides {
            headers.retain(|(it, _)| *it != name);
            headers.push((name, value));
        }
        if let Some(timeout) = &timeout {
            headers.extend([(HOP_CLUSTER_HEADER, &*endpoint.cluster), (HOP_TIMEOUT_HEADER, timeout)]);
        }
        headers.extend(steering);
        host::set_headers(MapType::HttpRequestHeaders, headers);
    }

    /// The control plane gets none of the caller's headers, and none of the provider's.
    fn write_cli_headers(&self, leg: &Leg, prepared: &Prepared, steering: &[(&str, &str)]) {
        let path = [CLI_PATH, &leg.candidate.provider.id, prepared.path].concat();
        let (length, timeout) = (prepared.body.len().to_string(), leg.candidate.timeout_ms.to_string());
        let token = ["Bearer ", &self.state.secrets.cli_token()].concat();
        let headers = [
            (":method", "POST"),
            (":scheme", "http"),
            (":authority", "turnout"),
            (":path", &path),
            ("content-length", &length),
            ("authorization", &token),
            (HOP_CLUSTER_HEADER, CONTROL_CLUSTER),
            (HOP_TIMEOUT_HEADER, &timeout),
        ];
        host::set_headers(MapType::HttpRequestHeaders, [&headers, steering].concat());
    }

    pub(super) fn credential(&self, leg: &Leg) -> Option<&Secret> {
        self.state.secrets.credential(&leg.candidate.provider.id, leg.slot()?)
    }

    pub fn write_body(&mut self, size: usize) -> Action {
        if let (Stage::Flying(flight), Some(source)) = (&mut self.stage, &self.order.source) {
            let body = flight.body.take();
            host::write_body(BufferType::HttpRequestBody, size, body.iter().flat_map(|it| it.pieces(&source.request)));
        }
        Action::Continue
    }
}

impl Leg {
    fn cluster(&self) -> &str {
        if self.hops { HOP_CLUSTER } else { &self.candidate.provider.endpoint.cluster }
    }
}

fn prepare(source: &Source, leg: &Leg, takes_untagged: bool) -> Result<Prepared, Unfit> {
    let (candidate, unknown) = (&leg.candidate, ModelTraits::default());
    source.request.prepare(&Target {
        wire: candidate.wire,
        dialect: candidate.provider.dialect,
        model: &candidate.model,
        traits: candidate.provider.model_info.get(&candidate.model).map_or(&unknown, |info| &info.traits),
        passthrough: candidate.passthrough,
        issuer: &leg.issuer,
        takes_untagged,
        previous_response_id: source.stored_id.as_deref().filter(|_| source.action.is_none()),
    })
}
