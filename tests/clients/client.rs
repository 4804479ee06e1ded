//! Running a real client, and judging its tool loop.

use std::path::Path;
use std::process::{Command, Stdio};

use tempfile::TempDir;
use turnout_tests::*;

const ASK: &str = "Say hello with the shell";

#[derive(Clone, Copy, Debug)]
pub enum Client {
    Claude,
    Codex,
    Opencode(Wire),
    Pi(Wire),
    /// The Python SDK of that wire, `streamed` or `plain`.
    Sdk(Wire, &'static str),
}

impl Client {
    pub fn wire(self) -> Wire {
        match self {
            Self::Claude => Wire::Messages,
            Self::Codex => Wire::Responses,
            Self::Opencode(wire) | Self::Pi(wire) | Self::Sdk(wire, _) => wire,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Opencode(_) => "opencode",
            Self::Pi(_) => "pi",
            Self::Sdk(..) => "sdk",
        }
    }

    /// Asserts that the client ran the provider's tool calls, sent back their output, and printed the final text.
    pub async fn finishes_a_tool_loop(self, base: &str, provider: &Provider, env: &[(&str, &str)]) {
        let (scratch, proxy, wire) = (TempDir::new().unwrap(), ConnectProxy::start(), self.wire().to_string());
        let launcher = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("clients/{}.sh", self.name()));
        let mut command = Command::new(launcher);
        match self {
            Self::Claude => command.args(["-p", ASK, "--allowedTools", "Bash(echo:*)"]),
            Self::Codex => command.args(["exec", ASK]),
            Self::Opencode(_) => command.args(["run", ASK]),
            Self::Pi(_) => command.args(["-p", ASK]),
            Self::Sdk(_, mode) => command.args([&wire, mode]),
        };
        command.envs([("BASE", base), ("API", &wire), ("PROXY", &proxy.url())]).envs(env.iter().copied());
        let output = run(command.env("SCRATCH", scratch.path()).stdin(Stdio::null())).await;

        // Some clients answer a rejection by asking again with less, which would hide it.
        assert_eq!(provider.rejections(), [""; 0], "{output:?}");
        assert!(output.code == Some(0) && output.stdout.contains(&provider.text()), "{output:?}");
        let requests = provider.requests();
        let results = requests.iter().map(|request| request.text().matches(TOOL_OUTPUT).count()).max();
        assert_eq!(results, Some(2), "both tool results reach the provider: {output:?}");
        let streamed = !matches!(self, Self::Sdk(_, "plain"));
        for request in requests.iter().filter(|request| !request.path.contains("count_tokens")) {
            assert_eq!(request.json()["stream"] == true, streamed, "{output:?}");
        }
    }
}
