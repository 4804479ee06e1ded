//! `turnout dispatch`: the lane to use next, as something that this host can run.

use std::io::Write;
use std::process::ExitCode;

use anyhow::{Result, anyhow, bail, ensure};
use reqwest::Method;
use turnout_dispatch::{Change, Clear, Host, Outcome, Platform, Query, View, check_task};

use super::client::Remote;
use super::resolve::word;

const RELAY_TARGET: u8 = 2;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("choice").args(["lane", "after", "model"]))]
pub struct Args {
    /// Use this lane, even if it is cooling down
    lane: Option<String>,
    /// The task to put into the commands
    #[arg(short, long, allow_hyphen_values = true)]
    task: Option<String>,
    /// Print only the next lane's command; exit 2 if it is a target for a subagent instead
    #[arg(long, conflicts_with = "json")]
    next_command: bool,
    /// Print the ladder as JSON
    #[arg(long)]
    json: bool,
    /// The ladder to use [default: that of the pool in subagents.default, else medium]
    #[arg(long)]
    tier: Option<String>,
    /// Use the first ready lane past this one
    #[arg(long, value_name = "LANE")]
    after: Option<String>,
    /// Use this pool/NAME or PROVIDER/MODEL in place of the ladder
    #[arg(long, value_name = "SPEC")]
    model: Option<String>,
    /// Report a lane as spent, and get the next
    #[arg(short = 'x', long, value_name = "LANE")]
    exhausted: Option<String>,
    /// How it was spent: rate_limited (15 minutes) or quota_exhausted (an hour)
    #[arg(long, requires = "exhausted", value_parser = word::<Outcome>)]
    outcome: Option<Outcome>,
    /// The reset that the vendor stated, which beats the outcome's
    #[arg(long, value_name = "MS", requires = "exhausted")]
    retry_after_ms: Option<u64>,
    /// A cooldown of your own choice, which beats both
    #[arg(long, value_name = "MS", requires = "exhausted")]
    ttl_ms: Option<u64>,
    /// End one lane's cooldown, or every lane's
    #[arg(long, value_name = "LANE", conflicts_with = "exhausted")]
    clear: Option<Option<String>>,
    /// The client whose offload rule applies [default: claude]
    #[arg(long)]
    client: Option<String>,
    /// routed, bypassed or unknown [default: judged from the environment]
    #[arg(long, value_parser = word::<Host>)]
    host: Option<Host>,
    /// Where the command will run: posix or windows
    #[arg(long, default_value = "posix", value_parser = word::<Platform>)]
    platform: Platform,
    #[command(flatten)]
    remote: Remote,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let Args { lane, after, model, tier, client, exhausted, outcome, ttl_ms, retry_after_ms, platform, .. } = args;
    args.task.as_deref().map(check_task).transpose().map_err(|error| anyhow!(error))?;
    ensure!(args.task.is_some() || !args.next_command, "--next-command needs a task: give it with -t");
    ensure!(!lane.as_ref().is_some_and(|it| it.contains(' ')), "a lane's id has no spaces; give the task with -t");
    let router = args.remote.client()?;
    let clear = args.clear.map(|lane| lane.map_or(Clear::All(true), Clear::Lane));
    if exhausted.is_some() || clear.is_some() {
        let change = Change { exhausted, outcome, ttl_ms, retry_after_ms, clear, tier: tier.clone(), client: None };
        router.send(router.request(Method::POST, "/dispatch").json(&change)).await?;
    }
    let host = args.host.or_else(|| Some(Host::classify(|name| std::env::var(name).ok(), args.remote.url())));
    // The task is filled in here, so it may be long, and it stays on this machine.
    let query = Query { lane, after, model, tier, client, host, platform: Some(platform), ..Query::default() };
    let mut view: View = router.get("/dispatch", &query).await?;
    if platform == Platform::Posix {
        turnout_runner::rule_out_missing(&mut view, ".".as_ref());
    }
    args.task.iter().for_each(|task| view.fill(task));
    view.choose(&query);

    let text = match (args.next_command, &view.next) {
        (false, _) if args.json => serde_json::to_string_pretty(&view)?,
        (false, _) => view.survey(platform),
        (true, None) => bail!("{}", view.reason),
        (true, Some(lane)) => match &lane.invoke {
            Some(invoke) => invoke.command_line(platform).map_err(|error| anyhow!(error))?,
            None => {
                let spec = lane.spec.as_deref().unwrap_or_default();
                eprintln!("lane \"{}\" is a relay target ({spec}), not a command", lane.id);
                lane.hint().iter().for_each(|hint| eprintln!("{hint}"));
                return Ok(RELAY_TARGET.into());
            }
        },
    };
    writeln!(std::io::stdout(), "{text}")?;
    Ok(ExitCode::SUCCESS)
}
