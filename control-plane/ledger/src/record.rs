//! Taking in a batch of calls, once each, whatever the disk does.

use std::mem;

use foldhash::{HashMap, HashSet};

use crate::database::Patience;
use crate::loss::{Cause, Losses};
use crate::spend::Spending;
use crate::{Call, Error, Ledger, Lost, calls};

/// More than an Envoy's queue can send again.
const REMEMBERED_DROPS: usize = 250_000;

#[derive(Default)]
pub struct Batch {
    /// The run of Envoy that sent it.
    pub instance: String,
    pub calls: Vec<Call>,
    /// How many reports that run has dropped so far.
    pub lost: u64,
}

/// Once this exists, the batch is settled and may be acknowledged: each call is on disk, or counted as lost.
pub struct Receipt {
    /// The calls that had not been seen before.
    pub new: Vec<Call>,
    /// The losses that had not been counted before.
    pub lost: Lost,
    /// Why nothing could be written.
    pub failure: Option<Error>,
}

/// What is known beyond the database.
#[derive(Default)]
pub struct Books {
    pub unsaved_spending: Spending,
    pub unsaved_losses: Losses,
    /// The highest count of dropped reports that each instance has stated.
    overflows: HashMap<String, u64>,
    /// Two generations of the ids of calls that could not be written, so that one sent again is not counted again.
    dropped: [HashSet<String>; 2],
}

impl Books {
    fn drop_calls(&mut self, calls: &[Call]) {
        self.unsaved_spending.charge(calls);
        let [recent, older] = &mut self.dropped;
        if recent.len() >= REMEMBERED_DROPS {
            *older = mem::take(recent);
        }
        recent.extend(calls.iter().map(|call| call.id.clone()));
    }
}

impl Ledger {
    /// Records the calls that are new, with their roll-ups and spend, in one durable transaction. It waits for a
    /// database that is locked or out of reach. After any other failure, their spend and their loss are kept in memory
    /// and go with the next write that succeeds, even an empty batch's.
    ///
    /// Run it to its end: if it is dropped in mid-commit, [`Ledger::spent`] misses the batch until a restart.
    pub async fn record(&self, batch: Batch, now_ms: i64) -> Receipt {
        let Batch { instance, mut calls, lost: stated } = batch;
        let mut books = self.books.lock().await;
        let mut lost = Lost { queue_full: self.new_overflow(&mut books, &instance, stated).await, write_failed: 0 };
        books.unsaved_losses.add(&instance, Cause::QueueFull, now_ms, lost.queue_full);
        calls.retain(|call| !books.dropped.iter().any(|dropped| dropped.contains(&call.id)));
        let mut patience = Patience::default();
        let failure = loop {
            let result = self.commit(&books, &mut calls).await;
            if !patience.outlasts(&result).await {
                break result.err();
            }
        };
        self.spending.lock().await.charge(&calls);
        if failure.is_some() {
            lost.write_failed = calls.len() as u64;
            books.unsaved_losses.add(&instance, Cause::WriteFailed, now_ms, lost.write_failed);
            books.drop_calls(&calls);
        } else {
            books.unsaved_spending = Spending::default();
            books.unsaved_losses = Losses::default();
        }
        Receipt { new: calls, lost, failure }
    }

    async fn commit(&self, books: &Books, calls: &mut Vec<Call>) -> Result<(), Error> {
        if calls.is_empty() && books.unsaved_spending.is_empty() && books.unsaved_losses.is_empty() {
            return Ok(());
        }
        let mut db = self.db.write().await?;
        calls::add(&mut db, calls, books.unsaved_spending.clone()).await?;
        books.unsaved_losses.save(&mut db).await?;
        Ok(db.commit().await?)
    }

    async fn new_overflow(&self, books: &mut Books, instance: &str, stated: u64) -> u64 {
        let known = books.overflows.get(instance).copied().unwrap_or(0);
        if stated <= known {
            return 0;
        }
        // Another control plane may have counted them. A loss that is counted twice is better than one that is hidden.
        let known = known.max(self.saved_overflow(instance).await.unwrap_or(0));
        books.overflows.insert(instance.to_owned(), known.max(stated));
        stated.saturating_sub(known)
    }
}
