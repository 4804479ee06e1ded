//! Any caller on any provider, against simulated providers that check order, signatures and limits.

use serde_json::{Value, json};
use turnout_tests::*;

use crate::fallback::always_tried;

/// One provider on each wire, named for it. The agent of that name is routed there, and falls back to the other two.
struct Mixed {
    providers: [Provider; 3],
    router: Router,
}

impl Mixed {
    async fn start() -> Self {
        Self::start_with(|chains| chains).await
    }

    async fn start_with(fallback: fn(String) -> String) -> Self {
        let providers = Wire::ALL.map(|wire| {
            Provider::builder(&wire.to_string(), wire).thinking().parallel_calls().rounds(2).max_output(9000).start()
        });
        let mut routing = routing(&providers.each_ref());
        let (mut routes, mut chains) = ("routes:\n".to_owned(), "chains:\n".to_owned());
        for provider in &providers {
            let name = provider.name();
            let limit = provider.yaml_with(&format!("model_info: {{ {name}-high: {{ max_output: 9000 }} }}"));
            routing = routing.replace(&provider.yaml(), &limit);
            routes += &format!("  fg-chat/{name}: {{ provider: {name}, complexity: high }}\n");
            let others = providers.iter().filter(|other| other.name() != name);
            let others: Vec<_> = others.map(|other| format!("{{ provider: {} }}", other.name())).collect();
            chains += &format!("  {name}: [{}]\n", others.join(", "));
        }
        Self { router: Router::start(&always_tried(routing + &routes), &fallback(chains)).await, providers }
    }

    fn directions(&self) -> impl Iterator<Item = (Wire, &Provider)> {
        Wire::ALL.into_iter().flat_map(|caller| self.providers.iter().map(move |provider| (caller, provider)))
    }

    /// A call that asks for thinking, and for more output than the providers allow.
    fn call(&self, caller: Wire, provider: &Provider) -> Call {
        let call = self.router.call(caller).header("x-agent", provider.name());
        match caller {
            Wire::Chat => call.set("reasoning_effort", "high").set("max_tokens", 32000),
            Wire::Responses => call
                .set("reasoning", json!({"effort": "high"}))
                .set("max_output_tokens", 32000)
                .set("store", false)
                .set("include", json!(["reasoning.encrypted_content"])),
            Wire::Messages => {
                call.set("thinking", json!({"type": "enabled", "budget_tokens": 20000})).set("max_tokens", 32000)
            }
        }
    }

    async fn assert_nothing_was_rejected(&self) {
        for provider in &self.providers {
            assert_eq!(provider.rejections(), [""; 0], "{}", provider.name());
        }
        self.router.assert_vm_never_restarted().await;
    }
}

#[track_caller]
fn assert_served(reply: &Reply, provider: &Provider) {
    assert_eq!(reply.served_by(), format!("{0}/{0}-high", provider.name()), "{reply:?} {:?}", provider.rejections());
}

/// How many pieces of signed reasoning a provider's last request held.
fn signatures(provider: &Provider) -> usize {
    let body = provider.last_request().text();
    body.matches("\"signature\":").count() + body.matches("\"encrypted_content\":").count()
}

#[tokio::test]
async fn text_reaches_the_caller_while_the_provider_is_silent_in_every_direction() {
    let providers = Wire::ALL.map(|wire| Provider::start(&wire.to_string(), wire));
    let routes = Wire::ALL.map(|wire| format!("  fg-chat/{wire}: {{ provider: {wire}, complexity: high }}\n")).concat();
    let router = Router::start(&format!("{}routes:\n{routes}", routing(&providers.each_ref())), "").await;
    for (caller, provider) in Wire::ALL.into_iter().flat_map(|caller| providers.iter().map(move |it| (caller, it))) {
        provider.fail_next(1, Fault::Pause(At::AfterContent));
        let mut stream = router.call(caller).header("x-agent", provider.name()).streamed().open().await;
        assert_eq!(stream.first_text().await, "Simulated ");
        provider.release();
        assert_eq!(stream.finish().await.ok().text(), provider.text());
    }
}

#[tokio::test]
async fn a_tool_loop_finishes_in_every_direction_plain_and_streamed() {
    let mixed = Mixed::start().await;
    for (caller, provider) in mixed.directions() {
        let mut call = mixed.call(caller, provider).tools();
        for _ in 0..2 {
            let (plain, streamed) = (call.clone().send().await.ok(), call.clone().streamed().send().await.ok());
            assert!(streamed.completed(), "{streamed:?}");
            for reply in [&plain, &streamed] {
                assert_served(reply, provider);
                let calls: Vec<_> = reply.tool_calls().into_iter().map(|call| call.name + &call.arguments).collect();
                // On its own wire, a provider's empty arguments stay as they are.
                assert!(
                    calls == ["get_time{}"; 2] || caller == provider.wire() && calls == ["get_time"; 2],
                    "{reply:?}"
                );
            }
            call = call.answering(&plain, "noon");
        }
        for call in [call.clone(), call.streamed()] {
            assert_eq!(call.send().await.ok().text(), provider.text(), "{caller} on {}", provider.name());
        }
        assert_eq!(
            signatures(provider),
            if provider.wire() == Wire::Chat { 0 } else { 2 },
            "{caller} on {}",
            provider.name()
        );
    }
    let complete = mixed.router.post("/api/complete").json(body(Wire::Chat, "hi"));
    mixed.providers[0].fail_next(1, Fault::Quota);
    let reply = complete.send().await.ok().json();
    assert_eq!((&reply["content"], &reply["tokens"]["input"]), (&json!(mixed.providers[1].text()), &json!(200)));
    mixed.assert_nothing_was_rejected().await;
}

#[tokio::test]
async fn untagged_reasoning_reaches_no_fallback_that_leads_because_the_head_is_cooling_or_skipped() {
    let [home, other] = ["home", "other"].map(|name| Provider::builder(name, Wire::Messages).thinking().start());
    let (routing, chain) = (routing(&[&home, &other]), chain(&[&home, &other]));
    let router = Router::start(&routing, &chain).await;
    let thinking = |call: Call| {
        call.tools().set("thinking", json!({"type": "enabled", "budget_tokens": 1024})).set("max_tokens", 2048)
    };
    let direct = Call::on(&client(), &format!("http://{}", home.addr()), Wire::Messages).bearer(&home.key());
    let begun = thinking(direct.header("anthropic-version", "2023-06-01").model("home-high")).send().await.ok();
    let call = thinking(router.call(Wire::Messages)).answering(&begun, "noon");
    assert_served(&call.clone().send().await.ok(), &home);
    assert_eq!(signatures(&home), 1);

    home.fail(Fault::RateLimit { retry_after: 600 });
    for attempts in [2, 1] {
        assert_eq!((call.clone().send().await.ok().attempts(), signatures(&other)), (attempts, 0));
    }
    router.edit(&routing.replace("home: {", "home: { drain: true,"), &chain).await;
    assert_eq!((call.send().await.ok().attempts(), signatures(&other)), (1, 0));
}

#[tokio::test]
async fn a_conversation_with_thinking_survives_a_move_to_another_wire_in_mid_loop_and_back() {
    let mixed = Mixed::start().await;
    for (caller, home) in mixed.directions() {
        for refuge in mixed.providers.iter().filter(|other| other.name() != home.name()) {
            let call = mixed.call(caller, home).tools();
            let first = call.clone().send().await.ok();
            assert_served(&first, home);

            let failing = || mixed.providers.iter().filter(|other| other.name() != refuge.name());
            failing().for_each(|provider| provider.fail(Fault::Quota));
            let call = call.answering(&first, "noon");
            let second = call.clone().send().await.ok();
            assert_served(&second, refuge);
            assert_eq!((second.tool_calls().len(), signatures(refuge)), (2, 0));

            failing().for_each(Provider::heal);
            let last = call.answering(&second, "noon").streamed().send().await.ok();
            assert!(last.completed() && last.text() == home.text(), "{last:?} {:?}", home.rejections());
            assert_eq!(signatures(home), usize::from(home.wire() != Wire::Chat));
        }
    }
    mixed.assert_nothing_was_rejected().await;
}

#[tokio::test]
async fn failures_and_odd_replies_reach_the_caller_in_its_own_wire() {
    let mixed = Mixed::start().await;
    for (caller, provider) in mixed.directions().filter(|(caller, provider)| *caller != provider.wire()) {
        let call = mixed.call(caller, provider);
        for fault in [Fault::Gzip, Fault::JsonToStream] {
            provider.fail_next(1, fault);
            let reply = call.clone().streamed().send().await.ok();
            assert!(reply.completed() && reply.text() == provider.text(), "{reply:?}");
            assert_eq!(reply.header("content-encoding"), None);
        }

        provider.fail_next(1, Fault::ErrorEvent(At::AfterPreamble));
        let reply = call.clone().streamed().send().await.ok();
        assert!(reply.completed() && reply.attempts() == 2, "{reply:?}");

        for fault in [Fault::ErrorEvent(At::AfterContent), Fault::Cut(At::AfterContent)] {
            provider.fail_next(1, fault);
            let reply = call.clone().streamed().send().await.ok();
            let says_to_retry = reply.error()["message"].as_str().is_some_and(|message| message.contains("503"));
            assert!(!reply.completed() && says_to_retry && reply.attempts() == 1, "{reply:?}");
        }

        provider.fail_next(1, Fault::reply(400, json!({"error": {"type": "invalid_request_error", "message": "No."}})));
        let reply = call.clone().send().await;
        assert_eq!((reply.status, &reply.error()["message"]), (400, &json!("No.")));
        assert_eq!(reply.json()["type"] == "error", caller == Wire::Messages);
    }

    mixed.assert_nothing_was_rejected().await;
}

#[tokio::test]
async fn context_overflow_is_restated_so_that_the_agent_compacts() {
    let mixed = Mixed::start_with(|_| String::new()).await;
    for (caller, provider) in mixed.directions() {
        provider.fail_next(1, Fault::ContextOverflow);
        let reply = mixed.call(caller, provider).streamed().send().await;
        let (error, said) = (reply.error(), reply.raw());
        assert_eq!(reply.status, 400, "{reply:?}");
        match caller {
            Wire::Messages => assert!(said.contains(r#""prompt is too long: "#), "{reply:?}"),
            _ => assert_eq!(error["code"], "context_length_exceeded", "{reply:?}"),
        }
        let has_sizes = said.contains("250000 tokens") && said.contains("200000");
        assert_eq!(has_sizes, provider.wire() != Wire::Responses, "only Responses states no sizes: {reply:?}");
    }
}

#[tokio::test]
async fn a_candidate_that_cannot_take_the_request_is_skipped_with_the_reason() {
    let mixed = Mixed::start().await;
    let [chat, responses, messages] = &mixed.providers;
    let searching = mixed.call(Wire::Responses, chat).set("tools", json!([{"type": "web_search"}]));
    let reply = searching.clone().send().await.ok();
    assert_served(&reply, responses);
    assert_eq!((reply.attempts(), chat.calls() + messages.calls()), (1, 0));

    let tools = json!([{"type": "web_search"}, {"type": "function", "name": "get_time"}]);
    let reply = searching.clone().set("tools", tools).send().await.ok();
    assert_served(&reply, chat);
    assert_eq!(reply.header("x-turnout-left-out"), Some("web_search"));

    let reply = mixed.call(Wire::Chat, messages).send().await.ok();
    assert!(reply.json()["created"].as_u64() > Some(1_700_000_000) && reply.header("x-turnout-left-out").is_none());

    mixed.router.edit(&routing(&[chat]), "").await;
    let reply = searching.send().await;
    let message: Value = reply.error()["message"].clone();
    assert!(
        reply.status == 400 && message.as_str().is_some_and(|said| said.contains("the hosted tool web_search")),
        "{reply:?}"
    );
}
