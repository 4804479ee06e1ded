//! The prompt classifier. It may lower the band of a `from-caller` route, and can do nothing else.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use turnout_signals::{Protocol, Tier, Veto, assess, veto};
use turnout_wire::{Operation, Request};

use crate::{Band, BandSource, Choice, Decision, Facts, Snapshot, Spec};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Classifier {
    pub method: Method,
    pub timeout_ms: u32,
    pub max_request_bytes: u32,
    /// The bands that it may lower a call to.
    pub bands: BTreeSet<Band>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    /// The signals, inside the filter.
    Builtin,
    /// With no model, the control plane's environment says where to ask.
    Remote { protocol: Protocol, model: Option<Spec> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Classification {
    Vetoed(Veto),
    Decided(Tier),
    Ask,
}

impl Classifier {
    /// How far the filter gets by itself. `None` if the call is not the classifier's business.
    pub fn begin(snapshot: &Snapshot, decision: &Decision, facts: &Facts, request: &Request) -> Option<Classification> {
        let classifier = snapshot.classifier.as_ref()?;
        let Choice::Route { band, band_source: BandSource::Caller | BandSource::Default(_), .. } = decision.choice
        else {
            return None;
        };
        // A passthrough sends the caller's own model, whatever the band.
        let served_by_band = !decision.chain.first()?.passthrough && facts.operation != Operation::CountTokens;
        if !served_by_band || *classifier.bands.first()? >= band {
            return None;
        }
        let turn = request.turn();
        Some(match (veto(request, &turn, classifier.max_request_bytes as usize), &classifier.method) {
            (Some(veto), _) => Classification::Vetoed(veto),
            (None, Method::Remote { .. }) => Classification::Ask,
            (None, Method::Builtin) => {
                let assessment = assess(request, &turn, None, snapshot.smart_routing.weights());
                Classification::Decided(Tier::of(assessment.complexity(None)))
            }
        })
    }
}
