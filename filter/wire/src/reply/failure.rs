//! A failed attempt, as the caller is told of it.

use super::{ReplyPlan, complaint::Complaint};
use crate::json::{NULL, obj};
use crate::sse::{self, typed};
use crate::{ApiError, FailureClass, Operation, Wire};

const CONTEXT_CODE: &str = "context_length_exceeded";
const TOO_LONG: &str = "prompt is too long";

/// `status`, `content_type` and `body` are what the caller gets if the chain does not advance.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub class: FailureClass,
    pub message: String,
    pub status: u16,
    pub content_type: String,
    pub body: Vec<u8>,
    /// The model's context window, where an overflow states it.
    pub context_limit: Option<u64>,
}

impl Failure {
    /// This one request is over a whole allowance. Waiting would not help it, and smaller ones still pass.
    pub fn is_about_size(&self) -> bool {
        self.class == FailureClass::QuotaExhausted
            && ["Request too large", "can only afford"].iter().any(|words| self.message.contains(words))
    }

    /// From a reply whose status is not a success.
    pub(super) fn http(plan: &ReplyPlan, status: u16, content_type: &str, body: Vec<u8>) -> Self {
        if status < 400 {
            return Self::within(plan, &Complaint::broken(format!("the provider answered with status {status}")));
        }
        let mut complaint = Complaint::from_body(&body);
        if complaint.message.is_empty() {
            complaint.message = format!("the provider answered with status {status}");
        }
        let class = match complaint.class(Some(status), plan.dialect) {
            _ if status == 404 && plan.operation == Operation::StoredResponse => FailureClass::BadRequest,
            class => class,
        };
        let in_callers_dialect = class != FailureClass::ContextExceeded
            || match plan.wire {
                Wire::Messages => status == 413 || status == 400 && complaint.message.starts_with(TOO_LONG),
                _ => status == 400 && complaint.code.as_deref() == Some(CONTEXT_CODE),
            };
        let restated = Self::restated(plan, &complaint, class, status);
        if plan.is_translated() || plan.operation == Operation::Complete || !in_callers_dialect {
            return restated;
        }
        let content_type = if content_type.is_empty() { restated.content_type } else { content_type.to_owned() };
        Self { status, content_type, body, ..restated }
    }

    /// From an error inside a 200.
    pub(super) fn within(plan: &ReplyPlan, complaint: &Complaint) -> Self {
        let class = complaint.class(None, plan.dialect);
        Self::restated(plan, complaint, class, complaint.implied_status(class))
    }

    fn restated(plan: &ReplyPlan, complaint: &Complaint, class: FailureClass, status: u16) -> Self {
        let [window, _] = complaint.context_sizes();
        let error = restate(plan, complaint, class, status);
        Self {
            class,
            message: complaint.message.clone(),
            status: error.status,
            content_type: "application/json".to_owned(),
            body: error.body(plan.operation),
            context_limit: window.filter(|_| class == FailureClass::ContextExceeded),
        }
    }
}

fn restate(plan: &ReplyPlan, complaint: &Complaint, class: FailureClass, status: u16) -> ApiError {
    let said = &complaint.message;
    if class != FailureClass::ContextExceeded {
        return ApiError::new(status, complaint.code.clone().unwrap_or_else(|| class.name().to_owned()), said);
    }
    // Agents compact their history only on their own vendor's wording.
    let [window, prompt] = complaint.context_sizes();
    let sizes = window.map(|window| (window, prompt.unwrap_or(plan.input_estimate.max(window.saturating_add(1)))));
    let message = match (plan.operation.wire(), sizes) {
        (Wire::Messages, Some((window, prompt))) => format!("{TOO_LONG}: {prompt} tokens > {window} maximum"),
        (Wire::Messages, None) => format!("{TOO_LONG}: {said}"),
        (_, Some((window, prompt))) => format!(
            "This model's maximum context length is {window} tokens. However, your messages resulted in {prompt} tokens."
        ),
        (_, None) => format!("Your input exceeds the context window of this model: {said}"),
    };
    ApiError::new(400, CONTEXT_CODE, message)
}

/// Ends a stream that has begun, so that no client takes it for a finished answer.
pub(super) fn write_error_event(out: &mut Vec<u8>, plan: &ReplyPlan, complaint: &Complaint, id: &str, sequence: u64) {
    let class = complaint.class(None, plan.dialect);
    let mut error = restate(plan, complaint, class, complaint.implied_status(class));
    if error.status >= 500 {
        // Some agents retry only when they find these words.
        error.message = format!("503 the provider failed or is overloaded: {}", error.message);
        if plan.operation.wire() != Wire::Messages || error.status != 529 {
            error.code = "server_error".into();
        }
    }
    let body = error.body(plan.operation);
    let (code, message) = (&*error.code, error.message.as_str());
    match plan.operation.wire() {
        Wire::Chat => sse::write(out, "", crate::json::Json::new(&body)),
        Wire::Messages => sse::write(out, "error", crate::json::Json::new(&body)),
        Wire::Responses => {
            // The SDKs raise on the first of these, and Codex reads only the second.
            let detail =
                || obj! { "type": error.kind(Wire::Responses), "code": code, "message": message, "param": NULL };
            typed!(out, "error", "sequence_number": sequence, "code": code, "message": message, "param": NULL, "error": detail());
            let output = crate::json::list(|_| {});
            let response =
                obj! { "id": id, "object": "response", "status": "failed", "output": output, "error": detail() };
            typed!(out, "response.failed", "sequence_number": sequence.saturating_add(1), "response": response);
        }
    }
}
