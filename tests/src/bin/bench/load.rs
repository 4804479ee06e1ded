//! One round of load on one gateway.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use http_body_util::{BodyExt, Full};
use hyper::Request;
use hyper::body::Bytes;
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use turnout_tests::{DEADLINE, Reply};

use crate::gateways::{Gateway, KEY};
use crate::workloads::{LAST_WORD, Workload};

/// Longer than the filter's wait between two batches of reports.
const SETTLE: Duration = Duration::from_millis(150);

pub struct Round {
    pub requests: usize,
    /// CPU microseconds per request.
    pub envoy_cpu: f64,
    pub total_cpu: f64,
    pub per_second: f64,
    /// Milliseconds.
    pub p50: f64,
    pub p99: f64,
}

struct Caller<'a> {
    sender: SendRequest<Full<Bytes>>,
    workload: &'a Workload,
    body: Bytes,
}

impl<'a> Caller<'a> {
    async fn connect(gateway: &Gateway, workload: &'a Workload) -> Result<Self> {
        let stream = TcpStream::connect(gateway.addr).await?;
        stream.set_nodelay(true)?;
        let (sender, connection) = handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        Ok(Self { sender, workload, body: workload.body.clone().into() })
    }

    async fn call(&mut self) -> Result<Reply> {
        let request = Request::post(self.workload.caller.path())
            .header("host", "localhost")
            .header("content-type", "application/json")
            .header("anthropic-version", "2023-06-01")
            .header("authorization", format!("Bearer {KEY}"))
            .header("x-agent", &self.workload.name)
            .body(Full::new(self.body.clone()))?;
        self.sender.ready().await?;
        let (head, body) = self.sender.send_request(request).await?.into_parts();
        let body = body.collect().await?.to_bytes().into();
        let reply = Reply { status: head.status.as_u16(), headers: head.headers, body, broken: false };
        let whole = reply.status == 200 && memchr::memmem::rfind(&reply.body, LAST_WORD.as_bytes()).is_some();
        ensure!(whole, "{}: a wrong reply: {reply:?}", self.workload.name);
        Ok(reply)
    }

    /// Gives each call's duration. The last reply is also parsed, and its text compared.
    async fn run(mut self, until: Instant) -> Result<Vec<Duration>> {
        let mut durations = Vec::new();
        loop {
            let start = Instant::now();
            let reply = self.call().await?;
            durations.push(start.elapsed());
            if Instant::now() >= until {
                let right = reply.text() == self.workload.reply.concat() && (!reply.is_stream() || reply.completed());
                ensure!(right, "{}: a wrong reply: {reply:?}", self.workload.name);
                return Ok(durations);
            }
        }
    }
}

/// Each connection makes at least one call.
pub async fn round(gateway: &Gateway, workload: &Workload, connections: usize, length: Duration) -> Result<Round> {
    let callers = futures::future::try_join_all((0..connections).map(|_| Caller::connect(gateway, workload))).await?;
    let cpu = || anyhow::Ok((cpu_micros(gateway.envoy)?, gateway.control_plane.map_or(Ok(0.0), cpu_micros)?));
    let (before, start) = (cpu()?, Instant::now());
    let runs = futures::future::try_join_all(callers.into_iter().map(|caller| caller.run(start + length)));
    let mut durations = tokio::time::timeout(length + DEADLINE, runs).await.context("a call hangs")??.concat();
    let elapsed = start.elapsed();

    // The control plane works off the request path, so its share is complete only once it is idle again.
    let mut after = cpu()?;
    while gateway.control_plane.is_some() && start.elapsed() < elapsed + DEADLINE {
        tokio::time::sleep(SETTLE).await;
        let earlier = std::mem::replace(&mut after, cpu()?);
        if after.1 - earlier.1 < SETTLE.as_micros() as f64 / 10.0 {
            break;
        }
    }

    durations.sort();
    let requests = durations.len();
    let percentile = |percent: usize| durations[(requests - 1) * percent / 100].as_secs_f64() * 1e3;
    let envoy_cpu = (after.0 - before.0) / requests as f64;
    Ok(Round {
        requests,
        envoy_cpu,
        total_cpu: envoy_cpu + (after.1 - before.1) / requests as f64,
        per_second: requests as f64 / elapsed.as_secs_f64(),
        p50: percentile(50),
        p99: percentile(99),
    })
}

/// User and system time of all the threads that a process has had.
fn cpu_micros(pid: u32) -> Result<f64> {
    let stat =
        std::fs::read_to_string(format!("/proc/{pid}/stat")).with_context(|| format!("process {pid} is gone"))?;
    let after_name = stat.rsplit_once(')').context("a malformed stat file")?.1;
    let ticks = after_name.split_whitespace().skip(11).take(2).map(str::parse::<f64>).sum::<Result<f64, _>>()?;
    Ok(ticks * 1e6 / rustix::param::clock_ticks_per_second() as f64)
}
