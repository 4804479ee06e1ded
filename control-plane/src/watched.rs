//! Reading a watched value without keeping its lock.
//!
//! The guard from `borrow` lives to the end of its statement. If that statement takes a second lock, whose holder is
//! about to send, the whole control plane stops. So clippy refuses `borrow` everywhere else.

#![expect(clippy::disallowed_methods, reason = "each guard ends within its function")]

use tokio::sync::watch::{Receiver, Sender};

pub trait Watched<T> {
    fn current(&self) -> T;
}

impl<T: Clone> Watched<T> for Sender<T> {
    fn current(&self) -> T {
        self.borrow().clone()
    }
}

impl<T: Clone> Watched<T> for Receiver<T> {
    fn current(&self) -> T {
        self.borrow().clone()
    }
}

/// The current value, which then no longer counts as a change.
pub fn catch_up<T: Clone>(receiver: &mut Receiver<T>) -> T {
    receiver.borrow_and_update().clone()
}
