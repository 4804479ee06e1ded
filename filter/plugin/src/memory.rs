//! The cap on the bytes that one Envoy buffers in all.
//!
//! The total is an Envoy gauge. A worker claims it a mebibyte at a time, so that most calls never touch it.

use std::cell::Cell;

use proxy_wasm::hostcalls;
use proxy_wasm::types::MetricType;
use turnout_wire::ApiError;

const GRANULE: u64 = 1 << 20;

thread_local! {
    static GAUGE: u32 = hostcalls::define_metric(MetricType::Gauge, "turnout.buffered_bytes").unwrap_or_default();
    static HELD: Cell<u64> = const { Cell::new(0) };
    static CLAIMED: Cell<u64> = const { Cell::new(0) };
}

/// One call's share of the cap, given back on drop.
#[derive(Default)]
pub struct Lease(u64);

impl Lease {
    pub fn grow_to(&mut self, bytes: usize, cap: u64) -> Result<(), ApiError> {
        let more = (bytes as u64).saturating_sub(self.0);
        let (held, claimed) = (HELD.get() + more, CLAIMED.get());
        if held > claimed {
            claim(held.next_multiple_of(GRANULE));
            if GAUGE.with(|gauge| hostcalls::get_metric(*gauge)).is_ok_and(|total| total > cap) {
                claim(claimed);
                let message = format!(
                    "turnout is overloaded: calls in flight hold its limit of {} MiB (limits.buffered_mib)",
                    cap >> 20
                );
                return Err(ApiError::new(503, "buffer_limit_reached", message));
            }
        }
        HELD.set(held);
        self.0 += more;
        Ok(())
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        HELD.set(HELD.get().saturating_sub(self.0));
        if CLAIMED.get() > HELD.get() + 4 * GRANULE {
            release_spare();
        }
    }
}

pub fn release_spare() {
    claim(HELD.get().next_multiple_of(GRANULE));
}

fn claim(bytes: u64) {
    let change = bytes as i64 - CLAIMED.replace(bytes) as i64;
    if change != 0 {
        let _ = GAUGE.with(|gauge| hostcalls::increment_metric(*gauge, change));
    }
}
