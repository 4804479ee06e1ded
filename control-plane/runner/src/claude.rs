//! A Messages call, served by the vendor's own CLI with its tools off. Only that CLI may spend a Claude subscription.

mod prompt;
mod reply;

use std::io;
use std::path::PathBuf;
use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Lines, Take};
use tokio::process::ChildStdout;
use tokio_util::sync::{CancellationToken, DropGuard};
use turnout_dispatch::Invoke;

pub use self::prompt::Prompt;
use self::reply::{Reader, Step};
use crate::guard::{self, Guarded};

/// No tools, and nothing of the user's own set-up: no hooks, MCP servers, skills, memory or saved session.
const FLAGS: [&str; 11] = [
    "--print",
    "--tools=",
    "--safe-mode",
    "--strict-mcp-config",
    "--disable-slash-commands",
    "--setting-sources=",
    "--no-session-persistence",
    "--input-format=stream-json",
    "--output-format=stream-json",
    "--include-partial-messages",
    "--verbose",
];

const SETTINGS: [(&str, &str); 11] = [
    // Even without tools, the CLI would read a file that a caller's text names as `@path`.
    ("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1"),
    ("CLAUDE_CODE_DISABLE_FILE_MENTIONS", "1"),
    ("CLAUDE_CODE_DISABLE_ENVIRONMENT_INFO", "1"),
    // Retries and fallback are the chain's.
    ("CLAUDE_CODE_MAX_RETRIES", "0"),
    ("CLAUDE_CODE_NO_MODEL_FALLBACK", "1"),
    ("CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK", "1"),
    ("CLAUDE_CODE_DISABLE_REFUSAL_FALLBACK", "1"),
    ("CLAUDE_CODE_DISABLE_REFUSAL_RETRY", "1"),
    ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
    ("DISABLE_AUTOUPDATER", "1"),
    ("MAX_THINKING_TOKENS", "0"),
];

/// All that the CLI gets of this process's environment. An `ANTHROPIC_API_KEY` would move the bill to another account.
const INHERITED: [&str; 14] = [
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "LANG",
    "TMPDIR",
    "XDG_CONFIG_HOME",
    "CLAUDE_CONFIG_DIR",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "NODE_EXTRA_CA_CERTS",
    "HTTPS_PROXY",
    "https_proxy",
    "NO_PROXY",
    "no_proxy",
];

const MOST_OUTPUT: u64 = 256 << 20;

/// An error as the Messages API would give it, so that it is classed like any provider's.
#[derive(Debug, PartialEq)]
pub struct Failure {
    pub status: u16,
    kind: String,
    message: String,
}

impl Failure {
    fn new(status: u16, kind: &str, message: impl Into<String>) -> Self {
        Self { status, kind: kind.to_owned(), message: message.into() }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(400, "invalid_request_error", message)
    }

    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(503, "unavailable_error", message)
    }

    pub fn body(&self) -> Value {
        json!({ "type": "error", "error": { "type": self.kind, "message": self.message } })
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::unavailable(format!("the claude CLI could not be run: {error}"))
    }
}

/// One run of the CLI. Dropping it ends the run.
pub struct Session {
    lines: Lines<BufReader<Take<ChildStdout>>>,
    /// `None` once the reply has ended.
    reader: Option<Reader>,
    stderr: PathBuf,
    _stop: DropGuard,
}

impl Session {
    /// No word of the prompt is on the command line, where other users of the machine could read it.
    /// `turn` is held until the CLI has ended.
    pub fn start(cli: &Invoke, prompt: Prompt, turn: impl Send + 'static) -> Result<Self, Failure> {
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("turnout-").permissions(private).tempdir()?;
        std::fs::write(folder.path().join("system"), &prompt.system)?;
        let mut command = guard::command(cli, |command| {
            let inherited = INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
            command.env_clear().envs(inherited).envs(SETTINGS).envs(prompt.env);
        })?;
        command.args(FLAGS).arg("--system-prompt-file=system").arg(format!("--model={}", prompt.model));
        command.current_dir(&folder).stdin(Stdio::piped()).stdout(Stdio::piped());
        let stderr = folder.path().join("stderr");
        let mut cli = Guarded(command.stderr(std::fs::File::create(&stderr)?).spawn()?);
        let (mut stdin, stdout) = cli.0.stdin.take().zip(cli.0.stdout.take()).ok_or(io::Error::other("no pipes"))?;
        tokio::spawn(async move { stdin.write_all(prompt.input.as_bytes()).await });
        let lines = BufReader::new(stdout.take(MOST_OUTPUT)).lines();
        let stop = CancellationToken::new();
        let _stop = stop.clone().drop_guard();
        tokio::spawn(async move {
            stop.cancelled().await;
            let _ = cli.stop().await;
            drop((folder, turn));
        });
        Ok(Self { lines, reader: Some(Reader::default()), stderr, _stop })
    }

    /// The next event of the reply's stream. The last is `message_stop`, or a failure.
    pub async fn next(&mut self) -> Option<Result<Value, Failure>> {
        let mut reader = self.reader.take()?;
        loop {
            let Ok(Some(line)) = self.lines.next_line().await else { return Some(Err(self.last_words())) };
            match reader.read(serde_json::from_str(&line).unwrap_or_default()) {
                Step::Nothing => {}
                Step::Event(event) => {
                    self.reader = (event["type"] != "message_stop").then_some(reader);
                    return Some(Ok(event));
                }
                Step::Failed(failure) => return Some(Err(failure)),
            }
        }
    }

    /// The whole reply, as a plain call gets it.
    pub async fn message(mut self) -> Result<Value, Failure> {
        let mut message = json!({ "content": [] });
        while let Some(event) = self.next().await {
            reply::fold(&mut message, event?);
        }
        Ok(message)
    }

    fn last_words(&self) -> Failure {
        let stderr = std::fs::read_to_string(&self.stderr).unwrap_or_default();
        let line = stderr.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("it gave no reason");
        Failure::unavailable(format!("the claude CLI ended without an answer: {line:.300}"))
    }
}
