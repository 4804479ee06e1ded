//! The event reader against the standard's, and the relay of a stream on its own wire.

#![no_main]

#[allow(dead_code, unused_imports, unused_macros, reason = "the wire crate's private module, in part")]
#[path = "../../filter/wire/src/json/mod.rs"]
mod json;
#[allow(dead_code, unused_imports, unused_macros, reason = "the wire crate's private module, in part")]
#[path = "../../filter/wire/src/sse.rs"]
mod sse;

use turnout_fuzz::replies::{Call, is_clean, written};
use turnout_fuzz::{WIRES, choices, chunks, events, graft, show};

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    graft::mutate(data, size, most, seed)
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let rng = &mut choices(input);
    let (mut framer, mut framed) = (sse::Framer::default(), Vec::new());
    for chunk in chunks(input, rng) {
        assert!(framer.feed(chunk, |event| framed.push(event.to_vec())).is_ok());
    }
    assert_eq!([framed.concat(), framer.finish()].concat(), input, "bytes are lost or repeated");

    // A last CR may yet become a CRLF.
    let expected = events::read(input.trim_suffix(b"\r"));
    let expected = expected.iter().filter(|event| event.end < input.len() || !input.ends_with(b"\r"));
    assert_eq!(framed.len(), expected.clone().count());
    let mut end = 0;
    for (event, expected) in framed.iter().zip(expected) {
        end += event.len();
        assert_eq!(end, expected.end);
        // The reader also knows an `error` field, and a byte-order mark before any event.
        if !show(event).contains("error:") && !event.starts_with("\u{feff}".as_bytes()) {
            let frame = sse::Frame::parse(event);
            assert_eq!(
                (frame.name, frame.data.trim_ascii()),
                (&*expected.name, expected.data.join(&b' ').trim_ascii())
            );
        }
    }

    for (provider, caller) in WIRES {
        let got = Call { caller, provider, streamed: true, status: 200 }.answered(input, rng);
        if is_clean(input) && got.failure.is_none() {
            assert!(!written(&got.body).is_empty(), "a call commits on nothing");
        }
    }
});
