//! Reads each source's own format. Whatever the format, a row is a JSON value by the time it is judged.

mod listings;
mod rows;

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde_json::Value;

pub use listings::model_list;

use crate::calibration::mean;
use crate::{Edition, Signal, Signals, Source, name};

/// What leaderboards write where they have no figure.
const BLANKS: [&str; 6] = ["", "n/a", "na", "-", "null", "none"];

#[derive(Debug, Default)]
pub struct Import {
    pub edition: Edition,
    /// What was left out of a source that could otherwise be read.
    pub warnings: Vec<String>,
}

/// Where a row holds its model's name and its signals. Dots lead into nested objects.
struct Columns {
    name: &'static str,
    /// Of two rows for one model, the one that is better in the first of these is kept.
    signals: &'static [(&'static str, Signal)],
    /// How many of the signals, from the first, every edition of the source has.
    required: usize,
}

const BFCL: Columns = Columns {
    name: "Model",
    signals: &[("Overall Acc", Signal::BfclOverall), ("Irrelevance Detection", Signal::BfclIrrelevance)],
    required: 2,
};
const AIDER: Columns = Columns {
    name: "model",
    signals: &[("pass_rate_2", Signal::AiderPassRate), ("percent_cases_well_formed", Signal::AiderWellFormed)],
    required: 2,
};
const LMARENA: Columns = Columns { name: "model_name", signals: &[("rating", Signal::ArenaRating)], required: 1 };
const ARENA_HARD: Columns = Columns { name: "model", signals: &[("score", Signal::ArenaHard)], required: 1 };
const ARTIFICIAL_ANALYSIS: Columns = Columns {
    name: "slug",
    signals: &[
        ("evaluations.artificial_analysis_intelligence_index", Signal::AaIntelligence),
        ("evaluations.artificial_analysis_coding_index", Signal::AaCoding),
        ("evaluations.artificial_analysis_agentic_index", Signal::AaAgentic),
    ],
    required: 2,
};
const OPENROUTER: Columns = Columns {
    name: "id",
    signals: &[
        ("benchmarks.artificial_analysis.intelligence_index", Signal::AaIntelligence),
        ("benchmarks.artificial_analysis.coding_index", Signal::AaCoding),
        ("benchmarks.artificial_analysis.agentic_index", Signal::AaAgentic),
    ],
    required: 0,
};

/// An error means that the source's last data should be kept.
pub fn import(source: Source, bytes: &[u8]) -> Result<Import> {
    let mut import = Import::default();
    match source {
        Source::Bfcl => import.scores(&rows::csv(bytes, BFCL.name)?, &BFCL)?,
        Source::ArenaHard => import.scores(&rows::csv(bytes, ARENA_HARD.name)?, &ARENA_HARD)?,
        Source::Aider => import.scores(&rows::yaml(bytes)?, &AIDER)?,
        Source::ArtificialAnalysis => import.scores(&rows::data(bytes)?, &ARTIFICIAL_ANALYSIS)?,
        Source::Lmarena => {
            let mut rows = rows::parquet_or_csv(bytes, LMARENA.name)?;
            rows.retain(|row| field(row, "category").is_none_or(|category| category == "overall"));
            import.scores(&rows, &LMARENA)?;
        }
        Source::Openrouter => {
            let rows = rows::data(bytes)?;
            import.scores(&rows, &OPENROUTER)?;
            import.edition.listings.insert(source.name().into(), model_list(&rows));
        }
        Source::ModelsDev => listings::models_dev(&rows::json(bytes)?, &mut import.edition),
        Source::Litellm => listings::litellm(&rows::json(bytes)?, &mut import.edition),
    }
    ensure!(import.edition.models() > 0, "it holds no model in the form expected");
    let mut listings = import.edition.listings.values().flat_map(BTreeMap::values).peekable();
    ensure!(
        listings.peek().is_none() || listings.any(|listing| listing.price.is_some()),
        "none of its models has a price in the fields expected; has the format changed?"
    );
    Ok(import)
}

impl Import {
    fn scores(&mut self, rows: &[Value], columns: &Columns) -> Result<()> {
        let required = columns.signals.iter().take(columns.required).map(|(column, _)| *column);
        for column in [columns.name].into_iter().chain(required) {
            let present = rows.is_empty() || rows.iter().any(|row| field(row, column).is_some());
            ensure!(present, "it has no \"{column}\" column; has the format changed?");
        }
        let mut complaints = BTreeMap::<(&str, &str), Vec<String>>::new();
        for (index, row) in rows.iter().enumerate() {
            let written = field(row, columns.name).and_then(Value::as_str).unwrap_or_default();
            let model = name::sku(written);
            if model.is_empty() {
                complaints.entry((columns.name, "is empty")).or_default().push(format!("row {}", index + 1));
                continue;
            }
            let mut signals = Signals::from_iter(design_arena(row).map(|elo| (Signal::DesignArenaAgents, elo)));
            for (at, (column, signal)) in columns.signals.iter().enumerate() {
                let value = field(row, column).unwrap_or(&Value::Null);
                let blank = value.is_null() || value.as_str().is_some_and(|it| BLANKS.contains(&&*it.to_lowercase()));
                match number(value).filter(|number| (0.0..=signal.highest()).contains(number)) {
                    Some(number) => drop(signals.insert(*signal, number)),
                    None if blank && at >= columns.required => {}
                    None if blank => complaints.entry((column, "is N/A or empty")).or_default().push(model.clone()),
                    None => {
                        let example = format!("{model}: {:.40}", value.to_string());
                        complaints.entry((column, "is not a score")).or_default().push(example);
                    }
                }
            }
            let lead =
                |signals: &Signals| columns.signals.iter().map(|(_, it)| signals.get(it).copied()).collect::<Vec<_>>();
            if !signals.is_empty() && self.edition.scores.get(&model).is_none_or(|known| lead(known) < lead(&signals)) {
                self.edition.scores.insert(model, signals);
            }
        }
        for ((column, fault), examples) in complaints {
            let (count, total, first) = (examples.len(), rows.len(), &examples[0]);
            let complaint = format!("\"{column}\" {fault} in {count} of {total} rows (the first is {first})");
            let is_lead = column == columns.name || columns.required > 0 && column == columns.signals[0].0;
            ensure!(count < total || !is_lead, "{complaint}");
            self.warnings.push(format!("{complaint}, which count as unknown"));
        }
        Ok(())
    }
}

/// Names are compared without case.
fn field<'a>(row: &'a Value, path: &str) -> Option<&'a Value> {
    path.split('.').try_fold(row, |value, name| {
        value.as_object()?.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    })
}

/// A number, or text such as `77.47%` or `0.0000025`.
fn number(value: &Value) -> Option<f64> {
    let number = value.as_f64().or_else(|| value.as_str()?.trim_end_matches('%').trim().parse().ok());
    number.filter(|number| number.is_finite())
}

fn design_arena(row: &Value) -> Option<f64> {
    let entries = field(row, "benchmarks.design_arena")?.as_array()?;
    let elos = entries.iter().filter(|entry| entry["arena"] == "agents").filter_map(|entry| number(&entry["elo"]));
    mean(elos.filter(|elo| (0.0..=Signal::DesignArenaAgents.highest()).contains(elo)))
}
