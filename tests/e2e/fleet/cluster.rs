//! Two control planes with the configuration in PostgreSQL, and Envoys that reach them over TLS.

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;
use turnout_tests::*;

use super::servers::{Postgres, Redis, print_if_failing};

pub const ADMIN: &str = "the-admin-token";

pub struct Plane {
    process: Option<Process>,
    grpc: Port,
    /// Unlike an Envoy's port, it leads to this control plane alone.
    pub api: Port,
}

pub struct Envoy {
    _process: Process,
    pub port: Port,
}

pub struct Fleet {
    pub envoys: Vec<Envoy>,
    pub planes: [Plane; 2],
    pub postgres: Postgres,
    pub redis: Redis,
    keys: Vec<String>,
    ca: Ca,
    client: reqwest::Client,
    folder: TempDir,
}

impl Fleet {
    /// Starts the stores alone. The token of the key `a` is `token-a`.
    pub async fn prepare(routing: &str, keys: &[(&str, &str)]) -> Self {
        let (ca, folder) = (Ca::generate(), TempDir::new().unwrap());
        let entries = keys.iter().map(|(name, limits)| format!("  {name}: {{ token_env: TOKEN_{name}, {limits} }}\n"));
        let routing = format!("{routing}keys:\n{}", entries.collect::<String>());
        let (certificate, key) = ca.issue_pem(&["127.0.0.1", "localhost"]);
        std::fs::create_dir(folder.path().join("config")).unwrap();
        for (name, text) in [("config/llm-routing.yaml", routing), ("cert.pem", certificate), ("key.pem", key)] {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        Self {
            envoys: Vec::new(),
            planes: [(); 2].map(|()| Plane { process: None, grpc: Port::free(), api: Port::free() }),
            postgres: Postgres::start().await,
            redis: Redis::start().await,
            keys: keys.iter().map(|(name, _)| (*name).to_owned()).collect(),
            ca,
            client: client(),
            folder,
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// `turnout`, with the environment that every machine of the fleet has.
    pub fn command(&self) -> Command {
        let mut command = turnout();
        command.current_dir(self.folder.path());
        command.envs([("TURNOUT_POSTGRES", self.postgres.url()), ("TURNOUT_REDIS", self.redis.url())]);
        command.envs([("TURNOUT_AUTHORITY", "postgres"), ("TURNOUT_ADMIN_TOKEN", ADMIN), ("TURNOUT_XDS_TOKEN", "xds")]);
        command.envs(self.keys.iter().map(|name| (format!("TOKEN_{name}"), format!("token-{name}"))));
        command
    }

    pub async fn start_plane(&mut self, nth: usize) {
        let (mut command, log) = (self.command(), self.path(&format!("plane-{nth}.log")));
        let plane = &mut self.planes[nth];
        command.args(["serve", "--state", &format!("state-{nth}"), "--grpc-cert", "cert.pem", "--grpc-key", "key.pem"]);
        command.args(["--grpc", &plane.grpc.addr().to_string(), "--dashboard", &plane.api.addr().to_string()]);
        let mut process = Process::logged(command.env("TURNOUT_LOG", "warn,turnout::fleet=info,sqlx=error"), &log);
        let keys = self.request("GET", &self.planes[nth].api, "/api/llm/keys");
        eventually("a control plane to serve", async || {
            assert_eq!(process.exited(), None, "a control plane exited");
            keys.clone().try_open().await.is_ok()
        })
        .await;
        self.planes[nth].process = Some(process);
    }

    /// With SIGKILL.
    pub fn kill_plane(&mut self, nth: usize) {
        self.planes[nth].process = None;
    }

    /// Its bootstrap names these control planes: the first by address, and the second by name.
    pub async fn add_envoy(&mut self, planes: &[usize]) {
        let (node, port, mut command) = (format!("envoy-{}", self.envoys.len()), Port::free(), self.command());
        command.args(["bootstrap", "--node", &node, "--state", &node, "--port", &port.addr().port().to_string()]);
        for &nth in planes {
            let port = self.planes[nth].grpc.addr().port();
            command.arg("--grpc").arg(format!("{}:{port}", ["127.0.0.1", "localhost"][nth]));
        }
        let file = self.path(&format!("{node}.json"));
        std::fs::write(&file, run(command.arg("--grpc-ca").arg(self.ca.file())).await.ok().stdout).unwrap();
        let mut command = Command::new(envoy_binary());
        command.env_clear().arg("-c").arg(file).args(["--disable-hot-restart", "--concurrency", "1", "-l", "warn"]);
        self.envoys.push(Envoy { _process: Process::logged(&mut command, &self.path(&format!("{node}.log"))), port });
    }

    pub async fn until_envoys_serve(&self) {
        for envoy in &self.envoys {
            let health = self.request("GET", &envoy.port, "/healthz");
            let serves = async || match health.clone().try_open().await {
                Ok(reply) => reply.finish().await.status == 200,
                Err(_) => false,
            };
            eventually("an Envoy to serve", serves).await;
        }
    }

    pub fn call(&self, envoy: usize, key: &str) -> Call {
        let root = format!("http://{}", self.envoys[envoy].port.addr());
        Call::on(&self.client, &root, Wire::Chat).bearer(&format!("token-{key}"))
    }

    /// As the first operator.
    pub fn request(&self, method: &str, port: &Port, path: &str) -> Call {
        self.anonymous(method, port, path).bearer(ADMIN)
    }

    pub fn anonymous(&self, method: &str, port: &Port, path: &str) -> Call {
        Call::new(&self.client, method.parse().unwrap(), &format!("http://{}", port.addr()), path)
    }

    pub async fn api(&self, plane: usize, path: &str) -> Value {
        self.request("GET", &self.planes[plane].api, path).send().await.ok().json()
    }

    pub async fn post(&self, plane: usize, path: &str, body: Value) -> Value {
        self.request("POST", &self.planes[plane].api, path).json(body).send().await.ok().json()
    }

    pub fn log(&self, plane: usize) -> String {
        std::fs::read_to_string(self.path(&format!("plane-{plane}.log"))).unwrap()
    }

    pub async fn until_both_log(&self, text: &str) {
        eventually(text, async || (0..2).all(|plane| self.log(plane).contains(text))).await;
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        let files = std::fs::read_dir(self.folder.path()).into_iter().flatten().flatten().map(|file| file.path());
        files.filter(|path| path.extension().is_some_and(|it| it == "log")).for_each(|log| print_if_failing(&log));
    }
}
