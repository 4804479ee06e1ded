//! The commands that change no configuration.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use sqlx::ConnectOptions;
use sqlx::sqlite::SqliteConnectOptions;
use turnout_tests::{Port, Router, envoy_binary};

use super::Bench;
use crate::bodies::source_code;

const QUESTIONS: [&str; 19] = [
    "check",
    "resolve --agent chat",
    "resolve --agent chat --config config",
    "connect claude",
    "candidates",
    "offload",
    "dispatch --json",
    "usage",
    "usage --by key",
    "usage --by day,route --csv",
    "usage calls",
    "keys list",
    "tokens list",
    "config get",
    "config status",
    "config history",
    "replay --config config",
    "bootstrap --state state",
    "completions bash",
];

/// `turnout` as the router's operator.
pub fn turnout<'a>(router: &Router, words: impl IntoIterator<Item = &'a str>) -> Command {
    let mut command = router.command();
    command.args(words).envs([("TURNOUT_URL", router.url()), ("TURNOUT_ADMIN_TOKEN", router.operator_token())]);
    command
}

/// Gives what it printed.
pub fn succeed(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

impl Bench<'_> {
    /// `#` stands for the number of the run.
    pub async fn command(&mut self, line: &str) -> Result<()> {
        let router = self.router;
        let run =
            async |run: usize| succeed(&mut turnout(router, line.replace('#', &run.to_string()).split(' '))).map(drop);
        self.time(format!("turnout {line}"), run).await
    }

    /// In the folder where commands run.
    pub fn file(&self, name: &str) -> PathBuf {
        self.router.config_dir().with_file_name(name)
    }
}

pub async fn questions(bench: &mut Bench<'_>) -> Result<()> {
    for line in QUESTIONS {
        bench.command(line).await?;
    }
    let (router, provider) = (bench.router, bench.provider);
    let latest = router.api("/api/llm/calls").await;
    let call = ["usage", "call", latest["calls"][0]["id"].as_str().unwrap_or_default()];
    bench.time("turnout usage call ID", async |_| succeed(&mut turnout(router, call)).map(drop)).await?;

    let init = async |run| {
        let line = format!("init --config new-{run} --base-url {} --model bench-high", provider.url());
        succeed(&mut turnout(router, line.split(' '))).map(drop)
    };
    bench.time("turnout init", init).await?;

    // It fails on a large configuration, whose providers are not there.
    let ports = [(); 3].map(|()| Port::free());
    let [listen, grpc, dashboard] = ports.each_ref().map(Port::addr);
    let line = format!("doctor --listen {listen} --grpc {grpc} --dashboard {dashboard}");
    let doctor = async |_| {
        let output = turnout(router, line.split(' ')).env("TURNOUT_ENVOY", envoy_binary()).output()?;
        ensure!(String::from_utf8_lossy(&output.stdout).contains("responses"), "{output:?}");
        Ok(())
    };
    bench.time("turnout doctor", doctor).await
}

pub async fn work_on_files(bench: &mut Bench<'_>) -> Result<()> {
    let (router, asks) = (bench.router, bench.file("asks.jsonl"));
    fs::write(&asks, (0..bench.size).map(ask).collect::<String>())?;
    let classify = async |_| succeed(turnout(router, ["classify"]).stdin(File::open(&asks)?)).map(drop);
    bench.time("turnout classify", classify).await?;
    bench.command("eval --cases asks.jsonl").await?;
    bench.command("train asks.jsonl --out weights-#").await?;

    for run in 0..super::RUNS {
        old_usage(bench.file(&format!("usage-{run}.sqlite")), run * bench.size, bench.size).await?;
    }
    bench.command("usage import usage-#.sqlite --state state").await?;

    fs::write(bench.file("models.json"), json!({ "data": (0..bench.size).map(model).collect::<Value>() }).to_string())?;
    bench.command("catalog sync openrouter=models.json --state state").await?;
    bench.command("catalog show --state state").await
}

fn ask(nth: usize) -> String {
    let (tier, words, code) = [
        ("small", "What does this do?", 100),
        ("medium", "Fix the bug here, and add a test.", 800),
        ("high", "Redesign this for many writers, and prove that no record is lost.", 2000),
    ][nth % 3];
    let prompt = format!("{words}\n{}", &source_code(nth)[..code]);
    format!("{}\n", json!({ "id": format!("ask-{nth}"), "expected_tier": tier, "prompt": prompt }))
}

fn model(nth: usize) -> Value {
    let [agentic, coding, intelligence] = [7, 11, 13].map(|stride| nth * stride % 90);
    let indices = json!({ "agentic_index": agentic, "coding_index": coding, "intelligence_index": intelligence });
    json!({
        "id": format!("maker-{}/member-{nth}", nth % 50),
        "context_length": 131_072,
        "pricing": { "prompt": "0.000001", "completion": "0.000004" },
        "benchmarks": { "artificial_analysis": indices },
    })
}

async fn old_usage(file: PathBuf, after: usize, rows: usize) -> Result<()> {
    let mut file = SqliteConnectOptions::new().filename(file).create_if_missing(true).connect().await?;
    let table = "CREATE TABLE token_usage AS
        WITH RECURSIVE ids (id) AS (SELECT ?1 + 1 UNION ALL SELECT id + 1 FROM ids WHERE id < ?1 + ?2)
        SELECT id, strftime('%FT%TZ', 'now', -id || ' seconds') AS timestamp, 'old' AS provider,
            'model-' || id % 20 AS model, 900 AS input_tokens, 50 AS output_tokens FROM ids";
    sqlx::query(table).bind(after as i64).bind(rows as i64).execute(&mut file).await?;
    Ok(())
}
