//! `turnout doctor`: whatever would keep `turnout up` from routing, and how to mend it.

mod providers;

use std::io::{ErrorKind, Write, stdout};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};
use turnout_config::{Config, ROUTING_FILE};

use super::serve::{DEFAULT_GRPC, DEFAULT_LISTEN};
use super::up::{DASHBOARD_PORT, reachable};
use crate::envoy::{HOW_TO_INSTALL, Program, release_of};
use crate::{plan, probes, state};

#[derive(clap::Args)]
pub struct Args {
    /// The folder with llm-routing.yaml and llm-fallback.yaml
    #[arg(long, value_name = "DIR", default_value = "config")]
    config: PathBuf,
    /// Where turnout keeps its ledger and tokens
    #[arg(long, value_name = "DIR", default_value = state::DEFAULT_DIR)]
    state: PathBuf,
    /// Where Envoy is to take calls
    #[arg(long, value_name = "ADDR", default_value = DEFAULT_LISTEN)]
    listen: SocketAddr,
    /// Where the control plane is to serve Envoy
    #[arg(long, value_name = "ADDR", default_value = DEFAULT_GRPC)]
    grpc: SocketAddr,
    /// Where the dashboard is to be served
    #[arg(long, value_name = "ADDR", default_value_t = (Ipv4Addr::LOCALHOST, DASHBOARD_PORT).into())]
    dashboard: SocketAddr,
    #[command(flatten)]
    envoy: Program,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    Warning,
    Failed,
}

#[derive(Serialize)]
struct Finding {
    status: Status,
    subject: String,
    found: String,
    remedy: Option<String>,
}

impl Finding {
    fn ok(subject: &str, found: impl ToString) -> Self {
        Self { status: Status::Ok, subject: subject.to_owned(), found: found.to_string(), remedy: None }
    }

    fn warning(subject: &str, found: impl ToString, remedy: impl ToString) -> Self {
        Self { status: Status::Warning, remedy: Some(remedy.to_string()), ..Self::ok(subject, found) }
    }

    fn failed(subject: &str, found: impl ToString, remedy: impl ToString) -> Self {
        Self { status: Status::Failed, ..Self::warning(subject, found, remedy) }
    }
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let mut findings = vec![envoy(&args.envoy.path()).await, roots(), state_folder(&args.state)];
    let running = is_router(args.listen).await;
    let ports = [("--listen", args.listen), ("--grpc", args.grpc), ("--dashboard", args.dashboard)];
    findings.extend(ports.map(|(flag, address)| port(flag, address, running)));
    if let Some(config) = configuration(&args.config, &mut findings) {
        findings.extend(providers::examine(&config).await);
    }

    let ok = findings.iter().all(|finding| finding.status != Status::Failed);
    let mut out = stdout().lock();
    if args.json {
        writeln!(out, "{:#}", json!({ "ok": ok, "findings": findings }))?;
    } else {
        let width = findings.iter().map(|finding| finding.subject.len()).max().unwrap_or_default();
        for Finding { status, subject, found, remedy } in &findings {
            writeln!(out, "{:<7}  {subject:<width$}  {found}", json!(status).as_str().unwrap_or_default())?;
            remedy.iter().try_for_each(|remedy| writeln!(out, "{:<7}  {:<width$}  -> {remedy}", "", ""))?;
        }
    }
    Ok(if ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn envoy(program: &Path) -> Finding {
    let checked = release_of(program).await.and_then(|it| it.map(|it| it.check().map(|()| it)).transpose());
    match checked {
        Ok(Some(release)) => Finding::ok("envoy", format!("Envoy {release} at {}", program.display())),
        Ok(None) => Finding::failed("envoy", format!("{} states no Envoy version", program.display()), HOW_TO_INSTALL),
        Err(error) => Finding::failed("envoy", format!("{error:#}"), HOW_TO_INSTALL),
    }
}

fn roots() -> Finding {
    match openssl_probe::probe().cert_file {
        Some(file) => Finding::ok("roots", file.display()),
        None => Finding::failed("roots", "no CA bundle was found", "install ca-certificates, or set SSL_CERT_FILE"),
    }
}

/// Leaves nothing behind, not even the folder.
fn state_folder(folder: &Path) -> Finding {
    let nearest = folder.ancestors().find(|path| path.exists()).unwrap_or(Path::new("."));
    match tempfile::tempfile_in(nearest) {
        Ok(_) => Finding::ok("--state", format!("{} can be written", folder.display())),
        Err(error) => Finding::failed(
            "--state",
            format!("{} cannot be written: {}", folder.display(), error.kind()),
            "give --state a folder of your own",
        ),
    }
}

async fn is_router(address: SocketAddr) -> bool {
    let ask = async {
        let request = probes::http::client(false, None).await?.get(format!("http://{}/healthz", reachable(address)));
        probes::http::json::<Value>(request.timeout(Duration::from_secs(2)).send().await?).await
    };
    ask.await.is_ok_and(|health| health["configVersion"].is_string())
}

fn port(flag: &str, address: SocketAddr, router_running: bool) -> Finding {
    match TcpListener::bind(address) {
        Ok(_) => Finding::ok(flag, format!("{address} is free")),
        Err(error) if error.kind() == ErrorKind::AddrInUse && router_running => {
            Finding::ok(flag, format!("{address} is in use, and a turnout router is running"))
        }
        Err(error) => Finding::failed(
            flag,
            format!("cannot listen on {address}: {}", error.kind()),
            format!("give {flag} another address, or stop what holds it: ss -ltnp sport = :{}", address.port()),
        ),
    }
}

fn configuration(folder: &Path, findings: &mut Vec<Finding>) -> Option<Config> {
    const SUBJECT: &str = "config";
    let config = match turnout_config::load(folder) {
        Ok(config) => config,
        Err(problems) => {
            let exists = folder.join(ROUTING_FILE).exists();
            let remedy = if exists { "edit the file, and run `turnout check`" } else { "run `turnout init`" };
            findings.extend(problems.0.iter().map(|problem| Finding::failed(SUBJECT, problem, remedy)));
            return None;
        }
    };
    findings.push(match plan::check_certificates(&config) {
        Ok(()) => Finding::ok(SUBJECT, format!("{} is valid (version {})", folder.display(), config.snapshot.version)),
        Err(error) => Finding::failed(SUBJECT, format!("{error:#}"), "point ca_file at a file of PEM certificates"),
    });
    findings.extend(config.warnings.iter().map(|warning| Finding::warning(SUBJECT, warning, "edit the file")));
    Some(config)
}
