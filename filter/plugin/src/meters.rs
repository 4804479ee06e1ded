//! Counting calls against their keys' meters, which all workers share.
//!
//! Shared data is dear to read. So for a key that has only a budget, and much of it left, a worker runs a tab: it
//! remembers what was left until anyone's spend changes, and adds up small charges until its next tick.

use std::cell::RefCell;
use std::collections::BTreeMap;

use turnout_routing::{Budget, Demand, Key, Name, Throttled};

use crate::{host, shared, worker};

/// A tab is paid as soon as it comes to one part in this many of what is left.
const TAB_PARTS: u64 = 1000;

struct Tab {
    budget: Budget,
    /// Of the budget, when spend had changed `changes` times.
    left: u64,
    changes: u64,
    owed: u64,
}

thread_local! {
    static TABS: RefCell<BTreeMap<Name, Tab>> = RefCell::default();
}

pub fn admit(key: &Key, demand: Demand) -> Result<(), Throttled> {
    let changes = shared::spend_changes().filter(|_| !key.has_rates());
    let is_current = |tab: &Tab| Some(tab.changes) == changes && Some(tab.budget) == key.budget;
    if TABS.with_borrow(|tabs| tabs.get(&key.name).is_some_and(is_current)) {
        return Ok(());
    }
    let (owed, now) = (close_tab(&key.name), host::now_ms());
    let (used, left) = shared::with_meter(&key.name, |meter| {
        meter.charge(owed, now);
        (meter.admit(key, demand, now), key.budget.map_or(0, |budget| meter.left(budget)))
    });
    if let Some((changes, budget)) = changes.zip(key.budget).filter(|_| left > 0) {
        TABS.with_borrow_mut(|tabs| tabs.insert(key.name.clone(), Tab { budget, left, changes, owed: 0 }));
    }
    used.map(|used| worker::share_use(&key.name, used))
}

pub fn settle(key: &Key, demand: Demand, tokens: u64, charge: u64, now_ms: u64) {
    let add = |tab: &mut Tab| {
        tab.owed = tab.owed.checked_add(charge).filter(|owed| *owed < tab.left / TAB_PARTS)?;
        Some(())
    };
    if !key.has_rates() && TABS.with_borrow_mut(|tabs| tabs.get_mut(&key.name).and_then(add)).is_some() {
        return;
    }
    let owed = close_tab(&key.name);
    let used = shared::with_meter(&key.name, |meter| {
        meter.charge(owed, now_ms);
        meter.settle(key, demand, tokens, charge, now_ms)
    });
    worker::share_use(&key.name, used);
}

fn close_tab(key: &str) -> u64 {
    TABS.with_borrow_mut(|tabs| tabs.remove(key)).map_or(0, |tab| tab.owed)
}

/// Before the calls' reports are handed on, because their acknowledgement takes these charges off again.
pub fn pay_tabs(now_ms: u64) {
    for (key, tab) in TABS.take().into_iter().filter(|(_, tab)| tab.owed > 0) {
        shared::with_meter(&key, |meter| meter.charge(tab.owed, now_ms));
    }
}
