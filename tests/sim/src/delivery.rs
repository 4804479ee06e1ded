//! Putting an answer on the connection, properly or with a fault.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use hyper::header::{HeaderName, HeaderValue};
use hyper::{HeaderMap, Response};

use crate::account::Account;
use crate::server::Connection;
use crate::wires::{Answer, Refusal};
use crate::{At, Fault, Usage, Wire};

pub(crate) type Body = UnsyncBoxBody<Bytes, Infallible>;

/// Long enough for the peer to read what came before as a separate piece.
const GAP: Duration = Duration::from_millis(2);
/// A reset discards what is not yet sent, so it waits for that to leave.
const BEFORE_RESET: Duration = Duration::from_millis(100);

enum Step {
    Data(Bytes),
    Flush,
    Trailers,
    Wait(Duration),
    AwaitRelease,
    Hang,
    Reset,
    Informational(u16),
    Bill(Usage),
}

pub(crate) struct Delivery {
    before_headers: Option<Step>,
    status: u16,
    headers: Vec<(String, String)>,
    steps: VecDeque<Step>,
}

impl Delivery {
    pub fn refusal(wire: Wire, refusal: &Refusal) -> Self {
        Self::plain(refusal.status, refusal.body(wire).to_string().into())
    }

    fn plain(status: u16, body: Bytes) -> Self {
        Self::of(status, "application/json", [body.clone()]).header("content-length", body.len())
    }

    fn of(status: u16, content_type: &str, chunks: impl IntoIterator<Item = Bytes>) -> Self {
        let steps = chunks.into_iter().map(Step::Data).collect();
        Self { before_headers: None, status, headers: Vec::new(), steps }.header("content-type", content_type)
    }

    fn header(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.push((name.to_owned(), value.to_string()));
        self
    }

    /// The bill comes before the last piece, so that whoever has read a whole reply finds it in the totals.
    fn billed(mut self, answer: &Answer) -> Self {
        if let Some(usage) = answer.usage {
            self.steps.insert(self.steps.len().saturating_sub(1), Step::Bill(usage));
        }
        self
    }

    pub fn new(wire: Wire, answer: Arc<Answer>, fault: Option<Fault>) -> Self {
        let pieces = || Self::of(200, answer.content_type(), answer.pieces());
        let proper = || match answer.stream {
            Some(_) => pieces().spaced(|| Step::Flush).billed(&answer),
            None => Self::plain(200, answer.whole.clone()).billed(&answer),
        };
        let until = |at| Self::of(200, answer.content_type(), answer.pieces().into_iter().take(answer.position(at)));
        let interrupted = |at, steps: Vec<Step>| {
            let mut delivery = pieces().billed(&answer);
            for step in steps.into_iter().rev() {
                match at {
                    At::BeforeHeaders => delivery.before_headers = delivery.before_headers.or(Some(step)),
                    _ => delivery.steps.insert(answer.position(at), step),
                }
            }
            delivery
        };
        let Some(fault) = fault else { return proper() };
        match fault {
            Fault::Status(status) => Self::refusal(wire, &Refusal::new(status, format!("Simulated status {status}."))),
            Fault::RateLimit { retry_after } => {
                let refusal = Refusal::new(429, "Rate limit reached for requests.").code("rate_limit_exceeded");
                Self::refusal(wire, &refusal).header("retry-after", retry_after)
            }
            Fault::Quota => Self::refusal(wire, &Refusal::quota(wire)),
            Fault::ContextOverflow => Self::refusal(wire, &Refusal::context_overflow(wire)),
            Fault::Raw { status, headers, chunks } => {
                let steps = chunks.into_iter().flat_map(|chunk| [Step::Data(chunk.into()), Step::Wait(GAP)]).collect();
                Self { before_headers: None, status, headers, steps }
            }
            Fault::ErrorEvent(at) => match &answer.stream {
                Some(stream) => until(at).then(Step::Wait(GAP)).then(Step::Data(stream.error.clone())),
                None => Self { status: 200, ..Self::refusal(wire, &Refusal::overloaded(wire)) },
            },
            Fault::Cut(at) => until(at),
            Fault::Truncate(hundredths) => {
                let body = Bytes::from(answer.pieces().concat());
                Self::of(200, answer.content_type(), [body.slice(..body.len() * hundredths / 100)])
            }
            Fault::Garbage(at, bytes) => until(at).then(Step::Wait(GAP)).then(Step::Data(bytes.into())),
            Fault::Flood(at, bytes, times) => std::iter::repeat_n(Bytes::from(bytes), times)
                .fold(until(at).then(Step::Wait(GAP)), |reply, bytes| reply.then(Step::Data(bytes)))
                .then(Step::Hang),
            Fault::Trickle(size) => {
                let body = answer.pieces().concat();
                let drops = body.chunks(size).map(Bytes::copy_from_slice);
                Self::of(200, answer.content_type(), drops).spaced(|| Step::Flush).billed(&answer)
            }
            Fault::Empty => until(At::BeforeHeaders),
            Fault::Reset(at) => interrupted(at, vec![Step::Wait(BEFORE_RESET), Step::Reset]),
            Fault::Silence(at) => interrupted(at, vec![Step::Hang]),
            Fault::Pause(at) => interrupted(at, vec![Step::AwaitRelease]),
            Fault::Delay(wait) => Self { before_headers: Some(Step::Wait(wait)), ..proper() },
            Fault::Informational(status) => Self { before_headers: Some(Step::Informational(status)), ..proper() },
            Fault::Drip(wait) => pieces().spaced(|| Step::Wait(wait)).billed(&answer),
            Fault::Headers(headers) => headers.iter().fold(proper(), |reply, (name, value)| reply.header(name, value)),
            Fault::Gzip => {
                let body = gzip(&answer.pieces().concat());
                Self::of(200, answer.content_type(), [body]).header("content-encoding", "gzip").billed(&answer)
            }
            Fault::JsonToStream => Self::plain(200, answer.whole.clone()).billed(&answer),
            Fault::Trailers => pieces().billed(&answer).header("trailer", "x-simulated-trailer").then(Step::Trailers),
        }
    }

    fn spaced(self, gap: impl Fn() -> Step) -> Self {
        Self { steps: self.steps.into_iter().flat_map(|step| [gap(), step]).skip(1).collect(), ..self }
    }

    fn then(mut self, step: Step) -> Self {
        self.steps.push_back(step);
        self
    }

    pub async fn send(self, account: Arc<Account>, connection: Arc<Connection>) -> Response<Body> {
        account.state().open_replies += 1;
        let reply = OpenReply { account, connection };
        if let Some(step) = self.before_headers {
            reply.take(step).await;
        }
        let frames = futures::stream::unfold((reply, self.steps), |(reply, mut steps)| async move {
            loop {
                if let Some(frame) = reply.take(steps.pop_front()?).await {
                    return Some((Ok(frame), (reply, steps)));
                }
            }
        });
        let mut response = Response::new(StreamBody::new(frames).boxed_unsync());
        *response.status_mut() = self.status.try_into().expect("a valid status");
        for (name, value) in self.headers {
            let name = HeaderName::try_from(name).expect("a valid header name");
            let latin1: Vec<u8> = value.chars().map(|it| it.try_into().expect("Latin-1")).collect();
            response.headers_mut().append(name, latin1.try_into().expect("a valid header value"));
        }
        response
    }
}

struct OpenReply {
    account: Arc<Account>,
    connection: Arc<Connection>,
}

impl OpenReply {
    async fn take(&self, step: Step) -> Option<Frame<Bytes>> {
        match step {
            Step::Data(data) => return Some(Frame::data(data)),
            Step::Trailers => {
                let trailer = (HeaderName::from_static("x-simulated-trailer"), HeaderValue::from_static("1"));
                return Some(Frame::trailers(HeaderMap::from_iter([trailer])));
            }
            // A real provider writes each event on its own, and hyper writes when the body has nothing ready.
            Step::Flush => tokio::task::yield_now().await,
            Step::Wait(wait) => tokio::time::sleep(wait).await,
            Step::AwaitRelease => drop(self.account.released.subscribe().wait_for(|released| *released).await),
            Step::Hang => std::future::pending().await,
            Step::Reset => self.connection.reset().await,
            Step::Informational(status) => self.connection.send_informational(status),
            Step::Bill(usage) => self.account.state().totals.add(usage),
        }
        None
    }
}

impl Drop for OpenReply {
    fn drop(&mut self) {
        self.account.state().open_replies -= 1;
    }
}

fn gzip(bytes: &[u8]) -> Bytes {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).expect("writing to memory").into()
}
