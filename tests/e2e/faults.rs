//! Providers and callers that misbehave, and more bytes than fit.

mod memory;
mod restarts;
mod seeded;

use turnout_tests::*;

const MIB: u64 = 1 << 20;

/// In bytes, from a line of Envoy's `/proc/PID/status`.
fn envoy_memory(router: &Router, line: &str) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", router.envoy_pid().unwrap())).unwrap();
    let value = status.lines().find_map(|it| it.strip_prefix(line)?.strip_prefix(':')?.strip_suffix("kB"));
    value.unwrap().trim().parse::<u64>().unwrap() << 10
}

/// Waits until nothing is left of any call.
async fn assert_at_rest(router: &Router, providers: &[&Provider]) {
    eventually("every provider to be let go", async || providers.iter().all(|it| it.open_replies() == 0)).await;
    for gauge in ["turnout.downstream_rq_active", "buffered_bytes"] {
        eventually(&format!("{gauge} to be 0"), async || router.admin().stat(gauge).await == 0).await;
    }
    router.assert_vm_never_restarted().await;
}

/// Every call reaches the provider that it names, however that has fared.
fn without_breakers(providers: &[&Provider]) -> String {
    routing(providers) + "breakers: { enabled: false }\n"
}
