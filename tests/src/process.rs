//! Finding, running and ending programs.

use std::env;
use std::fs::File;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::eventually_some;

/// Where the Makefile installs what the tests need.
pub fn cache_folder() -> PathBuf {
    env::var_os("TURNOUT_CACHE").map_or_else(|| env::home_dir().expect("a home").join(".cache/turnout"), PathBuf::from)
}

/// `TURNOUT_BIN`, else the `turnout` of the profile that the running program was built with.
pub fn turnout_binary() -> PathBuf {
    let beside = || {
        let own = env::current_exe().expect("the running program's path");
        // A test runs from <products>/build/<package>/<hash>/out.
        own.ancestors().skip(1).take(5).map(|folder| folder.join("turnout")).find(|path| path.is_file())
    };
    env::var_os("TURNOUT_BIN").map(PathBuf::from).or_else(beside).expect("run `cargo build -p turnout` first")
}

/// `TURNOUT_ENVOY`, else `envoy` on `PATH`, else the one that `make envoy` installs.
pub fn envoy_binary() -> PathBuf {
    let installed = || {
        let path = env::var_os("PATH").unwrap_or_default();
        let folders = env::split_paths(&path).chain([cache_folder().join("bin")]);
        folders.map(|folder| folder.join("envoy")).find(|path| path.is_file())
    };
    env::var_os("TURNOUT_ENVOY").map(PathBuf::from).or_else(installed).expect("run `make envoy` first")
}

/// The `turnout` command, with nothing of this process's environment but `PATH`.
pub fn turnout() -> Command {
    let mut command = Command::new(turnout_binary());
    command.env_clear().env("PATH", env::var_os("PATH").unwrap_or_default()).stdin(Stdio::null());
    command
}

/// What a command printed.
#[derive(Debug)]
pub struct Output {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Asserts that it exited with 0.
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, Some(0), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

/// Runs a command to its end.
pub async fn run(command: &mut Command) -> Output {
    let files = [(); 2].map(|()| tempfile::tempfile().expect("a temporary file"));
    let [stdout, stderr] = files.each_ref().map(|file| file.try_clone().expect("a second handle"));
    let code = Process::spawn(command.stdout(stdout).stderr(stderr)).exit().await.code();
    let [stdout, stderr] = files.map(|mut file| {
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).expect("the output is read");
        String::from_utf8_lossy_owned(bytes)
    });
    Output { code, stdout, stderr }
}

/// A child process that is killed when dropped.
pub struct Process(Child);

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        Self(command.spawn().unwrap_or_else(|error| panic!("{:?} did not start: {error}", command.get_program())))
    }

    /// Appends both of its outputs to the file.
    pub fn logged(command: &mut Command, log: &Path) -> Self {
        let open = || File::options().create(true).append(true).open(log).expect("the log file opens");
        Self::spawn(command.stdout(open()).stderr(open()))
    }

    pub fn id(&self) -> u32 {
        self.0.id()
    }

    pub fn exited(&mut self) -> Option<ExitStatus> {
        self.0.try_wait().expect("the child's status")
    }

    pub async fn exit(&mut self) -> ExitStatus {
        eventually_some("a process to exit", async || self.exited()).await
    }

    /// Sends SIGTERM, and waits.
    pub async fn terminate(&mut self) -> ExitStatus {
        if self.exited().is_none() {
            signal(self.id(), Signal::TERM);
        }
        self.exit().await
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub(crate) fn signal(id: u32, signal: Signal) {
    if let Some(pid) = i32::try_from(id).ok().and_then(Pid::from_raw) {
        let _ = kill_process(pid, signal);
    }
}
