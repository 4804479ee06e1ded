//! The walk: down the ladder until a lane answers. Only a lane that is not available passes the task on.

use std::collections::HashMap;
use std::fs::File;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use turnout_dispatch::{Change, Cooldowns, Kind, Lane, LaneState, Mode, Outcome, View, check_task};

use crate::attempt::Attempt;
use crate::job::{Fate, Job, Probe, State, Tried};
use crate::mcp::Order;
use crate::output::Ending;
use crate::store::Store;
use crate::{Relay, answer};

/// A lane that has failed this often in a row is no reason to stop another.
const UNRELIABLE_AFTER: u32 = 3;
const KEPT_TIMES: usize = 25;

/// What the jobs of one MCP server share.
pub struct Shared {
    pub relay: Box<dyn Relay>,
    pub router: Vec<SocketAddr>,
    pub store: Store,
    pub depth: usize,
    /// The server is ending.
    pub closing: CancellationToken,
    pub memory: Mutex<Memory>,
}

#[derive(Default)]
pub struct Memory {
    lanes: HashMap<String, History>,
    /// Those that the router did not take.
    pub cooldowns: Cooldowns,
}

#[derive(Default)]
struct History {
    running: u32,
    failures_in_a_row: u32,
    answer_times: Vec<Duration>,
}

impl Shared {
    pub fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn history<T>(&self, lane: &Lane, visit: impl FnOnce(&mut History) -> T) -> T {
        visit(self.memory().lanes.entry(lane.id.clone()).or_default())
    }
}

pub struct Walk {
    pub shared: Arc<Shared>,
    pub order: Order,
    pub view: View,
    pub cwd: PathBuf,
    pub job: watch::Sender<Job>,
    pub stop: CancellationToken,
    pub deadline: Instant,
    pub _lock: File,
}

impl Walk {
    pub async fn run(mut self) {
        let (stop, deadline) = (self.stop.clone(), self.deadline);
        let timer = tokio::spawn(async move {
            tokio::time::sleep_until(deadline).await;
            stop.cancel();
        });
        let (state, answer, advice) = self.descend().await;
        timer.abort();
        self.update(|job| {
            (job.state, job.answer, job.advice, job.ended) = (state, answer, advice, Some(Timestamp::now()))
        });
    }

    /// The job's state, its answer, and the advice that stands in for one.
    async fn descend(&mut self) -> (State, String, Option<String>) {
        let mut turns = self.view.settings.max_lanes;
        for index in 0..self.view.ladder.len() {
            let lane = self.view.ladder[index].clone();
            if self.order.query().is_forced() && !self.view.order.contains(&lane.id) {
                continue;
            }
            let spent_turns = (turns == 0).then(|| "the walk has tried as many lanes as it may".to_owned());
            if let Some(reason) = self.obstacle(&lane).or(spent_turns).or_else(|| self.enter(&lane).err()) {
                self.record(&lane, Fate::Skipped, reason);
                continue;
            }
            turns -= 1;
            let reliable = |later: &Lane| {
                self.obstacle(later).is_none()
                    && self.shared.history(later, |it| it.failures_in_a_row < UNRELIABLE_AFTER)
            };
            let exempt = turns == 0 || !self.view.ladder[index + 1..].iter().any(reliable);
            let started = Instant::now();
            let ending = self.attempt(&lane, exempt).await;
            self.leave(&lane, &ending, started.elapsed());
            match ending {
                Ending::Answered(text) => {
                    self.record(&lane, Fate::Completed, format!("{:.1}s", started.elapsed().as_secs_f64()));
                    return (State::Completed, text, None);
                }
                Ending::Unusable { reason, text } => {
                    self.record(&lane, Fate::Failed, reason);
                    let advice = "The lane was available, so no other was tried. Mend the task, and dispatch again.";
                    return (State::Failed, text, Some(advice.to_owned()));
                }
                Ending::Stopped => return self.stopped(&lane),
                Ending::Idle => {
                    self.record(&lane, Fate::Abandoned, format!("idle for {} ms", self.view.settings.idle_ms));
                }
                Ending::Failed { reason, spent } => {
                    self.job.send_modify(|job| job.probe = Some(Probe::advancing()));
                    self.record(&lane, Fate::Failed, reason);
                    // A relay rung's balances are the router's to track, and a 429 may be this caller's own limit.
                    if let Some((outcome, retry_after_ms)) = spent.filter(|_| lane.kind == Kind::Cli) {
                        self.cool(&lane, outcome, retry_after_ms).await;
                    }
                }
            }
        }
        (State::Failed, String::new(), Some(self.advice()))
    }

    fn direct_spec<'a>(&self, lane: &'a Lane) -> Option<&'a str> {
        lane.spec.as_deref().filter(|_| self.order.mode == Some(Mode::Answer))
    }

    fn obstacle(&self, lane: &Lane) -> Option<String> {
        let unfit = || check_task(&self.order.task).err().filter(|_| self.direct_spec(lane).is_none());
        match self.order.query().is_forced() {
            true if self.view.order.contains(&lane.id) => unfit(),
            true => Some("another lane was named".to_owned()),
            false if lane.passthrough => Some("it is your own subscription".to_owned()),
            false => lane.obstacle().or_else(unfit),
        }
    }

    fn enter(&self, lane: &Lane) -> Result<(), String> {
        self.shared.history(lane, |history| {
            if lane.max_concurrent.is_some_and(|most| history.running >= most) {
                return Err("it is running as many jobs as max_concurrent allows".to_owned());
            }
            history.running += 1;
            Ok(())
        })
    }

    fn leave(&self, lane: &Lane, ending: &Ending, took: Duration) {
        self.shared.history(lane, |history| {
            history.running -= 1;
            match ending {
                Ending::Answered(_) => {
                    history.failures_in_a_row = 0;
                    history.answer_times.insert(0, took);
                    history.answer_times.truncate(KEPT_TIMES);
                }
                Ending::Failed { .. } | Ending::Idle => history.failures_in_a_row += 1,
                Ending::Unusable { .. } | Ending::Stopped => {}
            }
        });
    }

    async fn attempt(&self, lane: &Lane, exempt: bool) -> Ending {
        let (idle, direct) = (Duration::from_millis(self.view.settings.idle_ms), self.direct_spec(lane));
        let mut times = self.shared.history(lane, |history| history.answer_times.clone());
        times.sort_unstable();
        self.update(|job| {
            (job.lane, job.usual) = (Some(lane.id.clone()), times.get(times.len() / 2).copied());
            // A direct call is in flight throughout, and the router times it out.
            job.probe = Some(Probe::starting((!exempt && direct.is_none()).then_some(idle)));
        });
        match (direct, &lane.invoke) {
            _ if self.stop.is_cancelled() => Ending::Stopped,
            (Some(spec), _) => {
                let asked = self.stop.run_until_cancelled(answer::ask(&*self.shared.relay, spec, &self.order)).await;
                let (ending, remark) = asked.unwrap_or((Ending::Stopped, None));
                remark.into_iter().for_each(|remark| self.note(remark.to_owned()));
                ending
            }
            (None, Some(invoke)) => {
                if self.order.has_answer_options() {
                    self.note(format!("{} is a command, so system, schema and maxTokens do not apply to it", lane.id));
                }
                let scope: Vec<PathBuf> = match self.order.scope.as_slice() {
                    [] => vec![self.cwd.clone()],
                    paths => paths.iter().map(|path| self.cwd.join(path)).collect(),
                };
                let (task, router, depth) = (&self.order.task, &self.shared.router, self.shared.depth);
                let (cwd, stop) = (&self.cwd, &self.stop);
                let attempt = Attempt { invoke, task, cwd, scope: &scope, router, depth, idle, exempt, stop };
                attempt.run(|probe| self.job.send_modify(|job| job.probe = Some(probe))).await
            }
            (None, None) => Ending::failed("it has no command"),
        }
    }

    async fn cool(&mut self, lane: &Lane, outcome: Outcome, retry_after_ms: Option<u64>) {
        let (exhausted, tier, now) = (Some(lane.id.clone()), self.view.tier.clone(), Timestamp::now());
        let change = Change { exhausted, outcome: Some(outcome), retry_after_ms, tier, ..Change::default() };
        let mut cooldowns = Cooldowns::default();
        cooldowns.cool(&lane.id, lane.quota.as_deref(), &change, now);
        self.view.cool(&cooldowns, now);
        if let Some(Err(error)) = self.stop.run_until_cancelled(self.shared.relay.report(&change)).await {
            self.shared.memory().cooldowns.cool(&lane.id, lane.quota.as_deref(), &change, now);
            self.note(format!("{} is cooling down for this MCP server alone, because {error}", lane.id));
        }
    }

    fn stopped(&self, lane: &Lane) -> (State, String, Option<String>) {
        if Instant::now() >= self.deadline {
            self.record(lane, Fate::TimedOut, "the job reached timeoutMs".to_owned());
            return (State::TimedOut, String::new(), Some(let_finish(&lane.id, " and a larger timeoutMs")));
        }
        self.record(lane, Fate::Cancelled, "its processes have ended".to_owned());
        (if self.shared.closing.is_cancelled() { State::Killed } else { State::Cancelled }, String::new(), None)
    }

    fn advice(&self) -> String {
        let job = self.job.borrow();
        let lanes = |fate| job.tried.iter().filter(move |it| it.fate == fate).map(|it| it.lane.as_str());
        // A parked rung is no lane, and the caller's own subscription is what "here" spends.
        let counts = |id: &&str| {
            self.view.ladder.iter().any(|it| it.id == *id && !it.passthrough && it.state != LaneState::Disabled)
        };
        let skipped: Vec<&str> = lanes(Fate::Skipped).filter(counts).collect();
        if let Some(lane) = lanes(Fate::Abandoned).next() {
            let_finish(lane, "")
        } else if self.order.query().is_forced() {
            "Only the lane that you named was tried. Dispatch without lane or model to walk the ladder.".to_owned()
        } else if lanes(Fate::Failed).next().is_none() {
            "No lane ran, for the reasons above. Dispatch again later, or name a lane.".to_owned()
        } else if skipped.is_empty() {
            "Every lane ran and failed on its own: do the work here.".to_owned()
        } else {
            format!("These lanes did not run: {}. Dispatch again later, or name one as lane.", skipped.join(", "))
        }
    }

    fn record(&self, lane: &Lane, fate: Fate, reason: String) {
        self.update(|job| job.tried.push(Tried { lane: lane.id.clone(), fate, reason }));
    }

    fn note(&self, note: String) {
        self.update(|job| job.notes.push(note));
    }

    fn update(&self, change: impl FnOnce(&mut Job)) {
        self.job.send_modify(|job| {
            change(job);
            // The caller still gets the job from memory.
            if let Err(error) = self.shared.store.save(job) {
                eprintln!("{} could not be saved: {error}", job.id);
            }
        });
    }
}

fn let_finish(lane: &str, more: &str) -> String {
    format!(
        "{lane} was stopped while it may still have been working. Dispatch again with lane: {lane:?}{more} to let it finish."
    )
}
