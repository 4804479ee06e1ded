//! Runs the manual's commands as a reader would type them.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use turnout_tests::{Output, Port, Process, envoy_binary, run, turnout_binary};

/// A file or folder of the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// The fenced blocks of that language in a page.
pub fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = std::fs::read_to_string(repository(page)).expect("the page is read");
    let fence = format!("```{language}\n");
    text.split(&fence).skip(1).map(|rest| rest.split_once("```").expect("a closing fence").0.to_owned()).collect()
}

/// A new user's terminal: an empty home, `turnout` and `envoy` on `PATH`, and free ports in place of the given ones.
pub struct Terminal {
    home: TempDir,
    ports: Vec<(u16, Port)>,
    env: Vec<(String, String)>,
}

impl Terminal {
    pub fn new(ports: &[u16]) -> Self {
        let home = tempfile::tempdir().expect("a temporary folder");
        let ports = ports.iter().map(|&number| (number, Port::free())).collect();
        let terminal = Self { home, ports, env: Vec::new() };
        std::fs::create_dir(terminal.path("bin")).expect("the folder is made");
        terminal.install("turnout", &turnout_binary());
        terminal.install("envoy", &envoy_binary());
        terminal
    }

    pub fn install(&self, name: &str, program: &Path) {
        symlink(program, self.path("bin").join(name)).expect("the program is linked");
    }

    pub fn export(&mut self, name: &str, value: impl Into<String>) {
        self.env.push((name.to_owned(), value.into()));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    /// The text with each of the given ports replaced.
    pub fn moved(&self, text: &str) -> String {
        let free = |number: &str| self.ports.iter().find(|(given, _)| given.to_string() == number);
        let pieces = text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
        let pieces = pieces.map(|piece| str::from_utf8(piece).expect("whole characters"));
        pieces.map(|piece| free(piece).map_or(piece.to_owned(), |(_, port)| port.addr().port().to_string())).collect()
    }

    /// The root URL of what stands in for that port.
    pub fn url(&self, port: u16) -> String {
        self.moved(&format!("http://127.0.0.1:{port}"))
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("HOME", self.home.path()).envs(self.env.iter().cloned());
        command.env("PATH", format!("{}:/usr/bin:/bin", self.path("bin").display())).current_dir(self.home.path());
        command
    }

    fn shell(&self, script: &str) -> Command {
        let mut command = self.command("bash");
        command.args(["-e", "-o", "pipefail", "-c", &self.moved(script)]);
        command
    }

    pub async fn run(&self, script: &str) -> Output {
        run(&mut self.shell(script)).await
    }

    /// Starts a script that ends in `exec`. What it prints goes to [`Terminal::log`].
    pub fn start(&self, script: &str) -> Process {
        Process::logged(&mut self.shell(script), &self.path("log"))
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.path("log")).unwrap_or_default()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("---- the terminal's log ----\n{}", self.log());
        }
    }
}
