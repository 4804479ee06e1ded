//! `turnout config`: reading and changing a running router's configuration.

mod checkout;
mod show;

use std::io::{Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use reqwest::Method;
use serde_json::{Value, json};

pub(super) use self::checkout::read as read_folder;
use super::client::{Client, Remote};
use super::table::{cell, items};

const ROOT: &str = "/api/llm/routing";

#[derive(clap::Args)]
#[command(mut_args(|arg| arg.global(true)))]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    /// Print the router's answer as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    remote: Remote,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print llm-routing.yaml, with its secrets hidden
    Get {
        /// Print llm-fallback.yaml instead
        #[arg(long)]
        fallback: bool,
    },
    /// Copy both files into a folder, to edit them and push them back
    Pull { dir: PathBuf },
    /// Replace the configuration with the files in a folder
    Push {
        dir: PathBuf,
        #[command(flatten)]
        save: Save,
    },
    /// Change single keys, and leave the rest of the text alone
    Patch {
        /// A merge patch in YAML or JSON, such as 'routes: {bg-title: {provider: acme}}'; null deletes a key
        patch: String,
        /// Patch llm-fallback.yaml instead
        #[arg(long)]
        fallback: bool,
        #[command(flatten)]
        save: Save,
    },
    /// Restore an earlier version
    Rollback {
        /// [default: the one before the current one]
        version: Option<String>,
        #[command(flatten)]
        save: Save,
    },
    /// Send a provider no new call
    Drain {
        provider: String,
        /// Take it back into use
        #[arg(long)]
        undo: bool,
        #[command(flatten)]
        save: Save,
    },
    /// List who changed what, or show one version's diff
    History { version: Option<String> },
    /// Show the version that each Envoy serves
    Status,
}

#[derive(clap::Args)]
struct Save {
    /// Validate and show the diff, and save nothing
    #[arg(long)]
    dry_run: bool,
    /// Refuse the save unless this is still the current version [default: the one that was pulled, if any]
    #[arg(long, value_name = "VERSION")]
    base_version: Option<String>,
    /// Why, for the history
    #[arg(long, default_value = "", hide_default_value = true)]
    note: String,
    /// Return without waiting until every Envoy serves it
    #[arg(long)]
    no_wait: bool,
}

#[derive(Clone, Copy)]
enum Kind {
    Push,
    Patch,
    Rollback,
}

struct Session {
    client: Client,
    json: bool,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let session = Session { client: args.remote.client()?, json: args.json };
    let get = async |path: &str| session.client.get::<Value>(&[ROOT, path].concat(), &()).await;
    match args.command {
        Command::Get { fallback } => {
            let file = if fallback { "fallback" } else { "routing" };
            let answer = get(if args.json { "" } else { "/files" }).await?;
            session.print(&answer, |answer, out| out.write_all(cell(&answer["files"][file]).as_bytes()))?;
        }
        Command::Status => session.print(&get("/status").await?, show::status)?,
        Command::Pull { dir } => {
            let answer = get("/files").await?;
            checkout::write(&dir, &answer)?;
            session.print(&answer, |it, out| {
                writeln!(out, "pulled {} into {}", cell(&it["configVersion"]), dir.display())
            })?;
        }
        Command::History { version: None } => session.print(&get("/history").await?, show::history)?,
        Command::History { version: Some(version) } => {
            ensure!(version.bytes().all(|byte| byte.is_ascii_hexdigit()), "{version:?} is not a version");
            session.print(&get(&format!("/history/{version}")).await?, show::version)?;
        }
        Command::Push { dir, mut save } => {
            save.base_version = save.base_version.or(checkout::pulled_version(&dir));
            let saved = session.save(Kind::Push, checkout::read(&dir)?, &save).await?;
            if !save.dry_run {
                checkout::advance(&dir, &cell(&saved["configVersion"]))?;
            }
            return Ok(save.status(&saved));
        }
        Command::Patch { patch, fallback, save } => {
            let patch: Value = serde_yaml::from_str(&patch).context("the patch is not YAML or JSON")?;
            let nested = patch.as_object().is_some_and(|keys| keys.keys().all(|key| !key.contains('.')));
            ensure!(
                nested,
                "a patch is a map of maps, with no dotted paths, such as 'routes: {{bg-title: {{provider: acme}}}}'"
            );
            let body = json!({ "merge": { (if fallback { "fallback" } else { "routing" }): patch } });
            return Ok(save.status(&session.save(Kind::Patch, body, &save).await?));
        }
        Command::Rollback { version, save } => {
            return Ok(save.status(&session.save(Kind::Rollback, json!({ "version": version }), &save).await?));
        }
        Command::Drain { provider, undo, save } => {
            let view: Value = session.client.get(ROOT, &[("brief", true)]).await?;
            if !items(&view["providers"]).any(|it| it["id"] == *provider) {
                bail!("there is no provider {provider:?}");
            }
            let body = json!({ "merge": { "routing": turnout_editor::drain(&provider, !undo) } });
            return Ok(save.status(&session.save(Kind::Patch, body, &save).await?));
        }
    }
    Ok(ExitCode::SUCCESS)
}

impl Session {
    async fn save(&self, kind: Kind, mut body: Value, save: &Save) -> Result<Value> {
        (body["baseVersion"], body["note"], body["wait"]) =
            (json!(save.base_version), json!(save.note), json!(!save.no_wait));
        let (name, method, path) = match kind {
            Kind::Push => ("push", Method::PUT, ""),
            Kind::Patch => ("patch", Method::PATCH, ""),
            Kind::Rollback => ("rollback", Method::POST, "/rollback"),
        };
        let request = match save.dry_run {
            true => self
                .client
                .request(Method::POST, &format!("{ROOT}/preview?brief={}", !self.json))
                .json(&json!({ name: body })),
            false => self.client.request(method, &[ROOT, path].concat()).json(&body),
        };
        let answer = self.client.send(request).await?.json().await?;
        self.print(&answer, if save.dry_run { show::preview } else { show::saved })?;
        Ok(answer)
    }

    fn print(&self, answer: &Value, text: impl Fn(&Value, &mut dyn Write) -> std::io::Result<()>) -> Result<()> {
        Ok(if self.json { writeln!(stdout(), "{answer:#}") } else { text(answer, &mut stdout().lock()) }?)
    }
}

impl Save {
    fn status(&self, answer: &Value) -> ExitCode {
        if self.dry_run || self.no_wait || answer["served"] == true {
            return ExitCode::SUCCESS;
        }
        eprintln!("error: it is saved, but not every Envoy serves it; see `turnout config status`");
        ExitCode::FAILURE
    }
}
