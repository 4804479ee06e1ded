//! Whether a lane is at work. Only the walk looks, so asking for a job's status uses up no evidence.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use walkdir::{DirEntry, WalkDir};

use crate::processes;

/// A fifteenth of one core is more than an idle runtime's timers take.
const BUSY_SHARE: u32 = 15;
const MOST_FILES: usize = 50_000;
const GENERATED: [&str; 2] = ["node_modules", "target"];

pub struct Watch {
    guard: u32,
    router: Vec<SocketAddr>,
    folders: Vec<PathBuf>,
    checked: SystemTime,
    cpu: Duration,
    output_bytes: usize,
    called_router: bool,
}

impl Watch {
    pub fn new(guard: u32, router: Vec<SocketAddr>, folders: Vec<PathBuf>) -> Self {
        let checked = SystemTime::now();
        Self { guard, router, folders, checked, cpu: Duration::ZERO, output_bytes: 0, called_router: false }
    }

    /// A call can come and go between two checks, so this is done more often.
    pub fn glance(&mut self) {
        self.called_router = self.called_router || processes::connected(&processes::tree(self.guard), &self.router);
    }

    /// What shows that the lane has worked since the last check, if anything does.
    pub fn check(&mut self, output_bytes: usize) -> Option<&'static str> {
        let since = std::mem::replace(&mut self.checked, SystemTime::now());
        let cpu = processes::tree(self.guard).iter().map(|process| process.cpu).sum::<Duration>().max(self.cpu);
        let gained = cpu - std::mem::replace(&mut self.cpu, cpu);
        let called_router = std::mem::take(&mut self.called_router);
        if std::mem::replace(&mut self.output_bytes, output_bytes) < output_bytes {
            Some("output")
        } else if called_router {
            Some("router-traffic")
        } else if gained * BUSY_SHARE > since.elapsed().unwrap_or_default() {
            Some("cpu")
        } else {
            self.changed(since).then_some("working-tree")
        }
    }

    fn changed(&self, since: SystemTime) -> bool {
        let hidden = |name: &str| name.starts_with('.') || GENERATED.contains(&name);
        let wanted = move |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().to_str().is_some_and(hidden);
        let entries = self.folders.iter().flat_map(|folder| WalkDir::new(folder).into_iter().filter_entry(wanted));
        let mut times = entries.take(MOST_FILES).filter_map(|entry| entry.ok()?.metadata().ok()?.modified().ok());
        // A file dated in the future would otherwise count for ever.
        times.any(|modified| since <= modified && modified <= SystemTime::now())
    }
}
