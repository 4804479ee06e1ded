//! What an evaluation found, and the tables in which the terminal and the page show it.

use std::io::{self, Write};

use serde::Serialize;
use turnout_learn::{Estimate, Gains, JudgeFigures, Percentiles, Policy, TierFigures, Tiers};

use crate::cli::table::Table;

#[derive(Serialize)]
pub struct Report {
    pub cases: usize,
    pub folds: Option<u8>,
    pub seed: u64,
    pub signal_latency_us: Percentiles,
    pub tiers: Option<Tiers>,
    pub gains: Option<Gains>,
    pub source_left_out: Option<Gains>,
    pub judge: Option<JudgeFigures>,
    pub policies: Vec<Policy>,
}

pub struct Section {
    pub title: String,
    pub words: &'static [&'static str],
    pub figures: &'static [&'static str],
    pub rows: Vec<Vec<String>>,
}

impl Report {
    pub fn sections(&self) -> Vec<Section> {
        let all = [self.tiers(), self.gains(), self.policies(), Some(self.latencies())];
        all.into_iter().flatten().collect()
    }

    pub fn print(&self, out: &mut impl Write) -> io::Result<()> {
        for section in self.sections() {
            let mut table = Table::new(section.words.iter().copied(), section.figures);
            section.rows.into_iter().for_each(|row| table.push(row));
            writeln!(out, "{}", section.title)?;
            table.print(out)?;
            writeln!(out)?;
        }
        Ok(())
    }

    fn tiers(&self) -> Option<Section> {
        let tiers = self.tiers.as_ref()?;
        let row = |(name, it): (String, &TierFigures)| {
            let figures: [&dyn ToString; 6] =
                [&it.cases, &it.accuracy, &it.under_tiered, &it.over_tiered, &it.small_precision, &it.small_recall];
            [name].into_iter().chain(figures.map(ToString::to_string)).collect()
        };
        let subsets = tiers.subsets.iter().map(|(name, figures)| (format!("  {name}"), figures));
        let judge = self.judge.iter().map(|it| {
            let failures: String = it.errors.iter().map(|(class, count)| format!(", {count} {class}")).collect();
            (format!("judge ({} abstained{failures})", it.abstentions), &it.decided)
        });
        Some(Section {
            title: format!("Tiers, with 95% intervals (calibration error {:.3})", tiers.calibration_error),
            words: &["decided by"],
            figures: &["cases", "accuracy", "too low", "too high", "precision on small", "recall on small"],
            rows: [("signals".to_owned(), &tiers.all)].into_iter().chain(subsets).chain(judge).map(row).collect(),
        })
    }

    fn gains(&self) -> Option<Section> {
        let (gains, unseen) = (self.gains.as_ref()?, self.source_left_out.as_ref());
        let row = |name: &str, cases: String, apgr: Estimate, unseen: Option<Estimate>| {
            vec![name.to_owned(), cases, apgr.to_string(), unseen.map(|it| it.to_string()).unwrap_or_default()]
        };
        let sources = gains.sources.iter().map(|(name, source)| {
            row(
                name,
                source.cases.to_string(),
                source.apgr,
                unseen.and_then(|it| it.sources.get(name)).map(|it| it.apgr),
            )
        });
        let mean = row("mean of sources", String::new(), gains.mean_apgr, unseen.map(|it| it.mean_apgr));
        let method = self.folds.map_or("with the given weights".to_owned(), |folds| format!("over {folds} folds"));
        Some(Section {
            title: format!("APGR {method}, with 95% intervals (chance is 0.5)"),
            words: &["source"],
            figures: &["cases", "APGR", "source left out"],
            rows: sources.chain([mean]).collect(),
        })
    }

    fn policies(&self) -> Option<Section> {
        let percent = |share: f64| format!("{:.1}%", share * 100.0);
        let judged = self.judge.is_some();
        let row = |it: &Policy| match judged {
            true => {
                let figures = [percent(it.call_rate), percent(it.applied_rate), it.figures.accuracy.to_string()];
                [it.gate.clone(), it.bar.clone()].into_iter().chain(figures).collect()
            }
            false => vec![it.gate.clone(), percent(it.call_rate)],
        };
        (!self.policies.is_empty()).then(|| Section {
            title: "Gates for a judge".to_owned(),
            words: if judged { &["gate", "bar"] } else { &["gate"] },
            figures: if judged { &["call rate", "obeyed", "accuracy"] } else { &["call rate"] },
            rows: self.policies.iter().map(row).collect(),
        })
    }

    fn latencies(&self) -> Section {
        let row = |(name, it): (&str, Percentiles)| {
            [name.to_owned()].into_iter().chain([it.p50, it.p95, it.p99].map(|time| format!("{time:.1}"))).collect()
        };
        let judge = self.judge.iter().map(|judge| ("judge, ms", judge.latency_ms));
        Section {
            title: "Latency".to_owned(),
            words: &["of"],
            figures: &["p50", "p95", "p99"],
            rows: [("signals, µs", self.signal_latency_us)].into_iter().chain(judge).map(row).collect(),
        }
    }
}
