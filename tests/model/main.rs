//! A real model behind the router: SmolLM2-135M-Instruct on llama.cpp's server. `make test-model` installs both and
//! runs this.

use std::process::Command;

use reqwest::Method;
use turnout_tests::*;

/// The `--ctx-size` of `serve.sh`.
const CONTEXT: &str = "512";

struct Model {
    _server: Process,
    port: Port,
}

impl Model {
    async fn start() -> Self {
        let port = Port::free();
        let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/model/serve.sh"));
        let mut server = Process::spawn(command.args([&port.addr().port().to_string(), "--log-verbosity", "1"]));
        let health = Call::new(&client(), Method::GET, &format!("http://{}", port.addr()), "/health");
        eventually("the model to load", async || {
            assert_eq!(server.exited(), None, "llama-server exited");
            health.clone().try_open().await.is_ok_and(|reply| reply.seen.status == 200)
        })
        .await;
        Self { _server: server, port }
    }

    /// It serves every call, and the others are only listed.
    fn routing(&self, others: &[&Provider]) -> String {
        let others: String = others.iter().map(|provider| format!("  {}\n", provider.yaml())).collect();
        format!(
            "providers:\n{others}  local: {{ wire: chat, base_url: 'http://{}/v1', models: {{ high: smollm2 }} }}\n\
             defaults:\n  fg-chat: &route {{ provider: local, complexity: high }}\n  background: *route\n",
            self.port.addr()
        )
    }
}

fn plain_and_streamed(router: &Router, wire: Wire, ask: &str) -> [Call; 2] {
    let limit = if wire == Wire::Responses { "max_output_tokens" } else { "max_tokens" };
    let call = router.call(wire).ask(ask).set("temperature", 0).set(limit, 64);
    [call.clone(), call.streamed()]
}

fn too_long() -> String {
    "Count these words. ".repeat(300)
}

#[tokio::test]
async fn answers_on_every_wire_plain_and_streamed() {
    let model = Model::start().await;
    let router = Router::start(&model.routing(&[]), "").await;
    for wire in Wire::ALL {
        let [plain, streamed] = plain_and_streamed(&router, wire, "What is the capital of France? Answer in one word.");
        let (plain, streamed) = (plain.send().await.ok(), streamed.send().await.ok());
        for reply in [&plain, &streamed] {
            assert!(reply.text().contains("Paris"), "{wire}: {reply:?}");
            assert_eq!(reply.served_by(), "local/smollm2");
        }
        let output = if wire == Wire::Chat { "completion_tokens" } else { "output_tokens" };
        assert!(plain.json()["usage"][output].as_u64() > Some(0), "{wire}: {plain:?}");
        assert!(streamed.completed(), "{wire}: {streamed:?}");
    }
    router.assert_vm_never_restarted().await;
}

/// The server closes its connection after a stream, without saying that it will.
#[tokio::test]
async fn a_call_that_follows_a_stream_at_once_is_answered() {
    let model = Model::start().await;
    let router = Router::start(&model.routing(&[]), "").await;
    let call = router.call(Wire::Chat).ask("Hi").set("max_tokens", 1).streamed();
    for _ in 0..100 {
        assert!(call.clone().send().await.ok().completed());
    }
}

#[tokio::test]
async fn its_context_overflow_is_restated_in_the_callers_dialect() {
    let model = Model::start().await;
    for wire in Wire::ALL {
        // A router learns the ceiling from the first error, so each wire's first call needs a new one.
        let router = Router::start(&model.routing(&[]), "").await;
        for call in plain_and_streamed(&router, wire, &too_long()) {
            let reply = call.send().await;
            let (error, message) = (reply.error(), reply.error()["message"].as_str().unwrap_or_default().to_owned());
            let restated = match wire {
                Wire::Messages => {
                    message.starts_with("prompt is too long: ") && message.contains(&format!("> {CONTEXT} maximum"))
                }
                _ => {
                    error["code"] == "context_length_exceeded"
                        && message.contains(&format!("maximum context length is {CONTEXT} tokens"))
                }
            };
            assert!(reply.status == 400 && restated, "{wire}: {reply:?}");
        }
    }
}

#[tokio::test]
async fn its_context_overflow_moves_the_call_to_a_larger_model() {
    let (model, large) = (Model::start().await, Provider::start("large", Wire::Chat));
    let router = Router::start(&model.routing(&[&large]), "chains: { local: [{ provider: large }] }").await;
    let reply = router.call(Wire::Chat).ask(&too_long()).send().await.ok();
    assert_eq!((reply.served_by(), reply.attempts()), ("large/large-high", 2));
    router.wait_for_log("context_exceeded").await;
}
