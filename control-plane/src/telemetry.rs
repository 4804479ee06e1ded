//! Logs, metrics and traces. All three are made from the calls' reports, so none is on the request path, and none can
//! hold more than a report does.

mod fields;
mod labels;
mod log;
mod metrics;
mod stderr;
mod traces;

use turnout_ledger::Receipt;
use turnout_routing::Snapshot;

pub use fields::Fields;
pub use metrics::Metrics;
pub use stderr::Stderr;
use traces::Traces;

pub struct Telemetry {
    pub metrics: Metrics,
    traces: Option<Traces>,
}

impl Telemetry {
    pub fn from_env() -> anyhow::Result<Self> {
        Ok(Self { metrics: Metrics::new(), traces: Traces::from_env()? })
    }

    pub fn observe(&self, receipt: &Receipt, snapshot: &Snapshot) {
        log::losses(receipt);
        self.metrics.count_lost(receipt.lost);
        self.metrics.set_ledger_writable(receipt.failure.is_none());
        stderr::together(|| receipt.new.iter().for_each(log::call));
        self.metrics.count(&receipt.new, snapshot);
        if let Some(traces) = &self.traces {
            receipt.new.iter().for_each(|call| traces.record(call, snapshot));
        }
    }

    /// Sends the spans that are still queued. It blocks for a few seconds at most.
    pub fn flush(&self) {
        self.traces.iter().for_each(Traces::flush);
    }
}
