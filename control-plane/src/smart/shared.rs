//! One experience for the whole fleet. Each control plane applies its own lessons to it, in turn.

use std::sync::Arc;

use turnout_routing::Experiences;

use super::{Smart, TICK};
use crate::accounts::now_ms;
use crate::fleet::Documents;
use crate::watched::Watched;

const EXPERIENCE: &str = "experience";

impl Smart {
    pub(super) async fn share(self: Arc<Self>, documents: Documents) {
        let (mut following, saved) = (documents.follow(EXPERIENCE), self.pushed.current());
        loop {
            following.changed_or(|| self.memory().unshared.iter().flatten().next().is_some()).await;
            let lessons = self.memory().unshared.clone().unwrap_or_default();
            let merged = documents.amend(EXPERIENCE, |shared: &mut Option<Experiences>| {
                // Its version is the time up to which it has faded.
                let (mut all, now) = (shared.clone().unwrap_or_else(|| (*saved).clone()), now_ms().unsigned_abs());
                all.age(now.saturating_sub(all.version) as f32 / 1000.0);
                all.version = all.version.max(now);
                lessons.iter().for_each(|lesson| lesson(&mut all));
                if !lessons.is_empty() {
                    *shared = Some(all.clone());
                }
                all
            });
            if let Some(mut all) = following.acted(merged.await) {
                let memory = &mut *self.memory();
                let unshared = memory.unshared.get_or_insert_default();
                unshared.drain(..lessons.len());
                unshared.iter().for_each(|lesson| lesson(&mut all));
                memory.learned = all;
            }
            tokio::time::sleep(TICK / 2).await;
        }
    }
}
