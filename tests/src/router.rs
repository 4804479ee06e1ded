//! A running router: the control plane, and Envoy with the filter.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};

use reqwest::{Client, Method};
use rustix::process::Signal;
use serde_json::json;
use tempfile::TempDir;

use crate::process::signal;
use crate::{
    Admin, Call, Output, Port, Process, Wire, client, envoy_binary, eventually, eventually_some, run, turnout,
};

const ROUTING: &str = "llm-routing.yaml";
const FALLBACK: &str = "llm-fallback.yaml";

#[derive(Clone, Copy, PartialEq)]
enum Layout {
    /// `turnout up`.
    Supervised,
    /// `turnout serve`, and an Envoy started from `turnout bootstrap`.
    Separate,
}

/// A router before it starts. Its configuration folder exists already.
#[must_use]
pub struct RouterBuilder(Router);

impl RouterBuilder {
    /// A variable for the router and for its commands.
    pub fn env(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.0.env.push((name.to_owned(), value.into()));
        self
    }

    pub fn workers(mut self, workers: usize) -> Self {
        self.0.workers = workers;
        self
    }

    /// More arguments for `up` or `serve`.
    pub fn args(mut self, args: &[&str]) -> Self {
        self.0.args.extend(args.iter().map(|&arg| arg.to_owned()));
        self
    }

    /// Runs Envoy on its own, so that the control plane can be killed under it.
    pub fn separate(mut self) -> Self {
        self.0.layout = Layout::Separate;
        self
    }

    /// Uses the product's default ports, where they are free.
    pub fn default_ports(mut self) -> Self {
        self.0.ports = [12435, 18000, 3032].map(|number| Port::claim(number).unwrap_or_else(Port::free));
        self
    }

    /// The router, not running yet: for laying out its folders before [`Router::launch`].
    pub fn stopped(self) -> Router {
        self.0
    }

    pub async fn start(mut self) -> Router {
        self.0.launch().await;
        self.0
    }
}

/// Dropping it kills its processes, and prints their logs if the test is failing.
pub struct Router {
    control_plane: Option<Process>,
    /// Under `up`, Envoy is the control plane's child instead.
    envoy: Option<Process>,
    layout: Layout,
    workers: usize,
    env: Vec<(String, OsString)>,
    args: Vec<String>,
    /// The main port, gRPC and the dashboard.
    ports: [Port; 3],
    client: Client,
    folder: TempDir,
}

impl Router {
    /// Runs `turnout up` with one worker, and waits until it routes. An empty `fallback` means no such file.
    pub async fn start(routing: &str, fallback: &str) -> Self {
        Self::builder(routing, fallback).start().await
    }

    pub fn builder(routing: &str, fallback: &str) -> RouterBuilder {
        let router = Self {
            control_plane: None,
            envoy: None,
            layout: Layout::Supervised,
            workers: 1,
            env: Vec::new(),
            args: Vec::new(),
            ports: [(); 3].map(|()| Port::free()),
            client: client(),
            folder: tempfile::Builder::new().prefix("turnout-").tempdir().expect("a temporary folder"),
        };
        std::fs::create_dir(router.config_dir()).expect("the configuration folder is made");
        router.write(routing, fallback);
        RouterBuilder(router)
    }

    /// Starts whatever is not running, on the same ports and folders, and waits until calls are routed.
    pub async fn launch(&mut self) {
        self.spawn().await;
        eventually("the router to be ready", async || {
            for process in [&mut self.control_plane, &mut self.envoy].into_iter().flatten() {
                assert_eq!(process.exited(), None, "a process of the router exited");
            }
            std::net::TcpStream::connect(self.grpc_addr()).is_ok() && self.served_version().await.is_some()
        })
        .await;
    }

    /// The same without waiting.
    pub async fn spawn(&mut self) {
        let (log, grpc) = (self.folder.path().join("log"), self.grpc_addr().to_string());
        if self.control_plane.is_none() {
            let mut command = self.command();
            match self.layout {
                Layout::Supervised => command
                    .args([
                        "up",
                        "--workers",
                        &self.workers.to_string(),
                        "--dashboard",
                        &self.ports[2].addr().to_string(),
                    ])
                    .env("TURNOUT_ENVOY", envoy_binary()),
                Layout::Separate => command.arg("serve"),
            };
            command.arg("--config").arg(self.config_dir()).arg("--state").arg(self.state_dir());
            command.args(["--listen", &self.addr().to_string(), "--grpc", &grpc]).args(&self.args);
            self.control_plane = Some(Process::logged(&mut command, &log));
        }
        if self.layout == Layout::Separate && self.envoy.is_none() {
            eventually("the control plane to listen", async || std::net::TcpStream::connect(&grpc).is_ok()).await;
            let printed =
                run(self.command().args(["bootstrap", "--grpc", &grpc, "--state"]).arg(self.state_dir())).await;
            let (mut bootstrap, file) = (printed.ok().json(), self.folder.path().join("bootstrap.json"));
            bootstrap["admin"] = json!({"address": {"pipe": {"path": self.state_dir().join("admin.sock")}}});
            std::fs::write(&file, bootstrap.to_string()).expect("the bootstrap is written");
            let mut command = Command::new(envoy_binary());
            command.env_clear().arg("-c").arg(file).arg("--disable-hot-restart");
            self.envoy = Some(Process::logged(command.args(["--concurrency", &self.workers.to_string()]), &log));
        }
    }

    /// Waits for the control plane to exit by itself.
    pub async fn exit(&mut self) -> ExitStatus {
        self.control_plane.take().expect("a running control plane").exit().await
    }

    /// Sends SIGTERM to the control plane, and waits for it.
    pub async fn stop(&mut self) -> ExitStatus {
        self.control_plane.take().expect("a running control plane").terminate().await
    }

    /// Stops everything, and starts again on the same state.
    pub async fn restart(&mut self) {
        self.stop().await;
        self.envoy = None;
        self.launch().await;
    }

    /// Sends SIGKILL to the control plane alone. [`Router::launch`] brings it back.
    pub fn kill_control_plane(&mut self) {
        self.control_plane = None;
    }

    /// Sends SIGKILL to Envoy alone.
    pub fn kill_envoy(&mut self) {
        if self.envoy.take().is_none() {
            signal(self.envoy_pid().expect("a running Envoy"), Signal::KILL);
        }
    }

    pub fn pid(&self) -> u32 {
        self.control_plane.as_ref().expect("a running control plane").id()
    }

    pub fn envoy_pid(&self) -> Option<u32> {
        let supervised = || std::fs::read_to_string(self.state_dir().join("envoy.pid")).ok()?.trim().parse().ok();
        self.envoy.as_ref().map(Process::id).or_else(supervised)
    }

    pub fn addr(&self) -> SocketAddr {
        self.ports[0].addr()
    }

    pub fn grpc_addr(&self) -> SocketAddr {
        self.ports[1].addr()
    }

    /// The main port's root, without `/v1`.
    pub fn url(&self) -> String {
        format!("http://{}", self.addr())
    }

    /// Only `turnout up` serves it.
    pub fn dashboard_url(&self) -> String {
        format!("http://{}", self.ports[2].addr())
    }

    pub fn config_dir(&self) -> PathBuf {
        self.folder.path().join("config")
    }

    pub fn state_dir(&self) -> PathBuf {
        self.folder.path().join("state")
    }

    pub fn operator_token(&self) -> String {
        match self.env.iter().find(|(name, _)| name == "TURNOUT_ADMIN_TOKEN") {
            Some((_, token)) => token.to_string_lossy().into_owned(),
            None => std::fs::read_to_string(self.state_dir().join("admin-token")).expect("a token").trim().to_owned(),
        }
    }

    /// A plain call on that wire that says `Hello`.
    pub fn call(&self, wire: Wire) -> Call {
        Call::on(&self.client, &self.url(), wire)
    }

    pub fn request(&self, method: &str, path: &str) -> Call {
        Call::new(&self.client, Method::try_from(method).expect("a method"), &self.url(), path)
    }

    pub fn get(&self, path: &str) -> Call {
        self.request("GET", path)
    }

    pub fn post(&self, path: &str) -> Call {
        self.request("POST", path)
    }

    /// The JSON of a GET with the operator's token, which has to succeed.
    pub async fn api(&self, path: &str) -> serde_json::Value {
        self.get(path).bearer(&self.operator_token()).send().await.ok().json()
    }

    /// The ledger's row for a reply, once it is there.
    pub async fn call_row(&self, reply: &crate::Reply) -> serde_json::Value {
        let path = format!("/api/llm/calls/{}", reply.header("x-turnout-request-id").expect("a routed reply"));
        let read =
            async || Some(self.get(&path).bearer(&self.operator_token()).send().await).filter(|it| it.status == 200);
        eventually_some("the call's row", read).await.json()
    }

    /// `turnout` with the router's environment, in the folder that holds `config` and `state`.
    pub fn command(&self) -> Command {
        let mut command = turnout();
        command.current_dir(self.folder.path()).env("HOME", self.folder.path()).envs(self.env.iter().cloned());
        command
    }

    /// Runs a command that talks to this router as its operator.
    pub async fn cli(&self, args: &[&str]) -> Output {
        run(self.command().args(args).env("TURNOUT_URL", self.url()).env("TURNOUT_ADMIN_TOKEN", self.operator_token()))
            .await
    }

    /// Saves both files as an editor does, by renaming, and does not wait.
    pub fn write(&self, routing: &str, fallback: &str) {
        for (name, text) in [(FALLBACK, fallback), (ROUTING, routing)] {
            let (draft, file) = (self.folder.path().join(name), self.config_dir().join(name));
            if text.is_empty() {
                let _ = std::fs::remove_file(file);
            } else {
                std::fs::write(&draft, text).and_then(|()| std::fs::rename(draft, file)).expect("the file is saved");
            }
        }
    }

    /// Saves a changed configuration, and waits until Envoy serves it.
    pub async fn edit(&self, routing: &str, fallback: &str) {
        let before = self.config_version().await;
        self.write(routing, fallback);
        eventually("the edit to be served", async || self.config_version().await != before).await;
    }

    /// The version that Envoy serves.
    pub async fn config_version(&self) -> String {
        eventually_some("/healthz to answer 200", async || self.served_version().await).await
    }

    async fn served_version(&self) -> Option<String> {
        let health = self.get("/healthz").try_open().await.ok()?.finish().await;
        (health.status == 200).then(|| health.json()["configVersion"].as_str().expect("a version").to_owned())
    }

    /// All that the control plane and Envoy have printed, over every restart.
    pub fn logs(&self) -> String {
        String::from_utf8_lossy_owned(std::fs::read(self.folder.path().join("log")).unwrap_or_default())
    }

    /// The first line that holds the text.
    pub async fn wait_for_log(&self, text: &str) -> String {
        let line = async || self.logs().lines().find(|line| line.contains(text)).map(str::to_owned);
        eventually_some(&format!("{text:?} in the log"), line).await
    }

    pub fn admin(&self) -> Admin {
        Admin::at(&self.state_dir().join("admin.sock"))
    }

    /// Asserts that the filter has not crashed. Envoy reloads a crashed VM on the next request, so one is made first.
    pub async fn assert_vm_never_restarted(&self) {
        let health = self.get("/healthz").send().await;
        for stat in ["vm_reload_success", "vm_reload_failure", "vm_reload_backoff"] {
            assert_eq!(self.admin().stat(stat).await, 0, "the wasm VM crashed: {stat}");
        }
        health.ok();
    }
}

impl Drop for Router {
    fn drop(&mut self) {
        let running = self.control_plane.as_mut().is_some_and(|process| process.exited().is_none());
        let supervised = self.envoy_pid().filter(|_| running && self.layout == Layout::Supervised);
        self.kill_control_plane();
        if let Some(envoy) = supervised {
            signal(envoy, Signal::KILL);
        }
        if std::thread::panicking() {
            let logs = self.logs();
            let lines: Vec<_> = logs.lines().collect();
            eprintln!("---- the router's last log lines ----\n{}", lines[lines.len().saturating_sub(200)..].join("\n"));
        }
    }
}
