//! End-to-end tests: the real binary, Envoy and filter against simulated providers. One module to a topic.

mod simulator;
mod claude;
mod connections;
mod fallback;
mod lifecycle;
mod requests;
mod stored;
mod cli;
mod config_credentials;
mod config_reload;
mod probes;
mod routing;
mod routing_offload;
mod routing_property;
mod keys;
mod keys_create;
mod ledger;
mod ledger_faults;
mod telemetry;
