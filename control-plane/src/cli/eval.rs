//! `turnout eval`: measures the signals, and a judge, against labelled cases.

mod page;
mod report;

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use turnout_judge::Judge;
use turnout_learn::{Case, Gains, Heard, JudgeFigures, Percentiles, Policy, Tiers, Trial};
use turnout_signals::{Bar, Brief, Budgets, Protocol};
use url::Url;

use crate::probes::http;
use report::Report;

/// A judge that fails this often before it has ever answered is not there.
const FAILURES_TO_GIVE_UP: usize = 5;

#[derive(clap::Args)]
pub struct Args {
    /// Labelled cases or scored prompts, as JSON Lines [default: the built-in held-out asks]
    #[arg(long, value_name = "FILE", num_args = 1..)]
    cases: Vec<PathBuf>,
    /// Measure only a random sample of this many cases
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    sample: Option<u32>,
    #[command(flatten)]
    model: super::classify::Args,
    /// Cross-validate: retrain for each of this many folds, and with each source left out
    #[arg(long, value_name = "N", requires = "cases", conflicts_with = "weights")]
    #[arg(value_parser = clap::value_parser!(u8).range(2..=20))]
    folds: Option<u8>,
    /// For the sample, the folds and the intervals
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// A folder for metrics.json and report.html
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the metrics as JSON
    #[arg(long)]
    json: bool,
    /// The base URL of a judge to measure, such as http://127.0.0.1:8080/v1
    #[arg(long, value_name = "URL")]
    judge_url: Option<Url>,
    /// How the judge is asked
    #[arg(long, value_enum, default_value = "chat", requires = "judge_url")]
    judge: JudgeKind,
    /// The model that the judge's server is asked for
    #[arg(long, value_name = "NAME", default_value = "default", requires = "judge_url")]
    judge_model: String,
    #[arg(long, value_name = "KEY", env = "TURNOUT_JUDGE_API_KEY", hide_env_values = true)]
    judge_api_key: Option<String>,
    /// Ask a chat judge for log-probabilities, which the bars need
    #[arg(long, requires = "judge_url")]
    judge_logprobs: bool,
    /// How long to wait for each verdict
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = seconds)]
    judge_timeout: Duration,
    /// A confidence gate to compare with the others
    #[arg(long, value_name = "P", default_value = "0.6", value_parser = chance)]
    gate_threshold: f64,
    /// The confidence bar to compare
    #[arg(long, value_name = "P", default_value = "0.9", value_parser = chance)]
    apply_min_confidence: f64,
    /// The escalation bar to compare
    #[arg(long, value_name = "P", default_value = "0.5", value_parser = chance)]
    apply_min_escalation: f64,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum JudgeKind {
    Chat,
    LocalLlm,
    Systemone,
    Http,
}

fn seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

fn chance(text: &str) -> Result<f64> {
    Some(text.parse()?).filter(|chance| (0.0..=1.0).contains(chance)).context("it must be from 0 to 1")
}

pub async fn run(args: Args) -> Result<ExitCode> {
    if let Some(dir) = &args.out {
        std::fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))?;
    }
    let mut cases = if args.cases.is_empty() { Case::held_out()? } else { super::train::read_labelled(&args.cases)? };
    if let Some(size) = args.sample {
        fastrand::Rng::with_seed(args.seed).shuffle(&mut cases);
        cases.truncate(size as usize);
    }
    let report = measure(&args, &cases).await?;
    let metrics = serde_json::to_string_pretty(&report)?;
    if let Some(dir) = &args.out {
        for (name, text) in [("metrics.json", &metrics), ("report.html", &page::render(&report))] {
            std::fs::write(dir.join(name), text)
                .with_context(|| format!("cannot write {name} in {}", dir.display()))?;
        }
    }
    match args.json {
        true => println!("{metrics}"),
        false => report.print(&mut io::stdout().lock())?,
    }
    Ok(ExitCode::SUCCESS)
}

async fn measure(args: &Args, cases: &[Case]) -> Result<Report> {
    let (weights, seed) = (args.model.weights()?, args.seed);
    let timed = |case: &Case| {
        let started = Instant::now();
        (case.assess(&weights), started.elapsed().as_secs_f64() * 1e6)
    };
    let (mut assessments, micros): (Vec<_>, Vec<_>) = cases.iter().map(timed).unzip();
    let mut source_left_out = None;
    if let Some(folds) = args.folds.map(usize::from) {
        let sources = cases.iter().map(|case| &case.group).collect::<BTreeSet<_>>().len();
        let bar = progress("training", folds + sources)?;
        assessments = turnout_learn::cross_validate(cases, folds, seed, || bar.inc(1))?;
        source_left_out = Gains::measure(cases, &turnout_learn::leave_sources_out(cases, || bar.inc(1))?, seed);
    }

    let (asked, mut trials): (Vec<_>, Vec<_>) = (cases.iter().zip(&assessments))
        .filter_map(|(case, assessment)| {
            let (expected, judgeable) =
                (case.expected_tier()?, turnout_signals::unjudged(&case.request.turn()).is_none());
            Some((case, Trial { expected, assessment, heard: None, judgeable }))
        })
        .unzip();
    if let Some(url) = &args.judge_url {
        ensure!(!trials.is_empty(), "a judge is measured on cases with an expected_tier, and there are none");
        hear(&judge(args, url).await?, args.judge_timeout, &asked, &mut trials).await?;
    }
    let bars = Bar { min_confidence: Some(args.apply_min_confidence), min_escalation: Some(args.apply_min_escalation) };
    Ok(Report {
        cases: cases.len(),
        folds: args.folds,
        seed,
        signal_latency_us: Percentiles::of(micros),
        tiers: Tiers::measure(cases, &assessments, seed),
        gains: Gains::measure(cases, &assessments, seed),
        source_left_out,
        judge: JudgeFigures::measure(&trials, seed),
        policies: if trials.is_empty() {
            Vec::new()
        } else {
            Policy::compare(&trials, args.gate_threshold, bars, seed)
        },
    })
}

async fn judge(args: &Args, url: &Url) -> Result<Judge> {
    let protocol = match args.judge {
        JudgeKind::Chat => Protocol::Chat { logprobs: args.judge_logprobs, local: false },
        JudgeKind::LocalLlm => Protocol::Chat { logprobs: args.judge_logprobs, local: true },
        JudgeKind::Systemone => Protocol::SystemOne,
        JudgeKind::Http => Protocol::Service,
    };
    let client = http::client(url.scheme() == "https", None).await?;
    Ok(Judge::at(protocol, client, url.clone(), args.judge_model.clone(), args.judge_api_key.as_deref()))
}

/// One call at a time, so that latencies are the judge's own and not a queue's.
async fn hear(judge: &Judge, deadline: Duration, cases: &[&Case], trials: &mut [Trial<'_>]) -> Result<()> {
    let bar = progress("judging", trials.iter().filter(|trial| trial.judgeable).count())?;
    let mut answered = false;
    for (asked, (case, trial)) in (1..).zip(cases.iter().zip(trials).filter(|(_, trial)| trial.judgeable)) {
        let hearing = judge.ask(&Brief::of(&case.request, &case.request.turn(), Budgets::default()), deadline).await;
        answered |= (200..300).contains(&hearing.status);
        if let (Err(error), false, FAILURES_TO_GIVE_UP) = (&hearing.answer, answered, asked) {
            bail!("the judge failed its first {asked} calls, the last with {error} (HTTP status {})", hearing.status);
        }
        let verdict = hearing.answer.map(|answer| answer.verdict);
        trial.heard = Some(Heard { verdict, latency_ms: hearing.latency.as_secs_f64() * 1e3 });
        bar.inc(1);
    }
    Ok(())
}

fn progress(doing: &'static str, steps: usize) -> Result<ProgressBar> {
    eprintln!("{doing}: {steps} steps");
    Ok(ProgressBar::new(steps as u64).with_style(ProgressStyle::with_template("{bar:40} {pos}/{len}, {eta} left")?))
}
