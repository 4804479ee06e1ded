//! End-to-end tests: the real binary, Envoy and filter against simulated providers. One module to a topic.

mod simulator;
