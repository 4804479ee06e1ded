//! `turnout mcp`, and the guard that its lanes run under.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::BoxFuture;
use reqwest::Method;
use serde_json::Value;
use turnout_dispatch::{Change, Query, View};
use turnout_runner::{Rejection, Relay};
use turnout_wire::FailureClass;

use super::client::{Client, Remote};

/// It keeps the wait for a ladder inside the wait of the agent that asked.
const LADDER_DEADLINE: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Args {
    /// Where jobs are kept [default: turnout/jobs under XDG_STATE_HOME, else under ~/.local/state]
    #[arg(long, value_name = "DIR", env = "TURNOUT_JOBS")]
    jobs: Option<PathBuf>,
    #[command(flatten)]
    remote: Remote,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let state = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|dir| dir.is_absolute());
    let state = state.or_else(|| Some(std::env::home_dir()?.join(".local/state")));
    let jobs = args.jobs.or(state.map(|dir| dir.join("turnout/jobs"))).context("there is no home; set --jobs")?;
    let addresses = args.remote.url().socket_addrs(|| None).unwrap_or_default();
    let router = Router { control: args.remote.client()?, calls: args.remote.patient_client()? };
    let served = turnout_runner::mcp::serve(Box::new(router), addresses, jobs).await;
    if let Err(error) = &served {
        eprintln!("error: {error}");
    }
    // A read of standard input cannot be cancelled, and the runtime would wait for it.
    std::process::exit(served.is_err().into())
}

struct Router {
    control: Client,
    calls: Client,
}

impl Relay for Router {
    fn ladder<'a>(&'a self, query: &'a Query) -> BoxFuture<'a, Result<View, String>> {
        let request = self.control.request(Method::GET, "/dispatch").query(query).timeout(LADDER_DEADLINE);
        Box::pin(async {
            let response = self.control.send(request).await.map_err(|error| error.to_string())?;
            response.json().await.map_err(|error| format!("the router's ladder cannot be read: {error}"))
        })
    }

    fn report<'a>(&'a self, change: &'a Change) -> BoxFuture<'a, Result<(), String>> {
        let request = self.control.request(Method::POST, "/dispatch").json(change).timeout(LADDER_DEADLINE);
        Box::pin(async { self.control.send(request).await.map(drop).map_err(|error| error.to_string()) })
    }

    fn ask(&self, request: Value) -> BoxFuture<'_, Result<Value, Rejection>> {
        let call = self.calls.request(Method::POST, "/v1/messages").json(&request);
        let call = call.header("x-agent", "dispatch").header("anthropic-version", "2023-06-01");
        Box::pin(async {
            let broke = |error: reqwest::Error| Rejection::Unavailable(format!("the call broke off: {error}"));
            let response = call.send().await.map_err(broke)?;
            let status = response.status();
            if status.is_success() {
                return response.json().await.map_err(broke);
            }
            let body = response.bytes().await.map_err(broke)?;
            let error = serde_json::from_slice::<Value>(&body).unwrap_or_default();
            let reason = format!("{status}: {:.600}", error["error"]["message"].as_str().unwrap_or("no message"));
            // A pool without a model that takes tools is this lane's lack, and no fault of the task.
            let lacking = error["error"]["code"] == "NO_TOOL_CAPABLE_PROVIDER";
            match FailureClass::of(status.as_u16(), &body).blames_caller() && !lacking {
                true => Err(Rejection::Refused(reason)),
                false => Err(Rejection::Unavailable(reason)),
            }
        })
    }
}

#[derive(clap::Args)]
pub struct GuardArgs {
    /// The process whose end also ends the command
    owner: u32,
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

pub async fn guard(args: GuardArgs) -> Result<ExitCode> {
    let (program, rest) = args.command.split_first().context("no command")?;
    Ok(turnout_runner::guard::run(args.owner, program, rest).await?.into())
}
