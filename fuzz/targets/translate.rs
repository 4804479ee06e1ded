//! The input as a request and as a reply, in every direction.

#![no_main]

use fastrand::Rng;
use serde_json::Value;
use turnout_fuzz::replies::{Call, Got, is_clean, written};
use turnout_fuzz::{WIRES, choices, graft, is_json, parse, show, target};
use turnout_wire::{Dialect, ModelTraits, Operation, Request, Target, Wire};

const MODELS: [(Dialect, &str); 9] = [
    (Dialect::Compatible, "target"),
    (Dialect::OpenAi, "gpt-5"),
    (Dialect::Anthropic, "claude-haiku-4-5"),
    (Dialect::Anthropic, "claude-opus-4-7"),
    (Dialect::OpenRouter, "claude-haiku-4-5"),
    (Dialect::Gemini, "gemini-3"),
    (Dialect::DeepSeek, "deepseek-reasoner"),
    (Dialect::Mistral, "mistral-large"),
    (Dialect::Groq, "llama"),
];

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    graft::mutate(data, size, most, seed)
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let rng = &mut choices(input);
    for request in WIRES.iter().filter_map(|(_, operation)| Request::scan(*operation, input.to_vec()).ok()) {
        as_request(input, &request, rng);
    }
    let streamed = !input.starts_with(b"{") || rng.bool();
    let status = if rng.u8(..8) == 0 { [400, 429, 503][rng.usize(..3)] } else { 200 };
    for (provider, _) in WIRES {
        as_reply(input, Call { caller: Operation::Chat, provider, streamed, status }, rng);
    }
});

fn as_request(input: &[u8], request: &Request, rng: &mut Rng) {
    let valid = parse(input).is_some();
    let _ = (request.estimate_tokens(), request.turn(), request.is_marked_subagent());
    assert!(request.asks().all(|ask| ask.excerpt(40).chars().count() <= ask.escaped().len() + 40));
    if let Some((_, body)) = request.directive() {
        assert!(!valid || is_json(&body), "without its directive: {}", show(&body));
    }
    let traits = ModelTraits { max_output: rng.bool().then_some(2000), ..ModelTraits::default() };
    for (wire, _) in WIRES {
        let (dialect, model) = MODELS[rng.usize(..MODELS.len())];
        let target = Target { dialect, model, takes_untagged: rng.bool(), ..target(wire, &traits) };
        let Ok(prepared) = request.prepare(&target) else { continue };
        let body = prepared.body.pieces(request).collect::<Vec<_>>().concat();
        assert_eq!(body.len(), prepared.body.len());
        assert!(!valid || is_json(&body), "for {wire:?}, {dialect:?}: {}", show(&body));
        if let Some(sent) = parse(&body) {
            assert_eq!(sent["model"], model, "{sent}");
            assert_eq!(sent["stream"] == true, request.summary().stream, "{sent}");
            assert!(sent.get("process").is_none() && sent.get("subscription").is_none(), "{sent}");
        }
    }
}

/// Callers on the two other wires must be told the same.
fn as_reply(input: &[u8], call: Call, rng: &mut Rng) {
    let clean = is_clean(input);
    let callers = WIRES.iter().filter(|(wire, _)| *wire != call.provider);
    let told = callers.map(|&(wire, caller)| {
        let got = Call { caller, ..call }.answered(input, rng);
        if let Some(failure) = &got.failure {
            assert!(failure.status >= 400 && is_json(&failure.body), "{failure:?}");
        }
        let text = (clean && got.failure.is_none()).then(|| text(wire, call.streamed, &got));
        (got.failure.map(|failure| failure.class), got.outcome, got.usage.map(|usage| usage.output), text)
    });
    let told: Vec<_> = told.collect();
    assert_eq!(told[0], told[1], "from {:?}", call.provider);
}

fn text(wire: Wire, streamed: bool, got: &Got) -> String {
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let texts: Vec<Value> = if streamed {
        let events = written(&got.body);
        check_order(wire, &events, got);
        let text = |event: &Value| match wire {
            Wire::Chat => event["choices"][0]["delta"]["content"].clone(),
            Wire::Messages => event["delta"]["text"].clone(),
            Wire::Responses if event["type"] == "response.output_text.delta" => event["delta"].clone(),
            Wire::Responses => Value::Null,
        };
        events.iter().map(text).collect()
    } else {
        assert!(is_json(&got.body), "for {wire:?}: {}", show(&got.body));
        let reply = parse(&got.body).unwrap_or_default();
        let texts = |parts: &Value| list(parts).into_iter().map(|part| part["text"].clone());
        match wire {
            Wire::Chat => vec![reply["choices"][0]["message"]["content"].clone()],
            Wire::Messages => texts(&reply["content"]).collect(),
            Wire::Responses => list(&reply["output"]).iter().flat_map(|item| texts(&item["content"])).collect(),
        }
    };
    // A broken stream may have held back what followed an unfinished call.
    texts.iter().filter_map(Value::as_str).filter(|_| got.outcome == Some(Ok(()))).collect()
}

/// A part is opened once and closed before the next, and the stream has its ending only if the answer did.
fn check_order(wire: Wire, events: &[Value], got: &Got) {
    let stream = show(&got.body);
    let (mut open, mut opened) = (None, 0);
    for (number, event) in events.iter().enumerate() {
        assert!(wire != Wire::Responses || event["sequence_number"] == number, "{stream}");
        let index = event["index"].as_u64().or(event["output_index"].as_u64());
        match event["type"].as_str().unwrap_or_default() {
            "content_block_start" | "response.output_item.added" => {
                assert_eq!((open, index), (None, Some(opened)), "{stream}");
                (open, opened) = (index, opened + 1);
            }
            "content_block_stop" | "response.output_item.done" => assert_eq!(open.take(), index, "{stream}"),
            _ => assert!(index.is_none() || index == open, "{stream}"),
        }
    }
    let last = events.last().expect("a committed stream has events");
    let ends_well = match wire {
        Wire::Chat => stream.ends_with("data: [DONE]\n\n"),
        Wire::Messages => last["type"] == "message_stop",
        Wire::Responses => last["type"] == "response.completed" || last["type"] == "response.incomplete",
    };
    assert!(!ends_well || open.is_none(), "{stream}");
    match got.outcome {
        Some(Err(turnout_wire::FailureClass::Refusal)) => {}
        outcome => assert_eq!(ends_well, outcome == Some(Ok(())), "{stream}"),
    }
}
