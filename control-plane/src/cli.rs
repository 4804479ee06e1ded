mod bootstrap;
mod candidates;
mod catalog;
mod check;
mod classify;
mod client;
mod config;
mod connect;
mod dispatch;
mod doctor;
mod eval;
mod init;
mod keys;
mod mcp;
mod offload;
mod replay;
mod resolve;
mod serve;
mod table;
mod tokens;
mod train;
mod up;
mod usage;

use std::io::{Write, stdout};
use std::process::ExitCode;

use clap::CommandFactory;

#[derive(clap::Parser)]
#[command(name = "turnout", version, about)]
pub enum Cli {
    /// Run the control plane and a supervised Envoy
    Up(up::Args),
    /// Run the control plane alone
    Serve(serve::Args),
    /// Print the Envoy bootstrap that connects to `turnout serve`
    Bootstrap(bootstrap::Args),
    /// Show who spent what, list calls, or import earlier usage
    Usage(usage::Args),
    /// Create, list and revoke the keys that callers present
    Keys(keys::Args),
    /// Create, list and revoke operator tokens
    Tokens(tokens::Args),
    /// Write a working configuration from the provider keys in the environment
    Init(init::Args),
    /// Validate a configuration
    Check(check::Args),
    /// Check Envoy, the ports, the keys and the providers, and say how to mend each
    Doctor(doctor::Args),
    /// Read and change a running router's configuration
    Config(config::Args),
    /// Run the recorded calls through a draft configuration
    Replay(replay::Args),
    /// Explain where a call would go, and why
    Resolve(resolve::Args),
    /// Print the settings that point an agent at the router
    Connect(connect::Args),
    /// Show every model's scores, price, health and breaker, side by side
    Candidates(candidates::Args),
    /// Sync or show the public scores, prices and limits of models
    Catalog(catalog::Args),
    /// Show or switch whose subagents go to the pools
    Offload(offload::Args),
    /// Choose the lane for a task, and print the command that runs it
    Dispatch(dispatch::Args),
    /// Serve the dispatch tools to an agent, over MCP on standard input and output
    Mcp(mcp::Args),
    /// Say how hard each request on standard input is
    Classify(classify::Args),
    /// Measure the signals, and a judge, on labelled cases
    Eval(Box<eval::Args>),
    /// Train new weights for the structural signal
    Train(train::Args),
    /// Print the script that completes turnout's commands in a shell
    Completions { shell: clap_complete::Shell },
    #[command(hide = true)]
    Guard(mcp::GuardArgs),
}

impl Cli {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Up(args) => up::run(args).await,
            Self::Serve(args) => serve::run(args).await,
            Self::Bootstrap(args) => bootstrap::run(args).await,
            Self::Usage(args) => usage::run(args).await,
            Self::Keys(args) => keys::run(args).await,
            Self::Tokens(args) => tokens::run(args).await,
            Self::Init(args) => init::run(args).await,
            Self::Check(args) => check::run(args).await,
            Self::Doctor(args) => doctor::run(args).await,
            Self::Config(args) => config::run(args).await,
            Self::Replay(args) => replay::run(args).await,
            Self::Resolve(args) => resolve::run(args).await,
            Self::Connect(args) => connect::run(args).await,
            Self::Candidates(args) => candidates::run(args).await,
            Self::Catalog(args) => catalog::run(args).await,
            Self::Offload(args) => offload::run(args).await,
            Self::Dispatch(args) => dispatch::run(args).await,
            Self::Mcp(args) => mcp::run(args).await,
            Self::Classify(args) => classify::run(&args),
            Self::Eval(args) => eval::run(*args).await,
            Self::Train(args) => train::run(&args),
            Self::Completions { shell } => completions(shell),
            Self::Guard(args) => mcp::guard(args).await,
        }
    }
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<ExitCode> {
    // The generator panics if it cannot write, as into a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "turnout", &mut script);
    stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
