//! Every command runs under a guard: a process of turnout's own that ends all that the command started.
//!
//! A process group is not enough, because agents start their tools in sessions of their own. Nor is cleaning up on
//! exit, because the owner may be killed outright. The guard adopts every orphan below it, and watches its owner.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::{CommandExt, parent_id};
use std::process::ExitStatus;
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitOptions, kill_process, kill_process_group, wait};
use tokio::process::{Child, Command};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{Instant, sleep};
use turnout_dispatch::{EnvValue, Invoke};

use crate::processes;

const NAME: &str = "turnout-guard";
/// Between being asked to end and being killed.
const GRACE: Duration = Duration::from_secs(2);
/// What not even SIGKILL has ended by then is stuck in the kernel, or another user's.
const PATIENCE: Duration = Duration::from_secs(10);

/// A command that starts `invoke` under `turnout guard`. `prepare` sets the environment that `invoke.env` changes.
pub(crate) fn command(invoke: &Invoke, prepare: impl FnOnce(&mut Command)) -> io::Result<Command> {
    // This name still leads to the running program after an upgrade has replaced its file.
    let own = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
    let mut command = Command::new(own);
    command.arg0(NAME).process_group(0).args(["guard", &std::process::id().to_string(), "--", &invoke.command]);
    prepare(command.args(&invoke.args));
    for (name, value) in &invoke.env {
        match value {
            EnvValue::Set(text) => command.env(name, text),
            EnvValue::Copy { from } => command.env(name, std::env::var_os(from).unwrap_or_default()),
            EnvValue::Unset => command.env_remove(name),
        };
    }
    Ok(command)
}

/// How many guards this process runs under.
pub(crate) fn depth() -> usize {
    processes::ancestors_named(NAME)
}

/// A running guard. Dropping it stops the command.
pub(crate) struct Guarded(pub Child);

impl Guarded {
    /// Returns once nothing of the command is left.
    pub async fn stop(&mut self) -> io::Result<ExitStatus> {
        self.ask_to_stop();
        self.0.wait().await
    }

    fn ask_to_stop(&self) {
        // There is an id only until the guard is reaped, so it is still the guard's.
        if let Some(guard) = self.0.id().and_then(pid) {
            let _ = kill_process(guard, Signal::TERM);
        }
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        self.ask_to_stop();
    }
}

fn pid(id: u32) -> Option<Pid> {
    Pid::from_raw(id.try_into().ok()?)
}

/// The guard itself. It gives the command's exit code, as a shell would.
pub async fn run(owner: u32, program: &OsString, args: &[OsString]) -> io::Result<u8> {
    let (mut stop, mut child_ended) = (signal(SignalKind::terminate())?, signal(SignalKind::child())?);
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    let mut family = match std::process::Command::new(program).args(args).process_group(0).spawn() {
        Ok(child) => Family { leader: pid(child.id()), code: None },
        Err(error) => {
            eprintln!("{} did not start: {error}", program.display());
            return Ok(127);
        }
    };
    while family.reap() && family.code.is_none() && parent_id() == owner {
        tokio::select! {
            _ = stop.recv() => break,
            _ = child_ended.recv() => {}
            () = sleep(Duration::from_millis(200)) => {}
        }
    }
    let asked = Instant::now();
    family.signal(Signal::TERM);
    while family.reap() && asked.elapsed() < PATIENCE {
        if asked.elapsed() > GRACE {
            family.signal(Signal::KILL);
        }
        sleep(Duration::from_millis(10)).await;
    }
    Ok(family.code.unwrap_or(u8::MAX))
}

struct Family {
    leader: Option<Pid>,
    code: Option<u8>,
}

impl Family {
    /// Whether any child is left.
    fn reap(&mut self) -> bool {
        loop {
            match wait(WaitOptions::NOHANG) {
                Ok(Some((child, status))) if Some(child) == self.leader => {
                    let code = status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal));
                    self.code = Some(code.and_then(|code| code.try_into().ok()).unwrap_or(u8::MAX));
                }
                Ok(Some(_)) => {}
                Ok(None) => return true,
                Err(_) => return false,
            }
        }
    }

    fn signal(&self, signal: Signal) {
        let tree = processes::tree(std::process::id());
        for process in tree.iter().skip(1).filter_map(|process| pid(process.id)) {
            let _ = kill_process(process, signal);
        }
        if let Some(group) = self.leader.filter(|_| tree.is_empty()) {
            let _ = kill_process_group(group, signal);
        }
    }
}
