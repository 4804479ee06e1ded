//! Carrying tidings and breakers between control planes, in three capped streams that a new one reads from the start.
//!
//! Redis has the only copy of nothing. Whenever it comes back, each control plane writes what it knows again.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use prost::Message;
use redis::aio::MultiplexedConnection;
use redis::streams::StreamReadReply;
use redis::{AsyncConnectionConfig, Client, Pipeline};
use tokio::sync::oneshot;
use turnout_proto::names::SEAT_PLACES;
use turnout_proto::{Seat, Tidings};

use super::Commons;
use crate::accounts::now_ms;
use crate::knowledge::Knowledge;
use crate::watched::catch_up;

/// Each stream's key, and about how many entries it keeps.
type Stream = (&'static str, u64);
const SEATS: Stream = ("{turnout}:seats", 2 * SEAT_PLACES);
const METERS: Stream = ("{turnout}:meters", 20_000);
const BREAKERS: Stream = ("{turnout}:breakers", 16);
const STREAMS: [Stream; 3] = [SEATS, METERS, BREAKERS];

const ENTRIES_AT_ONCE: usize = 4096;
const LONGEST_SILENCE: Duration = Duration::from_secs(5);
const BLOCK_MS: u64 = 1000;
const RECONNECT: Duration = Duration::from_millis(250);

struct Link {
    client: Client,
    /// Tells this control plane's entries from the others'.
    name: String,
    commons: Arc<Commons>,
    knowledge: Arc<Knowledge>,
}

/// How use of rates that is read from the stream counts.
#[derive(Clone, Copy)]
enum Use {
    Now,
    /// At start-up, when nothing later has been counted.
    WhenItWasSent,
    /// After an outage, when it is too late.
    Never,
}

/// Returns once what Redis holds has been read, or it has proved to be away.
pub async fn join(url: &str, commons: Arc<Commons>, knowledge: Arc<Knowledge>) -> Result<()> {
    let client = Client::open(url).map_err(|_| anyhow!("--redis: it is not a URL like redis://:PASSWORD@HOST:PORT"))?;
    let (link, (started, first_try)) =
        (Link { client, name: crate::state::random_token()?[..12].to_owned(), commons, knowledge }, oneshot::channel());
    tokio::spawn(async move {
        let (mut started, mut away) = (Some(started), false);
        loop {
            let Err(error) = link.serve(&mut started, &mut away).await;
            if !std::mem::replace(&mut away, true) {
                tracing::warn!(
                    "Redis is away; until it is back, each control plane counts for its own Envoys: {error}"
                );
            }
            started = None;
            tokio::time::sleep(RECONNECT).await;
        }
    });
    let _ = first_try.await;
    Ok(())
}

impl Link {
    async fn serve(
        &self,
        started: &mut Option<oneshot::Sender<()>>,
        away: &mut bool,
    ) -> Result<std::convert::Infallible> {
        let timeout = Some(LONGEST_SILENCE);
        let config = AsyncConnectionConfig::new().set_connection_timeout(timeout).set_response_timeout(timeout);
        let connect = || self.client.get_multiplexed_async_connection_with_config(&config);
        // A read that blocks holds up its whole connection.
        let (mut reader, mut writer) = tokio::try_join!(connect(), connect())?;
        let mut cursors = STREAMS.map(|_| "0".to_owned());
        let missed = if started.is_some() { Use::WhenItWasSent } else { Use::Never };
        while self.read(&mut reader, &mut cursors, missed).await? >= ENTRIES_AT_ONCE {}
        let mut told = self.commons.told.subscribe();
        if started.take().is_none() {
            for seats in self.commons.seats().chunks(ENTRIES_AT_ONCE) {
                self.seats(seats).exec_async(&mut writer).await?;
            }
        }
        if std::mem::take(away) {
            tracing::info!("Redis is back");
        }
        let reading = async {
            loop {
                self.read(&mut reader, &mut cursors, Use::Now).await?;
            }
        };
        let writing = async {
            let mut breakers = self.knowledge.breakers.subscribe();
            breakers.mark_changed();
            loop {
                let mut entries = Pipeline::new();
                tokio::select! {
                    changed = breakers.changed() => {
                        changed?;
                        self.add(&mut entries, BREAKERS, serde_json::to_vec(&catch_up(&mut breakers))?);
                    }
                    first = told.recv() => {
                        let waiting = first.into_iter().chain(std::iter::from_fn(|| told.try_recv().ok()));
                        waiting.for_each(|tidings| self.add_tidings(&mut entries, &tidings));
                    }
                }
                if !entries.is_empty() {
                    entries.exec_async(&mut writer).await?;
                }
            }
        };
        tokio::select! { failed = reading => failed, failed = writing => failed }
    }

    fn add(&self, entries: &mut Pipeline, (key, length): Stream, body: Vec<u8>) {
        entries.cmd("XADD").arg((key, "MAXLEN", "~", length, "*")).arg(("from", &self.name, "body")).arg(body).ignore();
    }

    fn add_tidings(&self, entries: &mut Pipeline, tidings: &Tidings) {
        tidings.seats.iter().for_each(|seat| self.add(entries, SEATS, seat.encode_to_vec()));
        if !tidings.used.is_empty() || !tidings.backlogs.is_empty() {
            self.add(entries, METERS, Tidings { seats: Vec::new(), ..tidings.clone() }.encode_to_vec());
        }
    }

    fn seats(&self, seats: &[Seat]) -> Pipeline {
        let mut entries = Pipeline::new();
        self.add_tidings(&mut entries, &Tidings { seats: seats.to_vec(), ..Tidings::default() });
        entries
    }

    /// Gives how many entries there were.
    async fn read(&self, reader: &mut MultiplexedConnection, cursors: &mut [String; 3], counts: Use) -> Result<usize> {
        let mut read = redis::cmd("XREAD");
        read.arg(("COUNT", ENTRIES_AT_ONCE)).arg(matches!(counts, Use::Now).then_some(("BLOCK", BLOCK_MS)));
        read.arg("STREAMS").arg(&STREAMS.map(|(key, _)| key)).arg(&*cursors);
        let reply: Option<StreamReadReply> = read.query_async(reader).await?;
        let (streams, mut seats) = (reply.unwrap_or_default().keys, Vec::new());
        for (stream, cursor) in STREAMS.into_iter().zip(cursors) {
            for entry in streams.iter().filter(|it| it.key == stream.0).flat_map(|it| &it.ids) {
                cursor.clone_from(&entry.id);
                let is_theirs = entry.get::<String>("from").is_some_and(|from| from != self.name);
                let Some(body) = entry.get::<Vec<u8>>("body").filter(|_| is_theirs) else { continue };
                match stream {
                    SEATS => seats.extend(Seat::decode(&*body)),
                    BREAKERS => self.knowledge.merge_breakers(&body),
                    _ => self.count(Tidings::decode(&*body).unwrap_or_default(), counts),
                }
            }
            if !seats.is_empty() {
                self.commons.hear(Tidings { seats: std::mem::take(&mut seats), ..Tidings::default() }, 0);
            }
        }
        Ok(streams.iter().map(|stream| stream.ids.len()).sum())
    }

    fn count(&self, tidings: Tidings, counts: Use) {
        let at_ms = match counts {
            Use::Now => now_ms().unsigned_abs(),
            Use::WhenItWasSent => tidings.sent_ms,
            Use::Never => return,
        };
        self.commons.hear(tidings, at_ms);
    }
}
