//! Fills a ledger with a month of calls, as Envoy would send them, and times questions about them.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Parser;
use prost::Message;
use turnout_ledger::{Batch, Call, CallFilter, DAY_MS, Group, Home, Ledger, UsageQuery, Window};
use turnout_proto as proto;

const ROUTES: u64 = 35;
const ACCOUNTS: u64 = 8;
const MONTH_MS: u64 = 30 * DAY_MS as u64;

#[derive(Parser)]
struct Options {
    /// How many calls to record. Each takes about 1 KB in the temporary folder.
    #[arg(long, default_value_t = 5_000_000, value_parser = clap::value_parser!(u64).range(1..))]
    rows: u64,
    /// How many keys make them. Every key uses every route.
    #[arg(long, default_value_t = 300, value_parser = clap::value_parser!(u64).range(1..))]
    keys: u64,
    /// Calls in a batch. Envoy sends one every 100 ms, so 2000 is 20,000 calls a second.
    #[arg(long, default_value_t = 2000, value_parser = clap::value_parser!(u64).range(1..))]
    batch: u64,
    /// An empty PostgreSQL database to fill instead. Its CPU and disk are not counted.
    #[arg(long, value_name = "URL", value_parser = Home::postgres)]
    postgres: Option<Home>,
}

#[tokio::main]
async fn main() -> Result<()> {
    let options = Options::parse();
    let state = tempfile::tempdir()?;
    let ledger = Ledger::open(options.postgres.unwrap_or_else(|| state.path().into())).await?;
    let first_ms = jiff::Timestamp::now().as_millisecond().unsigned_abs() - MONTH_MS;

    let (mut recording, mut cpu, mut shown) = (Duration::ZERO, Duration::ZERO, Instant::now());
    for (number, first) in (0..options.rows).step_by(options.batch as usize).enumerate() {
        let end = (first + options.batch).min(options.rows);
        let calls = (first..end).map(|row| report(row, first_ms + row * MONTH_MS / options.rows, options.keys));
        let bytes = proto::CallReports { calls: calls.collect() }.encode_to_vec();

        let (started, cpu_before) = (Instant::now(), cpu_time());
        let calls = proto::CallReports::decode(&*bytes)?.calls.into_iter().map(Call::from).collect();
        let failure = ledger.record(Batch { calls, ..Batch::default() }, 0).await.failure;
        failure.map_or(Ok(()), Err)?;
        // As often as the control plane does, at ten batches a second.
        if number % 100 == 99 {
            ledger.fold().await?;
        }
        recording += started.elapsed();
        cpu += cpu_time() - cpu_before;
        if shown.elapsed() > Duration::from_secs(5) {
            eprintln!("recorded {end} of {} rows", options.rows);
            shown = Instant::now();
        }
    }
    let rows = options.rows as f64;
    println!("{} rows, {} keys, {ROUTES} routes, {ACCOUNTS} accounts, 30 days", options.rows, options.keys);
    println!("{:<44}{:>10.0} rows/s", "record, durably, with roll-ups", rows / recording.as_secs_f64());
    println!("{:<44}{:>10.1} µs", "CPU per row", cpu.as_secs_f64() * 1e6 / rows);
    let sizes = std::fs::read_dir(state.path())?.map(|file| Ok(file?.metadata()?.len()));
    println!("{:<44}{:>10.0} B", "disk per row", sizes.sum::<Result<u64>>()? as f64 / rows);

    // Both edges fall inside a minute, which is the slowest case.
    let window = Window::new(Some(first_ms as i64 + 1), Some((first_ms + MONTH_MS) as i64));
    let expected = options.rows - 1;
    let calls = timed("behaviour", ledger.behaviour(window)).await?.totals.counts.calls;
    ensure!(calls == expected, "behaviour counted {calls} calls of {expected}");
    use Group::{Account, Day, Key, Model, Route};
    for by in [&[Key][..], &[Account], &[Model], &[Route], &[Day], &[Key, Model], &[Key, Route], &[Day, Key]] {
        let name = format!("usage by {}", by.iter().map(|group| group.name()).collect::<Vec<_>>().join(", "));
        let query = UsageQuery { window, by: by.to_vec(), ..UsageQuery::default() };
        let calls = timed(&name, ledger.usage(&query)).await?.totals.calls;
        ensure!(calls == expected, "{name} counted {calls} calls of {expected}");
    }
    let filter = CallFilter { key: Some("team-0".into()), ..CallFilter::default() };
    timed("one key's latest 100 calls", ledger.calls(&filter, None, 100)).await?;
    Ok(())
}

async fn timed<T>(name: &str, query: impl Future<Output = T>) -> T {
    let started = Instant::now();
    let answer = query.await;
    println!("{name:<44}{:>10.0} ms", started.elapsed().as_secs_f64() * 1e3);
    answer
}

fn cpu_time() -> Duration {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime);
    Duration::new(time.tv_sec.unsigned_abs(), time.tv_nsec as u32)
}

/// One call in ten falls back, one in twenty is abandoned, and one in five skips a candidate.
fn report(row: u64, started_ms: u64, keys: u64) -> proto::CallReport {
    let random = |salt: u64| std::hash::BuildHasher::hash_one(&foldhash::quality::FixedState::with_seed(salt), row);
    let (key, route) = (format!("team-{}", random(1) % keys), random(2) % ROUTES);
    let (job, band) = (format!("bg-service-{route}"), ["small", "medium", "high"][route as usize % 3]);
    let (falls_back, abandoned) = (random(3) % 10 == 0, random(4) % 20 == 0);
    let (input_tokens, output_tokens) = (random(5) % 5000, random(6) % 800);
    let cost = input_tokens * 3000 + output_tokens * 15_000;
    let account = |position: u64| format!("account-{}", (route + position) % ACCOUNTS);
    let attempt = |position: u32| proto::Attempt {
        provider: account(position.into()),
        model: format!("model-{band}"),
        wire: "chat".into(),
        chain_position: position,
        duration_ms: 1800,
        ..Default::default()
    };
    let cache_read_tokens = random(7) % 90_000;
    let usage =
        proto::Usage { input_tokens, output_tokens, cache_read_tokens, estimated: abandoned, ..Default::default() };
    let served =
        proto::Attempt { status: 200, usage: Some(usage), cost_nano_usd: Some(cost), ..attempt(falls_back.into()) };
    let refused = falls_back.then(|| proto::Attempt { status: 429, error: "quota_exhausted".into(), ..attempt(0) });
    let skipped = (random(8) % 5 == 0).then(|| proto::Skipped {
        provider: account(2),
        code: "unreachable".into(),
        reason: "it is unreachable".into(),
        runtime: true,
        ..Default::default()
    });
    let routing = proto::Routing {
        band: band.into(),
        band_source: format!("route {job}"),
        step: 2,
        skipped: skipped.into_iter().collect(),
        summary: format!("{job} (step 2) -> {}/model-{band} > {}/model-{band}", account(0), account(1)),
        network: "public".into(),
        facts: format!(
            r#"{{"operation":"chat","key":"{key}","job":"{job}","tools":true,"input_tokens":{input_tokens}}}"#
        ),
        route_key: job.clone(),
        ..Default::default()
    };
    proto::CallReport {
        id: format!("{:08x}-{:04x}-7000-8000-{:012x}", started_ms >> 16, started_ms & 0xffff, random(9) >> 16),
        started_ms,
        config_version: "0123456789ab".into(),
        operation: "chat".into(),
        stream: true,
        caller: Some(proto::Caller { key, job, ..Default::default() }),
        routing: Some(routing),
        attempts: refused.into_iter().chain([served]).collect(),
        outcome: if abandoned { proto::Outcome::Abandoned } else { proto::Outcome::Completed }.into(),
        status: 200,
        latency_ms: 1800,
        first_token_ms: Some(400),
        charge_nano_usd: cost,
        ..Default::default()
    }
}
