//! `turnout mcp`, spoken to in bare JSON-RPC.

use std::process::{Command, Stdio};

use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout};

use crate::{DEADLINE, Router, eventually_some};

/// Dropping it kills the server outright.
pub struct Mcp {
    server: Child,
    replies: Lines<BufReader<ChildStdout>>,
    sent: u64,
}

/// What a tool gave.
#[derive(Debug)]
pub struct ToolReply {
    pub text: String,
    pub is_error: bool,
}

impl ToolReply {
    /// The values of a key, in the lines before the answer.
    pub fn all(&self, key: &str) -> Vec<&str> {
        let head = self.text.lines().take_while(|line| !line.is_empty());
        head.filter_map(|line| line.strip_prefix(key)?.strip_prefix(": ")).collect()
    }

    #[track_caller]
    pub fn field(&self, key: &str) -> &str {
        self.all(key).first().unwrap_or_else(|| panic!("no {key} in {self:?}"))
    }

    /// Each attempt as `LANE FATE`.
    pub fn attempts(&self) -> Vec<&str> {
        self.all("attempt").into_iter().filter_map(|line| line.split(" (").next()).collect()
    }

    #[track_caller]
    pub fn answer(&self) -> &str {
        assert!(!self.is_error && self.field("state") == "completed", "{}", self.text);
        self.text.split_once("\n\n").expect("an answer").1
    }

    #[track_caller]
    pub fn assert_error(&self, words: &str) {
        assert!(self.is_error && self.text.contains(words), "expected {words:?} in {:.2000}", self.text);
    }
}

impl Router {
    /// An MCP server with the operator's token.
    pub async fn mcp(&self) -> Mcp {
        self.mcp_with(&[("TURNOUT_ADMIN_TOKEN", &self.operator_token())]).await
    }

    /// It runs in `project`, beside the router's folders.
    pub async fn mcp_with(&self, env: &[(&str, &str)]) -> Mcp {
        let mut command = self.command();
        std::fs::create_dir_all(self.project_dir()).expect("the folder is made");
        command.arg("mcp").current_dir(self.project_dir()).env("TURNOUT_URL", self.url()).envs(env.iter().copied());
        Mcp::start(command).await
    }

    pub fn project_dir(&self) -> std::path::PathBuf {
        self.config_dir().with_file_name("project")
    }
}

impl Mcp {
    async fn start(command: Command) -> Self {
        let mut command = tokio::process::Command::from(command);
        let server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn();
        let mut server = server.expect("the MCP server starts");
        let replies = BufReader::new(server.stdout.take().expect("a pipe")).lines();
        let mut mcp = Self { server, replies, sent: 0 };
        let client = json!({ "name": "tests", "version": "1" });
        mcp.request("initialize", json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client }))
            .await;
        mcp.send(json!({ "method": "notifications/initialized" })).await;
        mcp
    }

    pub async fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        let stdin = self.server.stdin.as_mut().expect("an open input");
        stdin.write_all(format!("{message}\n").as_bytes()).await.expect("the server reads");
    }

    pub async fn request(&mut self, method: &str, params: Value) -> Value {
        self.sent += 1;
        self.send(json!({ "id": self.sent, "method": method, "params": params })).await;
        loop {
            let line = tokio::time::timeout(DEADLINE, self.replies.next_line()).await.expect("a reply in time");
            let mut reply: Value = serde_json::from_str(&line.expect("a pipe").expect("a reply")).expect("JSON");
            if reply["id"] == self.sent {
                assert!(reply["error"].is_null(), "{reply}");
                return reply["result"].take();
            }
        }
    }

    pub async fn call(&mut self, tool: &str, arguments: Value) -> ToolReply {
        let result = self.request("tools/call", json!({ "name": tool, "arguments": arguments })).await;
        let text = result["content"][0]["text"].as_str().expect("text").to_owned();
        ToolReply { text, is_error: result["isError"] == true }
    }

    pub async fn job(&mut self, tool: &str, id: &str) -> ToolReply {
        self.call(tool, json!({ "jobId": id })).await
    }

    /// Dispatches without waiting, and gives the job's id.
    pub async fn begin(&mut self, mut arguments: Value) -> String {
        arguments["waitMs"] = 0.into();
        self.call("dispatch", arguments).await.field("jobId").to_owned()
    }

    /// The first status that holds the text.
    pub async fn status_with(&mut self, id: &str, text: &str) -> ToolReply {
        eventually_some(&format!("{text:?} in the status"), async || {
            let status = self.job("dispatch_status", id).await;
            assert!(status.text.contains(text) || status.field("state") == "running", "{}", status.text);
            status.text.contains(text).then_some(status)
        })
        .await
    }

    pub async fn result(&mut self, id: &str) -> ToolReply {
        let ended = async || Some(self.job("dispatch_result", id).await).filter(|it| it.field("state") != "running");
        eventually_some("the job to end", ended).await
    }

    /// Dispatches, and waits for the job's end however long the server's own wait is.
    pub async fn dispatch(&mut self, arguments: Value) -> ToolReply {
        let reply = self.call("dispatch", arguments).await;
        if reply.all("state") == ["running"] { self.result(reply.field("jobId")).await } else { reply }
    }

    /// Ends it by a signal or, with none, by closing its input. Returns once it has exited.
    pub async fn end(mut self, signal: Option<Signal>) {
        let input = self.server.stdin.take().filter(|_| signal.is_some());
        signal.into_iter().for_each(|it| crate::process::signal(self.server.id().expect("a running server"), it));
        tokio::time::timeout(DEADLINE, self.server.wait()).await.expect("an exit in time").expect("a status");
        drop(input);
    }
}

/// Whether the process with that id, as a shell prints it, still runs.
pub fn is_running(id: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{}/stat", id.trim())).is_ok_and(|stat| !stat.contains(") Z "))
}
