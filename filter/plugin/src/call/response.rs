//! Holding a provider's response until it can be judged, and relaying it once it is content.

use std::mem::replace;

use proxy_wasm::hostcalls;
use proxy_wasm::types::{Action, BufferType, MapType};
use turnout_proto::names::HOP_FAILED_HEADER;
use turnout_wire::{FailureClass, Operation, Reply, ReplyHead, Served, Step, flatten_completion};

use super::{Call, Flight, Progress, Stage};
use crate::answer::Answer;
use crate::headers::{Headers, is_private};
use crate::host;
use crate::memory::Lease;

/// Response headers that describe the provider's connection, site or original bytes, and not the reply.
const NOT_RELAYED: [&str; 13] = [
    "alt-svc",
    "connection",
    "content-encoding",
    "content-length",
    "content-type",
    "keep-alive",
    "location",
    "server",
    "set-cookie",
    "strict-transport-security",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

impl Call {
    pub fn on_provider_headers(&mut self, end: bool) -> Action {
        let Stage::Flying(flight) = &mut self.stage else { return Action::Pause };
        let mut headers = Headers::read(MapType::HttpResponseHeaders);
        if let Some(flags) = headers.get(HOP_FAILED_HEADER).filter(|_| flight.leg.hops) {
            let flagged = |wanted: &[&str]| flags.split(',').any(|flag| wanted.contains(&flag));
            let class = if flagged(&["UT"]) { FailureClass::Timeout } else { FailureClass::NetworkError };
            self.fail_silently(class, !flagged(&["UF", "UH", "UO", "NC", "NR"]));
            return self.advance();
        }
        let Progress::Asked(plan) = &mut flight.progress else { return Action::Pause };
        let Some(plan) = plan.take() else { return Action::Pause };
        flight.status = headers.get(":status").and_then(|status| status.parse().ok()).unwrap_or(502);
        let head = ReplyHead {
            status: flight.status,
            content_type: headers.get("content-type").unwrap_or_default(),
            content_encoding: headers.get("content-encoding").unwrap_or_default(),
        };
        let seal = plan.is_stored().then(|| {
            let (seal, issuer) = (self.state.seal(&self.order.facts), flight.leg.issuer.clone());
            Box::new(move |id: &str| seal.close(&issuer, id)) as _
        });
        let reply = Reply::new(plan, &head, seal);
        // An error is read to its very end all the same, because leaving it sooner would close its connection.
        let answers = flight.status == 200 && !reply.is_stream();
        flight.unread = headers.get("content-length").filter(|_| answers).and_then(|length| length.parse().ok());
        headers.retain(|name, _| {
            let site_policy = name.starts_with("access-control-");
            !(name.starts_with(':') || site_policy || is_private(name) || NOT_RELAYED.contains(&name))
        });
        if !flight.leg.candidate.passthrough {
            flight.rate_limits = super::health::rate_limits(&headers);
        }
        flight.progress = Progress::Held { reply, headers };
        if end { self.on_bare_end() } else { Action::Pause }
    }

    pub fn on_provider_body(&mut self, size: usize, end: bool) -> Action {
        let Stage::Flying(flight) = &mut self.stage else { return Action::Pause };
        let chunk = host::read_body(BufferType::HttpResponseBody, size);
        let write = |bytes: &[u8]| host::write_body(BufferType::HttpResponseBody, size, [bytes]);
        let (lease, cap) = (&mut flight.lease, self.state.snapshot.limits.buffered_bytes);
        let reply = match &mut flight.progress {
            Progress::Asked(_) => return Action::Pause,
            Progress::Held { reply, .. } => reply,
            Progress::Committed(reply) if !reply.is_stream() => return Action::Continue,
            Progress::Committed(reply) => {
                let step = match lease.follow(reply, cap) {
                    Ok(()) => reply.feed(&chunk, end),
                    Err(error) => reply.abandon(error.message),
                };
                match step {
                    Step::Pass => {}
                    Step::Send(bytes) => write(&bytes),
                    Step::Hold | Step::Failed(_) => write(&[]),
                }
                return Action::Continue;
            }
        };
        // Envoy tells of the end in a callback of its own, and the last piece would have to be held until then.
        flight.unread = flight.unread.and_then(|unread| unread.checked_sub(size));
        let rewritten = match reply.feed(&chunk, end || flight.unread == Some(0)) {
            Step::Pass => None,
            Step::Send(bytes) => Some(bytes),
            // Envoy's own buffers stay small for the sake of back-pressure, so what is held is held here.
            Step::Hold => {
                write(&[]);
                if let Err(error) = lease.follow(reply, cap) {
                    // The router's own shortage counts against no provider's breaker.
                    let ending = Stage::Ending(Box::new(Answer::error(&error, self.order.facts.operation)));
                    if let Stage::Flying(flight) = replace(&mut self.stage, ending) {
                        self.land(&flight, Some(FailureClass::ProviderUnavailable), true, host::now_ms());
                    }
                    self.send_ending();
                }
                return Action::Pause;
            }
            Step::Failed(failure) => {
                write(&[]);
                self.fail(failure);
                return self.advance();
            }
        };
        let rewritten = self.flatten(rewritten.as_deref().unwrap_or(&chunk)).or(rewritten);
        if let Some((_, mut headers, stream)) = self.commit() {
            if !stream {
                headers.put_back("content-length", &rewritten.as_ref().map_or(size, Vec::len).to_string());
            }
            headers.write_back(MapType::HttpResponseHeaders);
        }
        rewritten.inspect(|bytes| write(bytes));
        Action::Continue
    }

    pub fn on_provider_trailers(&mut self) -> Action {
        host::set_headers(MapType::HttpResponseTrailers, Vec::new());
        self.on_bare_end()
    }

    /// The response ends in headers or trailers, where Envoy offers no body to write to.
    fn on_bare_end(&mut self) -> Action {
        let Stage::Flying(flight) = &mut self.stage else { return Action::Pause };
        let body = match &mut flight.progress {
            Progress::Asked(_) => return Action::Pause,
            Progress::Committed(reply) => {
                if reply.is_stream() && matches!(reply.feed(&[], true), Step::Send(rest) if !rest.is_empty()) {
                    // What is missing cannot be added, and the stream must not look complete without it.
                    let _ = hostcalls::reset_http_response();
                    return Action::Pause;
                }
                return Action::Continue;
            }
            Progress::Held { reply, .. } => match reply.feed(&[], true) {
                Step::Send(body) => body,
                Step::Pass | Step::Hold => Vec::new(),
                Step::Failed(failure) => {
                    self.fail(failure);
                    return self.advance();
                }
            },
        };
        let body = self.flatten(&body).unwrap_or(body);
        if let Some((status, headers, _)) = self.commit() {
            Answer { status, headers, body, error: String::new() }.send();
        }
        Action::Pause
    }

    /// Gives the status and headers for the caller, and whether a stream follows them.
    fn commit(&mut self) -> Option<(u16, Headers, bool)> {
        let Stage::Flying(flight) = &mut self.stage else { return None };
        let Progress::Held { reply, mut headers, .. } = replace(&mut flight.progress, Progress::Asked(None)) else {
            return None;
        };
        headers.put_back("content-type", reply.content_type());
        if !flight.left_out.is_empty() {
            headers.push("x-turnout-left-out", &flight.left_out.join(", "));
        }
        self.record.label(&mut headers, Some(&flight.leg.candidate), self.record.report.attempts.len() + 1);
        self.record.report.status = flight.status.into();
        let now = host::now_ms();
        self.record.report.first_token_ms = Some(self.record.elapsed_ms(now));
        let head = (flight.status, headers, reply.is_stream());
        (flight.progress, flight.lease) = (Progress::Committed(reply), Lease::default());
        self.note_success(now);
        self.settle();
        Some(head)
    }

    /// The reply of `/api/complete`, which also says who served it.
    fn flatten(&self, body: &[u8]) -> Option<Vec<u8>> {
        let Stage::Flying(flight) = &self.stage else { return None };
        let Flight { leg, progress: Progress::Held { reply, .. }, .. } = &**flight else { return None };
        if self.order.facts.operation != Operation::Complete || reply.is_stream() {
            return None;
        }
        let first = self.order.decision.chain.first().filter(|_| leg.step.position > 0);
        let served = Served {
            provider: &leg.candidate.provider.id,
            model: &leg.candidate.model,
            usage: reply.usage().unwrap_or_default(),
            latency_ms: self.record.elapsed_ms(host::now_ms()),
            fallback_from: first.map(|first| &*first.provider.id),
        };
        Some(flatten_completion(body, &served))
    }
}
