//! Changes to the configuration. Each is timed until it is served.

use std::fs;

use anyhow::{Result, ensure};
use turnout_tests::Port;

use super::commands::{succeed, turnout};
use super::{Bench, RUNS};
use crate::setup::FALLBACK;

pub async fn time(bench: &mut Bench<'_>) -> Result<()> {
    let Bench { router, provider, routing, .. } = *bench;
    let save = async |routing: String| {
        router.edit(&routing, FALLBACK).await;
        Ok(())
    };
    bench
        .time("a saved file", async |run| save(routing.replace("usd: 1000000", &format!("usd: 200000{run}"))).await)
        .await?;
    let ports = [(); RUNS].map(|()| Port::free());
    let moved = async |run: usize| {
        let entry = provider.yaml_with(&format!("base_url: 'http://{}/v1'", ports[run].addr()));
        save(routing.replacen('\n', &format!("\n  {entry}\n"), 1)).await
    };
    bench.time("a saved file with a new server", moved).await?;

    for flags in ["patch --dry-run", "patch"] {
        let patch = async |run| {
            let patch = format!("keys: {{bench: {{rpm: 100{run}}}}}");
            succeed(turnout(router, ["config"]).args(flags.split(' ')).arg(patch)).map(drop)
        };
        bench.time(format!("turnout config {flags}"), patch).await?;
    }
    ensure!(fs::read_to_string(bench.file("config/llm-routing.yaml"))?.contains("rpm: 100"), "no patch was saved");

    bench.command("config pull pulled-#").await?;
    let pulled = bench.file("pulled-0/llm-routing.yaml");
    let text = fs::read_to_string(&pulled)?;
    let push = async |run| {
        fs::write(&pulled, text.replace("rpm: 100", &format!("rpm: 20{run}")))?;
        succeed(&mut turnout(router, ["config", "push", "pulled-0"])).map(drop)
    };
    bench.time("turnout config push", push).await?;
    bench.command("config rollback").await?;
    let history = ["config", "history", &router.config_version().await];
    bench.time("turnout config history VERSION", async |_| succeed(&mut turnout(router, history)).map(drop)).await?;
    for (name, [on, off]) in [
        ("config drain", ["config drain spare", "config drain spare --undo"]),
        ("offload CLIENT on|off", ["offload claude on", "offload claude off"]),
    ] {
        let switch = async |run: usize| succeed(&mut turnout(router, [on, off][run % 2].split(' '))).map(drop);
        bench.time(format!("turnout {name}"), switch).await?;
    }
    bench.command("keys create new-#").await?;
    router.edit(&fs::read_to_string(bench.file("config/llm-routing.yaml"))?, FALLBACK).await;
    for line in ["keys revoke new-#", "tokens create new-#", "tokens revoke new-#"] {
        bench.command(line).await?;
    }
    Ok(())
}
