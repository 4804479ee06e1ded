//! Jobs on disk, where one user's other MCP servers can read them. Each has a folder, which its owner keeps locked.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use tempfile::NamedTempFile;

use crate::job::{Job, State};

const PREFIX: &str = "job-";
const MOST_KEPT: usize = 100;
const KEPT_FOR: SignedDuration = SignedDuration::from_hours(24);

pub struct Store(PathBuf);

impl Store {
    pub fn open(dir: &Path) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
        let store = Self(dir.to_owned());
        store.prune();
        Ok(store)
    }

    /// A new job. It counts as running for as long as the file is open.
    pub fn create(&self) -> io::Result<(Job, File)> {
        self.prune();
        let started = Timestamp::now();
        let prefix = format!("{PREFIX}{:x}-", started.as_millisecond());
        let folder = tempfile::Builder::new().prefix(&prefix).rand_bytes(4).tempdir_in(&self.0)?.keep();
        let lock = File::open(&folder)?;
        lock.lock()?;
        let id = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let job = Job { id, started, ..Job::default() };
        self.save(&job).map(|()| (job, lock))
    }

    pub fn save(&self, job: &Job) -> io::Result<()> {
        let folder = self.0.join(&job.id);
        for (name, bytes) in [("answer", job.answer.as_bytes()), ("job.json", &serde_json::to_vec(job)?)] {
            let mut draft = NamedTempFile::new_in(&folder)?;
            draft.write_all(bytes)?;
            draft.persist(folder.join(name))?;
        }
        Ok(())
    }

    /// Without its answer.
    pub fn load(&self, id: &str) -> Option<Job> {
        let folder = self.0.join(Some(id).filter(|id| is_id(id))?);
        // Before the record is read: an owner saves the end of a job before it lets go.
        let owned = File::open(&folder).ok()?.try_lock_shared().is_err();
        let mut job: Job = serde_json::from_slice(&fs::read(folder.join("job.json")).ok()?).ok()?;
        if job.state == State::Running && !owned {
            job.state = State::Killed;
        }
        Some(job).filter(|job| job.id == id)
    }

    pub fn with_answer(&self, job: Job) -> io::Result<Job> {
        Ok(Job { answer: fs::read_to_string(self.0.join(&job.id).join("answer"))?, ..job })
    }

    pub fn newest_first(&self) -> impl Iterator<Item = Job> {
        let names =
            fs::read_dir(&self.0).into_iter().flatten().filter_map(|it| it.ok()?.file_name().into_string().ok());
        let mut names: Vec<String> = names.collect();
        names.sort_unstable();
        names.into_iter().rev().filter_map(|id| self.load(&id))
    }

    fn prune(&self) {
        let oldest = Timestamp::now() - KEPT_FOR;
        for (index, job) in self.newest_first().filter(|job| job.state != State::Running).enumerate() {
            if index >= MOST_KEPT || job.ended.unwrap_or(job.started) < oldest {
                let _ = fs::remove_dir_all(self.0.join(job.id));
            }
        }
    }
}

fn is_id(id: &str) -> bool {
    id.starts_with(PREFIX) && id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
}
