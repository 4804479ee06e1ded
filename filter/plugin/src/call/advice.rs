//! Asking the judge or the classifier before a call starts. Whatever goes wrong, the call goes on as first decided.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use proxy_wasm::hostcalls;
use proxy_wasm::types::{Action, BufferType, MapType};
use turnout_proto::names::{CONSULT_PATH, CONTROL_CLUSTER};
use turnout_routing::{Account, Advisor, Band, Classification, Classifier, Consultation, Facts, Opinion, decide};

use super::{Call, Stage};
use crate::answer::JSON;
use crate::headers::Headers;
use crate::{host, worker};

const UNREACHABLE: &str = "control_plane_unreachable";

thread_local! {
    /// The ids of the calls that wait for an opinion, by the token of their question.
    static ASKED: RefCell<BTreeMap<u32, String>> = RefCell::default();
}

/// One that a call waits on.
pub(super) struct Question {
    advisor: Advisor,
    token: u32,
}

impl Drop for Question {
    fn drop(&mut self) {
        ASKED.with_borrow_mut(|asked| asked.remove(&self.token));
    }
}

/// The control plane has answered, or Envoy has stopped waiting for it. The SDK tells whichever context was active
/// when the question went out, and for a cohort that is the root.
pub fn on_opinion(token: u32, size: usize) {
    let call = ASKED.with_borrow(|asked| worker::waiting(asked.get(&token)?));
    if call.is_some_and(|call| call.borrow_mut().on_opinion(size) == Action::Continue) {
        let _ = hostcalls::resume_http_request();
    }
}

impl Call {
    /// Starts the call, unless it must wait for an opinion first.
    pub fn begin(&mut self, front: u32) -> Action {
        self.front = Some(front);
        let wanted = if self.order.decision.smart.is_some() { self.judge() } else { self.classifier() };
        match wanted.map(|(advisor, wait_ms)| (advisor, self.consult(advisor, wait_ms))) {
            None | Some((Advisor::Shadow, Some(_))) => self.account(None),
            Some((advisor, Some(token))) => {
                ASKED.with_borrow_mut(|asked| asked.insert(token, self.id().to_owned()));
                self.stage = Stage::Consulting(Question { advisor, token });
                self.account(Some("abandoned"));
                return Action::Pause;
            }
            Some((advisor, None)) => self.heed(advisor, Err(UNREACHABLE.to_owned())),
        }
        self.start(front)
    }

    fn on_opinion(&mut self, size: usize) -> Action {
        let Stage::Consulting(Question { advisor, .. }) = self.stage else { return Action::Pause };
        let Some(front) = self.front.filter(|front| hostcalls::set_effective_context(*front).is_ok()) else {
            return Action::Pause;
        };
        let body = host::read_body(BufferType::HttpCallResponseBody, size);
        let opinion = serde_json::from_slice(&body).unwrap_or_else(|_| {
            let timed_out = Headers::read(MapType::HttpCallResponseHeaders).get(":status") == Some("504");
            Err(if timed_out { "deadline" } else { UNREACHABLE }.to_owned())
        });
        self.heed(advisor, opinion);
        self.start(front)
    }

    fn judge(&self) -> Option<(Advisor, u32)> {
        let judge = self.state.snapshot.smart_routing.judge.as_ref()?;
        let advisor = if judge.shadow { Advisor::Shadow } else { Advisor::Judge };
        self.order.facts.smart.as_ref()?.trigger?.consults().then_some((advisor, judge.deadline_ms))
    }

    fn classifier(&mut self) -> Option<(Advisor, u32)> {
        let (snapshot, order) = (&self.state.snapshot, &self.order);
        match Classifier::begin(snapshot, &order.decision, &order.facts, &order.source.as_ref()?.request)? {
            Classification::Ask => return Some((Advisor::Classifier, snapshot.classifier.as_ref()?.timeout_ms)),
            Classification::Vetoed(veto) => self.note_classifier(veto.name().to_owned()),
            Classification::Decided(tier) => self.lower(tier.into()),
        }
        None
    }

    /// Gives the question's token, if it went out.
    fn consult(&self, advisor: Advisor, wait_ms: u32) -> Option<u32> {
        let (source, facts) = (self.order.source.as_ref()?, &self.order.facts);
        let consultation = Consultation {
            advisor,
            request_id: self.id().to_owned(),
            key: facts.key.clone(),
            agent: facts.agent.clone(),
            job: facts.job.clone(),
            project: self.record.report.caller.as_ref().map(|it| it.project.clone()).unwrap_or_default(),
            brief: self.state.snapshot.smart_routing.brief(&source.request),
        };
        let body = serde_json::to_vec(&consultation).unwrap_or_default();
        let token = ["Bearer ", &self.state.secrets.cli_token()].concat();
        let headers = vec![
            (":method", "POST"),
            (":authority", "turnout"),
            (":path", CONSULT_PATH),
            ("authorization", &token),
            ("content-type", JSON),
        ];
        let wait = Duration::from_millis(wait_ms.into());
        hostcalls::dispatch_http_call(CONTROL_CLUSTER, headers, Some(&body), Vec::new(), wait).ok()
    }

    fn heed(&mut self, advisor: Advisor, opinion: Opinion) {
        match (advisor, opinion) {
            (Advisor::Classifier, Err(error)) => self.note_classifier(["error:", &error].concat()),
            (Advisor::Classifier, Ok(verdict)) => match verdict.tier {
                Some(tier) => self.lower(tier.into()),
                None => self.note_classifier("abstained".to_owned()),
            },
            (_, Err(error)) => self.account(Some(&error)),
            (_, Ok(verdict)) => {
                let mut facts = self.order.facts.clone();
                if let (Some(signals), Some(judge)) = (&mut facts.smart, &self.state.snapshot.smart_routing.judge) {
                    signals.verdict = judge.bar.obeyed(&verdict);
                }
                self.decide_again(facts);
                self.account(None);
            }
        }
    }

    fn lower(&mut self, band: Band) {
        let allowed = self.state.snapshot.classifier.as_ref().is_some_and(|it| it.bands.contains(&band));
        let lowered = allowed
            && self.order.decision.choice.band().is_some_and(|ceiling| band < ceiling)
            && self.decide_again(Facts { classified: Some(band), ..self.order.facts.clone() });
        self.note_classifier([if lowered { "lowered:" } else { "kept:" }, band.name()].concat());
    }

    /// An opinion never turns a call that could be served into one that is refused.
    fn decide_again(&mut self, facts: Facts) -> bool {
        let decision = decide(&self.state.snapshot, &self.state.live, &facts);
        let servable = decision.refusal.is_none();
        if servable {
            self.record.decided(&decision, &facts);
            self.longest_timeout_ms = super::longest_timeout_ms(&decision);
            (self.order.decision, self.order.facts) = (decision, facts);
        }
        servable
    }

    fn note_classifier(&mut self, note: String) {
        self.record.report.routing.get_or_insert_default().classifier = note;
    }

    /// Records how a virtual model was resolved, if one was.
    fn account(&mut self, judge_error: Option<&str>) {
        let (snapshot, order) = (&self.state.snapshot, &self.order);
        let Some(account) = Account::of(snapshot, &order.decision, &order.facts, judge_error) else { return };
        let routing = self.record.report.routing.get_or_insert_default();
        routing.smart = serde_json::to_string(&account).unwrap_or_default();
        let settings = &snapshot.smart_routing;
        let recorded = order.source.as_ref().filter(|_| settings.record_prompts);
        routing.prompt = recorded.map(|source| settings.brief(&source.request).current_request);
    }
}
