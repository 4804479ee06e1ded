//! The Envoy that `turnout up` runs: restarted when it dies, drained when turnout stops, and never left behind.

mod program;

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Resource, Rlimit, Signal};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, ChildStderr, Command};
use tokio::time::{Instant, sleep, timeout};
use turnout_proto::names::{QUEUED_REPORTS_GAUGE, TICK};

pub use self::program::{HOW_TO_INSTALL, Program, Release, release_of};
use crate::state::StateDir;
use crate::xds::ADMIN_SOCKET;

const LOG_MARK: &str = "envoy|";
const RESTART_DELAY: Duration = Duration::from_millis(200);
/// An Envoy that dies sooner than this, several times in a row, is not going to recover.
const HEALTHY_RUN: Duration = Duration::from_secs(10);
const MOST_EARLY_DEATHS: u32 = 5;
const DRAIN_CALLS: Duration = Duration::from_secs(30);
const DRAIN_REPORTS: Duration = Duration::from_secs(10);

pub struct Envoy {
    program: PathBuf,
    workers: u16,
    state: StateDir,
    bootstrap: PathBuf,
    child: Option<Child>,
}

impl Envoy {
    pub fn new(program: &Path, workers: u16, state: StateDir, bootstrap: &serde_json::Value) -> Result<Self> {
        // Envoy runs in the state folder, and a bare name is still to be looked up in PATH.
        let program = if program.components().count() > 1 { std::path::absolute(program)? } else { program.to_owned() };
        let bootstrap = state.write("envoy.json", &serde_json::to_vec_pretty(bootstrap)?)?;
        // Each open stream takes two descriptors, and the usual soft limit is 1,024.
        let maximum = rustix::process::getrlimit(Resource::Nofile).maximum;
        let _ = rustix::process::setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
        Ok(Self { program, workers, state, bootstrap, child: None })
    }

    /// Returns only if Envoy cannot be kept running. Poll it on the main thread: Envoy dies with the thread that starts it.
    pub async fn supervise(&mut self) -> Result<()> {
        let mut early_deaths = 0;
        loop {
            let (started, child) = (Instant::now(), self.spawn()?);
            let status = self.child.insert(child).wait().await?;
            early_deaths = if started.elapsed() < HEALTHY_RUN { early_deaths + 1 } else { 0 };
            tracing::error!("Envoy stopped ({status})");
            sleep(RESTART_DELAY * early_deaths).await;
            if early_deaths >= MOST_EARLY_DEATHS {
                bail!("Envoy keeps stopping; turnout needs Envoy {} or later, with V8", program::OLDEST);
            }
        }
    }

    fn spawn(&self) -> Result<Child> {
        let mut command = Command::new(&self.program);
        command
            .arg("--config-path")
            .arg(&self.bootstrap)
            .args(["--concurrency", &self.workers.to_string(), "--disable-hot-restart", "--log-level", "warn"])
            .args(["--log-format", &format!("{LOG_MARK}%l|%v"), "--log-format-escaped"])
            .current_dir(self.state.path())
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            // Ctrl-C reaches turnout alone, which drains Envoy before it stops it.
            .process_group(0)
            .kill_on_drop(true);
        die_with_parent(&mut command);
        let mut child = command.spawn().with_context(|| format!("cannot run {}", self.program.display()))?;
        tokio::spawn(relay_log(child.stderr.take().context("Envoy has no standard error")?, self.state.xds_token()?));
        self.state.write("envoy.pid", child.id().unwrap_or_default().to_string().as_bytes())?;
        Ok(child)
    }

    /// Takes no new connections, lets calls finish, and waits for their reports to be stored.
    pub async fn drain(&self) -> Result<()> {
        let admin = reqwest::Client::builder().unix_socket(self.state.path().join(ADMIN_SOCKET)).no_proxy().build()?;
        admin.post("http://envoy/drain_listeners").send().await?;
        if timeout(DRAIN_CALLS, until_zero(&admin, "http.turnout.downstream_rq_active")).await.is_err() {
            tracing::warn!("calls still open after {} s are cut off", DRAIN_CALLS.as_secs());
        }
        // A worker hands on its reports at its next tick.
        sleep(2 * TICK).await;
        timeout(DRAIN_REPORTS, until_zero(&admin, QUEUED_REPORTS_GAUGE)).await.context("reports are still queued")?
    }

    pub async fn stop(&mut self) {
        let Some(mut child) = self.child.take() else { return };
        if let Some(pid) = child.id().and_then(|id| Pid::from_raw(id as i32)) {
            let _ = rustix::process::kill_process(pid, Signal::TERM);
        }
        if timeout(Duration::from_secs(5), child.wait()).await.is_err() {
            let _ = child.kill().await;
        }
        let _ = std::fs::remove_file(self.state.path().join("envoy.pid"));
    }
}

async fn until_zero(admin: &reqwest::Client, gauge: &str) -> Result<()> {
    loop {
        let stats = admin.get("http://envoy/stats").query(&[("filter", gauge)]).send().await?.text().await?;
        if stats.lines().all(|line| line.ends_with(": 0")) {
            return Ok(());
        }
        sleep(TICK / 4).await;
    }
}

#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "only the child can ask for the signal, between fork and exec")]
fn die_with_parent(command: &mut Command) {
    // SAFETY: the closure makes one system call, and neither allocates nor locks.
    unsafe { command.pre_exec(|| Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?)) };
}

#[cfg(not(target_os = "linux"))]
fn die_with_parent(_: &mut Command) {}

/// A crash dump prints the headers of the request in hand, keys included. It bypasses Envoy's logger and always follows
/// a line from it, so unmarked lines are relayed only until the first marked one. An Envoy that cannot read its
/// bootstrap prints all of it, with its token.
async fn relay_log(stderr: ChildStderr, token: turnout_routing::Secret) {
    let mut lines = BufReader::new(stderr).split(b'\n');
    let mut logger_started = false;
    while let Ok(Some(line)) = lines.next_segment().await {
        let line = String::from_utf8_lossy(&line).replace(token.expose(), "[redacted]");
        match line.strip_prefix(LOG_MARK).and_then(|line| line.split_once('|')) {
            Some(("warning", message)) => tracing::warn!(target: "envoy", "{message}"),
            Some((_, message)) => tracing::error!(target: "envoy", "{message}"),
            None if logger_started || line.trim().is_empty() => continue,
            None => tracing::error!(target: "envoy", "{line}"),
        }
        logger_started |= line.starts_with(LOG_MARK);
    }
}
