//! `turnout init`: a first configuration, from the provider keys in the environment. It names variables, never keys.

mod template;

use std::fs::{self, File};
use std::io::{Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, bail};
use turnout_config::{FALLBACK_FILE, Preset, ROUTING_FILE};
use url::Url;

use super::client::is_loopback;
use super::connect::shell_word;

/// Each preset's small, medium and high model. The first one whose key is set serves, and the others back it up.
const VENDORS: [(&str, [&str; 3]); 8] = [
    ("anthropic", ["claude-haiku-4-5", "claude-sonnet-5-6", "claude-opus-5-6"]),
    ("openai", ["gpt-5.4-mini", "gpt-5.5", "gpt-6.3-astra"]),
    ("openrouter", ["anthropic/claude-haiku-4.5", "anthropic/claude-sonnet-5", "anthropic/claude-opus-5"]),
    ("copilot", ["claude-haiku-4.5", "claude-sonnet-4.6", "claude-sonnet-5"]),
    ("deepseek", ["deepseek-v4-flash", "deepseek-v4-flash", "deepseek-v4-pro"]),
    ("mistral", ["mistral-small-latest", "mistral-medium-latest", "mistral-large-latest"]),
    ("gemini", ["gemini-flash-lite-latest", "gemini-flash-latest", "gemini-3.1-pro-preview"]),
    ("groq", ["openai/gpt-oss-20b", "openai/gpt-oss-120b", "openai/gpt-oss-120b"]),
];

const ROUTER_PORT: u16 = 12435;

#[derive(clap::Args)]
pub struct Args {
    /// The folder to write llm-routing.yaml and llm-fallback.yaml into
    #[arg(long, value_name = "DIR", default_value = "config")]
    config: PathBuf,
    /// Also use an OpenAI-compatible server that takes no key, such as http://127.0.0.1:11434/v1
    #[arg(long, value_name = "URL", requires = "model")]
    base_url: Option<String>,
    /// The model that the server at --base-url serves
    #[arg(long, requires = "base_url")]
    model: Option<String>,
}

struct Account<'a> {
    id: &'static str,
    preset: &'static str,
    base_url: Option<String>,
    key_env: Option<&'static str>,
    models: [&'a str; 3],
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let dir = &args.config;
    let paths = [ROUTING_FILE, FALLBACK_FILE].map(|file| dir.join(file));
    if let Some(path) = paths.iter().find(|path| path.symlink_metadata().is_ok()) {
        bail!("{} exists, and is left as it is; choose another folder with --config", path.display());
    }
    let local = args.model.as_deref().map(|model| Account {
        id: "local",
        preset: Preset::COMPATIBLE.name,
        base_url: args.base_url.clone(),
        key_env: None,
        models: [model; 3],
    });
    let accounts: Vec<Account<'_>> = local.into_iter().chain(VENDORS.into_iter().filter_map(account)).collect();
    let Some((first, others)) = accounts.split_first() else {
        let variables: Vec<&str> = VENDORS.iter().filter_map(|(name, _)| Preset::named(name)?.key_env).collect();
        bail!(
            "there is no provider key in the environment. Set one of {} and run this again, or name a local server: \
             turnout init --base-url http://127.0.0.1:11434/v1 --model NAME",
            variables.join(", ")
        );
    };

    let (routing, fallback) = (template::routing(first, &accounts), template::fallback(first, others));
    turnout_config::parse(dir, &routing, Some(&fallback)).context("nothing was written, as it would not be valid")?;
    fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))?;
    let mut out = stdout().lock();
    for (path, text) in paths.iter().zip([routing, fallback]) {
        let written = File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes()));
        written.with_context(|| format!("cannot write {}", path.display()))?;
        writeln!(out, "wrote {}", path.display())?;
    }
    for account in &accounts {
        let role = if account.id == first.id { "serves every call" } else { "is a fallback" };
        let key = account.key_env.map(|name| format!(", with the key in {name}")).unwrap_or_default();
        writeln!(out, "  {} {role}{key}", account.id)?;
    }
    writeln!(out, "next: turnout up --config {}", shell_word(&dir.to_string_lossy()))?;
    Ok(ExitCode::SUCCESS)
}

fn account<'a>((preset, models): (&'static str, [&'a str; 3])) -> Option<Account<'a>> {
    let key_env = Preset::named(preset)?.key_env?;
    variable(key_env)?;
    // Where the vendor's SDK is pointed elsewhere, the key is that server's, and must not go to the vendor.
    let base_url = match preset {
        "anthropic" => variable("ANTHROPIC_BASE_URL").map(|root| format!("{}/v1", root.trim_end_matches('/'))),
        "openai" => variable("OPENAI_BASE_URL"),
        _ => None,
    };
    let is_router = |url: Url| is_loopback(&url) && url.port() == Some(ROUTER_PORT);
    if base_url.as_deref().is_some_and(|url| Url::parse(url).is_ok_and(is_router)) {
        eprintln!("{key_env} is left out, because its base URL variable points at turnout itself");
        return None;
    }
    Some(Account { id: preset, preset, base_url, key_env: Some(key_env), models })
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
