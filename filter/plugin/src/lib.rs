//! The proxy-wasm module. Envoy loads it in three roles:
//!
//! - the **front**, an HTTP filter that authenticates a call, reads its body and decides its chain;
//! - the **attempt**, an upstream filter that writes each request to a provider and judges the response;
//! - the **feed**, a singleton that holds the stream to the control plane.
//!
//! The front and the attempt share a VM on each worker. Workers and the feed meet in shared data.
//!
//! The build removes `on_done` and `on_log`, so a context does its last work when it is dropped.

#![deny(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::indexing_slicing, clippy::string_slice)]
#![deny(clippy::unreachable, clippy::unimplemented)]

mod affinity;
mod answer;
mod attempt;
mod call;
mod caller;
mod cohort;
mod feed;
mod front;
mod headers;
#[cfg(target_arch = "wasm32")]
mod heap;
mod host;
mod intake;
mod memory;
mod meters;
mod outbox;
mod preview;
mod record;
mod shared;
mod tidings;
mod upload;
mod worker;

use proxy_wasm::traits::{Context, HttpContext, RootContext};
use proxy_wasm::types::ContextType;
use turnout_proto::names::{ATTEMPT_ROLE, FEED_ROLE, FRONT_ROLE, TICK};

use crate::attempt::Attempt;
use crate::cohort::Member;
use crate::feed::Feed;

proxy_wasm::main! {{
    proxy_wasm::set_log_level(proxy_wasm::types::LogLevel::Warn);
    let log = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        log(panic);
        cohort::abandon();
    }));
    proxy_wasm::set_root_context(|_| Box::new(Role::Unconfigured));
}}

enum Role {
    Unconfigured,
    Front,
    Attempt,
    Feed(Box<Feed>),
}

impl Context for Role {
    fn on_http_call_response(&mut self, token: u32, _: usize, size: usize, _: usize) {
        call::on_opinion(token, size);
    }

    fn on_grpc_stream_message(&mut self, _: u32, size: usize) {
        if let Self::Feed(feed) = self {
            feed.on_message(size);
        }
    }

    fn on_grpc_stream_close(&mut self, _: u32, status: u32) {
        if let Self::Feed(feed) = self {
            feed.on_close(status);
        }
    }
}

impl RootContext for Role {
    fn on_configure(&mut self, _: usize) -> bool {
        let configuration = self.get_plugin_configuration().unwrap_or_default();
        *self = match String::from_utf8_lossy(&configuration).lines().collect::<Vec<_>>().as_slice() {
            [FRONT_ROLE] => {
                cohort::open();
                Self::Front
            }
            [ATTEMPT_ROLE] => Self::Attempt,
            [FEED_ROLE, token] => Self::Feed(Box::new(Feed::new(token))),
            _ => return false,
        };
        if !matches!(self, Self::Attempt) {
            self.set_tick_period(TICK);
        }
        true
    }

    fn on_tick(&mut self) {
        match self {
            Self::Front => worker::tick(),
            Self::Feed(feed) => feed.on_tick(),
            Self::Unconfigured | Self::Attempt => {}
        }
    }

    fn on_queue_ready(&mut self, _: u32) {
        match self {
            Self::Front => cohort::serve(),
            Self::Feed(feed) => feed.on_reports(),
            Self::Unconfigured | Self::Attempt => {}
        }
    }

    fn get_type(&self) -> Option<ContextType> {
        Some(ContextType::HttpContext)
    }

    fn create_http_context(&self, id: u32) -> Option<Box<dyn HttpContext>> {
        Some(match self {
            Self::Attempt => Box::new(Attempt::new(id)),
            _ => Box::new(Member::new(id)),
        })
    }
}
