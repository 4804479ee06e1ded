use std::io::{Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};

use super::serve::DEFAULT_GRPC;
use crate::state::{self, StateDir};
use crate::xds::{Bootstrap, attach};

#[derive(clap::Args)]
pub struct Args {
    /// The state folder. The filter is written there, and Envoy's token is read from there unless TURNOUT_XDS_TOKEN is set
    #[arg(long, value_name = "DIR", default_value = state::DEFAULT_DIR)]
    state: PathBuf,
    /// Where Envoy reaches the control plane. Given several, or a name with several addresses, it moves when one dies
    #[arg(long, value_name = "HOST:PORT", default_value = DEFAULT_GRPC, value_delimiter = ',', value_parser = plane)]
    grpc: Vec<(String, u16)>,
    /// The port on which this Envoy takes calls [default: that of the control plane's --listen]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    port: Option<u16>,
    /// The CA of the control plane's certificate; required off loopback
    #[arg(long, value_name = "FILE")]
    grpc_ca: Option<PathBuf>,
    /// This Envoy's name; give each its own
    #[arg(long, value_name = "NAME", default_value = "turnout")]
    node: String,
    /// Add turnout to this bootstrap of your own, in YAML or JSON, and print the whole. The file is not changed
    #[arg(long, value_name = "FILE")]
    into: Option<PathBuf>,
}

fn plane(text: &str) -> Result<(String, u16)> {
    let address = text.trim().rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
    let (host, port) = address.filter(|(host, _)| !host.is_empty()).context("it is not HOST:PORT")?;
    Ok((host.trim_matches(['[', ']']).to_owned(), port))
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let bootstrap = Bootstrap {
        node: &args.node,
        planes: &args.grpc,
        port: args.port,
        ca: args.grpc_ca.as_deref(),
        admin_socket: false,
    };
    let mut bootstrap = bootstrap.render(&StateDir::open(&args.state)?)?;
    if let Some(file) = &args.into {
        let theirs = std::fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
        bootstrap = attach(bootstrap, &theirs).with_context(|| format!("cannot add turnout to {}", file.display()))?;
    }
    writeln!(stdout(), "{bootstrap:#}")?;
    Ok(ExitCode::SUCCESS)
}
