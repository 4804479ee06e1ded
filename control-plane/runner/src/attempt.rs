//! One run of a lane's command.

use std::io;
use std::net::SocketAddr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use turnout_dispatch::{EnvValue, Invoke, View};

use crate::activity::Watch;
use crate::guard::{self, Guarded};
use crate::job::Probe;
use crate::output::{self, Ending};

pub const DEPTH_VARIABLE: &str = "TURNOUT_DISPATCH_DEPTH";
const MOST_OUTPUT: usize = 16 << 20;
pub const KEPT_BYTES: usize = 64 << 10;
const CHECK_INTERVAL: Duration = Duration::from_secs(15);
const GLANCE_INTERVAL: Duration = Duration::from_secs(1);

/// Claude Code's own timers would end a long think after five minutes. The walk has that say instead.
const PATIENT: [(&str, &str); 4] = [
    ("API_TIMEOUT_MS", "1800000"),
    ("API_FORCE_IDLE_TIMEOUT", "0"),
    ("CLAUDE_STREAM_IDLE_TIMEOUT_MS", "1800000"),
    ("CLAUDE_BYTE_STREAM_IDLE_TIMEOUT_MS", "1800000"),
];

/// Marks the lanes whose commands are not installed for this process. Choose again afterwards.
pub fn rule_out_missing(view: &mut View, cwd: &Path) {
    for lane in &mut view.ladder {
        if let Some(invoke) = lane.invoke.as_ref().filter(|invoke| !is_installed(invoke, cwd)) {
            lane.rule_out(format!("{} is not installed", invoke.command));
        }
    }
}

fn is_installed(invoke: &Invoke, cwd: &Path) -> bool {
    let path = match invoke.env.get("PATH") {
        _ if invoke.command.contains('/') => ".".into(),
        Some(EnvValue::Set(path)) => path.into(),
        Some(EnvValue::Copy { from }) => std::env::var_os(from).unwrap_or_default(),
        _ => std::env::var_os("PATH").unwrap_or_default(),
    };
    let mut files = std::env::split_paths(&path).filter_map(|dir| cwd.join(dir).join(&invoke.command).metadata().ok());
    files.any(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

pub struct Attempt<'a> {
    pub invoke: &'a Invoke,
    pub task: &'a str,
    pub cwd: &'a Path,
    /// A change under these counts as activity.
    pub scope: &'a [PathBuf],
    pub router: &'a [SocketAddr],
    pub depth: usize,
    pub idle: Duration,
    /// It is left running however long it is idle.
    pub exempt: bool,
    pub stop: &'a CancellationToken,
}

impl Attempt<'_> {
    /// When it returns, no process of the lane is left.
    pub async fn run(&self, publish: impl Fn(Probe)) -> Ending {
        self.supervise(publish).await.unwrap_or_else(|error| Ending::failed(format!("it could not be run: {error}")))
    }

    async fn supervise(&self, publish: impl Fn(Probe)) -> io::Result<Ending> {
        let mut command = guard::command(&self.invoke.with_task(self.task), |command| {
            command.envs(PATIENT).env(DEPTH_VARIABLE, (self.depth + 1).to_string()).env_remove("TURNOUT_ADMIN_TOKEN");
        })?;
        command.current_dir(self.cwd).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut lane = Guarded(command.spawn()?);
        let (id, pipes) = (lane.0.id().unwrap_or_default(), (lane.0.stdout.take(), lane.0.stderr.take()));
        let (bytes, mut stdout, mut stderr) = (AtomicUsize::new(0), Vec::new(), Vec::new());
        let finished = async {
            let (out, err) =
                (drain(pipes.0, &mut stdout, &bytes, MOST_OUTPUT), drain(pipes.1, &mut stderr, &bytes, KEPT_BYTES));
            tokio::try_join!(out, err, lane.0.wait())
        };
        let ended = tokio::select! {
            finished = finished => finished.map(|((), (), status)| Ok(status)),
            idle = self.until_idle(id, &bytes, publish) => idle.map(|()| Err(Ending::Idle)),
            () = self.stop.cancelled() => Ok(Err(Ending::Stopped)),
        };
        lane.stop().await?;
        match ended {
            Ok(Ok(status)) => {
                Ok(output::judge(status.code(), &stdout, &stderr, self.task, &jiff::ZonedDateTime::now()))
            }
            Ok(Err(ending)) => Ok(ending),
            Err(error) if error.kind() == io::ErrorKind::FileTooLarge => {
                let text = String::from_utf8_lossy(&stdout[..stdout.len().min(KEPT_BYTES)]).into_owned();
                Ok(Ending::Unusable { reason: "it printed more than 16 MiB, of which this is the start".into(), text })
            }
            Err(error) => Err(error),
        }
    }

    async fn until_idle(&self, guard: u32, bytes: &AtomicUsize, publish: impl Fn(Probe)) -> io::Result<()> {
        let interval = CHECK_INTERVAL.min(self.idle / 4);
        let mut watch = Watch::new(guard, self.router.to_vec(), self.scope.to_vec());
        let (mut checked, mut active, mut basis) = (Instant::now(), Instant::now(), "start");
        loop {
            sleep(interval.min(GLANCE_INTERVAL)).await;
            let (due, output_bytes) = (checked.elapsed() >= interval, bytes.load(Relaxed));
            let sample = tokio::task::spawn_blocking(move || {
                watch.glance();
                (due.then(|| watch.check(output_bytes)), watch)
            });
            let sampled;
            (sampled, watch) = sample.await?;
            let Some(seen) = sampled else { continue };
            checked = Instant::now();
            if let Some(seen) = seen {
                (active, basis) = (checked, seen);
            }
            let (quiet_for, activity) = (checked - active, if seen.is_some() { "active" } else { "quiet" });
            let stop_in = (!self.exempt).then(|| self.idle.saturating_sub(quiet_for));
            if stop_in == Some(Duration::ZERO) {
                publish(Probe::advancing());
                return Ok(());
            }
            publish(Probe { activity, basis, checked, quiet_for, stop_in, output_bytes });
        }
    }
}

/// Keeps at least the last `keep` bytes. It fails once both pipes together have given too much.
async fn drain(
    pipe: Option<impl AsyncRead + Unpin>,
    kept: &mut Vec<u8>,
    total: &AtomicUsize,
    keep: usize,
) -> io::Result<()> {
    let Some(mut pipe) = pipe else { return Ok(()) };
    loop {
        match pipe.read_buf(kept).await? {
            0 => return Ok(()),
            read if total.fetch_add(read, Relaxed) + read > MOST_OUTPUT => {
                return Err(io::ErrorKind::FileTooLarge.into());
            }
            _ if kept.len() > 2 * keep => drop(kept.drain(..kept.len() - keep)),
            _ => {}
        }
    }
}
