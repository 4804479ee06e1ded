//! Runs each `api_key_command`, and keeps its key between runs.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout, timeout_at};
use turnout_config::SecretSource;

use super::{LONGEST_KEY, Missing, Reading, key};

const DEADLINE: Duration = Duration::from_secs(10);
/// How long an edit waits for a command that it adds.
const GRACE: Duration = Duration::from_secs(1);
const REFRESH_AFTER: Duration = Duration::from_secs(5 * 60);
const RETRY_AFTER: Duration = Duration::from_secs(15);
/// A key outlasts a short outage of the vault behind its command, and not a logout.
const KEEP_FOR: Duration = Duration::from_secs(15 * 60);

static RUNNING: Semaphore = Semaphore::const_new(16);

#[derive(Default)]
pub struct Commands(BTreeMap<SecretSource, Cached>);

#[derive(Default)]
struct Cached {
    /// The reading in use, and when it was made.
    reading: Option<(Reading, Instant)>,
    next_run: Option<Instant>,
    run: Option<JoinHandle<Reading>>,
}

impl Commands {
    /// Starts the commands that are new or due, and waits for the new ones: to their end only if `patient`.
    pub(super) async fn update(&mut self, sources: impl Iterator<Item = &SecretSource>, patient: bool) {
        let wanted: BTreeSet<&SecretSource> = sources.collect();
        self.0.retain(|source, _| wanted.contains(source));
        let mut new = Vec::new();
        for source in wanted {
            let SecretSource::Command { program, args, dir } = source.clone() else { continue };
            if !self.0.contains_key(source) {
                new.push(source);
            }
            let cached = self.0.entry(source.clone()).or_default();
            if cached.run.is_none() && cached.next_run.is_none_or(|due| due <= Instant::now()) {
                cached.run = Some(tokio::spawn(async move { run(&program, &args, &dir).await }));
            }
        }
        let deadline = Instant::now() + if patient { DEADLINE + GRACE } else { GRACE };
        for (source, cached) in &mut self.0 {
            if let Some(run) = cached.run.as_mut().filter(|run| run.is_finished() || new.binary_search(&source).is_ok())
                && let Ok(outcome) = timeout_at(deadline, run).await
            {
                cached.record(outcome.unwrap_or(Err(Missing::Empty)));
            }
        }
    }

    pub(super) fn reading(&self, source: &SecretSource) -> Reading {
        let reading = self.0.get(source).and_then(|cached| cached.reading.clone());
        reading.map_or(Err(Missing::Pending), |(reading, _)| reading)
    }
}

impl Cached {
    fn record(&mut self, reading: Reading) {
        let now = Instant::now();
        self.run = None;
        self.next_run = Some(now + if reading.is_ok() { REFRESH_AFTER } else { RETRY_AFTER });
        if reading.is_ok() || !matches!(&self.reading, Some((Ok(_), made)) if now < *made + KEEP_FOR) {
            self.reading = Some((reading, now));
        }
    }
}

impl Drop for Cached {
    fn drop(&mut self) {
        self.run.iter().for_each(JoinHandle::abort);
    }
}

/// A command that is given up on ends together with whatever it started.
struct Group(Child);

impl Drop for Group {
    fn drop(&mut self) {
        // There is an id only until the leader is reaped, so the group is still this command's.
        if let Some(leader) = self.0.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }
}

async fn run(program: &str, args: &[String], dir: &Path) -> Reading {
    let _permit = RUNNING.acquire().await;
    let mut command = Command::new(program);
    command.args(args).current_dir(dir).process_group(0);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    match timeout(DEADLINE, output(command)).await {
        Ok(Ok(bytes)) => key(&bytes),
        Ok(Err(error)) => Err(Missing::Because(format!("failed: {error}"))),
        Err(_) => Err(Missing::Because(format!("did not finish in {} s", DEADLINE.as_secs()))),
    }
}

async fn output(mut command: Command) -> io::Result<Vec<u8>> {
    let mut group = Group(command.spawn()?);
    let mut bytes = Vec::new();
    if let Some(stdout) = group.0.stdout.take() {
        stdout.take(LONGEST_KEY + 1).read_to_end(&mut bytes).await?;
    }
    if bytes.len() as u64 > LONGEST_KEY {
        return Ok(bytes);
    }
    let status = group.0.wait().await?;
    if status.success() { Ok(bytes) } else { Err(io::Error::other(status.to_string())) }
}

#[cfg(test)]
mod tests {
    use turnout_routing::Secret;

    use super::*;

    /// Makes the command due, and gives the reading once its run has been recorded.
    async fn refreshed(commands: &mut Commands, source: &SecretSource) -> Reading {
        commands.0.values_mut().for_each(|cached| cached.next_run = None);
        while commands.0.values().all(|cached| cached.next_run.is_none()) {
            commands.update([source].into_iter(), true).await;
            tokio::task::yield_now().await;
        }
        commands.reading(source)
    }

    #[tokio::test]
    async fn a_refresh_replaces_the_key_and_a_failed_one_keeps_it_for_a_while() {
        let dir = tempfile::tempdir().unwrap();
        let source = SecretSource::Command { program: "cat".into(), args: vec!["key".into()], dir: dir.path().into() };
        let mut commands = Commands::default();
        for key in ["first", "second"] {
            std::fs::write(dir.path().join("key"), key).unwrap();
            assert_eq!(refreshed(&mut commands, &source).await, Ok(Secret::new(key)));
        }
        std::fs::remove_file(dir.path().join("key")).unwrap();
        assert_eq!(refreshed(&mut commands, &source).await, Ok(Secret::new("second")));
        commands.0.get_mut(&source).unwrap().reading.as_mut().unwrap().1 -= KEEP_FOR;
        assert!(refreshed(&mut commands, &source).await.is_err());
    }
}
