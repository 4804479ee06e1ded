//! From an authenticated request to a decided call, or to the reason that there is none.

use std::mem::take;
use std::rc::Rc;

use turnout_routing::{Demand, Facts, Limits, Owner, PathClaims, Resource, decide, marks_subagent};
use turnout_wire::{ApiError, Operation, Request, Summary, decode_body};

use crate::affinity;
use crate::answer::Answer;
use crate::call::{Call, Order, Source};
use crate::caller::{self, Caller};
use crate::headers::Headers;
use crate::memory::Lease;
use crate::preview::Preview;
use crate::record::{Record, text};
use crate::upload::Upload;
use crate::worker::{self, State};

/// The longest name that a caller can give. Names go into logs, the ledger and response headers.
const NAME_BYTES: usize = 256;

pub struct Intake {
    state: Rc<State>,
    caller: Caller,
    headers: Headers,
    pub operation: Operation,
    record: Box<Record>,
    /// Set when the request is only to be explained.
    pub preview: Option<Preview>,
    body: Upload,
    lease: Lease,
}

impl Intake {
    pub fn new(state: Rc<State>, caller: Caller, headers: Headers, operation: Operation) -> Self {
        let record = Box::new(Record::open(&state.snapshot, operation, caller.key.clone(), &headers));
        let body = Upload::new(headers.get("content-length").and_then(|length| length.parse().ok()).unwrap_or(0));
        Self { state, caller, headers, operation, record, preview: None, body, lease: Lease::default() }
    }

    /// Envoy holds `size` bytes of the body. Gives how many it holds afterwards.
    pub fn receive(&mut self, size: usize, end: bool) -> Result<usize, ApiError> {
        self.reserve(self.body.expected(size))?;
        Ok(self.body.receive(size, end))
    }

    /// Makes room for a body of at least this size.
    fn reserve(&mut self, bytes: u64) -> Result<(), ApiError> {
        match usize::try_from(bytes) {
            Ok(bytes @ ..=Limits::REQUEST_BYTES) => {
                self.lease.grow_to(bytes, self.state.snapshot.limits.buffered_bytes)
            }
            _ => {
                let message = format!("the request body is over the limit of {} MiB", Limits::REQUEST_BYTES >> 20);
                Err(ApiError::new(413, "request_too_large", message))
            }
        }
    }

    /// An explanation is no call, and leaves no record.
    pub fn into_record(self) -> Option<Box<Record>> {
        self.preview.is_none().then_some(self.record)
    }

    /// A call that is refused comes back with its answer, for the sake of its record.
    pub fn into_call(mut self: Box<Self>) -> Result<Call, Box<(Box<Self>, Answer)>> {
        let body = take(&mut self.body.bytes);
        let order = self.read(body).unwrap_or_else(|error| Err(Answer::error(&error, self.operation)));
        match order.and_then(|order| self.admit(order)) {
            Ok(order) => Ok(Call::new(self.state, self.record, order)),
            Err(answer) => Err(Box::new((self, answer))),
        }
    }

    /// Gives an order, or else the explanation that was asked for in its place.
    fn read(&mut self, mut body: Vec<u8>) -> Result<Result<Box<Order>, Answer>, ApiError> {
        if let Some(encoding) = self.headers.get("content-encoding") {
            body = decode_body(body, encoding, Limits::REQUEST_BYTES)?;
            self.reserve(body.len() as u64)?;
        }
        let mut request = Request::scan(self.operation, body)?;
        let subagent =
            self.headers.iter().any(|(name, value)| marks_subagent(name, value)) || request.is_marked_subagent();
        let (directive, stripped) = subagent.then(|| request.directive()).flatten().unzip();
        if let Some(body) = stripped {
            request = Request::scan(self.operation, body)?;
        }
        self.lease.grow_to(request.held(), self.state.snapshot.limits.buffered_bytes)?;
        let summary = request.summary();
        self.record.report.stream = summary.stream;
        let parsed = Resource::parse(caller::target(&self.headers).0);
        let claims = parsed.map(|(_, claims)| claims).unwrap_or_default();
        let mut facts = self.caller.facts(&self.headers, self.operation, &claims, summary);
        (facts.subagent, facts.directive) = (subagent, directive.is_some());
        facts.model = directive.or(facts.model);
        identify(&mut self.record, &self.headers, &facts, &claims, summary)?;

        let (sealed, action) = match parsed {
            Some((Resource::StoredResponse { id, action }, _)) => (Some(id), Some(action)),
            _ => (summary.previous_response_id.as_deref(), None),
        };
        let mut stored_id = None;
        if let Some(sealed) = sealed {
            let opened = self.state.seal(&facts).open(&self.state.snapshot, sealed);
            // Without keys nobody owns anything, so a conversation that began elsewhere may go on here.
            let foreign = (facts.key.is_none() && action.is_none()).then_some((sealed, Owner::Unknown));
            let (id, owner) = opened.or(foreign).ok_or_else(|| {
                let code = if action.is_some() { "response_not_found" } else { "previous_response_not_found" };
                ApiError::new(404, code, "no response with that id was stored for this key, on a configured provider")
            })?;
            (stored_id, facts.owner) = (Some(id.to_owned()), Some(owner));
        }

        let smart = &self.state.snapshot.smart_routing;
        if smart.mode(&facts).is_some() {
            let seed = self.preview.as_ref().map_or_else(|| Some(worker::new_seed()), |preview| preview.seed);
            facts.smart = Some(Box::new(smart.read(&facts, &request, seed, &self.state.live.experience)));
        }
        let conversation = affinity::scope(&self.state.snapshot, &facts)
            .map(|scope| affinity::conversation(&self.headers, &request, facts.key.as_deref(), scope));
        facts.seat = conversation.and_then(|conversation| affinity::seat(conversation, &facts));
        facts.caller = self.caller.fingerprint.take().filter(|_| facts.is_foreground_claude());

        if let Some(preview) = &self.preview {
            return Ok(Err(Answer::json(200, &preview.explain(&self.state, facts, &request))));
        }
        let decision = decide(&self.state.snapshot, &self.state.live, &facts);
        self.record.decided(&decision, &facts);
        match &decision.refusal {
            Some(refusal) => Err(crate::call::refused(refusal)),
            None => Ok(Ok(Box::new(Order {
                source: Some(Source {
                    request,
                    headers: take(&mut self.headers),
                    own_credentials: take(&mut self.caller.own_credentials),
                    stored_id,
                    action,
                    _lease: take(&mut self.lease),
                }),
                facts,
                decision,
                conversation,
            }))),
        }
    }

    fn admit(&mut self, order: Box<Order>) -> Result<Box<Order>, Answer> {
        let billable = order.is_billable();
        let demand = Demand { tokens: if billable { order.facts.input_tokens } else { 0 }, billable };
        self.record.admit(demand).map_err(|throttled| Answer::throttled(throttled, self.operation))?;
        Ok(order)
    }
}

fn identify(
    record: &mut Record,
    headers: &Headers,
    facts: &Facts,
    path: &PathClaims<'_>,
    body: &Summary,
) -> Result<(), ApiError> {
    let checked = |field: &str, name: Option<&str>| match name {
        Some(name) if name.len() > NAME_BYTES || name.contains(char::is_control) => {
            let message = format!("{field} must be at most {NAME_BYTES} bytes long, with no control characters");
            Err(ApiError::new(400, "invalid_name", message))
        }
        _ => Ok(text(name)),
    };
    checked("model", facts.model.as_deref())?;
    let header = |name| headers.get(name);
    let identity = record.report.caller.get_or_insert_default();
    identity.agent = checked("agent", facts.agent.as_deref())?;
    identity.job = checked("process", Some(&facts.job))?;
    identity.project = checked("project", header("x-project").or(body.project.as_deref()).or(path.project))?;
    identity.task_id = checked("task_id", header("x-task-id").or(body.task_id.as_deref()).or(path.task))?;
    identity.subscription = checked("subscription", body.subscription.as_deref())?;
    Ok(())
}
