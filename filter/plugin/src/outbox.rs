//! Call reports on their way to the control plane: bounded, in order, and kept until they are acknowledged.

use std::collections::VecDeque;

use turnout_proto::ReportBatch;

/// Past this, new reports are dropped and counted. It holds about 100,000 calls.
const CAPACITY_BYTES: usize = 64 << 20;
/// Batches grow to about this size while an earlier one is in flight.
const BATCH_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Outbox {
    /// The batch that has a sequence number. It does not change, however often it is sent.
    numbered: Option<ReportBatch>,
    queued: VecDeque<ReportBatch>,
    sequence: u64,
    bytes: usize,
    count: u64,
    lost: u64,
}

impl Outbox {
    pub fn push(&mut self, batch: ReportBatch) {
        if self.bytes + batch.calls.len() > CAPACITY_BYTES {
            self.lost += u64::from(batch.count);
            return;
        }
        self.bytes += batch.calls.len();
        self.count += u64::from(batch.count);
        match self.queued.back_mut().filter(|last| last.calls.len() + batch.calls.len() <= BATCH_BYTES) {
            Some(last) => {
                last.calls.extend(batch.calls);
                last.count += batch.count;
                for (key, charge) in batch.charges {
                    add_charge(last, key, charge);
                }
            }
            None => self.queued.push_back(batch),
        }
    }

    /// The batch to send, which stays the same until it is acknowledged.
    pub fn next(&mut self) -> Option<ReportBatch> {
        if self.numbered.is_none() {
            let batch = self.queued.pop_front()?;
            self.sequence += 1;
            self.numbered = Some(ReportBatch { sequence: self.sequence, ..batch });
        }
        self.numbered.clone().map(|batch| ReportBatch { lost: self.lost, ..batch })
    }

    pub fn acknowledge(&mut self, sequence: u64) -> Option<ReportBatch> {
        let batch = self.numbered.take_if(|batch| batch.sequence == sequence)?;
        self.bytes -= batch.calls.len();
        self.count -= u64::from(batch.count);
        Some(batch)
    }

    /// The keys whose budgets are charged for any of it, some more than once.
    pub fn charged(&self) -> impl Iterator<Item = &String> {
        self.numbered.iter().chain(&self.queued).flat_map(|batch| batch.charges.keys())
    }

    pub fn count(&self) -> u64 {
        self.count
    }
}

pub fn add_charge(batch: &mut ReportBatch, key: String, charge: u64) {
    let total = batch.charges.entry(key).or_default();
    *total = total.saturating_add(charge);
}
