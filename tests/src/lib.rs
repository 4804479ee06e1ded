//! Runs the real `turnout` binary, Envoy and filter for the end-to-end tests, the demo and the benchmark.
//!
//! A helper that cannot do its job panics, and says what it was waiting for.

mod admin;
mod browser;
mod call;
mod config;
mod mcp;
mod process;
mod reply;
mod router;
mod wait;

pub use admin::Admin;
pub use browser::{Browser, PLACES, key};
pub use call::{Call, body, client};
pub use config::{chain, routing};
pub use mcp::{Mcp, ToolReply, is_running};
pub use process::{Output, Process, cache_folder, envoy_binary, run, turnout, turnout_binary};
pub use reply::{Event, Reply, Stream, ToolCall};
pub use router::{Router, RouterBuilder};
pub use turnout_sim::{At, Ca, ConnectProxy, Fault, Port, Provider, Recorded, TOOL_OUTPUT, Totals, Usage, Wire};
pub use wait::{DEADLINE, eventually, eventually_some, within};
