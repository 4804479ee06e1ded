//! Tells whether a program has begun to write one of the files and has not closed it yet.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use notify::event::{AccessKind, AccessMode, ModifyKind};
use notify::{Event, EventKind, RecommendedWatcher, RecursiveMode, Watcher};

/// A writer that keeps a file open is taken to have finished after this long without a write.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

pub struct Writers {
    watcher: RecommendedWatcher,
    events: mpsc::Receiver<notify::Result<Event>>,
    /// With every link resolved, as events name them.
    files: Vec<PathBuf>,
    /// The time of the last write to each file that is still open.
    open: HashMap<PathBuf, Instant>,
}

impl Writers {
    pub fn watch(paths: [PathBuf; 2]) -> notify::Result<Self> {
        let (sender, events) = mpsc::channel();
        let mut writers =
            Self { watcher: notify::recommended_watcher(sender)?, events, files: Vec::new(), open: HashMap::new() };
        writers.retarget(paths);
        Ok(writers)
    }

    /// Follows the paths to where they lead now. A folder that is gone is watched again when its files are back.
    pub fn retarget(&mut self, paths: [PathBuf; 2]) {
        let resolve = |path: PathBuf| {
            path.canonicalize().ok().or_else(|| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?)))
        };
        let files: Vec<PathBuf> = paths.into_iter().filter_map(resolve).collect();
        let folders: Vec<_> = files.iter().filter_map(|file| file.parent()).collect();
        for left in self.files.iter().filter_map(|file| file.parent()).filter(|folder| !folders.contains(folder)) {
            // The watch of a deleted folder has ended by itself.
            let _ = self.watcher.unwatch(left);
        }
        for folder in folders {
            if let Err(error) = self.watcher.watch(folder, RecursiveMode::NonRecursive) {
                tracing::warn!("cannot watch {} for unfinished writes: {error}", folder.display());
            }
        }
        self.open.retain(|file, _| files.contains(file));
        self.files = files;
    }

    /// Takes in events until one concerns the files, or for `timeout`.
    pub fn listen(&mut self, timeout: Duration) {
        let mut deadline = Instant::now() + timeout;
        while let Ok(event) = self.events.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            if event.is_ok_and(|event| self.note(&event)) {
                deadline = Instant::now();
            }
        }
    }

    /// Gives whether the event changed one of the files.
    fn note(&mut self, event: &Event) -> bool {
        let Some(file) = event.paths.iter().find(|path| self.files.contains(path)) else { return false };
        let writing = match event.kind {
            EventKind::Modify(ModifyKind::Data(_)) => true,
            EventKind::Create(_) => file.symlink_metadata().is_ok_and(|file| file.is_file() && file.len() == 0),
            EventKind::Access(AccessKind::Close(AccessMode::Write))
            | EventKind::Modify(ModifyKind::Name(_))
            | EventKind::Remove(_) => false,
            _ => return false,
        };
        // Only Linux reports that a file was closed.
        if writing && cfg!(target_os = "linux") {
            self.open.insert(file.clone(), Instant::now());
        } else {
            self.open.remove(file);
        }
        true
    }

    pub fn are_busy(&self) -> bool {
        self.open.values().any(|written| written.elapsed() < LONGEST_PAUSE)
    }
}
