use std::fs::File;
use std::io::IsTerminal;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::task::JoinSet;
use tracing_subscriber::EnvFilter;

use crate::control::Control;
use crate::server::{self, Certificate, Port};
use crate::state::{self, StateDir};
use crate::telemetry::{Fields, Stderr};
use crate::xds::MainPort;

pub const DEFAULT_LISTEN: &str = "127.0.0.1:12435";
pub const DEFAULT_GRPC: &str = "127.0.0.1:18000";

#[derive(clap::Args)]
#[group(id = "serve")]
pub struct Args {
    /// The folder with llm-routing.yaml and llm-fallback.yaml
    #[arg(long, value_name = "DIR", default_value = "config")]
    config: PathBuf,
    /// Where turnout keeps its ledger and tokens
    #[arg(long, value_name = "DIR", default_value = state::DEFAULT_DIR)]
    state: PathBuf,
    /// Where Envoy takes calls
    #[arg(long, value_name = "ADDR", default_value = DEFAULT_LISTEN)]
    pub listen: SocketAddr,
    /// A PEM certificate chain for --listen, on Envoy's machine
    #[arg(long, value_name = "FILE", requires = "listen_key")]
    listen_cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, value_name = "FILE", requires = "listen_cert")]
    listen_key: Option<PathBuf>,
    /// Open no port in Envoy, and take calls only from its own routes to the cluster `turnout`
    #[arg(long, conflicts_with_all = ["listen", "listen_cert"])]
    pub internal: bool,
    /// Where the control plane serves Envoy
    #[arg(long, value_name = "ADDR", default_value = DEFAULT_GRPC)]
    grpc: SocketAddr,
    /// A PEM certificate chain for --grpc; required off loopback
    #[arg(long, value_name = "FILE", requires = "grpc_key")]
    pub grpc_cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, value_name = "FILE", requires = "grpc_cert")]
    grpc_key: Option<PathBuf>,
    /// Where the dashboard is served [default: 127.0.0.1:3032 under `up`, nowhere under `serve`]
    #[arg(long, value_name = "ADDR")]
    pub dashboard: Option<SocketAddr>,
    /// A PEM certificate chain for --dashboard; required off loopback
    #[arg(long, value_name = "FILE", requires = "dashboard_key")]
    pub dashboard_cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, value_name = "FILE", requires = "dashboard_cert")]
    dashboard_key: Option<PathBuf>,
    #[command(flatten)]
    fleet: crate::fleet::Args,
    /// How to write the log; TURNOUT_LOG filters it
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let mut serving = Serving::start(args).await?;
    tracing::info!("the control plane serves Envoy on {}", serving.grpc);
    serving.until_stopped().await?;
    Ok(ExitCode::SUCCESS)
}

/// The control plane with its ports open.
pub struct Serving {
    pub control: Arc<Control>,
    pub grpc: SocketAddr,
    pub dashboard: Option<SocketAddr>,
    servers: JoinSet<Result<()>>,
    signals: [Signal; 2],
    _lock: File,
}

impl Serving {
    pub async fn start(args: Args) -> Result<Self> {
        start_log(args.log_format);
        let signals = [signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?];
        let grpc = Port::bind("grpc", args.grpc, Certificate::from_flags(args.grpc_cert, args.grpc_key)?)?;
        let dashboard = Certificate::from_flags(args.dashboard_cert, args.dashboard_key)?;
        let dashboard = args.dashboard.map(|address| Port::bind("dashboard", address, dashboard)).transpose()?;
        let certificate = Certificate::from_flags(args.listen_cert, args.listen_key)?;
        let state = StateDir::open(&args.state)?;
        let lock = state.lock()?;
        let main_port = MainPort { address: args.listen, certificate, internal: args.internal };
        let control = Control::start(&args.config, state, main_port, &args.fleet).await?;

        let (address, mut servers) = (grpc.address, JoinSet::new());
        servers.spawn(grpc.serve(server::envoy_routes(&control)?));
        let dashboard_address = dashboard.as_ref().map(|port| port.address);
        if let Some(dashboard) = dashboard {
            servers.spawn(dashboard.serve(crate::dashboard::router(control.clone()).into()));
        }
        Ok(Self { control, grpc: address, dashboard: dashboard_address, servers, signals, _lock: lock })
    }

    /// Until SIGTERM or Ctrl-C.
    pub async fn until_stopped(&mut self) -> Result<()> {
        let [terminate, interrupt] = &mut self.signals;
        tokio::select! {
            _ = terminate.recv() => Ok(()),
            _ = interrupt.recv() => Ok(()),
            Some(ended) = self.servers.join_next() => ended?,
        }
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        self.control.accounts.telemetry.flush();
    }
}

fn start_log(format: LogFormat) {
    let filter = EnvFilter::try_from_env("TURNOUT_LOG").unwrap_or_else(|_| EnvFilter::new("info,sqlx=error"));
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(|| Stderr);
    // Complaining that the log cannot be written would panic, and a full disk must stop nothing.
    let log = log.log_internal_errors(false);
    match format {
        LogFormat::Text => log.with_ansi(std::io::stderr().is_terminal()).fmt_fields(Fields).init(),
        LogFormat::Json => log.json().flatten_event(true).init(),
    }
}
