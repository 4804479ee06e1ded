//! Taking the requests of one turn of Envoy's event loop together.
//!
//! The code that a request passes through does not fit in a core's caches, so one request after another finds all of
//! it cold. Here each waits until Envoy has read the others that are ready. Then the front serves them all, and then
//! the router. None waits for a request that has yet to arrive.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::mem::take;
use std::rc::{Rc, Weak};

use proxy_wasm::hostcalls;
use proxy_wasm::traits::{Context, HttpContext};
use proxy_wasm::types::Action;

use crate::front::Front;
use crate::{call, worker};

/// Bounds what Envoy buffers for callers who are not yet known, and its stack: it resumes each request inside the last.
const LARGEST: usize = 64;
/// A cohort of one costs more than none. After this many in a row, only one request in `TRIAL` begins a cohort.
const QUIET: u32 = 8;
const TRIAL: u32 = 32;

thread_local! {
    /// Envoy tells a worker of a message on its queue once it has handled the sockets that were ready.
    static BELL: Cell<u32> = const { Cell::new(0) };
    static COHORT: RefCell<VecDeque<(u32, Weak<RefCell<Stream>>)>> = RefCell::new(VecDeque::with_capacity(LARGEST));
    /// The requests that have come alone, since the last two that came together.
    static ALONE: Cell<u32> = const { Cell::new(0) };
    static REDIRECTS: Cell<usize> = const { Cell::new(0) };
}

pub fn open() {
    BELL.set(hostcalls::register_shared_queue(&format!("cohort-{}", worker::vm())).unwrap_or_default());
}

/// The next request continues a call, which would be lost if its caller left while it waited.
pub fn expect_redirect() {
    REDIRECTS.update(|count| count + 1);
}

/// The bell has rung.
pub fn serve() {
    let _ = hostcalls::dequeue_shared_queue(BELL.get());
    // Each stays listed while it is served, for `abandon`.
    while let Some((id, stream)) = COHORT.with_borrow(|cohort| cohort.front().map(|(id, it)| (*id, it.upgrade()))) {
        if let Some(stream) = stream
            && hostcalls::set_effective_context(id).is_ok()
            && stream.borrow_mut().catch_up() == Action::Continue
        {
            let _ = hostcalls::resume_http_request();
        }
        COHORT.with_borrow_mut(VecDeque::pop_front);
    }
}

/// The VM is about to crash. Envoy fails a stream only at its next callback, and these would get none.
pub fn abandon() {
    while let Some((id, stream)) = COHORT.with(|cohort| cohort.try_borrow_mut().ok()?.pop_front()) {
        if stream.strong_count() > 0 && hostcalls::set_effective_context(id).is_ok() {
            let _ = hostcalls::send_http_response(503, Vec::new(), None);
        }
    }
}

/// The front of one stream, whose callbacks can wait for the cohort.
pub struct Member {
    id: u32,
    stream: Rc<RefCell<Stream>>,
}

struct Stream {
    front: Front,
    missed: Missed,
}

/// What the front has not been told yet.
#[derive(Default)]
struct Missed {
    headers: bool,
    /// How much of it Envoy holds, and whether that is the end.
    body: Option<(usize, bool)>,
}

impl Stream {
    /// Envoy loses the next piece of a body that is resumed midway, so there that piece's callback lets it go on.
    fn catch_up(&mut self) -> Action {
        let Missed { headers, body } = take(&mut self.missed);
        if headers {
            self.front.on_request_headers(false);
        }
        let Some((size, end)) = body else { return Action::Pause };
        let action = self.front.on_request_body(size, end);
        if end { action } else { Action::Pause }
    }
}

impl Member {
    pub fn new(id: u32) -> Self {
        Self { id, stream: Rc::new(RefCell::new(Stream { front: Front::new(id), missed: Missed::default() })) }
    }

    fn join(&self, may_begin: bool) -> bool {
        COHORT.with_borrow_mut(|cohort| {
            let joins = match cohort.len() {
                0 => may_begin && hostcalls::enqueue_shared_queue(BELL.get(), Some(b"!")).is_ok(),
                size => {
                    ALONE.set(0);
                    size < LARGEST
                }
            };
            cohort.extend(joins.then(|| (self.id, Rc::downgrade(&self.stream))));
            joins
        })
    }
}

impl HttpContext for Member {
    fn on_http_request_headers(&mut self, _: usize, end: bool) -> Action {
        let mut stream = self.stream.borrow_mut();
        let redirected = REDIRECTS.replace(REDIRECTS.get().saturating_sub(1)) > 0;
        let alone = ALONE.replace(ALONE.get().wrapping_add(1));
        stream.missed.headers = !end && !redirected && self.join(alone < QUIET || alone.is_multiple_of(TRIAL));
        if stream.missed.headers { Action::Pause } else { stream.front.on_request_headers(end) }
    }

    fn on_http_request_body(&mut self, size: usize, end: bool) -> Action {
        let mut stream = self.stream.borrow_mut();
        if stream.missed.headers || end && stream.front.is_reading() && self.join(ALONE.get() < QUIET) {
            stream.missed.body = Some((size, end));
            return Action::Pause;
        }
        stream.front.on_request_body(size, end)
    }

    fn on_http_request_trailers(&mut self, _: usize) -> Action {
        let mut stream = self.stream.borrow_mut();
        stream.catch_up();
        stream.front.on_request_trailers()
    }

    fn on_http_response_headers(&mut self, _: usize, _: bool) -> Action {
        let mut stream = self.stream.borrow_mut();
        // Anything that is still missed belongs to a request that Envoy has refused by itself.
        stream.missed = Missed::default();
        stream.front.on_response_headers()
    }
}

impl Context for Member {
    fn on_http_call_response(&mut self, token: u32, _: usize, size: usize, _: usize) {
        call::on_opinion(token, size);
    }
}
