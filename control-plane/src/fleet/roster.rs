//! The Envoys of the other control planes, so that a push can wait for them too.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use turnout_ledger::Document;
use turnout_routing::token_digest;

use super::Documents;
use crate::accounts::now_ms;
use crate::control::Control;
use crate::editing::Envoy;
use crate::watched::catch_up;

const PREFIX: &str = "plane/";
const BEAT: Duration = Duration::from_secs(1);
/// After this silence a control plane is taken for dead, and its Envoys for moved or gone.
const DEAD: Duration = Duration::from_secs(10);
const FORGOTTEN: Duration = Duration::from_secs(300);

#[derive(Default, Serialize, Deserialize)]
struct Roll {
    envoys: Vec<Envoy>,
    /// A digest of the tokens that have to be the same everywhere.
    tokens: String,
}

struct Plane {
    version: i64,
    heard: Instant,
    envoys: Vec<Envoy>,
}

pub fn keep(control: &Arc<Control>, documents: &Documents) -> anyhow::Result<()> {
    let name = [PREFIX, &crate::state::random_token()?].concat();
    let tokens = token_digest(&[control.state.admin_token()?.expose(), control.state.xds_token()?.expose()].join("\n"));
    tokio::spawn(announce(control.clone(), documents.clone(), name.clone(), tokens.clone()));
    tokio::spawn(listen(control.clone(), documents.clone(), name, tokens));
    Ok(())
}

async fn announce(control: Arc<Control>, documents: Documents, name: String, tokens: String) {
    let (mut members, mut version) = (control.fleet.subscribe(), 0);
    loop {
        version = now_ms().max(version + 1);
        let body = serde_json::to_vec(&Roll { envoys: control.own_envoys(), tokens: tokens.clone() });
        // The poll says when PostgreSQL is away, and the next beat tries again.
        let _ = documents.store.offer(&name, Document { version, body: body.unwrap_or_default() }).await;
        let _ = tokio::time::timeout(BEAT, members.changed()).await;
    }
}

async fn listen(control: Arc<Control>, mut documents: Documents, own: String, tokens: String) {
    let mut planes = BTreeMap::<String, Plane>::new();
    loop {
        let _ = tokio::time::timeout(BEAT, documents.versions.changed()).await;
        let versions = catch_up(&mut documents.versions);
        planes.retain(|name, _| versions.contains_key(name));
        for (name, version) in versions.into_iter().filter(|(name, _)| name.starts_with(PREFIX) && *name != own) {
            let known = planes.get(&name);
            if known.is_some_and(|it| it.version == version && it.heard.elapsed() > FORGOTTEN) {
                let _ = documents.store.forget(&name).await;
            } else if known.is_none() && now_ms() - version > DEAD.as_millis() as i64 {
                // It died before this one started, or its clock is slow and its next beat will tell.
                planes.insert(name, Plane { version, heard: Instant::now(), envoys: Vec::new() });
            } else if known.is_none_or(|it| it.version != version)
                && let Ok(roll) = documents.read::<Roll>(&name).await
            {
                if known.is_none() && roll.tokens != tokens {
                    tracing::error!("another control plane has other tokens; give all the same {SHARED_TOKENS}");
                }
                planes.insert(name, Plane { version, heard: Instant::now(), envoys: roll.envoys });
            }
        }
        let mut living: Vec<_> = planes.values().filter(|plane| plane.heard.elapsed() < DEAD).collect();
        // An Envoy that has moved is still on its last control plane's roll, so the latest word counts.
        living.sort_by_key(|plane| plane.heard);
        let mut envoys = BTreeMap::new();
        envoys.extend(living.iter().flat_map(|plane| &plane.envoys).map(|it| (it.node.clone(), it.clone())));
        control.elsewhere.send_if_modified(|known| std::mem::replace(known, envoys) != *known);
    }
}

const SHARED_TOKENS: &str = "TURNOUT_ADMIN_TOKEN and TURNOUT_XDS_TOKEN";
