//! Reading a large file takes a good part of a second, and an edit meets the same two texts again and again.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// What is in force, and a draft.
const KEPT: usize = 2;

/// What was last made of a few texts, with the latest in front.
pub(crate) struct Recent<K, V>(Mutex<VecDeque<(K, Arc<V>)>>);

impl<K, V> Recent<K, V> {
    pub const fn new() -> Self {
        Self(Mutex::new(VecDeque::new()))
    }

    pub fn known<Q: ?Sized>(&self, key: &Q) -> Option<Arc<V>>
    where
        K: PartialEq<Q>,
    {
        self.kept().iter().find(|(known, _)| known == key).map(|(_, value)| value.clone())
    }

    fn kept(&self) -> MutexGuard<'_, VecDeque<(K, Arc<V>)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `make` must depend on nothing but the key.
    pub fn get<Q, E>(&self, key: &Q, make: impl FnOnce() -> Result<V, E>) -> Result<Arc<V>, E>
    where
        Q: ToOwned<Owned = K> + ?Sized,
        K: PartialEq<Q>,
    {
        let value = self.known(key).map_or_else(|| make().map(Arc::new), Ok)?;
        let mut kept = self.kept();
        kept.retain(|(known, _)| known != key);
        kept.push_front((key.to_owned(), value.clone()));
        kept.truncate(KEPT);
        Ok(value)
    }
}
