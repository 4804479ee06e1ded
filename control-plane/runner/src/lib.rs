//! Runs agents' command lines: for the MCP server's lanes, and for a Claude subscription.

#![expect(clippy::disallowed_methods, reason = "no other lock is taken while a job is read or changed")]

mod activity;
mod answer;
mod attempt;
pub mod claude;
pub mod guard;
mod job;
pub mod mcp;
mod output;
mod processes;
mod reset;
mod store;
mod walk;

use futures::future::BoxFuture;
use serde_json::Value;
use turnout_dispatch::{Change, Query, View};

pub use attempt::rule_out_missing;

/// The router, as the MCP server needs it. An error is a sentence for the calling agent.
pub trait Relay: Send + Sync {
    fn ladder<'a>(&'a self, query: &'a Query) -> BoxFuture<'a, Result<View, String>>;
    fn report<'a>(&'a self, change: &'a Change) -> BoxFuture<'a, Result<(), String>>;
    /// One plain call on the Messages wire.
    fn ask(&self, request: Value) -> BoxFuture<'_, Result<Value, Rejection>>;
}

pub enum Rejection {
    /// Another lane may well do better.
    Unavailable(String),
    /// The request was at fault, or its content was refused.
    Refused(String),
}
