//! The stream to each Envoy's filter: snapshots and availability go down, acknowledgements and reports come up.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures::stream::{FuturesUnordered, StreamExt};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::{MissedTickBehavior, timeout};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming};
use turnout_proto::feed_server::Feed;
use turnout_proto::{
    Accounts, Availability, Breakers, Config, FORMAT, FromFilter, Hello, ToFilter, from_filter, to_filter,
};
use turnout_routing::{Name, Secrets};

use crate::accounts::{Access, Told};
use crate::control::Control;
use crate::fleet::Digest;
use crate::plan::Plan;
use crate::watched::{Watched, catch_up};

/// How often availability and spend are sent although nothing prompted it.
const HEARTBEAT: Duration = Duration::from_secs(1);
/// How long an Envoy trusts availability after the control plane falls silent.
const READINGS_TTL_MS: u32 = 10_000;

/// How long a feed waits for its Envoy's xDS stream to turn up here.
const MEETING: Duration = Duration::from_millis(300);
/// The least time between two digests of other Envoys' tidings.
const DIGESTS: Duration = Duration::from_millis(50);

pub struct FeedService(pub Arc<Control>);

#[tonic::async_trait]
impl Feed for FeedService {
    type FollowStream = ReceiverStream<Result<ToFilter, Status>>;

    async fn follow(&self, request: Request<Streaming<FromFilter>>) -> Result<Response<Self::FollowStream>, Status> {
        let (outgoing, stream) = mpsc::channel(4);
        let control = self.0.clone();
        tokio::spawn(async move {
            if let Err(error) = follow(&control, request.into_inner(), outgoing).await {
                tracing::debug!("a filter's stream ended: {error:#}");
            }
        });
        Ok(Response::new(ReceiverStream::new(stream)))
    }
}

struct Follower<'a> {
    control: &'a Control,
    hello: Hello,
    outgoing: mpsc::Sender<Result<ToFilter, Status>>,
    /// What was last pushed.
    pushed: Option<(Arc<Plan>, Arc<Access>)>,
    told: Told,
    /// The batch that is being recorded. The stream goes on meanwhile, so a busy ledger holds up no revocation.
    recording: FuturesUnordered<JoinHandle<u64>>,
}

async fn follow(
    control: &Control,
    mut incoming: Streaming<FromFilter>,
    outgoing: mpsc::Sender<Result<ToFilter, Status>>,
) -> Result<()> {
    let Some(from_filter::Message::Hello(hello)) = incoming.message().await?.and_then(|it| it.message) else {
        bail!("it did not begin with a greeting");
    };
    // A snapshot has to follow this control plane's own routes. A feed that is turned away tries the next one.
    let mut fleet = control.fleet.subscribe();
    let met = timeout(MEETING, fleet.wait_for(|fleet| fleet.contains_key(&hello.node))).await.is_ok();
    ensure!(met, "{} takes its routes from another control plane", hello.node);
    let node = hello.node.clone();
    let stay = || control.fleet.current().get(&node).and_then(|member| member.since);
    let since = stay().context("its xDS stream has ended")?;

    let mut follower =
        Follower { control, hello, outgoing, pushed: None, told: Told::default(), recording: FuturesUnordered::new() };
    let mut plans = control.plans.clone();
    let (mut readings, mut access) = (control.readings.clone(), control.accounts.access());
    let (mut breakers, mut heard) = (control.knowledge.breakers.subscribe(), control.commons.heard.subscribe());
    breakers.mark_changed();
    let mut experience = control.smart.pushed.subscribe();
    experience.mark_changed();
    let mut heartbeat = tokio::time::interval(HEARTBEAT);
    let (mut digest, mut digests) = (Digest::default(), tokio::time::interval(DIGESTS));
    digests.set_missed_tick_behavior(MissedTickBehavior::Delay);
    for tidings in control.commons.briefing() {
        follower.send(to_filter::Message::Tidings(tidings)).await?;
    }
    loop {
        ensure!(stay() == Some(since), "its xDS stream has ended");
        follower.push_config().await?;
        tokio::select! {
            biased;
            changed = access.changed() => changed?,
            changed = plans.changed() => changed?,
            changed = fleet.changed() => changed?,
            changed = readings.changed() => {
                changed?;
                follower.push_availability().await?;
            }
            Some(sequence) = follower.recording.next() => follower.push_totals(&follower.plan(), Some(sequence?)).await?,
            _ = heartbeat.tick() => {
                follower.push_availability().await?;
                // Totals that hold an unacknowledged batch would make the filter count it twice.
                if follower.recording.is_empty() {
                    follower.push_totals(&follower.plan(), None).await?;
                }
            }
            changed = experience.changed() => {
                changed?;
                let experience = serde_json::to_vec(&catch_up(&mut experience))?;
                follower.send(to_filter::Message::Experience(experience)).await?;
            }
            changed = breakers.changed() => {
                changed?;
                let table = serde_json::to_vec(&catch_up(&mut breakers))?;
                follower.send(to_filter::Message::Breakers(Breakers { table })).await?;
            }
            _ = digests.tick(), if !digest.is_empty() => {
                let tidings = digest.take(&control.commons, &follower.hello.instance);
                follower.send(to_filter::Message::Tidings(tidings)).await?;
            }
            message = incoming.message() => follower.receive(message?.context("Envoy closed it")?).await?,
            tidings = heard.recv() => match tidings {
                Ok(tidings) if tidings.instance != follower.hello.instance => digest.add(&tidings),
                _ => {}
            },
        }
    }
}

impl Follower<'_> {
    fn plan(&self) -> Arc<Plan> {
        self.control.plans.current()
    }

    /// A snapshot follows its clusters and routes. A revocation waits for nothing, and goes with the older plan.
    async fn push_config(&mut self) -> Result<()> {
        let (newest, access) = (self.plan(), self.control.accounts.access().current());
        let routes = self.control.fleet.current().get(&self.hello.node).map_or(0, |member| member.routes);
        let plan = match &self.pushed {
            _ if routes >= newest.topology.revision => newest,
            Some((plan, _)) => plan.clone(),
            None => return Ok(()),
        };
        if self.pushed.as_ref().is_some_and(|pushed| Arc::ptr_eq(&pushed.0, &plan) && Arc::ptr_eq(&pushed.1, &access)) {
            return Ok(());
        }
        let operators = access.operators.keys().cloned().collect();
        let mut secrets = Secrets { operators, ..Secrets::clone(&plan.secrets) };
        secrets.tokens.retain(|digest, _| !access.revoked.contains_key(digest));
        let config = Config {
            format: FORMAT,
            revision: plan.revision,
            snapshot: serde_json::to_vec(&plan.config.snapshot)?,
            secrets: serde_json::to_vec(&secrets)?,
            routes: plan.topology.revision,
        };
        // A budget must not serve a single call before its spend is known.
        self.push_totals(&plan, None).await?;
        self.push_availability().await?;
        self.send(to_filter::Message::Config(config)).await?;
        self.pushed = Some((plan, access));
        Ok(())
    }

    async fn push_availability(&self) -> Result<()> {
        let readings = serde_json::to_vec(&self.control.readings.current())?;
        self.send(to_filter::Message::Availability(Availability { readings, ttl_ms: READINGS_TTL_MS })).await
    }

    async fn push_totals(&mut self, plan: &Plan, acknowledged: Option<u64>) -> Result<()> {
        let spend = self.control.accounts.spend(&plan.config, &mut self.told).await;
        self.send(to_filter::Message::Accounts(Accounts { acknowledged, spend })).await
    }

    async fn receive(&self, message: FromFilter) -> Result<()> {
        let node = &self.hello.node;
        match message.message {
            Some(from_filter::Message::Reports(batch)) => {
                let knowledge = self.control.knowledge.clone();
                self.recording.push(self.control.accounts.record(
                    &self.hello.instance,
                    batch,
                    self.plan().config.clone(),
                    self.control.smart.clone(),
                    move |calls| knowledge.note_calls(calls),
                ));
            }
            Some(from_filter::Message::ConfigAck(ack)) if !ack.error.is_empty() => {
                tracing::error!("the filter in {node} refused the configuration: {}", ack.error);
                self.control.update_member(node, |member| member.refusal = Some(ack.error));
            }
            Some(from_filter::Message::ConfigAck(ack)) => {
                if let Some((plan, _)) = self.pushed.as_ref().filter(|(plan, _)| plan.revision == ack.revision) {
                    let version: Name = plan.config.snapshot.version.clone();
                    self.control.update_member(node, |member| (member.serving, member.refusal) = (Some(version), None));
                }
            }
            Some(from_filter::Message::Breakers(theirs)) => self.control.knowledge.merge_breakers(&theirs.table),
            Some(from_filter::Message::Tidings(tidings)) => self.control.commons.tell(&self.hello.instance, tidings),
            Some(from_filter::Message::Hello(_)) | None => {}
        }
        Ok(())
    }

    async fn send(&self, message: to_filter::Message) -> Result<()> {
        self.outgoing.send(Ok(ToFilter { message: Some(message) })).await.context("Envoy is gone")
    }
}
