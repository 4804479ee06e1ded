//! Some of what a provider hands out works only with the credential that made it: signed reasoning, and the ids of
//! stored responses. These carry their issuer with them, so no Envoy has anything to remember.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use turnout_wire::stable_hash;

use crate::{Candidate, Choice, Destination, Name, Owner, Secret, Snapshot};

const ISSUER_DIGITS: usize = 8;
const MAC_BYTES: usize = 10;
const MARK: &str = "_to";

/// Eight hex digits that stand for a credential without naming it.
pub fn issuer(provider: &str, label: Option<&str>) -> String {
    let hash = stable_hash([provider, "#", label.unwrap_or("")].concat().as_bytes());
    hex::encode(((hash ^ hash >> 32) as u32).to_be_bytes())
}

impl Candidate {
    /// Whether this is the account that is written first, which is taken to have signed what carries no issuer.
    /// An account that leads only because those before it are skipped, cooling or have lost the seat is not.
    pub fn is_written_first(&self, slot: Option<&Name>, choice: &Choice, snapshot: &Snapshot) -> bool {
        let leads = match choice {
            Choice::Pool { name, .. } | Choice::Subagents { to: Destination::Pool(name), .. } => {
                let head = snapshot.pools.get(name).and_then(|pool| pool.members.first());
                head.is_some_and(|head| head.provider == self.provider.id && head.model == self.model)
            }
            _ => self.rank == 0,
        };
        let mut slots = self.provider.slots.iter();
        let first = slots.find(|slot| slot.models.as_ref().is_none_or(|models| models.contains(&self.model)));
        leads && first.map(|slot| &slot.label) == slot
    }
}

/// Binds a stored response's id to its issuer and to the turnout key that made it.
#[derive(Clone, Debug)]
pub struct Seal {
    pub secret: Secret,
    pub key: Option<Name>,
}

impl Seal {
    pub fn close(&self, issuer: &str, id: &str) -> String {
        let tag = self.mac(issuer, id).map(|mac| mac.finalize().into_bytes()).unwrap_or_default();
        [id, MARK, issuer, &hex::encode(tag.get(..MAC_BYTES).unwrap_or_default())].concat()
    }

    /// Gives the provider's own id and who stores it, unless the id was sealed for another key, or never.
    pub fn open<'a>(&self, snapshot: &Snapshot, sealed: &'a str) -> Option<(&'a str, Owner)> {
        let (id, tail) = sealed.rsplit_once(MARK)?;
        let (wanted, tag) = tail.split_at_checked(ISSUER_DIGITS)?;
        let tag = hex::decode(tag).ok().filter(|tag| tag.len() == MAC_BYTES)?;
        self.mac(wanted, id)?.verify_truncated_left(&tag).ok()?;
        snapshot.providers.values().find_map(|provider| {
            let mut labels = provider.slots.iter().map(|slot| Some(&slot.label)).chain([None]);
            let label = labels.find(|label| issuer(&provider.id, label.map(AsRef::as_ref)) == wanted)?;
            Some((id, Owner::Slot { provider: provider.id.clone(), label: label.cloned() }))
        })
    }

    fn mac(&self, issuer: &str, id: &str) -> Option<Hmac<Sha256>> {
        let mac = Hmac::new_from_slice(self.secret.expose().as_bytes()).ok()?;
        let parts = [self.key.as_deref().unwrap_or(""), "\0", issuer, id];
        Some(parts.into_iter().fold(mac, Mac::chain_update))
    }
}
