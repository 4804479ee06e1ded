//! The names on which the filter and Envoy's configuration must agree.

/// Every role of the module runs under this id, and so shares data and queues with the others.
pub const VM_ID: &str = "turnout";

/// A plugin's configuration is its role. The feed's has its token on a second line.
pub const FRONT_ROLE: &str = "front";
pub const ATTEMPT_ROLE: &str = "attempt";
pub const FEED_ROLE: &str = "feed";

pub const CONTROL_CLUSTER: &str = "turnout_control";
/// On the control plane, followed by a provider's id: where its CLI serves the Messages wire.
pub const CLI_PATH: &str = "/turnout/cli/";
/// Leads to the internal listener that gives one attempt a timeout of its own.
pub const HOP_CLUSTER: &str = "turnout_hop";

/// The filter state, less Envoy's `wasm.` prefix, that names the cluster of the next attempt.
pub const NEXT_CLUSTER: &str = "turnout_next";

/// On a request: it is for the control plane.
pub const CONTROL_HEADER: &str = "x-turnout-control";
/// On a response: the router is to make the next attempt.
pub const ADVANCE_HEADER: &str = "x-turnout-advance";
/// Envoy matches no route for a request without this. No provider is sent it, so a redirect has to bring it back.
pub const SCHEME_HEADER: &str = "x-forwarded-proto";
/// On a request through the hop: where it goes, and for how many milliseconds to wait.
pub const HOP_CLUSTER_HEADER: &str = "x-turnout-hop-cluster";
pub const HOP_TIMEOUT_HEADER: &str = "x-turnout-hop-timeout";
/// On a response from the hop: the provider gave none, and these are Envoy's response flags.
pub const HOP_FAILED_HEADER: &str = "x-turnout-hop-failed";

/// Where the filter asks the control plane for the opinion of the judge or the classifier.
pub const CONSULT_PATH: &str = "/turnout/consult";

/// Shared data has no delete, so conversations share this many places. One that loses its place only misses a cache.
pub const SEAT_PLACES: u64 = 1 << 16;
/// No provider keeps a prompt cached for longer.
pub const SEAT_HELD_MS: u64 = 3_600_000;

/// The gauge of call reports that the control plane has yet to acknowledge.
pub const QUEUED_REPORTS_GAUGE: &str = "turnout.queued_reports";
/// How often workers hand on their reports and look at their deadlines.
pub const TICK: std::time::Duration = std::time::Duration::from_millis(100);
