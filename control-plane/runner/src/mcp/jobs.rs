//! The jobs of one MCP server, and its window on those of the others.

use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use turnout_dispatch::{Host, Query, View};

use super::Order;
use crate::attempt::{DEPTH_VARIABLE, rule_out_missing};
use crate::job::{Job, Probe, State};
use crate::store::Store;
use crate::walk::{Shared, Walk};
use crate::{Relay, guard};

const DEEPEST: usize = 3;
const MOST_RUNNING: usize = 16;
const LATEST: usize = 20;
const TIMEOUT_MS: u32 = 30 * 60_000;

pub struct Jobs {
    shared: Arc<Shared>,
    /// The running ones and the latest, oldest first.
    own: Mutex<Vec<Handle>>,
}

#[derive(Clone)]
pub struct Handle {
    pub job: watch::Receiver<Job>,
    pub stop: CancellationToken,
}

impl Handle {
    pub async fn ended(&mut self) {
        let _ = self.job.wait_for(|job| job.state != State::Running).await;
    }

    fn is_running(&self) -> bool {
        self.job.borrow().state == State::Running
    }
}

impl Jobs {
    pub fn open(relay: Box<dyn Relay>, router: Vec<SocketAddr>, store: &Path) -> io::Result<Self> {
        let store = Store::open(store).map_err(|error| {
            io::Error::other(format!("cannot keep jobs in {} ({error}); set --jobs", store.display()))
        })?;
        // Some agents start their MCP servers without their own environment, so the guards above are counted too.
        let stated = std::env::var(DEPTH_VARIABLE).ok().and_then(|depth| depth.parse().ok());
        let (depth, closing) = (guard::depth().max(stated.unwrap_or(0)), CancellationToken::new());
        let shared = Shared { relay, router, store, depth, closing, memory: Mutex::default() };
        Ok(Self { shared: Arc::new(shared), own: Mutex::default() })
    }

    fn own(&self) -> MutexGuard<'_, Vec<Handle>> {
        self.own.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn handle(&self, id: &str) -> Option<Handle> {
        self.own().iter().find(|handle| handle.job.borrow().id == id).cloned()
    }

    /// The server has no subagents, so it asks as a host without a harness.
    pub async fn ladder(&self, query: Query, cwd: &Path) -> Result<View, String> {
        let query = Query { host: Some(Host::Unknown), ..query };
        let mut view = self.shared.relay.ladder(&query).await?;
        rule_out_missing(&mut view, cwd);
        view.cool(&self.shared.memory().cooldowns, Timestamp::now());
        view.choose(&query);
        Ok(view)
    }

    /// Also gives the longest that a caller may wait, in milliseconds.
    pub async fn start(&self, order: Order) -> Result<(Handle, u64), String> {
        order.check()?;
        if self.shared.depth >= DEEPEST {
            return Err(format!(
                "dispatches are nested {DEEPEST} deep here, which is the limit: do this task yourself"
            ));
        }
        let cwd = folder(order.cwd.as_deref().unwrap_or(".".as_ref()))?;
        let view = self.ladder(order.query(), &cwd).await?;
        let roots = &view.settings.allowed_roots;
        if !roots.is_empty() && !roots.iter().any(|root| folder(root).is_ok_and(|root| cwd.starts_with(root))) {
            return Err(format!("{} is outside mcp.allowed_roots", cwd.display()));
        } else if view.next.is_none() && (view.ladder.is_empty() || order.query().is_forced()) {
            return Err(view.reason);
        }
        let mut own = self.own();
        if own.iter().filter(|handle| handle.is_running()).count() >= MOST_RUNNING {
            return Err(format!("{MOST_RUNNING} jobs are running, which is the limit; wait for one, or cancel one"));
        }
        let (job, _lock) = self.shared.store.create().map_err(|error| format!("the job cannot be saved: {error}"))?;
        let probe = Some(Probe::starting(Some(Duration::from_millis(view.settings.idle_ms))));
        let (job, stop) = (watch::Sender::new(Job { probe, ..job }), self.shared.closing.child_token());
        let (handle, most_wait_ms) = (Handle { job: job.subscribe(), stop: stop.clone() }, view.settings.max_wait_ms);
        let older = own.len().saturating_sub(LATEST);
        own.extract_if(..older, |handle| !handle.is_running()).for_each(drop);
        own.push(handle.clone());
        let deadline = Instant::now() + Duration::from_millis(order.timeout_ms.map_or(TIMEOUT_MS, u32::from).into());
        tokio::spawn(Walk { shared: self.shared.clone(), order, view, cwd, job, stop, deadline, _lock }.run());
        Ok((handle, most_wait_ms))
    }

    pub fn find(&self, id: &str) -> Result<Job, String> {
        let job = self.handle(id).map(|handle| handle.job.borrow().clone()).or_else(|| self.shared.store.load(id));
        job.ok_or_else(|| format!("there is no job {id:?}; dispatch_status without a jobId lists the latest"))
    }

    pub fn with_answer(&self, id: &str) -> Result<Job, String> {
        match self.find(id)? {
            job if job.probe.is_some() || job.state == State::Running => Ok(job),
            job => self.shared.store.with_answer(job).map_err(|error| format!("the answer cannot be read: {error}")),
        }
    }

    pub fn list(&self) -> String {
        let lines: Vec<String> = self.shared.store.newest_first().take(LATEST).map(|job| job.summary()).collect();
        if lines.is_empty() { "there are no jobs".to_owned() } else { lines.join("\n") }
    }

    /// Returns once the job's processes have ended.
    pub async fn cancel(&self, id: &str) -> Result<Job, String> {
        if let Some(mut handle) = self.handle(id) {
            handle.stop.cancel();
            handle.ended().await;
        }
        let ended = Some(self.find(id)?).filter(|job| job.state != State::Running);
        ended.ok_or_else(|| "another MCP server runs this job, and only that one can cancel it".to_owned())
    }

    pub async fn close(&self) {
        self.shared.closing.cancel();
        let handles = self.own().clone();
        for mut handle in handles {
            handle.ended().await;
        }
    }
}

fn folder(path: &Path) -> Result<PathBuf, String> {
    path.canonicalize().ok().filter(|it| it.is_dir()).ok_or_else(|| format!("{} is not a folder", path.display()))
}
