//! The three-step route lookup: no wildcards, no scoring, no tie-breaks.

use crate::{Band, BandSource, Complexity, Facts, Name, Route, Snapshot};

pub(crate) struct Matched<'a> {
    pub key: Name,
    pub step: u8,
    pub route: &'a Route,
}

pub(crate) fn lookup<'a>(snapshot: &'a Snapshot, facts: &Facts) -> Matched<'a> {
    let written = |step: u8, key: &str| {
        snapshot.routes.get_key_value(key).map(|(key, route)| Matched { key: key.clone(), step, route })
    };
    let with_agent = facts.agent.as_deref().and_then(|agent| written(1, &[&facts.job, agent].join("/")));
    // A job with a slash in it would reach another agent's route by the second step.
    with_agent.or_else(|| written(2, &facts.job).filter(|_| !facts.job.contains('/'))).unwrap_or_else(|| Matched {
        key: ["defaults.", facts.class().name()].concat().into(),
        step: 3,
        route: snapshot.defaults.route(facts.class()),
    })
}

impl Matched<'_> {
    pub fn band(&self, snapshot: &Snapshot, facts: &Facts) -> (Band, BandSource) {
        let (ceiling, source) = match (self.route.complexity, facts.band) {
            (Complexity::Fixed(band), _) => (band, BandSource::Route),
            (Complexity::FromCaller, Some(band)) => (band, BandSource::Caller),
            (Complexity::FromCaller, None) => {
                (snapshot.defaults.band(facts.class()), BandSource::Default(facts.class()))
            }
        };
        let lowered = facts.classified.filter(|band| *band < ceiling && source != BandSource::Route);
        lowered.map_or((ceiling, source), |band| (band, BandSource::Classifier))
    }
}
