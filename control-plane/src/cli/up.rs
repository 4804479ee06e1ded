use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::serve::{self, Serving};
use crate::control::Control;
use crate::envoy::{Envoy, HOW_TO_INSTALL, Program, Release, release_of};
use crate::xds::Bootstrap;

const NODE: &str = "turnout";
pub const DASHBOARD_PORT: u16 = 3032;
/// Each worker has a wasm VM of its own, and one carries thousands of calls a second.
const MOST_DEFAULT_WORKERS: usize = 4;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    serve: serve::Args,
    /// Envoy's worker threads [default: one per core, at most 4]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    workers: Option<u16>,
    #[command(flatten)]
    envoy: Program,
    /// The CA of --grpc-cert, which must be valid for the address in --grpc [default: the certificate itself]
    #[arg(long, value_name = "FILE", requires = "grpc_cert")]
    grpc_ca: Option<PathBuf>,
}

pub async fn run(mut args: Args) -> Result<ExitCode> {
    ensure!(!args.serve.internal, "--internal is for `turnout serve`, with an Envoy that has listeners of its own");
    let program = args.envoy.path();
    let release = release_of(&program).await.and_then(|release| release.map_or(Ok(()), Release::check));
    release.map_err(|error| anyhow!("{error:#}; {HOW_TO_INSTALL}"))?;
    // Binding here names a taken port at once, and turns port 0 into a free one.
    let listen = args.serve.listen;
    let reserved = TcpListener::bind(listen).with_context(|| format!("cannot listen on {listen} (--listen)"))?;
    args.serve.listen = reserved.local_addr()?;
    args.serve.dashboard.get_or_insert((Ipv4Addr::LOCALHOST, DASHBOARD_PORT).into());
    let ca = args.grpc_ca.or(args.serve.grpc_cert.clone());
    let dashboard_scheme = scheme(args.serve.dashboard_cert.is_some());
    let mut serving = Serving::start(args.serve).await?;
    drop(reserved);

    let (control, grpc) = (serving.control.clone(), reachable(serving.grpc));
    let planes = &[(grpc.ip().to_string(), grpc.port())];
    let bootstrap = Bootstrap { node: NODE, planes, port: None, ca: ca.as_deref(), admin_socket: true };
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let workers = args.workers.unwrap_or(cores.min(MOST_DEFAULT_WORKERS) as u16);
    let mut envoy = Envoy::new(&program, workers, control.state.clone(), &bootstrap.render(&control.state)?)?;

    let dashboard = serving.dashboard.map(|address| format!("{dashboard_scheme}://{}", reachable(address)));
    let outcome = tokio::select! {
        stopped = serving.until_stopped() => stopped,
        gave_up = envoy.supervise() => gave_up,
        Err(error) = announce(&control, dashboard) => Err(error),
    };
    if outcome.is_ok() {
        tracing::info!("stopping once open calls have ended; signal again to stop now");
        tokio::select! {
            drained = envoy.drain() => drained.unwrap_or_else(|error| tracing::warn!("Envoy was not drained: {error:#}")),
            _ = serving.until_stopped() => {}
        }
    }
    envoy.stop().await;
    outcome.map(|()| ExitCode::SUCCESS)
}

/// Says where to point an agent, once Envoy serves.
async fn announce(control: &Control, dashboard: Option<String>) -> Result<()> {
    let mut fleet = control.fleet.subscribe();
    let fleet = fleet.wait_for(|it| it.values().any(|it| it.serving.is_some() || it.refusal.is_some())).await?;
    if let Some(refusal) = fleet.values().find_map(|member| member.refusal.as_ref()) {
        bail!("Envoy cannot start: {refusal}");
    }
    let url = format!("{}://{}", scheme(control.main_port.certificate.is_some()), reachable(control.main_port.address));
    println!(
        "turnout is routing on {url}\n\n  \
         OpenAI clients     OPENAI_BASE_URL={url}/v1\n  \
         Anthropic clients  ANTHROPIC_BASE_URL={url}\n  \
         Coding agents      turnout connect claude|codex|opencode|pi --url {url}"
    );
    if let Some(url) = dashboard {
        println!("  Dashboard          {url} (sign in with the token in {})\n", control.state.admin_token_place());
    }
    Ok(())
}

fn scheme(has_certificate: bool) -> &'static str {
    if has_certificate { "https" } else { "http" }
}

/// An address to connect to, for one that was listened on.
pub fn reachable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    address
}
