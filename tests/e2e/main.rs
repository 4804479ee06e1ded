//! End-to-end tests: the real binary, Envoy and filter against simulated providers. One module to a topic.

mod claude;
mod cli;
mod config_credentials;
mod config_reload;
mod connections;
mod dispatch;
mod dispatch_mcp;
mod fallback;
mod keys;
mod keys_create;
mod ledger;
mod ledger_faults;
mod lifecycle;
mod probes;
mod requests;
mod routing;
mod routing_offload;
mod routing_property;
mod simulator;
mod stored;
mod telemetry;
mod translation;
mod vendor_cli;
