//! `turnout connect`. Standard output holds only the settings, and they name `TURNOUT_KEY`, never its value.

use std::io::{Write, stderr, stdout};
use std::process::ExitCode;

use anyhow::ensure;
use serde_json::{Value, json};

use super::client::Address;

/// Any name that is not `auto`, a pool or a pin leaves the choice to the routes.
const MODEL: &str = "default";

#[derive(clap::Args)]
pub struct Args {
    agent: Agent,
    /// For claude: keep its own login, which a provider with fg_transport: anthropic-passthrough is called with
    #[arg(long)]
    passthrough: bool,
    #[command(flatten)]
    address: Address,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Agent {
    Claude,
    Codex,
    Opencode,
    Pi,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    ensure!(!args.passthrough || args.agent == Agent::Claude, "--passthrough is only for claude");
    let root = args.address.root();
    let (advice, settings) = match args.agent {
        Agent::Claude => claude(root, args.passthrough),
        Agent::Codex => ("Put this at the top of ~/.codex/config.toml.", codex(root)),
        Agent::Opencode => ("Merge this into ~/.config/opencode/opencode.json.", format!("{:#}", opencode(root))),
        Agent::Pi => (
            "Merge this into ~/.pi/agent/models.json, then run: pi --provider turnout --model default",
            format!("{:#}", pi(root)),
        ),
    };
    writeln!(stderr(), "# {advice}\n# If the router asks for keys, set TURNOUT_KEY to yours first.")?;
    writeln!(stdout(), "{settings}")?;
    Ok(ExitCode::SUCCESS)
}

fn claude(root: &str, passthrough: bool) -> (&'static str, String) {
    let (advice, credential) = match passthrough {
        true => (
            "Run this in your shell. Claude Code keeps its own login, and a turnout key travels as x-turnout-key.",
            r#"unset ANTHROPIC_AUTH_TOKEN
export ANTHROPIC_CUSTOM_HEADERS="${TURNOUT_KEY:+x-turnout-key: $TURNOUT_KEY}""#,
        ),
        false => (
            "Run this in your shell. For a route to an anthropic-passthrough provider, add --passthrough:\n\
             # it keeps Claude Code's own login, and sends a turnout key as x-turnout-key.",
            r#"export ANTHROPIC_AUTH_TOKEN="${TURNOUT_KEY:-none}""#,
        ),
    };
    (advice, format!("export ANTHROPIC_BASE_URL={}\n{credential}", shell_word(root)))
}

pub fn shell_word(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// Dotted keys open no table, so whatever follows in the file keeps its meaning. A JSON string is a TOML string.
fn codex(root: &str) -> String {
    format!(
        r#"model_provider = "turnout"
model_providers.turnout.name = "turnout"
model_providers.turnout.base_url = {}
model_providers.turnout.wire_api = "responses"
model_providers.turnout.env_http_headers = {{ "x-turnout-key" = "TURNOUT_KEY" }}"#,
        Value::from(format!("{root}/v1/codex"))
    )
}

fn opencode(root: &str) -> Value {
    let variants = json!({
        "cheap": { "reasoningEffort": "low" },
        "standard": { "reasoningEffort": "medium" },
        "deep": { "reasoningEffort": "high" },
    });
    json!({
        "model": format!("turnout/{MODEL}"),
        "provider": { "turnout": {
            "npm": "@ai-sdk/openai-compatible",
            "options": { "baseURL": format!("{root}/v1/opencode"), "apiKey": "{env:TURNOUT_KEY}" },
            "models": { MODEL: { "reasoning": true, "limit": { "context": 200_000, "output": 32_000 }, "variants": variants } },
        } },
    })
}

/// Nothing in pi's requests identifies it, so its path does. It reads `apiKey` as a variable if there is one.
fn pi(root: &str) -> Value {
    json!({ "providers": { "turnout": {
        "baseUrl": format!("{root}/v1/pi"),
        "api": "openai-completions",
        "apiKey": "TURNOUT_KEY",
        "models": [{ "id": MODEL, "reasoning": true }],
    } } })
}
