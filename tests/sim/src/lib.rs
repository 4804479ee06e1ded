//! Simulated model providers for the tests, the demo and the benchmark.
//!
//! They share no code with the router, and they are strict: a request that the real API would reject is rejected.
//! Each runs on its own thread and loopback port until it is dropped.

mod account;
mod builder;
mod delivery;
mod fault;
mod port;
mod provider;
mod proxy;
mod record;
mod script;
mod server;
mod service;
mod tls;
mod wires;

pub use builder::Builder;
pub use fault::{At, Fault};
pub use port::Port;
pub use provider::Provider;
pub use proxy::ConnectProxy;
pub use record::{Recorded, Totals};
pub use script::{TOOL_COMMAND, TOOL_OUTPUT, Usage};
pub use tls::Ca;
pub use wires::Wire;
