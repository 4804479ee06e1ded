//! What one worker thread keeps between callbacks.
//!
//! Envoy never enters a VM that is already running, and no borrow here outlives a callback.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use prost::Message;
use proxy_wasm::hostcalls;
use turnout_proto::names::VM_ID;
use turnout_proto::{CallReport, CallReports, ReportBatch};
use turnout_routing::{Breakers, Facts, Live, Seal, Secrets, Snapshot};
use uuid::Uuid;

use crate::answer::Answer;
use crate::call::Call;
use crate::caller::Proven;
use crate::shared::{self, Epoch, Settings};
use crate::{host, memory, meters, outbox};

/// Code that runs once in a call has left the processor's caches by the next, and takes several times as long.
const ENCODED_TOGETHER: usize = 16;

pub type SharedCall = Rc<RefCell<Call>>;

/// What a call is decided and served from. A call keeps the one that it began with.
pub struct State {
    pub snapshot: Rc<Snapshot>,
    pub secrets: Rc<Secrets>,
    pub live: Live,
    pub breakers: Breakers,
    pub proven: Proven,
    /// When the first of the cooldowns in `live` ends.
    stale_ms: Option<u64>,
}

impl State {
    fn new(Settings { snapshot, secrets }: Settings) -> Self {
        let mut live = Live::new(&snapshot, &secrets, shared::readings());
        if snapshot.smart_routing.enabled {
            live.experience = shared::experience().into();
        }
        let breakers = shared::parse_breakers(&shared::breaker_table());
        if snapshot.breakers.enabled {
            live.cooling = breakers.cooling(host::now_ms());
        }
        Self { stale_ms: live.cooling.expires_ms(), snapshot, secrets, live, breakers, proven: Proven::default() }
    }

    pub fn seal(&self, facts: &Facts) -> Seal {
        Seal { secret: self.secrets.seal.clone(), key: facts.key.clone() }
    }
}

thread_local! {
    static STATE: RefCell<(Epoch, Option<Rc<State>>)> = RefCell::default();
    /// The calls that no provider has begun to answer, by request id.
    static WAITING: RefCell<BTreeMap<u128, SharedCall>> = RefCell::default();
    static VM: u64 = getrandom::u64().unwrap_or_default();
    /// Refusals that wait for the rest of a request body, with the time at which they stop waiting.
    static REFUSALS: RefCell<BTreeMap<u32, (u64, Answer)>> = RefCell::default();
    static REPORTS: RefCell<ReportBatch> = RefCell::default();
    /// Reports that are yet to be encoded into the batch.
    static FILED: RefCell<CallReports> = RefCell::default();
    static RANDOM: RefCell<fastrand::Rng> = RefCell::new(fastrand::Rng::with_seed(getrandom::u64().unwrap_or_default()));
}

/// The state for a request whose headers have just arrived; `None` until the control plane has sent one.
pub fn state() -> Option<Rc<State>> {
    let published = Epoch::read();
    STATE.with_borrow_mut(|(seen, state)| {
        let newer = (published.config != seen.config).then(|| next_settings(published)).flatten();
        if newer.is_some() {
            seen.config = published.config;
        }
        let stale = state.as_ref().and_then(|it| it.stale_ms).is_some_and(|stale_ms| host::now_ms() >= stale_ms);
        if newer.is_some() || stale || (published.readings, published.breakers) != (seen.readings, seen.breakers) {
            (seen.readings, seen.breakers) = (published.readings, published.breakers);
            let kept = state.as_ref().map(|it| Settings { snapshot: it.snapshot.clone(), secrets: it.secrets.clone() });
            *state = newer.or(kept).map(|settings| Rc::new(State::new(settings)));
        }
        state.clone()
    })
}

/// Shared data reaches a worker at once, and routes only when its event loop gets to them. A snapshot waits for both.
fn next_settings(published: Epoch) -> Option<Settings> {
    let routes: u64 = host::property(&["xds", "route_name"])?.parse().ok()?;
    let config = (routes >= published.routes).then(shared::config)?.filter(|config| routes >= config.routes)?;
    Settings::parse(&config).ok()
}

/// A UUIDv7: ids that sort by time keep the ledger's index cheap to append to.
pub fn new_id(now_ms: u64) -> Uuid {
    let mut random = [0; 10];
    RANDOM.with_borrow_mut(|rng| rng.fill(&mut random));
    uuid::Builder::from_unix_timestamp_millis(now_ms, &random).into_uuid()
}

pub fn new_seed() -> u32 {
    RANDOM.with_borrow_mut(|rng| rng.u32(..))
}

pub fn add_waiting(id: Uuid, call: &SharedCall) {
    WAITING.with_borrow_mut(|calls| calls.insert(id.as_u128(), call.clone()));
}

pub fn waiting(id: &str) -> Option<SharedCall> {
    WAITING.with_borrow(|calls| calls.get(&Uuid::try_parse(id).ok()?.as_u128()).cloned())
}

pub fn remove_waiting(id: Uuid) {
    WAITING.with_borrow_mut(|calls| calls.remove(&id.as_u128()));
}

/// Tells this VM from the other workers', and from one that it replaced.
pub fn vm() -> u64 {
    VM.with(|vm| *vm)
}

pub fn hold_refusal(context: u32, until_ms: u64, answer: Answer) {
    REFUSALS.with_borrow_mut(|refusals| refusals.insert(context, (until_ms, answer)));
}

pub fn take_refusal(context: u32) -> Option<Answer> {
    REFUSALS.with_borrow_mut(|refusals| refusals.remove(&context)).map(|(_, answer)| answer)
}

/// `budget` names the key whose budget the call is charged to.
pub fn report(call: CallReport, budget: Option<&str>) {
    if let Some(key) = budget {
        REPORTS.with_borrow_mut(|batch| outbox::add_charge(batch, key.to_owned(), call.charge_nano_usd));
    }
    let filed = FILED.with_borrow_mut(|filed| {
        filed.calls.push(call);
        filed.calls.len()
    });
    if filed >= ENCODED_TOGETHER {
        encode_reports();
    }
}

fn encode_reports() {
    FILED.with_borrow_mut(|filed| {
        REPORTS.with_borrow_mut(|batch| {
            batch.count += filed.calls.len() as u32;
            let _ = filed.encode(&mut batch.calls);
        });
        filed.calls.clear();
    });
}

/// Tells the other Envoys.
pub fn share_seat(seat: turnout_proto::Seat) {
    REPORTS.with_borrow_mut(|batch| batch.tidings.get_or_insert_default().seats.push(seat));
}

pub fn share_use(key: &str, used: turnout_routing::Used) {
    if used != [0; 2] {
        REPORTS.with_borrow_mut(|batch| batch.tidings.get_or_insert_default().add_use(key, used));
    }
}

pub fn tick() {
    let now = host::now_ms();
    meters::pay_tabs(now);
    encode_reports();
    if REPORTS.with_borrow(|batch| batch.count > 0 || batch.tidings.is_some())
        && let Ok(Some(queue)) = hostcalls::resolve_shared_queue(VM_ID, shared::REPORT_QUEUE)
    {
        let _ = hostcalls::enqueue_shared_queue(queue, Some(&REPORTS.take().encode_to_vec()));
    }

    memory::tick(now);
    REFUSALS.with_borrow_mut(|refusals| {
        for (context, (_, answer)) in refusals.extract_if(.., |_, (until_ms, _)| now >= *until_ms) {
            if hostcalls::set_effective_context(context).is_ok() {
                answer.send();
            }
        }
    });
    let overdue: Vec<SharedCall> =
        WAITING.with_borrow(|calls| calls.values().filter(|call| call.borrow().is_overdue(now)).cloned().collect());
    for call in overdue {
        call.borrow_mut().time_out();
    }
}
