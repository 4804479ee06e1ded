use std::time::Duration;

/// A point in a reply. In a reply that is not streamed, the preamble is the headers, and the first content is half of
/// the body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum At {
    BeforeHeaders,
    /// After the events that open a stream and carry no content.
    AfterPreamble,
    /// After the first piece of text, thinking or tool call.
    AfterContent,
}

/// What a provider does instead of answering properly. It applies to a request that passed every check.
#[derive(Clone, Debug)]
pub enum Fault {
    /// That status, with an error in the wire's own shape.
    Status(u16),
    /// Exactly this reply. Each chunk is written on its own. See [`Fault::reply`] and [`Fault::sse`].
    Raw { status: u16, headers: Vec<(String, String)>, chunks: Vec<Vec<u8>> },
    /// A 429 with `retry-after` in seconds.
    RateLimit { retry_after: u32 },
    /// Spent credit: a 429 on Chat and Responses, and a 400 on Messages.
    Quota,
    /// 250,000 tokens against a ceiling of 200,000, in the wire's own words.
    ContextOverflow,
    /// A 200 whose stream ends in the wire's error event, or whose plain body is an error.
    ErrorEvent(At),
    /// A clean end with no terminal event.
    Cut(At),
    /// A clean end after this many hundredths of the body's bytes.
    Truncate(usize),
    /// These bytes in place of the rest, and a clean end.
    Garbage(At, Vec<u8>),
    /// These bytes this many times in place of the rest, and then silence.
    Flood(At, Vec<u8>, usize),
    /// A proper reply, written this many bytes at a time.
    Trickle(usize),
    /// A 200 with no body.
    Empty,
    /// A TCP reset.
    Reset(At),
    /// Nothing more, for good.
    Silence(At),
    /// Nothing more until [`crate::Provider::release`], and then the rest.
    Pause(At),
    /// A proper reply after this wait.
    Delay(Duration),
    /// A proper reply with this wait after each event.
    Drip(Duration),
    /// A proper reply after this 1xx. On plain HTTP/1.1 only.
    Informational(u16),
    /// A proper reply with these headers added.
    Headers(Vec<(String, String)>),
    /// A proper reply, gzipped whatever `accept-encoding` says.
    Gzip,
    /// A plain reply to `stream: true`.
    JsonToStream,
    /// A proper reply that ends in trailers. On HTTP/1.1 they are sent only to a request with `te: trailers`.
    Trailers,
}

impl Fault {
    /// That status with this JSON body.
    pub fn reply(status: u16, body: impl ToString) -> Self {
        Self::Raw { status, headers: Vec::new(), chunks: vec![body.to_string().into()] }
            .header("content-type", "application/json")
    }

    /// A 200 event stream of exactly these chunks.
    pub fn sse<C: AsRef<[u8]>>(chunks: impl IntoIterator<Item = C>) -> Self {
        let chunks = chunks.into_iter().map(|chunk| chunk.as_ref().to_vec()).collect();
        Self::Raw { status: 200, headers: Vec::new(), chunks }.header("content-type", "text/event-stream")
    }

    /// Sets a header of a [`Fault::Raw`] or [`Fault::Headers`].
    pub fn header(mut self, name: &str, value: &str) -> Self {
        match &mut self {
            Self::Raw { headers, .. } | Self::Headers(headers) => headers.push((name.to_owned(), value.to_owned())),
            other => panic!("{other:?} takes no headers"),
        }
        self
    }
}
