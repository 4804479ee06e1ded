//! The simulated providers themselves: every other test relies on what they reject and on how they fail.

use serde_json::{Value, json};
use turnout_tests::*;

fn direct(provider: &Provider) -> Call {
    let call = Call::on(&client(), &format!("http://{}", provider.addr()), provider.wire());
    call.bearer(&provider.key()).model(&format!("{}-high", provider.name()))
}

fn thinking(provider: &Provider) -> Call {
    let call = direct(provider).tools();
    match provider.wire() {
        Wire::Chat => call,
        Wire::Responses => call.set("store", false).set("include", json!(["reasoning.encrypted_content"])),
        Wire::Messages => {
            call.set("max_tokens", 4096).set("thinking", json!({"type": "enabled", "budget_tokens": 1024}))
        }
    }
}

#[tokio::test]
async fn plays_a_tool_loop_and_keeps_its_totals() {
    for wire in Wire::ALL {
        let alpha = Provider::builder("alpha", wire).thinking().parallel_calls().start();
        let streamed = thinking(&alpha).streamed().send().await.ok();
        let plain = thinking(&alpha).send().await.ok();
        for reply in [&streamed, &plain] {
            let calls: Vec<_> = reply.tool_calls().into_iter().map(|call| call.name + &call.arguments).collect();
            assert_eq!(calls, ["get_time{}"; 2], "{reply:?}");
        }
        let next = thinking(&alpha).answering(&plain, "noon");
        assert_eq!(next.clone().send().await.ok().text(), "Simulated reply from alpha.");
        let last = next.streamed().send().await.ok();
        assert!(last.completed() && last.text() == alpha.text(), "{last:?}");
        assert_eq!(alpha.totals(), Totals { calls: 4, input: 800, cache_read: 4000, cache_write: 200, output: 80 });
    }
}

#[tokio::test]
async fn rejects_what_every_real_api_rejects() {
    for wire in Wire::ALL {
        let alpha = Provider::start("alpha", wire);
        assert_eq!(direct(&alpha).bearer("another").send().await.status, 401);
        assert_eq!(direct(&alpha).model("another").send().await.status, 404);
        assert_eq!(direct(&alpha).set("complexity", "small").send().await.status, 400);
        assert_eq!(direct(&alpha).raw("{").send().await.status, 400);
        let other = Wire::ALL.into_iter().find(|&other| other != wire).unwrap();
        assert_eq!(direct(&alpha).path(other.path()).send().await.status, 404);
        assert_eq!((alpha.rejections().len(), alpha.totals().calls), (5, 0));
    }
}

#[tokio::test]
async fn rejects_a_malformed_conversation() {
    let user = json!({"role": "user", "content": "Hello"});
    let marked = json!({"type": "text", "text": "a", "cache_control": {"type": "ephemeral"}});
    let chat_call = json!({"id": "a", "type": "function", "function": {"name": "f", "arguments": "{}"}});
    let used = |id| json!({"role": "assistant", "content": [{"type": "tool_use", "id": id, "name": "f", "input": {}}]});
    let result = json!({"type": "tool_result", "tool_use_id": "a", "content": "noon"});
    let cases: [(Wire, &str, Value, &str); 13] = [
        (Wire::Chat, "messages", json!([{"role": "tool", "tool_call_id": "a", "content": ""}]), "No tool call"),
        (Wire::Chat, "messages", json!([user, {"role": "assistant", "tool_calls": [chat_call]}, user]), "No result"),
        (Wire::Chat, "tools", json!([{"type": "function", "function": {"name": "a.b"}}]), "does not match"),
        (Wire::Chat, "stream_options", json!({"include_usage": true}), "only allowed"),
        (Wire::Responses, "input", json!([{"type": "function_call_output", "call_id": "a", "output": ""}]), "No tool"),
        (Wire::Responses, "input", json!([{"role": "assistant", "content": [{"type": "input_text"}]}]), "not one of"),
        (Wire::Responses, "previous_response_id", json!("resp_1"), "not found"),
        (Wire::Messages, "max_tokens", Value::Null, "Field required"),
        (Wire::Messages, "messages", json!([user, {"role": "system", "content": "a"}]), "not one of"),
        (Wire::Messages, "messages", json!([user, used("a.b")]), "does not match"),
        (
            Wire::Messages,
            "messages",
            json!([user, used("a"), {"role": "user", "content": [marked, result]}]),
            "No result",
        ),
        (Wire::Messages, "messages", json!([{"role": "user", "content": [result]}]), "No tool call"),
        (Wire::Messages, "system", json!(vec![&marked; 5]), "cache_control"),
    ];
    for (wire, field, value, why) in cases {
        let alpha = Provider::start("alpha", wire);
        let reply = direct(&alpha).set(field, value).send().await;
        assert!(reply.status == 400 && reply.raw().contains(why), "{why}: {reply:?}");
    }
}

#[tokio::test]
async fn takes_back_only_its_own_unaltered_reasoning() {
    for (wire, why) in [(Wire::Responses, "could not be verified"), (Wire::Messages, "Invalid `signature`")] {
        let [alpha, beta] = ["alpha", "beta"].map(|name| Provider::builder(name, wire).thinking().start());
        let reply = thinking(&alpha).send().await.ok();
        assert!(thinking(&beta).answering(&reply, "noon").send().await.raw().contains(why));
        let altered = Reply { body: reply.raw().replace("alpha1.", "alpha2.").into(), ..reply };
        assert!(thinking(&alpha).answering(&altered, "noon").send().await.raw().contains(why));
    }
    let alpha = Provider::start("alpha", Wire::Messages);
    let thoughtless = direct(&alpha).tools().send().await.ok();
    let reply = thinking(&alpha).answering(&thoughtless, "noon").send().await;
    assert!(reply.raw().contains("must start with a thinking block"), "{reply:?}");
}

#[tokio::test]
async fn a_stored_response_belongs_to_its_key() {
    let alpha = Provider::builder("alpha", Wire::Responses).keys(&["one", "two"]).start();
    let queued = direct(&alpha).set("background", true).send().await.ok().json();
    assert_eq!(queued["status"], "queued");
    let path = format!("/v1/responses/{}", queued["id"].as_str().unwrap());
    let get = Call::new(&client(), reqwest::Method::GET, &format!("http://{}", alpha.addr()), &path);
    assert_eq!(get.clone().bearer("one").send().await.text(), alpha.text());
    assert_eq!(get.bearer("two").send().await.status, 404);
    let next = direct(&alpha).set("previous_response_id", queued["id"].clone());
    assert_eq!(next.clone().bearer("two").send().await.status, 400);
    next.send().await.ok();
    assert_eq!(direct(&alpha).path(&format!("{path}/cancel")).send().await.json()["status"], "cancelled");
}

#[tokio::test]
async fn a_stream_fails_at_the_chosen_point() {
    for wire in Wire::ALL {
        let alpha = Provider::start("alpha", wire);
        for (at, said) in [(At::AfterPreamble, ""), (At::AfterContent, "Simulated ")] {
            for (fault, broken, error) in
                [(Fault::Cut(at), false, false), (Fault::Reset(at), true, false), (Fault::ErrorEvent(at), false, true)]
            {
                alpha.fail_next(1, fault);
                let reply = direct(&alpha).streamed().send().await;
                assert_eq!(
                    (&*reply.text(), reply.broken, reply.error().is_object()),
                    (said, broken, error),
                    "{reply:?}"
                );
                assert!(!reply.events().is_empty() && !reply.completed());
            }
        }
        alpha.fail_next(1, Fault::Reset(At::BeforeHeaders));
        assert!(direct(&alpha).try_open().await.is_err());
        assert_eq!(alpha.totals().calls, 0);

        alpha.fail_next(1, Fault::Pause(At::AfterContent));
        let mut stream = direct(&alpha).streamed().open().await;
        assert_eq!((&*stream.first_text().await, alpha.open_replies()), ("Simulated ", 1));
        alpha.release();
        assert!(stream.finish().await.completed());

        alpha.fail_next(1, Fault::Informational(103));
        assert_eq!(direct(&alpha).send().await.ok().text(), alpha.text());
    }
}

#[tokio::test]
async fn comes_back_on_the_same_port() {
    let alpha = Provider::start("alpha", Wire::Chat);
    alpha.stop();
    assert!(direct(&alpha).try_open().await.is_err());
    alpha.restart();
    direct(&alpha).send().await.ok();
}

#[tokio::test]
async fn serves_http2_over_tls_through_the_proxy() {
    let (ca, proxy) = (Ca::generate(), ConnectProxy::start());
    let alpha = Provider::builder("alpha", Wire::Chat).tls_as(&ca, &["alpha.test"]).start();
    let call = direct(&alpha);
    let trusted = reqwest::Certificate::from_pem(&std::fs::read(ca.file()).unwrap()).unwrap();
    let client = reqwest::Client::builder().tls_certs_only([trusted]).proxy(reqwest::Proxy::all(proxy.url()).unwrap());
    let (client, mut request) = (client.build().unwrap(), call.request().build().unwrap());
    *request.url_mut() = format!("https://alpha.test:{}{}", alpha.addr().port(), Wire::Chat.path()).parse().unwrap();
    assert_eq!(client.execute(request).await.unwrap().status(), 200);
    let seen = alpha.last_request();
    assert_eq!((seen.version, seen.server_name.as_deref()), (reqwest::Version::HTTP_2, Some("alpha.test")));
    assert!(proxy.requests()[0].starts_with("CONNECT alpha.test:"));
}
