//! Which member and credential each conversation last used, so that it stays where its prompt is cached.

use std::hash::{DefaultHasher, Hash, Hasher};

use prost::Message;
use turnout_proto as proto;
use turnout_proto::names::{SEAT_HELD_MS, SEAT_PLACES};
use turnout_routing::{Facts, Mode, Seat, Snapshot};
use turnout_wire::Request;

use crate::headers::Headers;
use crate::host;
use crate::shared;

/// After a pause this long, a virtual model chooses afresh.
const SMART_HELD_MS: u64 = 1_800_000;
const RENEWAL_MS: u64 = 60_000;
const OPENING_BYTES: usize = 1024;

/// Together these tell sessions apart, and a subagent from its parent.
const SESSION_HEADERS: [&str; 6] =
    ["x-claude-code-session-id", "x-claude-code-agent-id", "session-id", "thread-id", "x-session-id", "session_id"];

/// What a conversation's seat is kept under, if the call can go to a pool or names a virtual model.
pub fn scope<'a>(snapshot: &'a Snapshot, facts: &'a Facts) -> Option<&'a str> {
    let named = facts.model.as_deref().filter(|model| model.starts_with("pool/"));
    let smart = facts.smart.as_ref().filter(|it| !it.title).and_then(|_| snapshot.smart_routing.mode(facts));
    named.or(smart.map(Mode::name)).or_else(|| snapshot.subagents.mapping(facts).map(|(tier, _)| &**tier))
}

/// A conversation is its session, or without one, the words that opened it.
pub fn conversation(headers: &Headers, request: &Request, key: Option<&str>, scope: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    let session = SESSION_HEADERS.map(|name| headers.get(name));
    (key, scope, session).hash(&mut hasher);
    if session.iter().all(Option::is_none) {
        let opening = request.asks().next().map(|ask| ask.escaped()).unwrap_or_default();
        (opening.len(), opening.get(..OPENING_BYTES).unwrap_or(opening)).hash(&mut hasher);
    }
    hasher.finish()
}

fn place(conversation: u64) -> String {
    format!("seat/{}", conversation % SEAT_PLACES)
}

fn stored(conversation: u64) -> Option<proto::Seat> {
    proto::Seat::decode(shared::get(&place(conversation)).as_slice()).ok().filter(|it| it.conversation == conversation)
}

pub fn seat(conversation: u64, facts: &Facts) -> Option<Seat> {
    let held_ms = if facts.smart.is_some() { SMART_HELD_MS } else { SEAT_HELD_MS };
    let seat = stored(conversation).filter(|seat| host::now_ms().saturating_sub(seat.taken_ms) < held_ms)?;
    let slot = (!seat.credential.is_empty()).then(|| seat.credential.into());
    Some(Seat { provider: seat.provider.into(), model: seat.model.into(), slot })
}

/// Whether that was news: a later seat than the one known, and another one or the renewal of an old one.
pub fn take(seat: &proto::Seat) -> bool {
    let is_news = stored(seat.conversation).is_none_or(|known| {
        let same =
            (&known.provider, &known.model, &known.credential) == (&seat.provider, &seat.model, &seat.credential);
        seat.taken_ms >= known.taken_ms.saturating_add(if same { RENEWAL_MS } else { 0 })
    });
    if is_news {
        shared::set(&place(seat.conversation), &seat.encode_to_vec());
    }
    is_news
}
