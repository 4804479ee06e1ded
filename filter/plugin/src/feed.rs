//! The one stream to the control plane. It publishes what comes down to the workers, and sends their reports up.

use prost::Message;
use proxy_wasm::hostcalls;
use proxy_wasm::types::{BufferType, MetricType};
use turnout_proto::names::{CONTROL_CLUSTER, QUEUED_REPORTS_GAUGE};
use turnout_proto::{
    Accounts, Breakers, Config, ConfigAck, FromFilter, Hello, ReportBatch, Tidings, ToFilter, from_filter, to_filter,
};

use crate::outbox::Outbox;
use crate::shared::{self, Epoch, Settings};
use crate::tidings::{self, WaitingSeats};
use crate::{host, worker};

const RECONNECT_MS: u64 = 250;
/// Each time a batch has waited this long, the other Envoys are told of the spend that the ledger has yet to take.
const BEHIND_MS: u64 = 400;
const UNAUTHENTICATED: u32 = 16;

pub struct Feed {
    hello: Hello,
    authorization: String,
    link: Link,
    outbox: Outbox,
    /// When the batch in flight is overdue.
    behind_ms: u64,
    seats: WaitingSeats,
    queue: u32,
    gauge: u32,
    readings_expire_ms: u64,
    /// The epoch of the breakers that this stream last carried.
    breakers_sent: u64,
}

#[derive(Clone, Copy)]
enum Link {
    Down {
        retry_ms: u64,
    },
    /// No reports are sent until the control plane has spoken, so that none pile up in a dead connection.
    Opened(u32),
    Idle(u32),
    AwaitingAck(u32),
}

impl Feed {
    pub fn new(token: &str) -> Self {
        let node = host::property(&["xds", "node", "id"]).unwrap_or_default();
        Self {
            hello: Hello { node, instance: worker::new_id(host::now_ms()).to_string() },
            authorization: ["Bearer ", token].concat(),
            link: Link::Down { retry_ms: 0 },
            outbox: Outbox::default(),
            behind_ms: 0,
            seats: WaitingSeats::default(),
            queue: hostcalls::register_shared_queue(shared::REPORT_QUEUE).unwrap_or_default(),
            gauge: hostcalls::define_metric(MetricType::Gauge, QUEUED_REPORTS_GAUGE).unwrap_or_default(),
            readings_expire_ms: 0,
            breakers_sent: 0,
        }
    }

    pub fn on_tick(&mut self) {
        let now = host::now_ms();
        if now >= self.readings_expire_ms {
            shared::publish_readings(&[]);
        }
        let breakers = Epoch::read().breakers;
        if breakers != self.breakers_sent && matches!(self.link, Link::Idle(_) | Link::AwaitingAck(_)) {
            self.breakers_sent = breakers;
            self.send(from_filter::Message::Breakers(Breakers { table: shared::breaker_table() }));
        }
        if matches!(self.link, Link::AwaitingAck(_)) && now >= self.behind_ms {
            self.behind_ms = now + BEHIND_MS;
            self.tell(tidings::backlogs(self.outbox.charged()));
        }
        if matches!(self.link, Link::Down { retry_ms } if now >= retry_ms) {
            let metadata = vec![("authorization", self.authorization.as_bytes())];
            if let Ok(stream) = hostcalls::open_grpc_stream(CONTROL_CLUSTER, "turnout.v1.Feed", "Follow", metadata) {
                (self.link, self.breakers_sent) = (Link::Opened(stream), 0);
                self.send(from_filter::Message::Hello(self.hello.clone()));
            }
        }
    }

    pub fn on_close(&mut self, status: u32) {
        if status == UNAUTHENTICATED {
            host::warn("the control plane refuses this Envoy's token; run `turnout bootstrap` again");
        }
        self.link = Link::Down { retry_ms: host::now_ms() + RECONNECT_MS };
    }

    pub fn on_reports(&mut self) {
        while let Ok(Some(batch)) = hostcalls::dequeue_shared_queue(self.queue) {
            let mut batch = ReportBatch::decode(batch.as_slice()).unwrap_or_default();
            self.tell(batch.tidings.take());
            if batch.count > 0 {
                self.outbox.push(batch);
            }
        }
        self.send_reports();
    }

    pub fn on_message(&mut self, size: usize) {
        if let Link::Opened(stream) = self.link {
            self.link = Link::Idle(stream);
            let seats = self.seats.take();
            self.tell(seats);
        }
        let message = ToFilter::decode(host::read_body(BufferType::GrpcReceiveBuffer, size).as_slice());
        match message.ok().and_then(|message| message.message) {
            Some(to_filter::Message::Config(config)) => {
                let error = take_config(&config).err().unwrap_or_default();
                self.send(from_filter::Message::ConfigAck(ConfigAck { revision: config.revision, error }));
            }
            Some(to_filter::Message::Availability(availability)) => {
                self.readings_expire_ms = host::now_ms() + u64::from(availability.ttl_ms);
                shared::publish_readings(&availability.readings);
            }
            Some(to_filter::Message::Experience(experience)) => shared::publish_experience(&experience),
            Some(to_filter::Message::Accounts(accounts)) => self.take_accounts(accounts),
            Some(to_filter::Message::Breakers(fleet)) => {
                let (fleet, now) = (shared::parse_breakers(&fleet.table), host::now_ms());
                shared::change_breakers(|breakers| breakers.merge(&fleet, now));
            }
            Some(to_filter::Message::Tidings(heard)) => tidings::hear(&heard, host::now_ms()),
            None => {}
        }
        self.send_reports();
    }

    fn take_accounts(&mut self, accounts: Accounts) {
        let batch = accounts.acknowledged.and_then(|sequence| self.outbox.acknowledge(sequence));
        if let (Some(_), Link::AwaitingAck(stream)) = (&batch, self.link) {
            self.link = Link::Idle(stream);
        }
        let (mut charges, now) = (batch.unwrap_or_default().charges, host::now_ms());
        for spend in accounts.spend {
            let (total, charge) = (Some((spend.nano_usd, spend.resets_ms)), charges.remove(&spend.key).unwrap_or(0));
            shared::with_meter(&spend.key, |meter| meter.reconcile(total, charge, now));
        }
        for (key, charge) in charges {
            shared::with_meter(&key, |meter| meter.reconcile(None, charge, now));
        }
    }

    fn tell(&mut self, tidings: Option<Tidings>) {
        match (tidings, self.link) {
            (Some(tidings), Link::Idle(_) | Link::AwaitingAck(_)) => self.send(from_filter::Message::Tidings(tidings)),
            (Some(tidings), _) => self.seats.keep(tidings),
            (None, _) => {}
        }
    }

    fn send_reports(&mut self) {
        let _ = hostcalls::record_metric(self.gauge, self.outbox.count());
        if let Link::Idle(stream) = self.link
            && let Some(batch) = self.outbox.next()
        {
            (self.link, self.behind_ms) = (Link::AwaitingAck(stream), host::now_ms() + BEHIND_MS);
            self.send(from_filter::Message::Reports(batch));
        }
    }

    fn send(&mut self, message: from_filter::Message) {
        let (Link::Opened(stream) | Link::Idle(stream) | Link::AwaitingAck(stream)) = self.link else { return };
        let bytes = FromFilter { message: Some(message) }.encode_to_vec();
        if hostcalls::send_grpc_stream_message(stream, Some(&bytes), false).is_err() {
            self.link = Link::Down { retry_ms: 0 };
        }
    }
}

fn take_config(config: &Config) -> Result<(), String> {
    let settings = Settings::parse(config).inspect_err(|error| host::warn(error))?;
    for key in settings.snapshot.keys.values().filter(|key| key.is_metered()) {
        shared::with_meter(&key.name, |_| ());
    }
    shared::publish_config(config);
    Ok(())
}
