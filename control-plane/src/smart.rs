//! Smart routing's memory: each decision, and what calls and ratings teach about each model.

mod advisors;
mod shared;
mod story;

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use tokio::sync::watch;
use turnout_ledger::{DAY_MS, SmartCall, SmartStore};
use turnout_proto::{CallReport, Outcome};
use turnout_routing::{Experiences, Facts, Served, Setback};
use turnout_wire::FailureClass;

pub use advisors::{Advisors, consult, keep_warm};
pub use story::{export_row, story};

use crate::accounts::now_ms;
use crate::fleet::Stores;
use crate::plan::Plan;
use crate::watched::Watched;

const TICK: Duration = Duration::from_secs(1);
const TICKS_TO_PRUNE: u64 = 10;

pub struct Smart {
    pub store: SmartStore,
    memory: Mutex<Memory>,
    pub pushed: watch::Sender<Arc<Experiences>>,
    pub advisors: Advisors,
}

type Lesson = Arc<dyn Fn(&mut Experiences) + Send + Sync>;

struct Memory {
    /// As of the last call. Envoy gets it once it differs enough to matter.
    learned: Experiences,
    /// With PostgreSQL, the lessons that the fleet's experience has yet to take.
    unshared: Option<Vec<Lesson>>,
}

pub fn now_us() -> i64 {
    Timestamp::now().as_microsecond()
}

impl Smart {
    pub async fn open(stores: &Stores, plans: watch::Receiver<Arc<Plan>>) -> Result<Arc<Self>> {
        let store = SmartStore::open(stores.home.clone()).await?;
        let saved = store.experience(i64::MAX).await?.and_then(|body| serde_json::from_str(&body).ok());
        let saved: Experiences = saved.unwrap_or_default();
        let memory = Memory { learned: saved.clone(), unshared: stores.documents.as_ref().map(|_| Vec::new()) };
        let (memory, pushed) = (Mutex::new(memory), watch::Sender::new(Arc::new(saved)));
        let smart = Arc::new(Self { store, memory, pushed, advisors: Advisors::default() });
        tokio::spawn(smart.clone().keep_up(plans));
        if let Some(documents) = &stores.documents {
            tokio::spawn(smart.clone().share(documents.clone()));
        }
        Ok(smart)
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn learned(&self) -> Experiences {
        self.memory().learned.clone()
    }

    pub fn learn(&self, lesson: impl Fn(&mut Experiences) + Send + Sync + 'static) {
        let mut memory = self.memory();
        lesson(&mut memory.learned);
        if let Some(unshared) = &mut memory.unshared {
            unshared.push(Arc::new(lesson));
        }
    }

    /// Keeps the smart-routed calls among these, and learns from each once.
    pub async fn note_calls(&self, reports: &[CallReport]) {
        let calls: Vec<SmartCall> = reports.iter().filter_map(smart_call).collect();
        if calls.is_empty() {
            return;
        }
        let new = self.store.record(&calls, now_us()).await.unwrap_or_else(|error| {
            tracing::warn!("{} smart-routing decisions could not be kept: {error}", calls.len());
            calls.into_iter().map(|call| call.id).collect()
        });
        let new: HashSet<String> = new.into_iter().collect();
        let new: Vec<_> = reports.iter().filter(|it| new.contains(&it.id)).cloned().collect();
        self.learn(move |learned| new.iter().for_each(|it| observe(learned, it)));
    }

    async fn keep_up(self: Arc<Self>, plans: watch::Receiver<Arc<Plan>>) {
        // What was saved has gone on fading while the control plane was down.
        let mut aged_ms = self.pushed.current().version.cast_signed();
        for tick in 0..=u64::MAX {
            let (now, pushed) = (now_ms(), self.pushed.current());
            let changed = {
                let learned = &mut self.memory().learned;
                learned.age((now - aged_ms).max(0) as f32 / 1000.0);
                let version = now.unsigned_abs().max(pushed.version + 1);
                learned.differs_much(&pushed).then(|| Experiences { version, ..learned.clone() })
            };
            aged_ms = now;
            let mut kept = Ok(());
            if let Some(changed) = changed {
                let body = serde_json::json!(changed).to_string();
                kept = self.store.save_experience(changed.version.cast_signed(), &body).await;
                self.pushed.send_replace(Arc::new(changed));
            }
            if tick % TICKS_TO_PRUNE == 0 {
                let days = plans.current().config.ledger.retention_days;
                kept = kept.and(self.store.prune(now - i64::from(days) * DAY_MS).await);
            }
            if let Err(error) = kept {
                tracing::warn!("smart routing's upkeep failed: {error}");
            }
            tokio::time::sleep(TICK).await;
        }
    }
}

fn smart_call(report: &CallReport) -> Option<SmartCall> {
    let routing = report.routing.as_ref().filter(|it| !it.smart.is_empty() && report.operation != "count_tokens")?;
    let (provider, model) =
        report.attempts.last().map(|it| (it.provider.clone(), it.model.clone())).unwrap_or_default();
    Some(SmartCall {
        id: report.id.clone(),
        started_ms: report.started_ms.cast_signed(),
        key: report.caller.as_ref().map(|caller| caller.key.clone()).unwrap_or_default(),
        provider,
        model,
        account: routing.smart.clone(),
        prompt: routing.prompt.clone(),
        ..SmartCall::default()
    })
}

/// A caller's own mistake, or its hanging up, counts against no model.
fn observe(learned: &mut Experiences, report: &CallReport) {
    let facts = report.routing.as_ref().and_then(|routing| serde_json::from_str::<Facts>(&routing.facts).ok());
    let seat = facts.and_then(|facts| facts.seat);
    for (nth, attempt) in report.attempts.iter().enumerate() {
        let (provider, model) = (attempt.provider.as_str(), attempt.model.as_str());
        // One spent credential says nothing of a model that another credential goes on to serve.
        let retried = report.attempts.get(nth + 1).is_some_and(|next| next.provider == provider && next.model == model);
        if FailureClass::ALL.into_iter().any(|class| class.name() == attempt.error && Setback::counts(class)) {
            if !retried {
                learned.of(provider, model).fail();
            }
        } else if attempt.error.is_empty() && report.outcome() == Outcome::Completed {
            let stayed = seat.as_ref().is_some_and(|seat| *seat.provider == *provider && *seat.model == *model);
            let cached_share = attempt.usage.filter(|usage| stayed && !usage.estimated).map(|usage| {
                let [fresh, written, read] =
                    [usage.input_tokens, usage.cache_write_tokens, usage.cache_read_tokens].map(|it| it as f32);
                read / (fresh + written + read).max(1.0)
            });
            // A plain reply has no first content before its end, so its time is mostly its length.
            let waited_ms = report.first_token_ms.filter(|_| report.stream);
            let latency_ms = waited_ms.map(|ms| ms.saturating_sub(attempt.started_ms) as f32);
            learned.of(provider, model).succeed(Served { latency_ms, cached_share });
        }
    }
}
