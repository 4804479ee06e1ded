//! The `turnout` binary: the control plane, and the commands around it.

mod accounts;
mod api;
mod cli;
mod control;
mod credentials;
mod dashboard;
mod editing;
mod envoy;
mod feed;
mod fleet;
mod knowledge;
mod ops;
mod plan;
mod probes;
mod server;
mod smart;
mod state;
mod telemetry;
mod watch;
mod watched;
mod xds;

use std::io::ErrorKind;
use std::process::ExitCode;

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> ExitCode {
    #[expect(deprecated, reason = "the provider with post-quantum key exchange is a long C build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    cli::Cli::parse().run().await.unwrap_or_else(|error| {
        // Whoever read the output, such as `head`, has had enough of it.
        let unread = error.downcast_ref::<std::io::Error>().is_some_and(|it| it.kind() == ErrorKind::BrokenPipe);
        if !unread || error.chain().count() > 1 {
            eprintln!("error: {error:#}");
        }
        ExitCode::FAILURE
    })
}
