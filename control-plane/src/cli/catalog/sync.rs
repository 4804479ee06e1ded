//! `turnout catalog sync`. Each source stands alone: one that fails is a warning, and keeps its last data.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use futures::stream::{FuturesUnordered, StreamExt};
use turnout_catalog::{Import, Source, import};

use super::fetch::{self, Place};
use crate::cli::table::printable;
use crate::knowledge::store;
use crate::state::StateDir;

#[derive(clap::Args)]
pub struct Args {
    /// openrouter, models-dev, bfcl, aider, lmarena, artificial-analysis, litellm or arena-hard, each from its own
    /// address or from the file or URL given [default: all that have an address]
    #[arg(value_name = "SOURCE[=FILE|URL]", value_parser = source)]
    sources: Vec<(Source, Place)>,
    /// Read the files in this folder whose names contain a source's name
    #[arg(long, value_name = "DIR")]
    from: Option<PathBuf>,
    /// Set every signal's scale afresh from today's figures. Scores and pools may move
    #[arg(long)]
    recalibrate: bool,
}

fn source(text: &str) -> Result<(Source, Place), String> {
    let (name, place) = text.split_once('=').map_or((text, None), |(name, place)| (name, Some(place)));
    let source = Source::ALL.into_iter().find(|source| source.name() == name);
    let source = source.ok_or_else(|| format!("the sources are {}", Source::ALL.map(Source::name).join(", ")))?;
    let place = place.or(source.address()).ok_or_else(|| format!("give it as {name}=FILE or {name}=URL"))?;
    Ok((source, Place::parse(place)))
}

fn files_in(dir: &Path) -> Result<BTreeMap<Source, Place>> {
    let mut places = BTreeMap::new();
    for entry in std::fs::read_dir(dir).with_context(|| format!("cannot read {}", dir.display()))? {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase().replace(['_', '.', ' '], "-");
        if let Some(source) = Source::ALL.into_iter().find(|source| name.contains(source.name())) {
            let first = places.insert(source, Place::File(path));
            ensure!(
                first.is_none(),
                "{} has several files for {1}; name one as {1}=FILE",
                dir.display(),
                source.name()
            );
        }
    }
    ensure!(!places.is_empty(), "no file in {} has a source's name in its own", dir.display());
    Ok(places)
}

fn published() -> BTreeMap<Source, Place> {
    let keyless = fetch::key().is_none();
    if keyless {
        eprintln!("artificial-analysis is left out, because {} is not set", fetch::KEY_VARIABLE);
    }
    let sources = Source::ALL.into_iter().filter(|source| !(keyless && *source == Source::ArtificialAnalysis));
    sources.filter_map(|source| Some((source, Place::parse(source.address()?)))).collect()
}

pub async fn run(args: Args, state: &StateDir) -> Result<ExitCode> {
    let mut places = match &args.from {
        Some(dir) => files_in(dir)?,
        None if args.sources.is_empty() => published(),
        None => BTreeMap::new(),
    };
    places.extend(args.sources);
    // Two syncs at once would each write back the other's sources as they were before.
    let lock = std::fs::File::create(state.path().join("catalog.lock"))?;
    lock.lock()?;
    let mut catalog = store::read(state.path())?;

    let read = async |(source, place): (&Source, &Place)| {
        eprintln!("reading {} from {place}", source.name());
        let imported = place.read(*source).await.and_then(|bytes| import(*source, &bytes));
        (*source, imported.with_context(|| place.to_string()))
    };
    let mut reading: FuturesUnordered<_> = places.iter().map(read).collect();
    let mut synced = 0;
    while let Some((source, imported)) = reading.next().await {
        let progress = format!("[{}/{}] {}", places.len() - reading.len(), places.len(), source.name());
        let warnings = match imported {
            Ok(Import { mut edition, warnings }) => {
                eprintln!("{progress}: {} models", edition.models());
                edition.synced_at = format!("{:.0}", jiff::Timestamp::now());
                catalog.sources.insert(source, edition);
                synced += 1;
                warnings
            }
            Err(error) => {
                let kept =
                    catalog.sources.get(&source).map(|last| format!(" (keeping its data of {})", last.synced_at));
                eprintln!("{progress}: failed");
                vec![format!("{error:#}{}", kept.unwrap_or_default())]
            }
        };
        warnings.iter().for_each(|warning| eprintln!("warning: {}: {}", source.name(), printable(warning)));
        catalog.warnings.insert(source, warnings);
    }
    catalog.warnings.retain(|_, warnings| !warnings.is_empty());
    if args.recalibrate {
        catalog.calibration.clear();
    }
    catalog.settle();
    store::write(state, &catalog)?;
    ensure!(synced > 0, "no source could be read");
    println!(
        "synced {synced} of {} sources; models that qualify for effort pools: {}",
        places.len(),
        catalog.efforts.len()
    );
    Ok(ExitCode::SUCCESS)
}
