//! The tokens that the state store, and not the configuration, has the say over.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::{Mutex, watch};
use turnout_ledger::{ACCESS, Error, OperatorToken, Revocation, Role, StateStore};
use turnout_routing::token_digest;

use super::now_ms;
use crate::fleet::Documents;
use crate::state::StateDir;
use crate::watched::Watched;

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
    store: Arc<StateStore>,
    access: watch::Sender<Arc<Access>>,
    /// Held while the store is read or changed, so that an older reading never replaces a newer change.
    unsaved: Mutex<Unsaved>,
}

/// Revocations that are in force, and not in the store yet.
#[derive(Default)]
struct Unsaved {
    keys: Vec<Revocation>,
    operators: Vec<String>,
}

impl Tokens {
    pub async fn open(state: &StateDir, store: Arc<StateStore>) -> anyhow::Result<Self> {
        let first = Operator { name: FIRST_OPERATOR.to_owned(), role: Role::Admin };
        let operators = [(token_digest(state.admin_token()?.expose()), first)].into();
        let access = watch::Sender::new(Arc::new(Access { operators, ..Access::default() }));
        let tokens = Self { store, access, unsaved: Mutex::default() };
        tokens.reload().await?;
        Ok(tokens)
    }

    /// Takes in what other control planes change.
    pub async fn follow(self: Arc<Self>, documents: Documents) {
        let mut following = documents.follow(ACCESS);
        loop {
            following.changed().await;
            following.acted(self.reload().await);
        }
    }

    async fn reload(&self) -> Result<(), Error> {
        let unsaved = self.unsaved.lock().await;
        let (revoked, tokens) = (self.store.revocations().await?, self.store.tokens().await?);
        let live = tokens.into_iter().filter(|it| it.revoked_ms.is_none() && !unsaved.operators.contains(&it.name));
        self.change(|access| {
            access.revoked.extend(revoked.into_iter().map(|it| (it.digest.clone(), it)));
            access.operators.retain(|_, operator| operator.name == FIRST_OPERATOR);
            access.operators.extend(live.map(|it| (it.digest, Operator { name: it.name, role: it.role })));
        });
        Ok(())
    }

    pub fn subscribe(&self) -> watch::Receiver<Arc<Access>> {
        self.access.subscribe()
    }

    pub fn access(&self) -> Arc<Access> {
        self.access.current()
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
        self.change(|access| _ = access.revoked.entry(revocation.digest.clone()).or_insert(revocation.clone()));
        self.unsaved.lock().await.keys.push(revocation);
        self.save().await
    }

    pub async fn save(&self) -> Result<(), Error> {
        let mut unsaved = self.unsaved.lock().await;
        while let Some(revocation) = unsaved.keys.last() {
            self.store.revoke(revocation).await?;
            unsaved.keys.pop();
        }
        while let Some(name) = unsaved.operators.last() {
            self.store.revoke_token(name, now_ms()).await?;
            unsaved.operators.pop();
        }
        Ok(())
    }

    pub async fn add_operator(&self, operator: Operator, token: &str) -> Result<(), Error> {
        if operator.name == FIRST_OPERATOR {
            return Err(Error::NameTaken(operator.name));
        }
        self.save().await?;
        let (digest, _turn) = (token_digest(token), self.unsaved.lock().await);
        self.store.add_token(&operator.name, operator.role, &digest, now_ms()).await?;
        self.change(|access| drop(access.operators.insert(digest, operator)));
        Ok(())
    }

    /// False when no token that was made here has that name.
    pub async fn revoke_operator(&self, name: &str) -> Result<bool, Error> {
        if name == FIRST_OPERATOR {
            return Ok(false);
        }
        let mut unsaved = self.unsaved.lock().await;
        self.change(|access| access.operators.retain(|_, operator| operator.name != name));
        self.store.revoke_token(name, now_ms()).await.inspect_err(|_| unsaved.operators.push(name.to_owned()))
    }

    pub async fn operators(&self) -> Result<Vec<OperatorToken>, Error> {
        self.store.tokens().await
    }
}
