//! Load on one gateway, with every reply checked.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use turnout_tests::{DEADLINE, Provider, Reply, Wire};

use crate::bodies::MODEL;
use crate::gateway::Gateway;
use crate::setup::KEY;
use crate::usage::cpu_micros;
use crate::workloads::{LAST_WORD, Workload};

/// Longer than the filter's wait between two batches of reports.
const SETTLE: Duration = Duration::from_millis(150);

/// One workload on one gateway.
pub struct Load<'a> {
    pub gateway: &'a Gateway,
    workload: &'a Workload,
    body: Bytes,
}

pub struct Round {
    /// In order of length.
    pub durations: Vec<Duration>,
    pub elapsed: Duration,
    /// CPU microseconds per request.
    pub serving_cpu: f64,
    pub total_cpu: f64,
}

impl Round {
    pub fn percentile_ms(&self, percent: usize) -> f64 {
        self.durations[(self.durations.len() - 1) * percent / 100].as_secs_f64() * 1e3
    }
}

#[derive(Clone, Copy)]
pub struct Pace {
    pub connections: u32,
    pub length: Duration,
    /// Requests a second over all connections. Without it, each calls again as soon as it has a reply.
    pub rate: Option<u32>,
}

impl Pace {
    pub const ONE_CALL: Self = Self { connections: 1, length: Duration::ZERO, rate: None };
}

type Connection = SendRequest<Full<Bytes>>;

impl<'a> Load<'a> {
    pub fn new(gateway: &'a Gateway, workload: &'a Workload) -> Self {
        Self::asking(gateway, workload, &format!("{}{}", gateway.model_prefix, workload.provider))
    }

    pub fn asking(gateway: &'a Gateway, workload: &'a Workload, model: &str) -> Self {
        Self { gateway, workload, body: workload.body.replacen(MODEL, model, 1).into() }
    }

    /// The provider checks this gateway's request strictly, and from then on gives everyone the same reply.
    pub async fn teach(&self, provider: &Provider) -> Result<()> {
        provider.set_text(&self.workload.reply);
        provider.repeat_next_reply();
        self.round(Pace::ONE_CALL).await.map(drop)
    }

    pub async fn connect(&self) -> Result<Connection> {
        let stream = TcpStream::connect(self.gateway.addr).await?;
        stream.set_nodelay(true)?;
        let (sender, connection) = handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        Ok(sender)
    }

    pub async fn open(&self, connection: &mut Connection) -> Result<Response<Incoming>> {
        let request = Request::post(self.gateway.path(self.workload.caller))
            .header("host", "localhost")
            .header("content-type", "application/json")
            .header("anthropic-version", "2023-06-01")
            .header("authorization", format!("Bearer {KEY}"))
            .header("x-agent", self.workload.provider.to_string())
            .body(Full::new(self.body.clone()))?;
        connection.ready().await?;
        Ok(connection.send_request(request).await?)
    }

    /// Checks the status and the last word.
    pub async fn finish(&self, response: Response<Incoming>) -> Result<Reply> {
        let (head, body) = response.into_parts();
        let body = body.collect().await?.to_bytes().into();
        let reply = Reply { status: head.status.as_u16(), headers: head.headers, body, broken: false };
        let whole = reply.status == 200 && memchr::memmem::rfind(&reply.body, LAST_WORD.as_bytes()).is_some();
        ensure!(whole, "a wrong reply: {reply:?}");
        Ok(reply)
    }

    /// Gives each call's duration. The last reply is also parsed, and its text and wire compared.
    async fn run(
        &self,
        mut connection: Connection,
        mut due: Instant,
        gap: Duration,
        until: Instant,
    ) -> Result<Vec<Duration>> {
        let mut durations = Vec::new();
        let mut late = false;
        loop {
            if !gap.is_zero() {
                sleep_until(due).await;
            }
            // A call that had to wait for the one before it counts from when it was due.
            let start = if late { due } else { Instant::now() };
            let reply = self.finish(self.open(&mut connection).await?).await?;
            let now = Instant::now();
            durations.push(now - start);
            due += gap;
            late = !gap.is_zero() && now > due;
            if now.max(due) >= until {
                let right = reply.text() == self.workload.reply.concat() && (!reply.is_stream() || reply.completed());
                let wire = if self.gateway.translates { self.workload.caller } else { self.workload.provider };
                ensure!(right && wire_of(&reply) == wire, "a wrong reply: {reply:?}");
                return Ok(durations);
            }
        }
    }

    /// Each connection makes at least one call.
    pub async fn round(&self, pace: Pace) -> Result<Round> {
        let Gateway { name, serving, background, .. } = self.gateway;
        let connections = try_join_all((0..pace.connections).map(|_| self.connect())).await?;
        let step = pace.rate.map_or(Duration::ZERO, |rate| Duration::from_secs(1) / rate);
        let cpu = || anyhow::Ok((cpu_micros(serving)?, cpu_micros(background)?));
        let (before, start) = (cpu()?, Instant::now());
        let run =
            |(nth, connection)| self.run(connection, start + step * nth, step * pace.connections, start + pace.length);
        let runs = timeout(pace.length + DEADLINE, try_join_all((0..).zip(connections).map(run))).await;
        let failed = || format!("{} on {name}", self.workload.name);
        let mut durations = runs.context("a call hangs").flatten().with_context(failed)?.concat();
        let elapsed = start.elapsed();

        // Some work is done off the request path, so the count is complete only once the gateway is idle again.
        let mut after = cpu()?;
        while start.elapsed() < elapsed + DEADLINE {
            sleep(SETTLE).await;
            let earlier = std::mem::replace(&mut after, cpu()?);
            if after.0 + after.1 - earlier.0 - earlier.1 < SETTLE.as_micros() as f64 / 5.0 {
                break;
            }
        }

        durations.sort();
        let requests = durations.len() as f64;
        let serving_cpu = (after.0 - before.0) / requests;
        Ok(Round { durations, elapsed, serving_cpu, total_cpu: serving_cpu + (after.1 - before.1) / requests })
    }
}

fn wire_of(reply: &Reply) -> Wire {
    match reply.raw() {
        raw if raw.contains(r#""choices""#) => Wire::Chat,
        raw if raw.contains("output_text") => Wire::Responses,
        _ => Wire::Messages,
    }
}

/// The rounds of each load, taken in turn after a warm-up. Each request must have reached the provider once.
pub async fn interleave(loads: &[Load<'_>], provider: &Provider, pace: Pace, rounds: u16) -> Result<Vec<Vec<Round>>> {
    let mut results: Vec<Vec<Round>> = loads.iter().map(|_| Vec::new()).collect();
    for nth in 0..=rounds {
        for (load, results) in loads.iter().zip(&mut results) {
            let calls = provider.calls();
            let round =
                load.round(Pace { length: if nth == 0 { pace.length / 2 } else { pace.length }, ..pace }).await?;
            let (sent, reached) = (round.durations.len(), provider.calls() - calls);
            ensure!(sent == reached, "{}: {sent} requests made {reached} provider calls", load.gateway.name);
            results.extend((nth > 0).then_some(round));
        }
    }
    Ok(results)
}
