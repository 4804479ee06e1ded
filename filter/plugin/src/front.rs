//! The HTTP filter: it answers what needs no provider, and hands each call to the router with its chain decided.

use std::cell::RefCell;
use std::rc::Rc;

use proxy_wasm::hostcalls;
use proxy_wasm::types::{Action, BufferType, MapType};
use serde_json::json;
use turnout_proto::names::CONTROL_HEADER;
use turnout_routing::{Auth, Question, Resource, explain, list_models};
use turnout_wire::{ApiError, Operation, Summary};

use crate::answer::Answer;
use crate::call::RESUME_PATH;
use crate::caller::{self, Caller};
use crate::headers::{Headers, is_private};
use crate::host;
use crate::intake::Intake;
use crate::preview::Preview;
use crate::record::Record;
use crate::worker::{self, SharedCall, State};

/// How long a refusal waits for the rest of the request. A client that is cut off while it writes may never read why.
const REFUSAL_WAIT_MS: u64 = 500;

pub struct Front {
    id: u32,
    phase: Phase,
}

enum Phase {
    /// Before the headers, and for a request that goes to the control plane.
    Passing,
    Reading {
        intake: Box<Intake>,
        size: usize,
    },
    Routed(SharedCall),
    /// The answer has gone out, or waits in the worker for the body to end.
    Answered(Option<Box<Record>>),
}

impl Front {
    pub fn new(id: u32) -> Self {
        Self { id, phase: Phase::Passing }
    }

    pub fn is_reading(&self) -> bool {
        matches!(self.phase, Phase::Reading { .. })
    }

    pub fn on_request_headers(&mut self, end: bool) -> Action {
        let headers = Headers::read(MapType::HttpRequestHeaders);
        self.on_headers(headers, end).unwrap_or_else(|answer| self.answer(answer, None, 0, end))
    }

    pub fn on_request_body(&mut self, size: usize, end: bool) -> Action {
        match self.phase {
            Phase::Reading { .. } => self.on_body(size, end),
            Phase::Answered(_) => self.discard(size, end),
            Phase::Passing | Phase::Routed(_) => Action::Continue,
        }
    }

    pub fn on_request_trailers(&mut self) -> Action {
        let _ = hostcalls::set_map(MapType::HttpRequestTrailers, Vec::new());
        let size = if let Phase::Reading { size, .. } = self.phase { size } else { 0 };
        self.on_request_body(size, true)
    }

    pub fn on_response_headers(&mut self) -> Action {
        match &self.phase {
            Phase::Routed(call) => call.borrow_mut().on_response(),
            _ => Action::Continue,
        }
    }

    fn on_headers(&mut self, headers: Headers, end: bool) -> Result<Action, Answer> {
        let (path, query) = caller::target(&headers);
        if let Some(call) = path.strip_prefix(RESUME_PATH).and_then(worker::waiting)
            && call.borrow_mut().resume(self.id)
        {
            self.phase = Phase::Routed(call);
            return Ok(Action::Continue);
        }
        let parsed = Resource::parse(path);
        let operation = match parsed {
            Some((Resource::Call(operation), _)) => operation,
            Some((Resource::StoredResponse { .. }, _)) => Operation::StoredResponse,
            Some((Resource::Resolve | Resource::ControlPlane, _)) => Operation::Complete,
            _ if headers.get("anthropic-version").is_some() => Operation::Messages,
            _ => Operation::Chat,
        };
        let refuse = |error: ApiError| Answer::error(&error, operation);
        let (resource, claims) =
            parsed.ok_or_else(|| refuse(ApiError::new(404, "not_found", format!("turnout does not serve {path}"))))?;
        let method = headers.get(":method").unwrap_or_default();
        if let Some(methods) = resource.methods().filter(|methods| !methods.contains(&method)) {
            let allow = methods.join(", ");
            let error = ApiError::new(405, "method_not_allowed", format!("{path} takes {allow}"));
            return Err(refuse(error).with("allow", allow));
        }
        let state = worker::state()
            .ok_or_else(|| refuse(ApiError::new(503, "not_ready", "turnout has not received its configuration yet")))?;
        match resource {
            Resource::Health => {
                return Err(Answer::json(200, &json!({ "status": "ok", "configVersion": state.snapshot.version })));
            }
            Resource::ControlPlane => return forward(&headers, &state).map_err(refuse),
            _ => {}
        }
        let mut caller = Caller::new(&headers, &state);
        caller.authorize(&headers, state.snapshot.auth, resource).map_err(refuse)?;
        match resource {
            Resource::Resolve if method == "POST" => {
                let preview = Preview::parse(query, &mut caller, &state).map_err(refuse)?;
                let operation = preview.operation(&headers);
                let mut intake = Box::new(Intake::new(state, caller, headers, operation));
                intake.preview = Some(preview);
                self.phase = Phase::Reading { intake, size: 0 };
                Ok(self.on_body(0, end))
            }
            Resource::Resolve => Err(resolve(query, &caller, &state).unwrap_or_else(refuse)),
            Resource::Models => {
                let facts = caller.facts(&headers, operation, &claims, &Summary::default());
                Err(Answer::json(200, &list_models(&state.snapshot, &facts)))
            }
            _ => {
                self.phase =
                    Phase::Reading { intake: Box::new(Intake::new(state, caller, headers, operation)), size: 0 };
                Ok(self.on_body(0, end))
            }
        }
    }

    /// Envoy holds `size` bytes of it.
    fn on_body(&mut self, size: usize, end: bool) -> Action {
        let Phase::Reading { mut intake, .. } = std::mem::replace(&mut self.phase, Phase::Passing) else {
            return Action::Pause;
        };
        let size = match intake.receive(size, end) {
            Ok(left) => left,
            Err(error) => return self.answer(Answer::error(&error, intake.operation), intake.into_record(), size, end),
        };
        if !end {
            self.phase = Phase::Reading { intake, size };
            return Action::Pause;
        }
        let mut call = match intake.into_call() {
            Ok(call) => call,
            Err(refused) => return self.answer(refused.1, refused.0.into_record(), size, end),
        };
        let action = call.begin(self.id);
        let id = call.uuid();
        let call = Rc::new(RefCell::new(call));
        worker::add_waiting(id, &call);
        self.phase = Phase::Routed(call);
        action
    }

    fn answer(&mut self, mut answer: Answer, mut record: Option<Box<Record>>, size: usize, end: bool) -> Action {
        if let Some(record) = &mut record {
            record.answered(&mut answer, None);
        }
        self.phase = Phase::Answered(record);
        worker::hold_refusal(self.id, host::now_ms() + REFUSAL_WAIT_MS, answer);
        self.discard(size, end)
    }

    fn discard(&self, size: usize, end: bool) -> Action {
        host::write_body(BufferType::HttpRequestBody, size, []);
        if end && let Some(answer) = worker::take_refusal(self.id) {
            answer.send();
        }
        Action::Pause
    }
}

/// The control plane authenticates these requests itself.
fn forward(headers: &Headers, state: &State) -> Result<Action, ApiError> {
    if state.snapshot.auth == Auth::None {
        caller::check_site(headers)?;
    }
    let kept = headers.iter().filter(|(name, _)| *name == caller::KEY_HEADER || !is_private(name));
    host::set_headers(MapType::HttpRequestHeaders, kept.chain([(CONTROL_HEADER, "1")]).collect());
    Ok(Action::Continue)
}

fn resolve(query: &str, caller: &Caller, state: &State) -> Result<Answer, ApiError> {
    let invalid = |message: String| ApiError::new(400, "INVALID_QUESTION", message);
    let mut question: Question = serde_urlencoded::from_str(query).map_err(|error| invalid(error.to_string()))?;
    question.caller = caller.fingerprint.clone();
    if let Some(key) = &caller.key {
        question.key = Some(key.name.to_string());
    }
    Ok(Answer::json(200, &explain(&state.snapshot, &state.live, &question).map_err(invalid)?))
}

impl Drop for Front {
    fn drop(&mut self) {
        match std::mem::replace(&mut self.phase, Phase::Passing) {
            Phase::Passing => {}
            Phase::Reading { intake, .. } => intake.into_record().iter_mut().for_each(|it| it.file(host::now_ms())),
            Phase::Routed(call) => call.borrow_mut().finish(self.id),
            Phase::Answered(record) => {
                worker::take_refusal(self.id);
                record.into_iter().for_each(|mut record| record.file(host::now_ms()));
            }
        }
    }
}
