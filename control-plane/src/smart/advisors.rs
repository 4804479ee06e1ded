//! Asking the judge and the classifier on the filter's behalf, and charging for it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;
use tokio::sync::{Mutex, Semaphore, oneshot};
use turnout_judge::{Breaker, Hearing, Judge, RUBRIC_VERSION};
use turnout_ledger::{Call, LabelKind};
use turnout_proto::{self as proto, CallReport, Outcome};
use turnout_routing::{Advisor, Classifier, Consultation, Method, Opinion, Price, Spec, nano_usd};
use turnout_signals::{Brief, Protocol};

use super::now_us;
use crate::accounts::now_ms;
use crate::control::Control;
use crate::plan::Plan;
use crate::probes;
use crate::watched::{Watched, catch_up};

/// More questions than this at once are not asked. Nobody waits in shadow mode, so nothing else would bound them.
const MOST_AT_ONCE: usize = 64;
/// A local model may have to be loaded first.
const WARM_UP_DEADLINE: Duration = Duration::from_secs(60);
/// The account of a classifier that the environment names, as allow lists and the ledger see it.
const UNLISTED: &str = "classifier";

pub struct Advisors {
    judge: Mutex<Line>,
    classifier: Mutex<Line>,
    room: Semaphore,
}

impl Default for Advisors {
    fn default() -> Self {
        Self { judge: Mutex::default(), classifier: Mutex::default(), room: Semaphore::new(MOST_AT_ONCE) }
    }
}

/// A client with its warm connections, and its breaker. Both last for one revision of the plan.
#[derive(Default)]
struct Line {
    revision: u64,
    client: Option<Arc<Judge>>,
    breaker: Breaker,
}

/// Who is asked, and for how long.
struct Seat {
    advisor: Advisor,
    spec: Spec,
    listed: bool,
    protocol: Protocol,
    deadline: Duration,
}

impl Seat {
    fn of(plan: &Plan, advisor: Advisor) -> Option<Self> {
        let snapshot = &plan.config.snapshot;
        let (model, protocol, deadline_ms) = match (advisor, &snapshot.classifier) {
            (Advisor::Classifier, Some(Classifier { method: Method::Remote { protocol, model }, timeout_ms, .. })) => {
                (model.clone(), *protocol, *timeout_ms)
            }
            (Advisor::Classifier, _) => return None,
            _ => {
                snapshot.smart_routing.judge.as_ref().map(|it| (Some(it.model.clone()), it.protocol, it.deadline_ms))?
            }
        };
        let unlisted = || Spec {
            provider: UNLISTED.into(),
            model: std::env::var("CLASSIFIER_MODEL").as_deref().unwrap_or("default").into(),
        };
        let deadline = Duration::from_millis(deadline_ms.into());
        Some(Self { advisor, listed: model.is_some(), spec: model.unwrap_or_else(unlisted), protocol, deadline })
    }

    /// A prompt goes to a judge only where it could have gone as a call.
    fn check(&self, control: &Control, plan: &Plan, key: Option<&str>) -> Result<(), &'static str> {
        let (snapshot, Spec { provider, model }) = (&plan.config.snapshot, &self.spec);
        if key.is_some_and(|key| snapshot.keys.get(key).is_none_or(|key| !key.allows(provider, model))) {
            return Err("not_allowed");
        }
        match snapshot.providers.get(provider).filter(|_| self.listed) {
            Some(it) if !it.enabled || it.drained || it.by_cli => Err("provider_unavailable"),
            Some(it) if !it.serves_network(snapshot.network.or(control.readings.current().network)) => {
                Err("wrong_network")
            }
            _ => Ok(()),
        }
    }

    async fn connect(&self, plan: &Plan) -> Option<Judge> {
        let (Spec { provider, model }, protocol) = (&self.spec, self.protocol);
        if !self.listed {
            let url: url::Url = std::env::var("CLASSIFIER_BASE_URL").ok()?.parse().ok()?;
            let client = probes::http::client(url.scheme() == "https", None).await.ok()?;
            let key = std::env::var("CLASSIFIER_API_KEY").ok();
            return Some(Judge::at(protocol, client, url, model.to_string(), key.as_deref()));
        }
        let (connection, provider) =
            (plan.config.connections.get(provider)?, plan.config.snapshot.providers.get(provider)?);
        let mut covering = turnout_routing::Provider::clone(provider);
        covering.slots.retain(|slot| slot.models.as_ref().is_none_or(|models| models.contains(model)));
        let headers = probes::headers(&covering, connection, &plan.secrets);
        let headers = headers.filter(|_| covering.slots.is_empty() == provider.slots.is_empty())?;
        Some(Judge {
            protocol,
            client: probes::http::kept_open(&connection.upstream).await.ok()?,
            base_url: connection.base_url.clone(),
            headers: headers.into_iter().map(|(name, value)| (name, value.expose().to_owned())).collect(),
            model: model.to_string(),
            wire: provider.wire_for(model),
            dialect: provider.dialect,
            traits: provider.model_info.get(model).map(|info| info.traits.clone()).unwrap_or_default(),
        })
    }

    /// An error means that nobody was contacted.
    async fn hear(&self, control: &Control, plan: &Plan, asked: &Consultation) -> Result<Hearing, &'static str> {
        self.check(control, plan, asked.key.as_deref())?;
        let advisors = &control.smart.advisors;
        let _place = advisors.room.try_acquire().map_err(|_| "busy")?;
        let line = if self.advisor == Advisor::Classifier { &advisors.classifier } else { &advisors.judge };
        let judge = {
            let mut line = line.lock().await;
            if line.revision != plan.revision {
                *line =
                    Line { revision: plan.revision, client: self.connect(plan).await.map(Arc::new), ..Line::default() };
            }
            let judge = line.client.clone().ok_or("missing_key_or_address")?;
            line.breaker.admits(Instant::now()).then_some(judge).ok_or("circuit_open")?
        };
        let hearing = judge.ask(&asked.brief, self.deadline).await;
        line.lock().await.breaker.note(hearing.answer.is_ok(), Instant::now());
        Ok(hearing)
    }

    fn price<'a>(&self, plan: &'a Plan) -> Option<&'a Price> {
        plan.config.snapshot.providers.get(&self.spec.provider)?.price(&self.spec.model)
    }

    /// In billionths of a dollar; `None` if unknown.
    fn cost(&self, plan: &Plan, hearing: &Hearing) -> Option<u64> {
        hearing.stated_cost.map(nano_usd).or_else(|| Some(self.price(plan)?.cost(&hearing.usage?)))
    }

    /// Its own row in the ledger, charged to the key whose call it served.
    fn row(&self, plan: &Plan, asked: &Consultation, hearing: &Hearing) -> Call {
        let name = if self.advisor == Advisor::Classifier { "classifier" } else { "judge" };
        let (latency_ms, error) =
            (hearing.latency.as_millis() as u32, hearing.answer.as_ref().err().map_or("", |it| it));
        let cost = self.cost(plan, hearing);
        let attempt = proto::Attempt {
            provider: self.spec.provider.to_string(),
            model: self.spec.model.to_string(),
            duration_ms: latency_ms,
            status: hearing.status.into(),
            error: error.to_owned(),
            usage: hearing.usage.map(|usage| proto::Usage {
                input_tokens: usage.input,
                output_tokens: usage.output,
                cache_read_tokens: usage.cache_read,
                cache_write_tokens: usage.cache_write,
                reasoning_tokens: usage.reasoning,
                estimated: usage.estimated,
            }),
            cost_nano_usd: cost,
            ..proto::Attempt::default()
        };
        let caller = proto::Caller {
            key: asked.key.as_deref().unwrap_or_default().to_owned(),
            agent: asked.agent.clone().unwrap_or_default(),
            job: asked.job.clone(),
            project: asked.project.clone(),
            task_id: asked.request_id.clone(),
            ..proto::Caller::default()
        };
        let summary = format!("{name} -> {}", self.spec);
        Call::from(CallReport {
            id: format!("{}-{name}", asked.request_id),
            started_ms: now_ms().unsigned_abs().saturating_sub(latency_ms.into()),
            config_version: plan.config.snapshot.version.to_string(),
            operation: "judge".to_owned(),
            caller: Some(caller),
            routing: Some(proto::Routing { route_key: name.to_owned(), summary, ..proto::Routing::default() }),
            attempts: vec![attempt],
            outcome: if error.is_empty() { Outcome::Completed } else { Outcome::Failed }.into(),
            status: hearing.status.into(),
            error: error.to_owned(),
            latency_ms,
            charge_nano_usd: cost.or(hearing.usage.map(|usage| Price::STAND_IN.cost(&usage))).unwrap_or(0),
            ..CallReport::default()
        })
    }

    /// What `routing.judge` shows.
    fn minutes(&self, plan: &Plan, hearing: &Hearing) -> String {
        let mut minutes =
            hearing.answer.as_ref().map_or_else(|error| json!({ "error": error }), |answer| json!(answer));
        let cost = self.cost(plan, hearing).map(turnout_ledger::usd);
        for (field, value) in [
            ("answered", json!(hearing.answer.is_ok())),
            ("model", json!(self.spec.to_string())),
            ("rubric_version", json!(RUBRIC_VERSION)),
            ("latency_ms", json!(hearing.latency.as_millis())),
            ("input_tokens", json!(hearing.usage.map(|usage| usage.input))),
            ("output_tokens", json!(hearing.usage.map(|usage| usage.output))),
            ("cost", json!(cost)),
            ("cost_source", json!(cost.map(|_| hearing.stated_cost.map_or("estimated", |_| "provider")))),
        ] {
            minutes[field] = value;
        }
        minutes.to_string()
    }
}

/// Gives its opinion as soon as it has one, and then keeps the books, whether or not the filter is still waiting.
pub async fn consult(control: Arc<Control>, asked: Consultation, reply: oneshot::Sender<Opinion>) {
    let plan = control.plans.current();
    let Some(seat) = Seat::of(&plan, asked.advisor) else { return };
    let heard = seat.hear(&control, &plan, &asked).await;
    let hearing = heard.clone().unwrap_or_else(Hearing::failed);
    let _ = reply.send(hearing.answer.as_ref().map(|answer| answer.verdict).map_err(|error| (*error).to_owned()));
    if asked.advisor != Advisor::Classifier {
        let minutes = seat.minutes(&plan, &hearing);
        if let Err(error) = control.smart.store.label(&asked.request_id, LabelKind::Hearing, &minutes, now_us()).await {
            tracing::warn!("a verdict could not be kept: {error}");
        }
    }
    if heard.is_ok() {
        control.accounts.record_own(seat.row(&plan, &asked, &hearing), plan.config.clone()).await;
    }
}

/// Asks the judge one trivial question under each configuration, as soon as its network allows.
pub async fn keep_warm(control: Arc<Control>) {
    let (mut plans, mut readings, mut warmed) = (control.plans.clone(), control.readings.clone(), None);
    loop {
        let plan = catch_up(&mut plans);
        let version = Some(plan.config.snapshot.version.clone());
        if let Some(seat) = Seat::of(&plan, Advisor::Shadow).filter(|_| warmed != version)
            && seat.check(&control, &plan, None).is_ok()
        {
            warmed = version;
            tokio::spawn(warm_up(control.clone(), plan, Seat { deadline: WARM_UP_DEADLINE, ..seat }));
        }
        let changed = tokio::select! {
            changed = plans.changed() => changed,
            changed = readings.changed() => changed,
        };
        if changed.is_err() {
            return;
        }
    }
}

async fn warm_up(control: Arc<Control>, plan: Arc<Plan>, seat: Seat) {
    let asked = Consultation {
        advisor: seat.advisor,
        request_id: format!("warm-up-{}", now_us()),
        key: None,
        agent: None,
        job: "warm-up".to_owned(),
        project: String::new(),
        brief: Brief { current_request: "Say hello.".to_owned(), ..Brief::default() },
    };
    let heard = seat.hear(&control, &plan, &asked).await;
    if let Err(error) = heard.clone().and_then(|hearing| hearing.answer) {
        tracing::warn!("the judge {} failed its warm-up: {error}", seat.spec);
    }
    if let Ok(hearing) = heard {
        control.accounts.record_own(seat.row(&plan, &asked, &hearing), plan.config.clone()).await;
    }
}
