//! What a provider knows and remembers. It outlasts a stop and a restart.

use std::collections::{HashMap, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex, MutexGuard};

use tokio::sync::watch;

use crate::script::Script;
use crate::wires::{Answer, Refusal, Stored};
use crate::{Fault, Recorded, Totals, Wire};

pub(crate) struct Account {
    pub name: String,
    /// The first is the one that its configuration names.
    pub wires: Vec<Wire>,
    pub max_output: Option<u64>,
    pub signer: RandomState,
    /// False while a [`Fault::Pause`] holds its replies.
    pub released: watch::Sender<bool>,
    pub state: Mutex<State>,
}

pub(crate) struct State {
    /// `None` takes any caller.
    pub keys: Option<Vec<String>>,
    /// `None` takes any model.
    pub models: Option<Vec<String>>,
    pub models_status: u16,
    pub script: Script,
    pub next_faults: VecDeque<Fault>,
    pub standing_fault: Option<Fault>,
    pub key_faults: HashMap<String, Fault>,
    /// `None` while recording is off.
    pub requests: Option<Vec<Recorded>>,
    pub rejections: Vec<String>,
    pub connections: usize,
    pub calls: usize,
    pub open_replies: usize,
    pub totals: Totals,
    pub stored: HashMap<String, Stored>,
    pub pace: Pace,
}

/// How much work a provider puts into a call.
pub(crate) enum Pace {
    Strict,
    /// The next call is checked, and its answer is kept.
    Learning,
    /// Every call gets this answer, unread.
    Instant(Arc<Answer>),
}

impl Account {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    /// A signature that no other account can make.
    pub fn sign(&self, text: &str) -> String {
        format!("Sim+{:016x}/==", self.signer.hash_one(text))
    }

    /// The caller's key, which is blank where none is needed.
    pub fn authenticate(&self, wire: Wire, request: &Recorded) -> Result<String, Refusal> {
        let own_header = request.header(if wire == Wire::Messages { "x-api-key" } else { "api-key" });
        let key = own_header.or_else(|| request.header("authorization")?.strip_prefix("Bearer ")).unwrap_or_default();
        match &self.state().keys {
            Some(keys) if !keys.iter().any(|known| known == key) => {
                Err(Refusal::new(401, "The API key is missing or wrong.").code("invalid_api_key"))
            }
            _ => Ok(key.to_owned()),
        }
    }

    pub fn check_model(&self, model: &str) -> Result<(), Refusal> {
        match &self.state().models {
            Some(models) if !models.iter().any(|known| known == model) => {
                Err(Refusal::new(404, format!("model: {model} does not exist")).code("model_not_found"))
            }
            _ => Ok(()),
        }
    }

    pub fn take_fault(&self, key: &str) -> Option<Fault> {
        let mut state = self.state();
        let next = state.next_faults.pop_front();
        next.or_else(|| state.key_faults.get(key).or(state.standing_fault.as_ref()).cloned())
    }
}
