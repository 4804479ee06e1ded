//! Compressed requests and replies.

use std::io::Write;

use flate2::Compression;
use flate2::write::{DeflateEncoder, GzEncoder, ZlibEncoder};
use ruzstd::encoding::{CompressionLevel, compress_to_vec};

use crate::support::*;
use crate::test;

const MIB: usize = 1 << 20;

fn compress(coding: &str, plain: &[u8]) -> Vec<u8> {
    let (mut out, level) = (Vec::new(), Compression::fast());
    match coding {
        "gzip" => GzEncoder::new(&mut out, level).write_all(plain).unwrap(),
        "deflate" => ZlibEncoder::new(&mut out, level).write_all(plain).unwrap(),
        "Deflate" => DeflateEncoder::new(&mut out, level).write_all(plain).unwrap(),
        "zstd" => out = compress_to_vec(plain, CompressionLevel::Fastest),
        // Stored meta-blocks: the first header also holds the one bit that gives the window.
        _ => {
            for (at, block) in plain.chunks(1 << 16).enumerate() {
                let header = ((block.len() as u32 - 1) << 3 | 1 << 19) << u32::from(at == 0);
                out.extend([&header.to_le_bytes()[..3], block].concat());
            }
            out.push(3);
        }
    }
    out
}

const CODINGS: [&str; 5] = ["gzip", "deflate", "Deflate", "zstd", "br"];

#[test]
fn a_compressed_request_is_decoded_under_a_cap() {
    let plain = given(Responses).request.as_bytes();
    for coding in CODINGS {
        let packed = compress(coding, plain);
        assert_eq!(decode_body(packed.clone(), coding, MIB).unwrap(), plain, "{coding}");
        assert_eq!(decode_body(packed[..packed.len() / 2].into(), coding, MIB).unwrap_err().status, 400, "{coding}");
        let error = decode_body(compress(coding, &vec![b' '; MIB + 1]), coding, MIB).unwrap_err();
        assert!(error.status == 413 && error.message.contains("1 MiB"), "{coding}");
    }
    assert_eq!(decode_body(plain.into(), "identity", MIB).unwrap(), plain);
    assert_eq!(decode_body(plain.into(), "compress", MIB).unwrap_err().status, 415);
}

#[test]
fn a_long_gzip_stream_is_decoded_as_it_flows() {
    let words: Vec<_> = (0..3000).map(|at| format!("word{} ", at * 7919 % 1009)).collect();
    let stream = words.iter().map(|word| text_event(Chat, word)).collect::<String>() + &ending(Chat);
    let packed = compress("gzip", stream.as_bytes());
    for caller in [Chat, Messages] {
        let reply = || to(Chat).reply(&scan(caller, hello(caller, json!({"stream": true}))), 200, "gzip");
        assert_eq!(feed(reply(), packed.chunks(61)).text(caller), words.concat());
        std::assert_matches!(reply().feed(&packed[..packed.len() / 2], false), Step::Send(sent) if sent.len() > 1000);
    }
}

#[test]
fn compressed_replies_and_errors_reach_the_caller_decoded() {
    let request = scan(Chat, hello(Chat, json!({})));
    let error = br#"{"error":{"message":"Spent","code":"insufficient_quota"}}"#;
    for coding in CODINGS {
        let answer =
            feed(to(Chat).reply(&request, 200, coding), compress(coding, given(Chat).reply.as_bytes()).chunks(50));
        assert_eq!(answer.body, given(Chat).reply);
        let failure = feed(to(Chat).reply(&request, 400, coding), compress(coding, error).chunks(5)).failure.unwrap();
        assert_eq!((failure.class, failure.body.as_slice()), (FailureClass::QuotaExhausted, error.as_slice()));
    }
    let corrupt = feed(to(Chat).reply(&request, 200, "gzip"), [given(Chat).reply.as_bytes()]);
    assert_eq!(corrupt.class(), Some(FailureClass::Gateway5xx));
}
