//! The upstream filter. Envoy's router makes a new one for each attempt, and this ties it to its call.

use proxy_wasm::traits::{Context, HttpContext};
use proxy_wasm::types::{Action, MapType};
use turnout_proto::names::CONTROL_CLUSTER;
use turnout_wire::{ApiError, Operation};

use crate::answer::Answer;
use crate::call::{CALL_HEADER, CALL_ID, Call};
use crate::host;
use crate::worker::{self, SharedCall};

pub struct Attempt {
    id: u32,
    call: Option<SharedCall>,
}

impl Attempt {
    pub fn new(id: u32) -> Self {
        Self { id, call: None }
    }

    /// Envoy may call back for an attempt that the call has already left behind.
    fn with_call(&self, act: impl FnOnce(&mut Call) -> Action) -> Action {
        let Some(call) = &self.call else { return Action::Continue };
        let mut call = call.borrow_mut();
        if call.is_flying(self.id) { act(&mut call) } else { Action::Pause }
    }
}

impl HttpContext for Attempt {
    fn on_http_request_headers(&mut self, _: usize, _: bool) -> Action {
        self.call = host::take_header(MapType::HttpRequestHeaders, CALL_HEADER).and_then(|id| worker::waiting(&id));
        if let Some(call) = &self.call {
            return call.borrow_mut().take_off(self.id);
        }
        let cluster = host::property(&["xds", "cluster_name"]).unwrap_or_default();
        if cluster == CONTROL_CLUSTER {
            return Action::Continue;
        }
        self.call = host::property(&[CALL_ID]).and_then(|id| worker::waiting(&id));
        let Some(call) = &self.call else {
            let error = ApiError::new(503, "router_error", "turnout lost track of this call; try again");
            Answer::error(&error, Operation::Chat).send();
            return Action::Pause;
        };
        call.borrow_mut().retry(self.id, &cluster)
    }

    fn on_http_request_body(&mut self, size: usize, _: bool) -> Action {
        self.with_call(|call| call.write_body(size))
    }

    fn on_http_response_headers(&mut self, _: usize, end: bool) -> Action {
        self.with_call(|call| call.on_provider_headers(end))
    }

    fn on_http_response_body(&mut self, size: usize, end: bool) -> Action {
        self.with_call(|call| call.on_provider_body(size, end))
    }

    fn on_http_response_trailers(&mut self, _: usize) -> Action {
        self.with_call(Call::on_provider_trailers)
    }
}

impl Context for Attempt {}

impl Drop for Attempt {
    fn drop(&mut self) {
        self.with_call(Call::on_attempt_ended);
    }
}
