//! Headless Chromium, driven through chromedriver's WebDriver API.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use reqwest::{Client, Method};
use rustix::process::{Pid, Signal, geteuid, kill_process_group};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Call, Port, Process, client, eventually, eventually_some};

/// Every page and tab of the dashboard.
pub const PLACES: [&str; 14] = [
    "usage",
    "flow",
    "routing",
    "calls",
    "judge",
    "candidates",
    "lanes",
    "explain",
    "settings",
    "settings?tab=accounts",
    "settings?tab=fallback",
    "settings?tab=offload",
    "settings?tab=smart",
    "settings?tab=history",
];

/// The browser talks to loopback, and to nothing else.
const FLAGS: [&str; 11] = [
    "--headless",
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
    "--disable-dev-shm-usage",
    "--window-size=1360,900",
];
/// The field in which WebDriver gives an element's id.
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";

/// WebDriver's characters for keys that type nothing.
pub mod key {
    pub const TAB: &str = "\u{e004}";
    pub const ENTER: &str = "\u{e007}";
    pub const ESCAPE: &str = "\u{e00c}";
    pub const LEFT: &str = "\u{e012}";
    pub const DOWN: &str = "\u{e015}";
}

/// Elements are named by CSS selectors, and waited for. Dropping it kills the driver and the browser.
pub struct Browser {
    driver: Process,
    client: Client,
    session: String,
    _port: Port,
    _home: TempDir,
}

fn on_path(program: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&path).map(|folder| folder.join(program)).find(|path| path.is_file());
    found.unwrap_or_else(|| panic!("{program} is not on PATH; run `make browser` first"))
}

impl Browser {
    pub async fn start() -> Self {
        let (port, home) = (Port::free(), tempfile::tempdir().expect("a temporary folder"));
        let address = port.addr();
        let mut command = Command::new(on_path("chromedriver"));
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command.env("HOME", home.path()).env("TMPDIR", home.path());
        command.arg(format!("--port={}", address.port())).process_group(0);
        let driver = Process::logged(&mut command, &home.path().join("log"));
        let session = format!("http://{address}/session");
        let mut browser = Self { driver, client: client(), session, _port: port, _home: home };
        eventually("chromedriver to listen", async || std::net::TcpStream::connect(address).is_ok()).await;

        // Chromium will not start as root with its sandbox.
        let args: Vec<_> = FLAGS.into_iter().chain(geteuid().is_root().then_some("--no-sandbox")).collect();
        let wanted = json!({
            "goog:chromeOptions": { "binary": on_path("chromium"), "args": args },
            "goog:loggingPrefs": { "browser": "SEVERE" },
        });
        let started = browser.post("", json!({ "capabilities": { "alwaysMatch": wanted } })).await;
        browser.session += &format!("/{}", started["sessionId"].as_str().expect("a session"));
        browser
    }

    async fn try_post(&self, path: &str, body: Value) -> Result<Value, Value> {
        let reply = Call::new(&self.client, Method::POST, &self.session, path).json(body).send().await;
        let value = reply.json()["value"].take();
        if reply.status == 200 { Ok(value) } else { Err(value) }
    }

    async fn post(&self, path: &str, body: Value) -> Value {
        self.try_post(path, body).await.unwrap_or_else(|error| panic!("{path}: {}", error["message"]))
    }

    pub async fn open(&self, url: &str) {
        self.post("/url", json!({ "url": url })).await;
    }

    /// Runs a function's body in the page, with `arguments`. A promise is awaited.
    pub async fn run(&self, script: &str, arguments: Value) -> Value {
        self.post("/execute/sync", json!({ "script": script, "args": arguments })).await
    }

    /// The text of each element that matches now.
    pub async fn texts(&self, selector: &str) -> Vec<String> {
        let script = "return [...document.querySelectorAll(arguments[0])].map((it) => it.textContent)";
        serde_json::from_value(self.run(script, json!([selector])).await).expect("a list of texts")
    }

    pub async fn count(&self, selector: &str) -> usize {
        self.texts(selector).await.len()
    }

    /// Waits until an element that matches holds the text.
    pub async fn sees(&self, selector: &str, text: &str) {
        let holds = async || self.texts(selector).await.iter().any(|it| it.contains(text));
        eventually(&format!("{text:?} in {selector}"), holds).await;
    }

    /// Tries again while the element is missing, covered or being replaced.
    async fn act(&self, selector: &str, action: &str, body: Value) {
        let attempt = async || {
            let found = self.try_post("/element", json!({ "using": "css selector", "value": selector })).await.ok()?;
            self.try_post(&format!("/element/{}/{action}", found[ELEMENT].as_str()?), body.clone()).await.ok()
        };
        eventually_some(&format!("{selector} to take a {action}"), attempt).await;
    }

    pub async fn click(&self, selector: &str) {
        self.act(selector, "click", json!({})).await;
    }

    pub async fn choose(&self, select: &str, value: &str) {
        self.click(&format!("{select} option[value='{value}']")).await;
    }

    pub async fn fill(&self, selector: &str, text: &str) {
        self.act(selector, "clear", json!({})).await;
        self.act(selector, "value", json!({ "text": text })).await;
    }

    /// Presses each key in turn, wherever the focus is.
    pub async fn press(&self, keys: &str) {
        let strokes = keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|it| json!({ "type": it, "value": key })));
        let keyboard = json!({ "type": "key", "id": "keyboard", "actions": strokes.collect::<Value>() });
        self.post("/actions", json!({ "actions": [keyboard] })).await;
    }

    pub async fn has_focus(&self, selector: &str) -> bool {
        self.run("return document.activeElement.matches(arguments[0])", json!([selector])).await == true
    }

    /// Presses Tab until the element has the focus, which it has to show.
    pub async fn tab_to(&self, selector: &str) {
        self.sees(selector, "").await;
        let reached = async || {
            self.press(key::TAB).await;
            self.has_focus(selector).await
        };
        eventually(&format!("Tab to reach {selector}"), reached).await;
        let outline = self.run("return getComputedStyle(document.activeElement).outlineStyle", json!([])).await;
        assert_eq!(outline, "solid", "{selector} does not show the focus");
    }

    async fn devtools(&self, command: &str, params: Value) {
        self.post("/goog/cdp/execute", json!({ "cmd": command, "params": params })).await;
    }

    pub async fn emulate_width(&self, width: u32) {
        let params = json!({ "width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false });
        self.devtools("Emulation.setDeviceMetricsOverride", params).await;
    }

    /// Fails the page's requests for addresses that match, in which `*` is anything.
    pub async fn block(&self, pattern: &str) {
        self.devtools("Network.enable", json!({})).await;
        self.devtools("Network.setBlockedURLs", json!({ "urls": [pattern] })).await;
    }

    /// What a frame really holds, which the page around it cannot see.
    pub async fn address_of_frame(&self, index: u32) -> Value {
        self.post("/frame", json!({ "id": index })).await;
        let address = self.run("return location.href", json!([])).await;
        self.post("/frame/parent", json!({})).await;
        address
    }

    /// No exception went uncaught, and nothing breached the content policy. A refused request is neither.
    pub async fn assert_no_errors(&self) {
        let log = self.post("/se/log", json!({ "type": "browser" })).await;
        let errors: Vec<_> = log.as_array().expect("a log").iter().filter(|it| it["source"] != "network").collect();
        assert!(errors.is_empty(), "{errors:#?}");
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        if let Some(group) = i32::try_from(self.driver.id()).ok().and_then(Pid::from_raw) {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}
