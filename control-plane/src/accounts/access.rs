//! The tokens that the state store, and not the configuration, has the say over.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::{Mutex, watch};
use turnout_ledger::{Error, OperatorToken, Revocation, Role, StateStore};
use turnout_routing::token_digest;

use super::now_ms;
use crate::state::StateDir;

/// The name of the token from `TURNOUT_ADMIN_TOKEN` or the state folder.
const FIRST_OPERATOR: &str = "admin";

#[derive(Clone, Debug, PartialEq)]
pub struct Operator {
    pub name: String,
    pub role: Role,
}

/// Both are by token digest.
#[derive(Clone, Default)]
pub struct Access {
    pub revoked: BTreeMap<String, Revocation>,
    pub operators: BTreeMap<String, Operator>,
}

pub struct Tokens {
    store: StateStore,
    access: watch::Sender<Arc<Access>>,
    /// Revocations that are in force, and not on disk yet.
    unsaved: Mutex<Vec<Revocation>>,
}

impl Tokens {
    pub async fn open(state: &StateDir) -> anyhow::Result<Self> {
        let store = StateStore::open(state.path()).await?;
        let revoked = store.revocations().await?.into_iter().map(|it| (it.digest.clone(), it)).collect();
        let live = store.tokens().await?.into_iter().filter(|token| token.revoked_ms.is_none());
        let mut operators: BTreeMap<_, _> =
            live.map(|OperatorToken { digest, name, role, .. }| (digest, Operator { name, role })).collect();
        let first = Operator { name: FIRST_OPERATOR.to_owned(), role: Role::Admin };
        operators.insert(token_digest(state.admin_token()?.expose()), first);
        Ok(Self {
            store,
            access: watch::Sender::new(Arc::new(Access { revoked, operators })),
            unsaved: Mutex::default(),
        })
    }

    pub fn subscribe(&self) -> watch::Receiver<Arc<Access>> {
        self.access.subscribe()
    }

    pub fn access(&self) -> Arc<Access> {
        self.access.borrow().clone()
    }

    /// Whose token this is.
    pub fn operator(&self, token: &str) -> Option<Operator> {
        self.access().operators.get(&token_digest(token)).cloned()
    }

    /// A change always makes a new `Arc`, which is how each Envoy's stream notices it.
    fn change(&self, change: impl FnOnce(&mut Access)) {
        self.access.send_modify(|access| {
            let mut changed = Access::clone(access);
            change(&mut changed);
            *access = Arc::new(changed);
        });
    }

    /// It is in force at once. After an error it stays so, and [`Tokens::save`] tries again.
    pub async fn revoke_key(&self, revocation: Revocation) -> Result<(), Error> {
        let mut unsaved = self.unsaved.lock().await;
        self.change(|access| _ = access.revoked.entry(revocation.digest.clone()).or_insert(revocation.clone()));
        unsaved.push(revocation);
        drop(unsaved);
        self.save().await
    }

    pub async fn save(&self) -> Result<(), Error> {
        let mut unsaved = self.unsaved.lock().await;
        while let Some(revocation) = unsaved.last() {
            self.store.revoke(revocation).await?;
            unsaved.pop();
        }
        Ok(())
    }

    pub async fn add_operator(&self, operator: Operator, token: &str) -> Result<(), Error> {
        if operator.name == FIRST_OPERATOR {
            return Err(Error::NameTaken(operator.name));
        }
        let digest = token_digest(token);
        self.store.add_token(&operator.name, operator.role, &digest, now_ms()).await?;
        self.change(|access| drop(access.operators.insert(digest, operator)));
        Ok(())
    }

    /// False when no token that was made here has that name.
    pub async fn revoke_operator(&self, name: &str) -> Result<bool, Error> {
        if name == FIRST_OPERATOR {
            return Ok(false);
        }
        self.change(|access| access.operators.retain(|_, operator| operator.name != name));
        self.store.revoke_token(name, now_ms()).await
    }

    pub async fn operators(&self) -> Result<Vec<OperatorToken>, Error> {
        self.store.tokens().await
    }
}
