//! `impl: claude-code`, with a script in place of the vendor's CLI. `tests/clients` runs the real one.

use serde_json::{Value, json};
use tempfile::TempDir;
use turnout_tests::*;

/// It notes how it was run, waits while there is a file `hold`, and prints the file `reply`.
const SCRIPT: &str = r#"echo $$ >>"$DIR/ids"; { echo "$@"; env; cat system -; } >"$DIR/seen"
    while [ -e "$DIR/hold" ]; do sleep 0.05; done; cat "$DIR/reply""#;

struct Cli(TempDir);

impl Cli {
    fn new() -> Self {
        let cli = Self(tempfile::tempdir().unwrap());
        cli.prints(&answer());
        cli
    }

    fn yaml(&self, extra: &str) -> String {
        let cli = json!({ "command": "sh", "args": ["-c", SCRIPT, "sh"], "env": { "DIR": self.0.path() }, "max_concurrent": 1 });
        let models = "{ small: claude-haiku-4.5, medium: claude-sonnet-5, high: claude-opus-5 }";
        format!("{{ impl: claude-code, base_url: 'http://127.0.0.1:9/v1', models: {models}, cli: {cli}{extra} }}")
    }

    fn prints(&self, lines: &[Value]) {
        std::fs::write(self.0.path().join("reply"), lines.iter().map(|line| format!("{line}\n")).collect::<String>())
            .unwrap();
    }

    fn read(&self, file: &str) -> String {
        std::fs::read_to_string(self.0.path().join(file)).unwrap_or_default()
    }

    fn running(&self) -> usize {
        self.read("ids").lines().filter(|id| is_running(id)).count()
    }

    fn hold(&self) -> tempfile::TempPath {
        tempfile::Builder::new().prefix("hold").rand_bytes(0).tempfile_in(&self.0).unwrap().into_temp_path()
    }
}

fn answer() -> Vec<Value> {
    let usage = json!({ "input_tokens": 11, "cache_read_input_tokens": 100, "output_tokens": 1 });
    let message =
        json!({ "id": "msg_1", "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage });
    let delta =
        |text| json!({ "type": "content_block_delta", "index": 0, "delta": { "type": "text_delta", "text": text } });
    let events = [
        json!({ "type": "message_start", "message": message }),
        json!({ "type": "content_block_start", "index": 0, "content_block": { "type": "text", "text": "" } }),
        delta("From the "),
        delta("CLI."),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": "end_turn" }, "usage": { "output_tokens": 7 } }),
        json!({ "type": "message_stop" }),
    ];
    events.map(|event| json!({ "type": "stream_event", "event": event })).into()
}

fn failure(status: Option<u16>, text: &str) -> Value {
    json!({ "type": "result", "is_error": true, "api_error_status": status, "result": text })
}

async fn start(max: &str, beta: &Provider) -> Router {
    let routing = format!(
        "providers:\n  max: {max}\n  {}\nbreakers: {{ enabled: false }}\n\
         defaults: {{ fg-chat: {{ provider: max, complexity: small }}, background: {{ provider: max }} }}\n",
        beta.yaml()
    );
    Router::builder(&routing, "chains: { max: [{ provider: beta }] }")
        .env("ANTHROPIC_API_KEY", "metered")
        .separate()
        .start()
        .await
}

#[tokio::test]
async fn a_subscription_is_one_more_attempt_in_a_chain() {
    let (cli, beta) = (Cli::new(), Provider::start("beta", Wire::Chat));
    let router = start(&cli.yaml(", capabilities: { tools: true }"), &beta).await;
    for wire in [Wire::Chat, Wire::Responses, Wire::Messages] {
        for call in [router.call(wire), router.call(wire).streamed()] {
            let reply = call.send().await.ok();
            assert_eq!((reply.served_by(), &*reply.text()), ("max/claude-haiku-4.5", "From the CLI."));
            let row = router.call_row(&reply).await;
            assert_eq!([&row["input_tokens"], &row["cache_read_tokens"], &row["output_tokens"]], [11, 100, 7], "{row}");
        }
    }

    let turn = |role, content| json!({ "role": role, "content": content });
    let turns =
        [turn("system", "Be brief."), turn("user", "--first"), turn("assistant", "second"), turn("user", "third")];
    router.call(Wire::Chat).set("messages", turns.to_vec()).set("max_tokens", 77).send().await.ok();
    let seen = cli.read("seen");
    let flags = seen.lines().next().unwrap();
    assert!(
        flags.contains(" --tools= ") && flags.ends_with("--model=claude-haiku-4-5") && !flags.contains("first"),
        "{flags}"
    );
    for part in ["Be brief.", "--first", "<assistant>", "third", "_TOKENS=77\n", "_BASE_URL=http://127.0.0.1:9\n"] {
        assert!(seen.contains(part), "{part} in {seen}");
    }
    assert!(!seen.contains("metered"), "{seen}");

    let runs = cli.read("ids");
    assert_eq!(router.call(Wire::Chat).tools().send().await.ok().served_by(), "beta/beta-small");
    assert!(
        router.call(Wire::Messages).path("/v1/messages/count_tokens").send().await.ok().json()["input_tokens"].is_u64()
    );
    let direct = router.call(Wire::Messages).path("/turnout/cli/max/messages").header("x-turnout-control", "1");
    assert_eq!(direct.send().await.status, 404);
    let control = format!("http://{}", router.grpc_addr());
    let direct = Call::on(&client(), &control, Wire::Messages).path("/turnout/cli/max/messages");
    assert_eq!(direct.bearer(&router.operator_token()).send().await.status, 401);
    assert_eq!(cli.read("ids"), runs);

    for (lines, class) in [
        (vec![failure(Some(429), "slow down")], "quota_exhausted"),
        (vec![failure(None, "Not logged in")], "provider_unavailable"),
        (vec![answer()[0].clone(), failure(Some(529), "Overloaded")], "provider_unavailable"),
        (vec![failure(Some(400), "Prompt is too long")], "context_exceeded"),
        (vec![json!("not a line of the protocol")], "provider_unavailable"),
    ] {
        cli.prints(&lines);
        for call in [router.call(Wire::Chat), router.call(Wire::Chat).streamed()] {
            let reply = call.send().await.ok();
            assert_eq!((reply.text(), reply.attempts()), (beta.text(), 2));
            let row = router.call_row(&reply).await.to_string();
            assert!(row.contains(class), "{class} in {row}");
        }
    }
    cli.prints(&[failure(Some(400), "temperature is out of range")]);
    let refused = router.call(Wire::Chat).send().await;
    assert_eq!((refused.status, refused.attempts()), (400, 1));

    // The CLI closes a broken stream as if it were whole, and says what broke afterwards.
    cli.prints(&[&answer()[..5], &answer()[6..], &[failure(None, "Connection lost")]].concat());
    assert!(!router.call(Wire::Messages).streamed().send().await.completed());
    assert_eq!(router.call(Wire::Messages).send().await.ok().text(), beta.text());
    router.assert_vm_never_restarted().await;
}

#[tokio::test]
async fn runs_of_the_cli_are_bounded_and_end_with_their_calls() {
    let (cli, beta) = (Cli::new(), Provider::start("beta", Wire::Chat));
    let mut router = start(&cli.yaml(", timeout_ms: { default: 120000, medium: 1000 }"), &beta).await;

    let hold = cli.hold();
    let ask = "a long prompt ".repeat(20_000);
    let calls: Vec<_> = (0..12).map(|_| tokio::spawn(router.call(Wire::Chat).ask(&ask).send())).collect();
    eventually("all but one running and eight waiting to fall back", async || beta.calls() == 3 && cli.running() > 0)
        .await;
    assert_eq!(cli.read("ids").lines().count(), 1);
    drop(hold);
    let replies = futures::future::try_join_all(calls).await.unwrap();
    assert_eq!(replies.iter().filter(|reply| reply.text() == "From the CLI.").count(), 9);

    eventually("the last run to end", async || cli.running() == 0).await;
    let _hold = cli.hold();
    let abandoned = tokio::spawn(router.call(Wire::Chat).send());
    eventually("the CLI to start", async || cli.running() == 1).await;
    abandoned.abort();
    eventually("a hang-up to end the CLI", async || cli.running() == 0).await;

    let late = router.call(Wire::Chat).header("x-process", "slow").send().await.ok();
    assert_eq!(late.served_by(), "beta/beta-medium");
    eventually("a timeout to end the CLI", async || cli.running() == 0).await;

    let orphaned = tokio::spawn(router.call(Wire::Chat).send());
    eventually("the CLI to start", async || cli.running() == 1).await;
    router.kill_control_plane();
    assert_eq!(orphaned.await.unwrap().ok().text(), beta.text());
    eventually("the CLI to end with the control plane", async || cli.running() == 0).await;
    assert_eq!(router.call(Wire::Chat).send().await.ok().text(), beta.text());
}
