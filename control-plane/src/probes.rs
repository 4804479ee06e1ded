//! Watches the network and the providers. A provider is never touched off its networks, or while that is unknown.

pub mod http;
mod provider;
mod sensor;

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::{mpsc, watch};
use tokio::task::{self, JoinHandle};
use turnout_config::{Config, Sensor};
use turnout_routing::{Name, Network, Readings, Secrets};

pub use self::provider::{Examined, Target, headers};
pub use self::sensor::read as read_network;
use crate::knowledge::Knowledge;
use crate::watched::{Watched, catch_up};

pub type State = (Arc<Config>, Arc<Secrets>);

/// Runs until `state`'s sender is dropped.
pub fn start(mut state: watch::Receiver<State>, knowledge: Arc<Knowledge>) -> watch::Receiver<Readings> {
    let (published, receiver) = watch::channel(Readings::default());
    let (reporter, mut reports) = mpsc::unbounded_channel();
    let mut probes =
        Probes { reporter, knowledge, sensor: None, providers: BTreeMap::new(), readings: Readings::default() };
    tokio::spawn(async move {
        let mut current = catch_up(&mut state);
        let mut batch = Vec::new();
        probes.reconcile(&current);
        loop {
            tokio::select! {
                changed = state.changed() => {
                    if changed.is_err() {
                        return;
                    }
                    current = catch_up(&mut state);
                    probes.reconcile(&current);
                }
                _ = reports.recv_many(&mut batch, usize::MAX) => {
                    batch.drain(..).for_each(|(from, report)| probes.note(from, report, &current));
                }
            }
            if published.current() != probes.readings {
                published.send_replace(probes.readings.clone());
            }
        }
    });
    receiver
}

enum Report {
    Network(Option<Network>),
    Reachable(Name, bool),
}

/// Each report carries its task's id, so that a replaced task's last word is ignored.
type Reporter = mpsc::UnboundedSender<(task::Id, Report)>;

/// A task that watches `subject`, and ends when this is dropped.
struct Watcher<T> {
    subject: T,
    task: JoinHandle<()>,
}

impl<T> Drop for Watcher<T> {
    fn drop(&mut self) {
        self.task.abort();
    }
}

struct Probes {
    reporter: Reporter,
    knowledge: Arc<Knowledge>,
    sensor: Option<Watcher<Sensor>>,
    providers: BTreeMap<Name, Watcher<Arc<Target>>>,
    readings: Readings,
}

impl Probes {
    fn note(&mut self, from: task::Id, report: Report, state: &State) {
        match report {
            Report::Network(network) if self.sensor.as_ref().is_some_and(|sensor| sensor.task.id() == from) => {
                self.readings.network = network;
                self.reconcile(state);
            }
            Report::Reachable(id, reachable) if self.providers.get(&id).is_some_and(|it| it.task.id() == from) => {
                self.readings.reachable.insert(id, reachable);
            }
            _ => {}
        }
    }

    /// Leaves running exactly the watchers that the state and the network call for.
    fn reconcile(&mut self, (config, secrets): &State) {
        let running = self.sensor.as_ref().map(|watcher| &watcher.subject);
        if running != config.sensor.as_ref() {
            if running.map(|sensor| &sensor.source) != config.sensor.as_ref().map(|sensor| &sensor.source) {
                self.readings.network = None;
            }
            self.sensor = config.sensor.clone().map(|subject| Watcher {
                task: tokio::spawn(sensor::watch(subject.clone(), self.reporter.clone())),
                subject,
            });
        }

        let network = config.snapshot.network.or(self.readings.network);
        let mut before = std::mem::take(&mut self.providers);
        let mut reachable = std::mem::take(&mut self.readings.reachable);
        for target in Target::all(config, secrets, network) {
            let (id, old) = (target.id.clone(), before.remove(&target.id));
            if old.as_ref().is_some_and(|old| old.subject.is_same_place(&target)) {
                self.readings.reachable.extend(reachable.remove_entry(&id));
            }
            let watcher = match old {
                Some(old) if *old.subject == target => old,
                _ => {
                    let subject = Arc::new(target);
                    let watch = provider::watch(subject.clone(), self.reporter.clone(), self.knowledge.clone());
                    Watcher { task: tokio::spawn(watch), subject }
                }
            };
            self.providers.insert(id, watcher);
        }
    }
}
