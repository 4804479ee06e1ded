//! Keeping the catalogue and learned ceilings the same on every control plane.

use std::fs::File;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use turnout_ledger::Document;

use super::learned::Learned;
use super::{Knowledge, now_ms, store};
use crate::fleet::Documents;
use crate::watched::Watched;

const CATALOGUE: &str = "catalogue";
const CEILINGS: &str = "ceilings";

impl Knowledge {
    /// The newest catalogue wins, whichever control plane's folder it was synced into.
    pub async fn share_catalogue(self: &Arc<Self>, documents: &Documents) -> Result<()> {
        let shared = documents.store.versions().await?.get(CATALOGUE).copied().unwrap_or(0);
        if let Err(error) = self.exchange_catalogues(documents, shared).await {
            tracing::warn!("the catalogue is not shared yet: {error:#}");
        }
        let (knowledge, documents) = (self.clone(), documents.clone());
        tokio::spawn(async move {
            let (mut following, mut offered) = (documents.follow(CATALOGUE), 0);
            loop {
                following.changed_or(|| knowledge.catalogue_version() != offered).await;
                offered = knowledge.catalogue_version();
                let shared = documents.versions.current().get(CATALOGUE).copied().unwrap_or(0);
                following.acted(knowledge.exchange_catalogues(&documents, shared).await);
            }
        });
        Ok(())
    }

    fn catalogue_version(&self) -> i64 {
        let written = store::written(&self.state).and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        written.map_or(0, |time| time.as_millis() as i64)
    }

    async fn exchange_catalogues(&self, documents: &Documents, shared: i64) -> Result<()> {
        let version = self.catalogue_version();
        if version > shared {
            // A damaged file stays this control plane's own trouble, and it has said so.
            let Ok(catalog) = store::read(self.state.path()) else { return Ok(()) };
            documents.store.offer(CATALOGUE, Document { version, body: serde_json::to_vec(&catalog)? }).await?;
        } else if version < shared
            && let Some(Document { version, body }) = documents.store.document(CATALOGUE).await?
        {
            let file = File::open(self.state.write(store::FILE, &body)?)?;
            file.set_modified(UNIX_EPOCH + Duration::from_millis(version.unsigned_abs()))?;
            self.news.notify_one();
        }
        Ok(())
    }

    pub async fn share_ceilings(self: Arc<Self>, documents: Documents) {
        let mut following = documents.follow(CEILINGS);
        loop {
            following.changed_or(|| self.lock().unshared).await;
            let shared = documents.amend(CEILINGS, |theirs: &mut Learned| {
                let mut inner = self.lock();
                if inner.learned.absorb(theirs, now_ms()) {
                    inner.unsaved = true;
                    self.news.notify_one();
                }
                std::mem::take(&mut inner.unshared).then(|| *theirs = inner.learned.ceilings())
            });
            if following.acted(shared.await).is_none() {
                self.lock().unshared = true;
            }
        }
    }
}
