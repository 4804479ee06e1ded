//! The cap on the bytes that one Envoy buffers in all.
//!
//! A VM's memory never shrinks, so Envoy's size follows the sum of its workers' peaks. Each worker therefore keeps to
//! an equal share of the cap. It claims a mebibyte at a time in shared data, so that most calls never touch that.

use std::cell::Cell;

use proxy_wasm::hostcalls;
use proxy_wasm::types::MetricType;
use turnout_routing::Limits;
use turnout_wire::{ApiError, Reply};

use crate::{host, shared, worker};

const GRANULE: u64 = 1 << 20;
const LARGEST_REQUEST: u64 = Limits::REQUEST_BYTES as u64;
/// A VM that crashes gives nothing back, so a claim lapses unless it is renewed.
const RENEW_MS: u64 = 1000;
const LAPSE_MS: u64 = 5000;

thread_local! {
    static GAUGE: u32 = hostcalls::define_metric(MetricType::Gauge, "turnout.buffered_bytes").unwrap_or_default();
    static HELD: Cell<u64> = const { Cell::new(0) };
    static CLAIMED: Cell<u64> = const { Cell::new(0) };
    static RENEWED_MS: Cell<u64> = const { Cell::new(0) };
}

/// One call's part of the cap, given back on drop.
#[derive(Default)]
pub struct Lease(u64);

impl Lease {
    pub fn grow_to(&mut self, bytes: usize, cap: u64) -> Result<(), ApiError> {
        let (bytes, claimed) = (self.0.max(bytes as u64), CLAIMED.get());
        let others = HELD.get() - self.0;
        if others + bytes > claimed {
            let (total, workers) = claim((others + bytes).next_multiple_of(GRANULE));
            // One large reply may take a worker past its share.
            let share = (cap / workers).max(2 * LARGEST_REQUEST);
            if total > cap || others + bytes.min(LARGEST_REQUEST) > share {
                claim(claimed);
                let whose = if total > cap { "its" } else { "one worker's share of its" };
                let message = format!(
                    "turnout is overloaded: calls in flight hold {whose} limit of {} MiB (limits.buffered_mib)",
                    cap >> 20
                );
                return Err(ApiError::new(503, "buffer_limit_reached", message));
            }
        }
        self.set(bytes);
        Ok(())
    }

    /// A reply counts twice, because its buffers grow by doubling. One of ordinary size is never refused: it is paid for.
    pub fn follow(&mut self, reply: &Reply, cap: u64) -> Result<(), ApiError> {
        let bytes = reply.held().saturating_mul(2);
        if bytes as u64 > self.0.max(GRANULE) {
            return self.grow_to(bytes, cap);
        }
        self.set(bytes as u64);
        Ok(())
    }

    fn set(&mut self, bytes: u64) {
        HELD.set(HELD.get() - self.0 + bytes);
        self.0 = bytes;
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.set(0);
        if CLAIMED.get() > HELD.get() + 4 * GRANULE {
            claim(HELD.get().next_multiple_of(GRANULE));
        }
    }
}

pub fn tick(now_ms: u64) {
    let needed = HELD.get().next_multiple_of(GRANULE);
    if needed != CLAIMED.get() || now_ms.abs_diff(RENEWED_MS.get()) >= RENEW_MS {
        claim(needed);
    }
}

/// Gives the total of all claims, and the number of workers.
fn claim(bytes: u64) -> (u64, u64) {
    let (vm, now_ms) = (worker::vm(), host::now_ms());
    CLAIMED.set(bytes);
    RENEWED_MS.set(now_ms);
    let claims = shared::change_claims(|claims| {
        claims.retain(|&[whose, _, renewed_ms]| whose != vm && now_ms.abs_diff(renewed_ms) < LAPSE_MS);
        claims.push([vm, bytes, now_ms]);
    });
    let total = claims.iter().map(|[_, bytes, _]| bytes).sum();
    let _ = GAUGE.with(|gauge| hostcalls::record_metric(*gauge, total));
    // Envoy's main thread has a VM too, which takes no calls.
    (total, (claims.len() as u64).saturating_sub(1).max(1))
}
