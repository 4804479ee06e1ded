//! Where call reports end up.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use prost::Message;
use tokio::sync::watch;
use turnout_config::Config;
use turnout_proto::{self as proto, CallReports, ReportBatch};
use turnout_routing::token_digest;

use crate::plan::Plan;
use crate::state::StateDir;

pub struct Accounts {
    access: watch::Sender<Arc<Access>>,
}

/// Token digests that the state store, and not the configuration, has the say over.
#[derive(Default)]
pub struct Access {
    pub revoked: BTreeSet<String>,
    pub operators: BTreeSet<String>,
}

impl Accounts {
    pub async fn open(state: &StateDir, _plans: watch::Receiver<Arc<Plan>>) -> Result<Self> {
        let operators = [token_digest(state.admin_token()?.expose())].into();
        Ok(Self { access: watch::Sender::new(Arc::new(Access { operators, ..Access::default() })) })
    }

    pub fn access(&self) -> watch::Receiver<Arc<Access>> {
        self.access.subscribe()
    }

    /// Asked for before each configuration is pushed, and once a second.
    pub async fn totals(&self, _config: &Config) -> proto::Accounts {
        proto::Accounts::default()
    }

    /// Each Envoy has one batch in flight, and sends the next when this one is acknowledged.
    pub async fn record(&self, _instance: &str, batch: ReportBatch, _config: &Config) -> proto::Accounts {
        let calls = CallReports::decode(batch.calls.as_slice()).unwrap_or_default().calls;
        for routing in calls.iter().filter_map(|call| call.routing.as_ref()) {
            tracing::info!("route {} [network={}]", routing.summary, routing.network);
        }
        proto::Accounts { acknowledged: Some(batch.sequence), spend: Vec::new() }
    }
}
