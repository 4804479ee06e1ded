//! PostgreSQL and Redis on free ports, each with a password.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::{Pid, Signal, geteuid, kill_process};
use sqlx::{Connection, PgConnection};
use tempfile::TempDir;
use turnout_tests::*;

pub const PASSWORD: &str = "a-store-password";
/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65_534;

pub struct Postgres {
    process: Option<Process>,
    port: Port,
    folder: TempDir,
}

/// Debian keeps the server's programs off `PATH`.
fn program(name: &str) -> PathBuf {
    let versions = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    versions.map(|it| it.path().join("bin").join(name)).filter(|it| it.is_file()).max().unwrap_or_else(|| name.into())
}

impl Postgres {
    pub async fn start() -> Self {
        let mut postgres = Self { process: None, port: Port::free(), folder: TempDir::new().unwrap() };
        let password = postgres.folder.path().join("password");
        std::fs::write(&password, PASSWORD).unwrap();
        for path in [postgres.folder.path(), &password].into_iter().filter(|_| geteuid().is_root()) {
            std::os::unix::fs::chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let init = ["--username=turnout", "--pwfile=password", "--auth=password", "--encoding=UTF8", "--no-sync"];
        run(postgres.command("initdb").args(init)).await.ok();
        postgres.launch().await;
        postgres
    }

    fn command(&self, name: &str) -> Command {
        let mut command = Command::new(program(name));
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).current_dir(self.folder.path());
        if geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command.args(["-D", "data"]);
        command
    }

    /// After a kill, a new server gives up for as long as the old one's children are there.
    pub async fn launch(&mut self) {
        eventually("PostgreSQL to take connections", async || {
            if self.process.as_mut().is_none_or(|process| process.exited().is_some()) {
                let mut command = self.command("postgres");
                command.args(["-h", "127.0.0.1", "-k", "", "-p", &self.port.addr().port().to_string()]);
                // What a killed process wrote is safe without fsync.
                command.args(["--fsync=off", "--shared_buffers=16MB", "--dynamic_shared_memory_type=mmap"]);
                self.process = Some(Process::logged(&mut command, &self.folder.path().join("log")));
            }
            PgConnection::connect(&self.url()).await.is_ok()
        })
        .await;
    }

    /// With SIGKILL.
    pub fn kill(&mut self) {
        self.process = None;
    }

    pub fn url(&self) -> String {
        format!("postgres://turnout:{PASSWORD}@{}/postgres", self.port.addr())
    }

    pub async fn connect(&self) -> PgConnection {
        PgConnection::connect(&self.url()).await.unwrap()
    }
}

impl Drop for Postgres {
    /// It ends its children and frees its shared memory before the folder goes.
    fn drop(&mut self) {
        if let Some(process) = &mut self.process.take_if(|process| process.exited().is_none()) {
            let _ = kill_process(Pid::from_raw(process.id().cast_signed()).unwrap(), Signal::QUIT);
            while process.exited().is_none() {
                std::thread::sleep(std::time::Duration::from_millis(10));
            }
        }
        print_if_failing(&self.folder.path().join("log"));
    }
}

pub fn print_if_failing(log: &Path) {
    if std::thread::panicking() {
        let text = std::fs::read_to_string(log).unwrap_or_default();
        let lines: Vec<_> = text.lines().collect();
        eprintln!("---- {} ----\n{}", log.display(), lines[lines.len().saturating_sub(25)..].join("\n"));
    }
}

/// It saves nothing, so a kill loses all that it held.
pub struct Redis {
    process: Option<Process>,
    port: Port,
    folder: TempDir,
}

impl Redis {
    pub async fn start() -> Self {
        let mut redis = Self { process: None, port: Port::free(), folder: TempDir::new().unwrap() };
        redis.launch().await;
        redis
    }

    pub async fn launch(&mut self) {
        let mut command = Command::new("redis-server");
        command.current_dir(self.folder.path()).args(["--bind", "127.0.0.1", "--save", "", "--requirepass", PASSWORD]);
        command.args(["--port", &self.port.addr().port().to_string()]);
        self.process = Some(Process::logged(&mut command, &self.folder.path().join("log")));
        eventually("Redis to listen", async || std::net::TcpStream::connect(self.port.addr()).is_ok()).await;
    }

    pub fn kill(&mut self) {
        self.process = None;
    }

    pub fn url(&self) -> String {
        format!("redis://:{PASSWORD}@{}", self.port.addr())
    }
}
