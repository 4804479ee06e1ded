//! Hot reload. An edit is read once both files have been still for a moment and no one is writing to them.
//!
//! A change is seen in the files' metadata, read through any links. That holds for a rename, a swapped link, a
//! replaced folder and a network mount alike. File events add what metadata cannot tell: a write is unfinished.

mod writers;

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use tokio::sync::watch;
use turnout_config::{Config, FALLBACK_FILE, Files, Problems, ROUTING_FILE};

use self::writers::Writers;

const IDLE_TICK: Duration = Duration::from_millis(100);
const BUSY_TICK: Duration = Duration::from_millis(10);
/// Two files saved within this time of each other take effect together.
const SETTLE: Duration = Duration::from_millis(100);
/// Edits that never pause for `SETTLE` are read after this long, in the next short gap.
const PATIENCE: Duration = Duration::from_millis(400);

#[derive(Clone)]
pub struct Loaded {
    /// The last good configuration.
    pub config: Arc<Config>,
    /// Its text, secrets included.
    pub files: Arc<Files>,
    /// What is wrong with the files as they are now.
    pub error: Option<String>,
}

/// Loads `dir` and follows it for as long as a receiver is left. `accept` can refuse a valid configuration.
pub fn start(
    dir: &Path,
    accept: impl Fn(&Config) -> Result<(), String> + Send + 'static,
) -> anyhow::Result<watch::Receiver<Loaded>> {
    let folder = Folder { dir: std::path::absolute(dir)?, accept: Box::new(accept) };
    let stamps = folder.stamps();
    let loaded = folder.judge(Files::read(&folder.dir)).map_err(|error| anyhow!(error))?;
    loaded.log_warnings();
    let writers = Writers::watch(folder.paths()).context("cannot watch the configuration's folder")?;
    let (sender, receiver) = watch::channel(loaded);
    std::thread::Builder::new().name("config-watch".into()).spawn(move || folder.follow(stamps, writers, &sender))?;
    Ok(receiver)
}

type Accept = dyn Fn(&Config) -> Result<(), String> + Send;

struct Folder {
    dir: PathBuf,
    accept: Box<Accept>,
}

#[derive(PartialEq)]
struct Stamp {
    device: u64,
    inode: u64,
    length: u64,
    changed: (i64, i64),
}

/// An edit that has been seen and not yet read.
#[derive(Clone, Copy)]
struct Pending {
    first: Instant,
    last: Instant,
}

impl Pending {
    fn has_settled(self) -> bool {
        self.last.elapsed() >= if self.first.elapsed() < PATIENCE { SETTLE } else { BUSY_TICK }
    }
}

impl Folder {
    fn paths(&self) -> [PathBuf; 2] {
        [ROUTING_FILE, FALLBACK_FILE].map(|file| self.dir.join(file))
    }

    fn stamps(&self) -> [Option<Stamp>; 2] {
        self.paths().map(|path| {
            let file = path.metadata().or_else(|_| path.symlink_metadata()).ok()?;
            let changed = (file.ctime(), file.ctime_nsec());
            Some(Stamp { device: file.dev(), inode: file.ino(), length: file.len(), changed })
        })
    }

    fn follow(&self, mut seen: [Option<Stamp>; 2], mut writers: Writers, sender: &watch::Sender<Loaded>) {
        let mut pending: Option<Pending> = None;
        while !sender.is_closed() {
            writers.listen(if pending.is_some() { BUSY_TICK } else { IDLE_TICK });
            let stamps = self.stamps();
            if stamps != seen {
                seen = stamps;
                writers.retarget(self.paths());
                let last = Instant::now();
                pending = Some(Pending { first: pending.map_or(last, |pending| pending.first), last });
            } else if writers.are_busy() {
                pending = pending.map(|pending| Pending { first: Instant::now(), ..pending });
            } else if pending.is_some_and(Pending::has_settled) {
                let files = Files::read(&self.dir);
                // Otherwise the two texts may be of different edits, and the next turn sees the change.
                if self.stamps() == seen {
                    pending = None;
                    let outcome = self.judge(files);
                    sender.send_if_modified(|loaded| loaded.update(outcome));
                }
            }
        }
    }

    fn judge(&self, files: Result<Files, Problems>) -> Result<Loaded, String> {
        Loaded::judge(&self.dir, files, &self.accept)
    }
}

impl Loaded {
    pub fn judge(
        dir: &Path,
        files: Result<Files, Problems>,
        accept: impl Fn(&Config) -> Result<(), String>,
    ) -> Result<Self, String> {
        let parsed = files.and_then(|files| Ok((files.parse(dir)?, files)));
        let (config, files) = parsed.map_err(|problems| problems.to_string())?;
        accept(&config).map(|()| Self { config: Arc::new(config), files: Arc::new(files), error: None })
    }

    pub fn log_warnings(&self) {
        self.config.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    }

    /// Gives whether anything changed.
    pub fn update(&mut self, outcome: Result<Self, String>) -> bool {
        let version = &self.config.snapshot.version;
        match outcome {
            Ok(next) if next.config.snapshot.version == *version && self.error.is_none() => return false,
            Err(error) if self.error.as_ref() == Some(&error) => return false,
            Ok(next) => {
                tracing::info!("loaded configuration {}", next.config.snapshot.version);
                next.log_warnings();
                *self = next;
            }
            Err(error) => {
                tracing::error!("the edit is refused, and configuration {version} goes on serving");
                error.lines().for_each(|line| tracing::error!("{line}"));
                self.error = Some(error);
            }
        }
        true
    }
}
